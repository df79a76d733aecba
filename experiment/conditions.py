"""conditions.csv: the trials of one block."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from lab_common.errors import InputError, suggest
from lab_common.tables import read_table, write_table
from stimuli.names import PAPER_CLASSIFIERS
from stimuli.stimulus_set import StimulusSet

MAX_BLOCK_TRIALS = 10_000
PAPER_LEVELS = tuple(round(float(level), 4) for level in np.geomspace(0.05, 2.5, 8))
PAPER_REPETITIONS = 8


class Condition(NamedTuple):
    classifier: str
    level: float
    repetitions: int


def crossed(levels: Mapping[str, Sequence[float]]) -> list[Condition]:
    """Each classifier's levels, repeated as often as in the paper."""
    return [Condition(name, level, PAPER_REPETITIONS) for name in levels for level in levels[name]]


PAPER_CONDITIONS = crossed(dict.fromkeys(PAPER_CLASSIFIERS, PAPER_LEVELS))


def levels_by_classifier(conditions: Sequence[Condition]) -> dict[str, list[float]]:
    levels: dict[str, list[float]] = {}
    for condition in conditions:
        levels.setdefault(condition.classifier, []).append(condition.level)
    return levels


def in_paper_order(classifiers: Iterable[str]) -> list[str]:
    """Each name once: the paper's first, then the others by alphabet."""
    names = set(classifiers)
    return [name for name in PAPER_CLASSIFIERS if name in names] + sorted(
        names - {*PAPER_CLASSIFIERS}
    )


def block_size(conditions: Sequence[Condition]) -> int:
    return sum(condition.repetitions for condition in conditions)


def read_conditions(path: Path) -> list[Condition]:
    """The conditions in sorted order, so that the order of the file's rows changes nothing."""
    if not path.exists():
        raise InputError(
            f"There is no {path}. Go to your study's folder, or make one: `decision-images init`."
        )
    table = read_table(path, *Condition._fields)
    names, levels = table.text("classifier").map(str.casefold), table.numbers("level")
    repetitions = table.integers("repetitions")
    table.refuse(names == "", "classifier", "Name a classifier on every row.")
    table.refuse(levels <= 0, "level", "Levels are above 0; each trial shows both -λ and +λ.")
    table.refuse(repetitions < 1, "repetitions", "Write 1 or more, or remove the row.")
    pairs = list(zip(names, levels.tolist(), strict=True))
    counts = Counter(pairs)
    twice = np.array([counts[pair] > 1 for pair in pairs])
    table.refuse(twice, "level", "Another row has this classifier and level. Keep one of them.")
    if not 0 < repetitions.sum() <= MAX_BLOCK_TRIALS:
        raise InputError(
            f"{path} makes a block of {repetitions.sum():,} trials. "
            f"Its repetitions must add up to between 1 and {MAX_BLOCK_TRIALS:,}."
        )
    return sorted(Condition(*pair, int(n)) for pair, n in zip(pairs, repetitions, strict=True))


def conditions_or_papers(path: Path) -> list[Condition]:
    """For commands that show no trial, and so need no file."""
    return read_conditions(path) if path.exists() else PAPER_CONDITIONS


def write_conditions(conditions: Sequence[Condition], path: Path) -> None:
    write_table(pd.DataFrame(conditions), path)


def check_conditions(conditions: Sequence[Condition], stimuli: StimulusSet) -> None:
    """Refuse a condition that cannot be shown exactly."""
    for name, levels in levels_by_classifier(conditions).items():
        if name not in stimuli.decision_images:
            raise InputError(
                f"conditions.csv names '{name}', which has no decision image in the stimulus set. "
                f"{suggest(name, stimuli.decision_images)} "
                "To add a classifier, run `decision-images stimuli --classifiers all`."
            )
        if max(levels) > (limit := stimuli.max_level(stimuli.axis(name))):
            raise InputError(
                f"Level {max(levels):g} of {name} in conditions.csv would clip: pixels would leave "
                f"the range 0 to 1. Keep its levels at or below {np.floor(limit * 100) / 100:g}."
            )
