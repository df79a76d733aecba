"""Scoring a question with no right answer, where someone may prefer the less popular face.

The log's `correct` always says whether an answer agreed with the axis. So the training rule, the
fit and all else that judges a person first score the answers again, against that person's own
preference.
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
    """Finds which end of the axis one person prefers in each condition.

    Answers at higher levels count for more.
    """

    def __init__(self, rows: Iterable[Mapping[str, Any]] = ()) -> None:
        self._sums: dict[str, tuple[float, float]] = {}
        for row in rows:
            self.add(row["condition"], row["level"], row["correct"])

    def add(self, condition: str, level: float, correct: bool) -> None:
        score, variance = self._sums.get(condition, (0.0, 0.0))
        self._sums[condition] = score + (level if correct else -level), variance + level**2

    @property
    def opposite(self) -> set[str]:
        """The conditions in which the person prefers the opposite end of the axis.

        If a condition's own trials leave that unclear, it follows the trend of all conditions
        together. Simply taking whichever end got more answers would give a guesser two chances to
        seem better than chance, and so to get a threshold.
        """
        z = {name: score / sqrt(variance) for name, (score, variance) in self._sums.items()}
        dissents = sum(z.values()) < Z_REVERSED * sqrt(len(z))
        return {name for name in z if z[name] < (Z_ANY_CONDITION if dissents else -Z_ANY_CONDITION)}


def in_own_direction(subject: Subject, settings: Settings) -> Subject:
    """Score the 2AFC log again by the subject's own preference, if there is no right answer.

    The log then gains the column `direction`, which says whether `correct` was reversed.
    """
    if not settings.experiment.is_taste(subject.stimuli_of(NAME)):
        return subject
    log = subject.logs[NAME]
    is_opposite = np.zeros(len(log), dtype=bool)
    not_excluded = log[["condition", "level", "correct"]][~subject.excluded(NAME)]
    # Several people may have piloted under one ID, so each pilot session is judged by itself.
    sitting = log.session.where(log.phase == "pilot", 0)
    for number, trials in not_excluded.groupby(sitting):
        opposite = Directions(trials.to_dict("records")).opposite
        is_opposite |= (sitting == number) & log.condition.isin(opposite)
    scored = log.assign(
        correct=log.correct.astype(bool) != is_opposite,
        direction=np.where(is_opposite, OPPOSITE, SAME),
    )
    return replace(subject, logs={**subject.logs, NAME: scored})
