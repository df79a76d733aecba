"""In a matter of taste, someone may steadily prefer the face that most people like less.

The log's `correct` always says whether an answer went the way of the axis. Whatever judges such a
person, from the training rule to the fit, first scores their answers in their own direction.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from math import sqrt
from typing import Any

import numpy as np

from experiment.records.subject import Subject
from experiment.study.settings import Settings
from experiment.tasks.discrimination.guessing import Z_ANY_CONDITION, Z_REVERSED
from experiment.tasks.discrimination.setup import NAME

SAME, OPPOSITE = "same", "opposite"


class Directions:
    """Which way one person's answers go in each condition. Higher levels count for more."""

    def __init__(self, rows: Iterable[Mapping[str, Any]] = ()) -> None:
        self._sums: dict[str, tuple[float, float]] = {}
        for row in rows:
            self.add(row["condition"], row["level"], row["correct"])

    def add(self, condition: str, level: float, correct: bool) -> None:
        score, variance = self._sums.get(condition, (0.0, 0.0))
        self._sums[condition] = score + (level if correct else -level), variance + level**2

    @property
    def opposite(self) -> set[str]:
        """A condition whose own trials leave it unclear goes the way of all of them together.

        To take whichever way looks better would give a guesser twice the chance of a threshold.
        """
        z = {name: score / sqrt(variance) for name, (score, variance) in self._sums.items()}
        dissents = sum(z.values()) < Z_REVERSED * sqrt(len(z))
        return {name for name in z if z[name] < (Z_ANY_CONDITION if dissents else -Z_ANY_CONDITION)}


def in_own_direction(subject: Subject, settings: Settings) -> Subject:
    """In a matter of taste, the 2AFC log is scored again, and gains the column `direction`."""
    if not settings.experiment.is_taste(subject.stimuli_of(NAME)):
        return subject
    log = subject.logs[NAME]
    is_opposite = np.zeros(len(log), dtype=bool)
    telling = log[["condition", "level", "correct"]][~subject.excluded(NAME)]
    # Several people may have piloted under one ID, so each pilot session is judged by itself.
    sitting = log.session.where(log.phase == "pilot", 0)
    for number, trials in telling.groupby(sitting):
        opposite = Directions(trials.to_dict("records")).opposite
        is_opposite |= (sitting == number) & log.condition.isin(opposite)
    scored = log.assign(
        correct=log.correct.astype(bool) != is_opposite,
        direction=np.where(is_opposite, OPPOSITE, SAME),
    )
    return replace(subject, logs={**subject.logs, NAME: scored})
