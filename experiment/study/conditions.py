"""The conditions of the 2AFC task, and the file conditions.csv that lists them.

A condition is a classifier's axis, with factors such as orientation. The file gives each
condition's stimulus levels, and how often each level is shown in a block.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lab_common.arrays import Floats
from lab_common.errors import InputError, suggest
from lab_common.tables import Table, read_table, write_table
from stimuli.faces.regions import REGIONS, within
from stimuli.names import PAPER_CLASSIFIERS, figure_name

MAX_BLOCK_TRIALS = 10_000
MAX_PLATEAU_S = 60
PAPER_LEVELS = tuple(round(float(level), 4) for level in np.geomspace(0.05, 2.5, 8))
PAPER_REPETITIONS = 8
SEARCH = "search"
"""The name, in the `classifier` column, for the participant's own axis from the search task."""

FACTORS = {
    "dataset": "Whose labels the axis was learnt from. If empty, the stimulus set's own choice.",
    "orientation": "upright, or inverted: turned by 180°.",
    "region": "The part of the face to which the axis was confined, or whole.",
    "plateau_s": "Seconds at full contrast. If empty, those of the session's set-up.",
}
# The values that each factor may take. No word belongs to two factors, so a name such as "svm,
# inverted" need not say which factor is meant.
_WORDS = {
    "dataset": ("true", "subject", "own"),
    "orientation": ("upright", "inverted"),
    "region": ("whole", *REGIONS),
}


class Condition(NamedTuple):
    classifier: str
    dataset: str = ""
    orientation: str = "upright"
    region: str = "whole"
    plateau_s: float | None = None

    @classmethod
    def named(cls, name: str) -> Condition:
        classifier, *words = name.split(", ")
        factors: dict[str, Any] = {f: w for f in _WORDS for w in words if w in _WORDS[f]}
        if words and words[-1].endswith(" s"):
            factors["plateau_s"] = float(words[-1].removesuffix(" s"))
        return cls(classifier, **factors)

    @property
    def name(self) -> str:
        """The classifier, then each factor that is not at its default: "svm, inverted, 0.2 s"."""
        words = [getattr(self, f) for f in _WORDS if getattr(self, f) != self._field_defaults[f]]
        if self.plateau_s is not None:
            words.append(f"{self.plateau_s:g} s")
        return ", ".join([self.classifier, *words])

    @property
    def title(self) -> str:
        """The name, as figures spell it."""
        return self._replace(classifier=figure_name(self.classifier)).name

    @property
    def is_personal(self) -> bool:
        """Whether each participant has an axis of their own."""
        return self.dataset == "own" or self.classifier == SEARCH

    def confined(self, axis: Floats) -> Floats:
        """The axis restricted to this condition's region of the face."""
        return within(self.region, axis)

    def oriented(self, image: Floats) -> Floats:
        return np.rot90(image, 2) if self.orientation == "inverted" else image


class Row(NamedTuple):
    condition: Condition
    level: float
    repetitions: int


def crossed(levels: Mapping[Condition, Sequence[float]]) -> list[Row]:
    """A row for each level of each condition, with as many repetitions as in the paper."""
    return [Row(c, level, PAPER_REPETITIONS) for c in levels for level in levels[c]]


PAPER_CONDITIONS = crossed({Condition(name): PAPER_LEVELS for name in PAPER_CLASSIFIERS})


def levels_by_condition(rows: Sequence[Row]) -> dict[Condition, list[float]]:
    levels: dict[Condition, list[float]] = {}
    for row in rows:
        levels.setdefault(row.condition, []).append(row.level)
    return levels


def in_paper_order(conditions: Iterable[Condition]) -> list[Condition]:
    """The distinct conditions, sorted by their factors and then in the paper's classifier order."""

    def place(condition: Condition) -> tuple:
        name = condition.classifier
        words = [("", *_WORDS[f]).index(getattr(condition, f)) for f in _WORDS]
        rank = (*PAPER_CLASSIFIERS, name).index(name)
        return *words[1:], condition.plateau_s or 0, name == SEARCH, words[0], rank, name

    return sorted(set(conditions), key=place)


def usual_order(factor: str) -> Sequence[str]:
    """The values of a factor in their usual order, with the baseline first."""
    return PAPER_CLASSIFIERS if factor == "classifier" else _WORDS.get(factor, ())


def in_schedule_order(rows: Iterable[Row]) -> list[Row]:
    """Sort rows before shuffling, so that reordering conditions.csv cannot reorder the trials."""
    return sorted(rows, key=lambda row: (row.condition.name, row.level))


def block_size(rows: Sequence[Row]) -> int:
    return sum(row.repetitions for row in rows)


def conditions_in(table: Table) -> list[Condition]:
    """Each row's condition, in conditions.csv or a trial log. An empty factor has its default."""
    names = table.text("classifier").map(str.casefold)
    table.refuse(names == "", "classifier", "Name a classifier on every row.")
    table.refuse(names.str.contains(","), "classifier", "Give factors columns of their own.")
    columns: dict[str, Sequence[Any]] = {"classifier": names.tolist()}
    for factor, default in Condition._field_defaults.items():
        if factor not in table:
            columns[factor] = [default] * len(table)
        elif factor in _WORDS:
            columns[factor] = table.choice(factor, {w: w for w in _WORDS[factor]} | {"": default})
        else:
            seconds = table.numbers(factor, optional=True).tolist()
            columns[factor] = [None if np.isnan(s) else float(f"{s:g}") for s in seconds]
    return list(map(Condition, *columns.values(), strict=True))


def read_conditions(path: Path) -> list[Row]:
    if not path.exists():
        raise InputError(
            f"There is no {path}. Go to your study's folder, or make one: `decision-images init`."
        )
    table = read_table(path, "classifier", "level", "repetitions")
    known = [*Condition._fields, "level", "repetitions", "note"]
    if unknown := [column for column in table.cells.columns if column not in known]:
        raise InputError(
            f"{path} has a column '{unknown[0]}', which would change nothing on the screen. "
            f"{suggest(unknown[0], known)} Put remarks in a column called note."
        )
    conditions, levels = conditions_in(table), table.numbers("level")
    repetitions = table.integers("repetitions")
    _check_factors(table, conditions)
    table.refuse(levels <= 0, "level", "Levels are above 0; each trial shows both -λ and +λ.")
    table.refuse(repetitions < 1, "repetitions", "Write 1 or more, or remove the row.")
    pairs = list(zip(conditions, levels.tolist(), strict=True))
    counts = Counter(pairs)
    twice = np.array([counts[pair] > 1 for pair in pairs])
    table.refuse(twice, "level", "Another row has this condition and level. Keep one of them.")
    if not 0 < repetitions.sum() <= MAX_BLOCK_TRIALS:
        raise InputError(
            f"{path} makes a block of {repetitions.sum():,} trials. "
            f"Its repetitions must add up to between 1 and {MAX_BLOCK_TRIALS:,}."
        )
    return in_schedule_order(
        map(Row, conditions, levels.tolist(), repetitions.tolist(), strict=True)
    )


def _check_factors(table: Table, conditions: Sequence[Condition]) -> None:
    """Refuse invalid factors, above all an empty cell in a column whose other cells are filled.

    Merged cells in a spreadsheet leave such gaps, which would be read as the factor's default.
    """
    is_search = np.array([condition.classifier == SEARCH for condition in conditions], bool)
    for factor, words in _WORDS.items():
        if factor not in table or (empty := table.text(factor) == "").all():
            continue
        if factor == "dataset":
            table.refuse(~empty & is_search, factor, f"Leave it empty for {SEARCH}.")
            empty &= ~is_search
        table.refuse(empty, factor, f"Write {', '.join(words[:-1])} or {words[-1]} there.")
    if any(condition.plateau_s is not None for condition in conditions):
        seconds = table.numbers("plateau_s")
        remedy = f"Write from 0 to {MAX_PLATEAU_S} seconds."
        table.refuse((seconds < 0) | (seconds > MAX_PLATEAU_S), "plateau_s", remedy)


def conditions_or_papers(path: Path) -> list[Row]:
    """The rows of conditions.csv, or the paper's if there is no such file.

    This is for commands that show no trial, and so need no file.
    """
    return read_conditions(path) if path.exists() else PAPER_CONDITIONS


def condition_columns(conditions: Sequence[Condition]) -> pd.DataFrame:
    """A table with a row for each condition: its classifier, and the factors that any one sets."""
    used = [
        factor
        for factor, default in Condition._field_defaults.items()
        if any(getattr(condition, factor) != default for condition in conditions)
    ]
    return pd.DataFrame(conditions, columns=Condition._fields)[["classifier", *used]]


def write_conditions(rows: Sequence[Row], path: Path) -> None:
    conditions, levels, repetitions = zip(*rows, strict=True)
    write_table(condition_columns(conditions).assign(level=levels, repetitions=repetitions), path)
