"""The paper's 2AFC task: which looks more male, the mean face plus an axis or minus it?"""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import product
from pathlib import Path
from random import Random
from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd

from experiment.records.subject import Subject
from experiment.records.withdrawals import withdrawals
from experiment.simulation.model_observer import ModelObserver
from experiment.simulation.observer import SimulatedObserver
from experiment.study.conditions import (
    FACTORS,
    SEARCH,
    Condition,
    Row,
    block_size,
    condition_columns,
    conditions_in,
    levels_by_condition,
    read_conditions,
)
from experiment.study.folder import StudyFolder
from experiment.study.references import missing_reference
from experiment.study.settings import MAX_PRACTICE_ROUNDS, Placement, Settings
from experiment.tasks.base import ANSWER, Cells, PairTask, random_side, shuffled, words_in
from experiment.tasks.discrimination.axes import ShownAxes
from experiment.tasks.discrimination.guessing import warning_from_easy_trials
from experiment.tasks.discrimination.images import clipping_message
from experiment.tasks.discrimination.placement import Placer
from experiment.tasks.discrimination.setup import AT_LEVEL, NAME, PairSetup
from experiment.tasks.discrimination.taste import Directions
from experiment.tasks.person import OTHER_SIDE, Answer, Person, Phase, Side
from experiment.tasks.search.tested_axis import AXIS_FILE, recorded_axis
from lab_common.errors import InputError
from lab_common.notices import warn
from lab_common.psychometric.options import CRITERIA
from lab_common.tables import Table


class Pair(NamedTuple):
    """One trial: the mean face plus the axis on `male_side`, and minus it on the other side."""

    condition: Condition
    level: float
    male_side: Side
    placement: Placement = "fixed"


def pair_block(rows: Sequence[Row], seed: int, phase: Phase, block: int) -> list[Pair]:
    """A block's trials in shuffled order, which the seed, the phase and the block number fix.

    Practice goes round the conditions, each at its easiest level. The list holds the most rounds
    that the settings could ask for, and the session takes as many as it needs from the start.
    """
    rng = Random(f"{seed}/pairs/{phase}/{block}")
    if phase == "practice":
        easiest = [Row(c, max(levels), 1) for c, levels in levels_by_condition(rows).items()]
        order = [row for _ in range(MAX_PRACTICE_ROUNDS) for row in shuffled(easiest, rng)]
    else:
        order = shuffled((row for row in rows for _ in range(row.repetitions)), rng)
    return [Pair(row.condition, row.level, random_side(rng)) for row in order]


class Discrimination(PairTask[Pair]):
    name = NAME
    description = "Two pictures, I(-λ) and I(λ), left and right: pick the one of the named class."
    suffix = "_trials"
    columns: ClassVar[Mapping[str, str]] = {
        "classifier": "The classifier whose decision image W was shown.",
        "level": "λ in I(λ) = mean picture + λ·W/‖W‖.",
        "male_side": "The side of I(+λ), whatever the classes are called.",
        "question": "The class to pick.",
    }
    optional_columns: ClassVar[Mapping[str, str]] = {
        "placement": "fixed, or adaptive if the level followed from earlier answers.",
        **FACTORS,
    }
    sealed = (*ANSWER, "level")
    setup_model = PairSetup
    has_training = True

    def __init__(self, study: StudyFolder, subject: Subject, earlier: Sequence[Subject]) -> None:
        super().__init__(study, subject, earlier)
        self._study = study
        self._rows = read_conditions(study.conditions_file)
        self._levels = levels_by_condition(self._rows)
        self._folder = subject.folder
        self._axes = ShownAxes(study.store, subject, earlier)
        self._images = {condition: self._axes.images(condition) for condition in self._levels}
        self.provenance = self._axes.provenance
        self._check_conditions()

        self.block_size = block_size(self._rows)
        self.setup = setup = PairSetup(
            **self.presentation,
            stimuli={c.name: images.fingerprint for c, images in self._images.items()},
            conditions={f"{c.name}{AT_LEVEL}{level}": n for c, level, n in self._rows},
            placement=self.settings.experiment.placement,
        )
        datasets = {c.dataset or self.provenance.dataset for c in self._levels}
        self.learnt_from_simulation = self.provenance.simulated and datasets != {"true"}

        self._directions = Directions()
        self._placers: dict[tuple[Condition, bool], Placer] = {}
        if setup.placement == "adaptive":
            # A `Placer` chooses a condition's levels from the answers so far. If the question has
            # no right answer, a subject may prefer the opposite end of an axis. So each condition
            # then gets a second one, which is told "right" for "wrong" and the reverse.
            ways = (False, True) if self.is_taste else (False,)
            for (condition, levels), is_opposite in product(self._levels.items(), ways):
                self._placers[condition, is_opposite] = Placer(
                    levels, self.settings.analysis.options
                )
            for row in subject.trials(self.name, "practice", "training", "test").itertuples():
                trial = Pair(
                    Condition.named(row.condition), row.level, row.male_side, row.placement
                )
                self._learn(trial, row.correct)

    def _learn(self, trial: Pair, correct: bool) -> None:
        """Take note of an answer, so that the levels of later trials can be chosen from it."""
        if self.is_taste:
            self._directions.add(trial.condition.name, trial.level, correct)
        for is_opposite in (False, True) if trial.placement == "adaptive" else ():
            if placer := self._placers.get((trial.condition, is_opposite)):
                placer.update(trial.level, correct != is_opposite)

    def _check_conditions(self) -> None:
        for condition, levels in self._levels.items():
            self._images[condition].check_level(max(levels))
            if condition.plateau_s == 0 and self.settings.display.rise_s == 0:
                raise InputError(f"With rise_s = 0, {condition.name} never shows. Raise either.")
        has_regions = any(condition.region != "whole" for condition in self._levels)
        if has_regions and self.provenance.settings.alignment == "none":
            warn("Regions assume pupils at (96, 108) and (160, 108). See `export-stimuli`.")

    @classmethod
    def test_blocks(cls, settings: Settings) -> int:
        return settings.experiment.test_blocks

    @classmethod
    def practice_size(cls, settings: Settings, setup: PairSetup) -> int:
        return settings.training.practice_rounds * len(setup.stimuli)

    @classmethod
    def parse(cls, table: Table) -> Cells:
        """Read the task's columns, and add `condition`: the classifier's name with its factors."""
        conditions, levels = conditions_in(table), table.numbers("level")
        table.refuse(levels <= 0, "level", "Levels are above 0.")
        names = {condition: condition.name for condition in set(conditions)}
        placement = words_in(table, "placement", Placement) if "placement" in table else "fixed"
        columns = pd.DataFrame(conditions, table.cells.index, Condition._fields, dtype=object)
        return {
            **columns.astype({"plateau_s": float}),
            "condition": pd.Series([names[c] for c in conditions], columns.index, dtype=object),
            "level": levels,
            "male_side": words_in(table, "male_side", Side),
            "question": table.text("question"),
            "placement": placement,
        }

    @classmethod
    def scheduled(
        cls, setup: PairSetup, face_ids: Sequence[str], seed: int, phase: Phase, block: int
    ) -> Cells:
        conditions, levels, sides, _ = zip(*pair_block(setup.rows, seed, phase, block), strict=True)
        names = {condition: condition.name for condition in set(conditions)}
        placement = setup.placement if phase == "test" else "fixed"
        planned = {
            "condition": [names[condition] for condition in conditions],
            "male_side": sides,
            "question": [setup.question] * len(sides),
            "placement": [placement] * len(sides),
        }
        return planned if placement == "adaptive" else planned | {"level": levels}

    @classmethod
    def guessing_warning(cls, blocks: Sequence[Sequence[Cells]]) -> str:
        return warning_from_easy_trials(blocks)

    @classmethod
    def in_own_direction(
        cls, blocks: list[list[Cells]], answers: Iterable[Cells]
    ) -> list[list[Cells]]:
        opposite = Directions(answers).opposite
        return [
            [{**row, "correct": row["correct"] != (row["condition"] in opposite)} for row in block]
            for block in blocks
        ]

    @classmethod
    def arrays_of(cls, folder: Path, setup: PairSetup) -> dict[str, Path]:
        for name, fingerprint in setup.stimuli.items():
            if Condition.named(name).classifier == SEARCH:
                with suppress(InputError):  # starting a session reports a missing file
                    return {
                        AXIS_FILE: recorded_axis(folder, fingerprint).path or folder / AXIS_FILE
                    }
        return {}

    def design_fault(self) -> str | None:
        labellers = self._axes.learnt_from(images.fingerprint for images in self._images.values())
        if gone := sorted(labellers & withdrawals(self._study).keys()):
            return (
                f"These axes were learnt from the answers of {', '.join(gone)}, who withdrew. "
                "Learn them again: `decision-images stimuli`."
            )
        return missing_reference(self._levels, self.settings.analysis.reference)

    def store(self) -> None:
        if any(condition.classifier == SEARCH for condition in self._levels):
            self._axes.search_axis.save(self._folder)

    def block(self, seed: int, phase: Phase, block: int) -> list[Pair]:
        return pair_block(self._rows, seed, phase, block)

    def placed(self, trial: Pair, phase: Phase) -> Pair:
        """Choose the level of an adaptive test trial.

        Training keeps the fixed levels, as the rule for ending it compares accuracy between blocks.
        """
        if phase != "test" or not self._placers:
            return trial
        is_opposite = trial.condition.name in self._directions.opposite
        level = self._placers[trial.condition, is_opposite].choose().item()
        return trial._replace(level=level, placement="adaptive")

    def check(self, person: Person) -> None:
        person.check("the mean picture", next(iter(self._images.values())).at(0))
        too_high = {}
        for condition, levels in self._levels.items():
            limit = self._images[condition].highest_shown(person, max(levels))
            if limit < max(levels):
                too_high[condition] = limit
        if too_high:
            raise InputError(clipping_message(too_high, " on this screen"))

    def show(self, trial: Pair, person: Person) -> Answer:
        images = {
            trial.male_side: self._images[trial.condition].at(trial.level),
            OTHER_SIDE[trial.male_side]: self._images[trial.condition].at(-trial.level),
        }
        return person.choose_side(images, trial.condition.plateau_s)

    def simulate(self, trial: Pair, observer: SimulatedObserver) -> Answer:
        gain = observer.gain(trial.condition, self._images[trial.condition].axis)
        return observer.choose_side(self.wanted_side(trial.male_side), gain * trial.level)

    def score(self, trial: Pair, answer: Answer) -> Cells:
        correct = answer.side == self.wanted_side(trial.male_side)
        self._learn(trial, correct)
        return {
            **trial._asdict(),
            **trial.condition._asdict(),
            "condition": trial.condition.name,
            "question": self.question,
            "correct": int(correct),
        }

    def truth(self, observer: SimulatedObserver | ModelObserver) -> pd.DataFrame:
        thresholds: list[float] = []
        for condition, images in self._images.items():
            if isinstance(observer, ModelObserver):
                thresholds += self._model_thresholds(condition, observer)
                continue
            gain = observer.gain(condition, images.axis)
            gain = max(abs(gain) if self.is_taste else gain, 1e-9)
            thresholds += [float(observer.function.threshold(c)) / gain for c in CRITERIA]
        conditions = [condition for condition in self._images for _ in CRITERIA]
        criteria = CRITERIA * len(self._images)
        return condition_columns(conditions).assign(criterion=criteria, threshold=thresholds)

    def _model_thresholds(self, condition: Condition, observer: ModelObserver) -> list[float]:
        """A model's thresholds, from its scores alone. Warns of levels where it picks wrongly."""
        levels = np.sort(self._levels[condition])
        differences = observer.scorer.differences(self._images[condition].at, levels.tolist())
        if len(wrong := levels[observer.is_wrong(differences)]):
            warn(
                f"{observer.scorer.name} answers the wrong way along {condition.title}, at λ = "
                f"{', '.join(f'{level:g}' for level in wrong)}."
            )
        return observer.thresholds(differences, levels.tolist(), CRITERIA)
