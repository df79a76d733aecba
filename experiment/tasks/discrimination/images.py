"""The image of a condition at a level, and the levels at which it fits a screen."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from experiment.display.geometry import resample_spectrum, sample_spectrum
from experiment.study.conditions import Condition
from experiment.tasks.person import Person, can_show
from lab_common.arrays import Floats
from lab_common.errors import InputError
from lab_common.phrases import series
from stimuli.stimulus_set import stimulus
from stimuli.store.contents import axis_fingerprint

USUAL_BLACK = 0.005
"""A typical LCD's black, as a pixel value from 0 to 1: 0.5 cd/m² on a background of 50."""
_TIGHTEST_PIXELS = 100  # how many pixels are looked at closely, to find where an image clips first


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
        return float(_max_levels(self.at(0), self.step, black=0).min())

    def max_level_on_screen(self, black: float = USUAL_BLACK) -> float:
        """The highest level at which a real screen can show both faces, however large they are.

        It is below `max_level` for two reasons. A screen's black is above 0. And enlarging an image
        makes pixels next to sharp edges lighter or darker than they were. How much depends on just
        where the screen's pixels fall, so the worst places are also searched between pixels.
        """
        images = self.at(0), self.step
        face, step = map(enlarged, images)
        coarse = _max_levels(face, step, black)
        tightest = np.argpartition(coarse, _TIGHTEST_PIXELS, axis=None)[:_TIGHTEST_PIXELS]
        rows, columns = (
            np.add.outer(np.unique(pixels), np.linspace(0, 1, 9)).ravel() / len(coarse)
            for pixels in np.unravel_index(tightest, coarse.shape)
        )
        face, step = (sample_spectrum(image, rows, columns) for image in images)
        # The 0.5% allows for the gaps that are left between those places.
        return 0.995 * float(_max_levels(face, step, black).min())

    def highest_shown(self, person: Person, wanted: float) -> float:
        """The level `wanted` if this screen can show it, or else the highest that it can."""

        def fits(level: float) -> bool:
            return can_show(person, (self.at(level), self.at(-level)))

        if fits(wanted):
            return wanted
        shown, refused = 0.0, wanted
        while refused - shown > 0.001:
            middle = (shown + refused) / 2
            shown, refused = (middle, refused) if fits(middle) else (shown, middle)
        return shown

    def check_level(self, level: float) -> None:
        """Refuse a level that no screen can show."""
        if level > self.max_level():
            raise InputError(clipping_message({self.condition: self.max_level_on_screen()}))


def clipping_message(limits: Mapping[Condition, float], where: str = "") -> str:
    """Say that these conditions have too high a level, and give each one's highest safe level."""
    safe = (f"{np.floor(100 * limit) / 100:g} for {own.name}" for own, limit in limits.items())
    return (
        f"Some levels in conditions.csv would clip{where}: pixels would have to be darker than "
        f"black, or lighter than white. Keep the levels at or below {series(safe)}."
    )


def enlarged(image: Floats) -> Floats:
    """The image as a large screen draws it."""
    return resample_spectrum(image, 3 * len(image))


def _max_levels(face: Floats, step: Floats, black: float) -> Floats:
    """For each pixel, the highest level at which it stays between `black` and 1."""
    headroom = np.minimum(face - black, 1 - face).astype(float)
    return headroom / np.maximum(abs(step), 1e-30)
