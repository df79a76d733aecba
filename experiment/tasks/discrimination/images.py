"""The image of a condition at a level, and the levels at which it fits a screen."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from experiment.display.geometry import resample_spectrum
from experiment.study.conditions import Condition
from lab_common.arrays import Floats
from lab_common.errors import InputError
from stimuli.stimulus_set import stimulus
from stimuli.store.contents import axis_fingerprint

USUAL_BLACK = 0.005
"""A typical LCD's black, as a pixel value from 0 to 1: 0.5 cd/m² on a background of 50."""


@dataclass(frozen=True)
class ConditionImages:
    condition: Condition
    mean_face: Floats
    stored_axis: Floats
    """(256, 256) the decision image, before the condition confines it to a region."""

    def at(self, level: float) -> Floats:
        """The mean face plus `level` times the axis, upside down if the condition says so.

        This is the paper's I(λ). The screen, the figures and the exports all take it from here.
        """
        return self.condition.oriented(stimulus(self.mean_face, self.axis, level))

    @cached_property
    def axis(self) -> Floats:
        return self.condition.confined(self.stored_axis)

    @property
    def step(self) -> Floats:
        """How the shown image changes with each unit of level."""
        return self.at(1) - self.at(0)

    @property
    def fingerprint(self) -> str:
        """A hash of the mean face and the axis, which is saved to show what a session displayed."""
        return axis_fingerprint(self.mean_face, self.stored_axis)

    def max_level(self) -> float:
        """The highest level at which every pixel of both faces in a pair stays within 0 and 1."""
        return _max_level(self.at(0), self.step, black=0)

    def max_level_on_screen(self, black: float = USUAL_BLACK) -> float:
        """The highest level at which a real screen can show every pixel of both faces.

        It is below `max_level` for two reasons. A screen's black is above 0. And enlarging an image
        makes pixels next to sharp edges a little lighter or darker than they were.
        """
        return _max_level(enlarged(self.at(0)), enlarged(self.step), black)

    def check_level(self, level: float, black: float | None = None) -> None:
        """Refuse a level that no screen can show or, given its `black`, that this one cannot."""
        if level <= (self.max_level() if black is None else self.max_level_on_screen(black)):
            return
        limit = self.max_level_on_screen(USUAL_BLACK if black is None else black)
        limit = np.floor(limit * 100) / 100
        raise InputError(
            f"Level {level:g} of {self.condition.name} in conditions.csv would clip: pixels would "
            f"leave the screen's range. Keep its levels at or below {limit:g}."
        )


def enlarged(image: Floats) -> Floats:
    """The image as a large screen draws it."""
    return resample_spectrum(image, 3 * len(image))


def _max_level(face: Floats, step: Floats, black: float) -> float:
    headroom = np.minimum(face - black, 1 - face).astype(float)
    return float(np.min(headroom / np.maximum(abs(step), 1e-30)))
