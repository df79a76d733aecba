"""A screen's calibration, which says how much light each grey level gives."""

from datetime import UTC, datetime
from typing import Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from experiment.calibration.palette import Palette
from lab_common.errors import InputError

Source = Literal["photometer", "readings", "psychopy", "gamma", "by-eye", "assumed"]

# Two backgrounds count as the same if their luminances differ by at most this share or, where
# luminance is unknown, by at most this many grey levels.
SAME_LUMINANCE, SAME_GREY = 0.05, 3
_ORIGINS: dict[Source, str] = {
    "photometer": "Calibrated with a photometer",
    "readings": "Calibrated from a file of photometer readings",
    "psychopy": "Calibrated from a PsychoPy monitor",
    "gamma": "Linearised with a gamma that was given, not measured",
    "by-eye": "Linearised by eye",
    "assumed": "NOT calibrated, and linearised by assumption",
}


class ScreenIdentity(BaseModel, frozen=True):
    """A particular screen: its computer, its number on that computer, and its resolution."""

    computer: str
    screen: int
    resolution: tuple[int, int] | None
    """None where readings were imported with no screen attached."""

    def __str__(self) -> str:
        size = " ({} x {})".format(*self.resolution) if self.resolution else ""
        return f"screen {self.screen}{size} of {self.computer}"

    def is_same_screen(self, other: ScreenIdentity) -> bool:
        return (self.computer, self.screen) == (other.computer, other.screen)

    def covers(self, other: ScreenIdentity) -> bool:
        """Whether a calibration made for this screen and resolution also holds for `other`."""
        return self.is_same_screen(other) and self.resolution in (None, other.resolution)


class Calibration(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    source: Source
    made: datetime = Field(default_factory=lambda: datetime.now(UTC))
    place: ScreenIdentity | None = None
    gamma: float
    """The exponent of the best-fitting power law. Pictures are drawn by `luminances`, not by it."""
    in_cd_m2: bool = False
    """Whether luminances are in cd/m². If not, they are shares of white, and black is 0."""
    fit_error: float | None = None
    """RMS error of predicting each reading from the others, as a proportion."""
    gamma_spread: float | None = None
    """The range of the gammas that the matches by eye gave."""
    readings: tuple[tuple[float, float], ...] = ()
    """The photometer's readings, as pairs of a grey level and its luminance in cd/m²."""
    verification: tuple[tuple[float, float], ...] = ()
    """The check of the calibration: each test patch's intended and measured luminance, in cd/m²."""
    luminances: tuple[float, ...] = Field(min_length=256, max_length=256, repr=False)

    @model_validator(mode="after")
    def _rises(self) -> Self:
        if np.any(np.diff(self.luminances) < 0) or not 0 <= self.luminances[0] < self.white / 2:
            raise ValueError("luminances must rise")
        return self

    @property
    def white(self) -> float:
        return self.luminances[-1]

    @property
    def verification_error(self) -> float | None:
        """The largest luminance error among the test patches, as a share of half of white."""
        errors = [abs(measured - intended) for intended, measured in self.verification]
        return max(errors) / (self.white / 2) if errors else None

    @property
    def summary(self) -> str:
        first = f"{_ORIGINS[self.source]}: gamma {self.gamma:.2f}"
        if self.gamma_spread is not None:
            first += f", with matches {self.gamma_spread:.2f} apart"
        if not self.in_cd_m2:
            return f"{first}. Luminance in cd/m² and the black level are unknown."
        first += f", {self.luminances[0]:.2f} to {self.white:.1f} cd/m²"
        if self.fit_error is not None:
            first += f", predicting left-out readings to {self.fit_error:.1%} (RMS)"
        if self.verification_error is None:
            return f"{first}. The linearised screen was not measured again."
        error = f"{self.verification_error:.1%} of mid-grey"
        return f"{first}. Measured again, the linearised screen was right to within {error}."

    @property
    def record(self) -> dict[str, object]:
        quality = {"summary": self.summary, "verification_error": self.verification_error}
        return quality | self.model_dump(mode="json")

    @property
    def brightest_mean(self) -> float:
        """The luminance of the brightest usable background: a pixel may need twice as much."""
        return max(value for value in self.luminances if value <= self.white / 2)

    def palette(self, mean_cd_m2: float, seed: int = 0) -> Palette:
        """Make the converter from contrasts to grey levels, for a background of this luminance.

        Refuses a background that is too dark or too bright for the screen.
        """
        if not self.in_cd_m2:
            mean_cd_m2 = self.brightest_mean
        if not 2 * self.luminances[0] < mean_cd_m2 <= self.white / 2:
            raise InputError(
                f"A mean luminance of {mean_cd_m2:g} cd/m² needs a range from near 0 to twice "
                f"that, and this screen gives {self.luminances[0]:.2f} to {self.white:.1f} cd/m². "
                f"Set mean_luminance_cd_m2 under [display] in study.toml to {self.white // 2:g} or "
                "a little less, or change the screen's brightness and calibrate again."
            )
        return Palette(np.array(self.luminances), min(mean_cd_m2, self.brightest_mean), seed)

    def background_move(self, earlier: Calibration, mean_cd_m2: float) -> str | None:
        """Describe how the background differs from that under the `earlier` calibration.

        Returns None if the difference is too small to matter.
        """
        try:
            old, new = earlier.palette(mean_cd_m2), self.palette(mean_cd_m2)
        # One calibration cannot give this background, so there is nothing to compare.
        except InputError:
            return None
        if earlier.in_cd_m2 and self.in_cd_m2:
            is_same = abs(new.mean / old.mean - 1) <= SAME_LUMINANCE
        else:
            is_same = abs(new.background - old.background) <= SAME_GREY
        if is_same:
            return None
        words = f"from grey level {old.background} to {new.background}"
        if earlier.in_cd_m2 or self.in_cd_m2:
            # If one calibration has no cd/m², look up its background in the other's curve.
            before = old.mean if earlier.in_cd_m2 else self.luminances[old.background]
            after = new.mean if self.in_cd_m2 else earlier.luminances[new.background]
            words += f", and from about {before:.0f} to {after:.0f} cd/m²"
        return words
