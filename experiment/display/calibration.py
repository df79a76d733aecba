"""A calibration, and the study's folder of them. Nothing here needs a screen."""

import re
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from experiment.display.luminance import Palette
from lab_common.errors import InputError
from lab_common.files import write_json

Source = Literal["photometer", "readings", "psychopy", "gamma", "by-eye", "assumed"]

SAME_BACKGROUND = 0.05
"""Backgrounds whose luminances differ by no more than this share count as the same."""
REMEDY = "Run `decision-images calibrate`, or try things out with `run --pilot`."
_ORIGINS: dict[Source, str] = {
    "photometer": "Calibrated with a photometer",
    "readings": "Calibrated from a file of photometer readings",
    "psychopy": "Calibrated from a PsychoPy monitor",
    "gamma": "Linearised with a gamma that was given, not measured",
    "by-eye": "Linearised by eye",
    "assumed": "NOT calibrated, and linearised by assumption",
}


class Place(BaseModel, frozen=True):
    """What tells one screen from another."""

    computer: str
    screen: int
    resolution: tuple[int, int] | None
    """None where readings were imported with no screen attached."""

    def __str__(self) -> str:
        size = " ({} x {})".format(*self.resolution) if self.resolution else ""
        return f"screen {self.screen}{size} of {self.computer}"

    def is_same_screen(self, other: "Place") -> bool:
        return (self.computer, self.screen) == (other.computer, other.screen)

    def covers(self, other: "Place") -> bool:
        return self.is_same_screen(other) and self.resolution in (None, other.resolution)


class Calibration(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    source: Source
    made: datetime = Field(default_factory=lambda: datetime.now(UTC))
    place: Place | None = None
    gamma: float
    """Of the nearest power law. Only `luminances` are used to linearise."""
    in_cd_m2: bool = False
    """If not, luminances are shares of white, and black is taken to be 0."""
    fit_error: float | None = None
    """RMS error of predicting each reading from the others, as a proportion."""
    gamma_spread: float | None = None
    """The range of the gammas that the matches by eye gave."""
    readings: tuple[tuple[float, float], ...] = ()
    """Grey level and cd/m²."""
    verification: tuple[tuple[float, float], ...] = ()
    """Intended and measured cd/m² of dithered patches."""
    luminances: tuple[float, ...] = Field(min_length=256, max_length=256)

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
        """The largest error of a verified patch, in contrast against half of white."""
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
        """The brightest grey level that leaves room for a contrast of +1."""
        return max(value for value in self.luminances if value <= self.white / 2)

    def palette(self, mean_cd_m2: float, seed: int = 0) -> Palette:
        """Refuses a background that the screen cannot give."""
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

    def background_move(self, earlier: "Calibration", mean_cd_m2: float) -> str | None:
        """In words, how far this moves the background from `earlier`'s, if it is far."""
        try:
            old, new = earlier.palette(mean_cd_m2), self.palette(mean_cd_m2)
        except InputError:  # no session can have used it
            return None
        greys = f"from grey level {old.background} to {new.background}"
        # Where a calibration knows no cd/m², the other's curve says what its background gives.
        old_curve = earlier if earlier.in_cd_m2 else self
        new_curve = earlier if earlier.in_cd_m2 and not self.in_cd_m2 else self
        before, after = old_curve.luminances[old.background], new_curve.luminances[new.background]
        if abs(after - before) <= SAME_BACKGROUND * before:
            return None
        if not old_curve.in_cd_m2:
            return greys
        return f"{greys}, and from about {before:.0f} to {after:.0f} cd/m²"


def _number(path: Path) -> int:
    """Format 1 named its files by their time alone. They come before all numbered ones."""
    numbered = re.match(r"(\d+)_", path.name)
    return int(numbered[1]) if numbered else 0


def _newest_first(folder: Path) -> list[Path]:
    return sorted(folder.glob("[0-9]*Z.json"), key=lambda path: (_number(path), path), reverse=True)


def next_stem(folder: Path, made: datetime) -> Path:
    """The number gives the order, as clocks get set back. The time keeps two computers apart."""
    number = 1 + max(map(_number, _newest_first(folder)), default=0)
    return folder / f"{number:03d}_{made:%Y-%m-%dT%H%M%S_%f}Z"


def save_calibration(calibration: Calibration, folder: Path) -> Path:
    path = next_stem(folder, calibration.made).with_suffix(".json")
    write_json(path, calibration.record)
    return path


def load_calibration(folder: Path, place: Place | None = None) -> Calibration | None:
    """The latest that was made for this computer and screen, at whatever resolution."""
    for path in _newest_first(folder):
        try:
            calibration = Calibration.model_validate_json(path.read_bytes())
        except ValidationError:
            raise InputError(
                f"The calibration {path} is damaged, and may be this screen's latest. "
                "Restore it, or calibrate again."
            ) from None
        if place is None or calibration.place is None or calibration.place.is_same_screen(place):
            return calibration
    return None
