"""The screen's luminance at every grey level, from a few readings or from matches by eye."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.interpolate import make_smoothing_spline
from scipy.optimize import brentq, least_squares

from experiment.calibration.palette import GREYS
from lab_common.arrays import Floats
from lab_common.errors import InputError

GAMMA_RANGE = (0.8, 4.0)
WHITE_RANGE_CD_M2 = (2, 5000)
MIN_GREYS = 8
MAX_GAP = 64
MAX_MISFIT = 0.1
MAX_REPEAT_RANGE = 0.05
# A small luminance, as a share of white, that is added to readings before they are compared. Errors
# then count in proportion to the reading, except near black, where a tiny error would be a large
# proportion.
_FLOOR = 0.05


@dataclass(frozen=True)
class LuminanceCurve:
    luminances: Floats
    """(256,) the luminance of each grey level. It never falls as the level rises."""
    gamma: float
    """The exponent of the power law that best fits the readings."""
    rms_error: float
    """The RMS error, as a proportion, of predicting each reading from all the others.

    The readings of black and white are not predicted.
    """


def power_law(gamma: float, black: float = 0, white: float = 1) -> Floats:
    """(256,) the luminance of each grey level on a screen that follows a power law exactly."""
    return black + (white - black) * (GREYS / 255) ** gamma


def smooth(greys: Floats, readings: Floats) -> LuminanceCurve:
    """Estimate the luminance of all 256 grey levels from photometer readings of a few.

    The curve is a power law, times a smooth correction (a spline) for the screen's departures from
    it. Repeats that agree are averaged. Readings that cannot be right raise `InputError`.
    """
    _check_greys(np.unique(greys))
    greys, readings = _average_repeats(greys, readings)
    _check_readings(greys, readings)
    floor = _FLOOR * readings[-1]

    def law(gamma: float) -> Floats:
        return power_law(gamma, readings[0], readings[-1]) + floor

    def departure(gamma: Floats) -> Floats:
        return np.log((readings + floor) / np.interp(greys, GREYS, law(gamma[0])))

    fit = least_squares(departure, [2.2], bounds=(0.1, 10), loss="soft_l1", f_scale=0.02)
    gamma = float(fit.x[0])
    spline, errors, standardised_residuals = _best_spline(greys, fit.fun)
    if abs(errors).max() > MAX_MISFIT:
        odd = np.argmax(standardised_residuals)
        raise InputError(
            f"The reading {readings[odd]:g} at grey {greys[odd]:g} is out of line with the others. "
            "Check it and its neighbours for a slip, or measure them again."
        )
    check_gamma(gamma)
    luminances = np.maximum.accumulate(np.maximum(law(gamma) * np.exp(spline) - floor, 0))
    return LuminanceCurve(luminances, gamma, float(np.sqrt(np.mean(errors**2))))


def _average_repeats(greys: Floats, readings: Floats) -> tuple[Floats, Floats]:
    repeats = pd.Series(readings).groupby(greys).agg(["min", "max", "mean"])
    allowed = MAX_REPEAT_RANGE * (repeats["mean"].abs() + _FLOOR * abs(readings).max())
    if (excess := repeats["max"] - repeats["min"] - allowed).max() > 0:
        grey = excess.idxmax()
        raise InputError(
            f"The readings at grey {grey:g} disagree: they run from {repeats['min'][grey]:g} to "
            f"{repeats['max'][grey]:g}. Keep only readings of grey patches, not of red, green or "
            "blue, from one screen at one setting, and check them for a slip."
        )
    return repeats.index.to_numpy(float), repeats["mean"].to_numpy()


def _best_spline(greys: Floats, values: Floats) -> tuple[Floats, Floats, Floats]:
    """Draw a smooth curve (a spline) through values that were measured at a few grey levels.

    Its stiffness is the one that best predicts each value from all the others. Returns the curve at
    all 256 grey levels; the errors of those predictions, except for black and white; and the size
    of each value's standardised residual, which shows how far out of line it is.
    """
    fits = []
    for stiffness in np.logspace(1, 7, 7):
        splines = make_smoothing_spline(greys, np.eye(len(greys)), lam=stiffness)
        hat = splines(greys)
        residuals, freedom = values - hat @ values, 1 - np.diag(hat)
        errors = (residuals / freedom)[1:-1]
        fits.append((splines(GREYS) @ values, errors, abs(residuals) / np.sqrt(freedom)))
    return min(fits, key=lambda fit: np.sum(fit[1] ** 2))


def _check_greys(greys: Floats) -> None:
    if len(greys) < MIN_GREYS:
        raise InputError(f"There are only {len(greys)} grey levels. Measure at least {MIN_GREYS}.")
    if (greys[0], greys[-1]) != (0, 255):
        raise InputError(
            f"The grey levels run from {greys[0]:g} to {greys[-1]:g}. "
            "Give them on the scale of 0 to 255, and measure both ends."
        )
    if len(greys) > len(GREYS):
        raise InputError("There are more than 256 grey levels. Round them to whole numbers.")
    if np.diff(greys).max() > MAX_GAP:
        low, high = greys[np.argmax(np.diff(greys)) :][:2]
        raise InputError(f"There is no reading between grey {low:g} and {high:g}. Measure some.")


def _check_readings(greys: Floats, readings: Floats) -> None:
    black, white = readings[0], readings[-1]
    if readings.min() < 0:
        raise InputError(f"The reading {readings.min():g} is negative. Zero the photometer.")
    falls = np.diff(readings) < -0.03 * (readings[:-1] + _FLOOR * white)
    if falls.any():
        i = np.argmax(falls)
        raise InputError(
            f"Luminance falls from {readings[i]:g} at grey {greys[i]:g} to {readings[i + 1]:g} at "
            f"grey {greys[i + 1]:g}. Check both for a slip, and turn off dynamic contrast."
        )
    if not WHITE_RANGE_CD_M2[0] <= white <= WHITE_RANGE_CD_M2[1]:
        raise InputError(f"White reads {white:g}, which no screen gives. Give readings in cd/m².")
    if black > white / 5:
        raise InputError(
            f"Black reads {black:g} and white only {white:g}. "
            "Darken the room, and aim the photometer at the patch."
        )
    if np.interp(238, greys, readings) > 0.99 * white:
        raise InputError(
            "Luminance stops rising before white. Lower the screen's contrast control, "
            "check the photometer's range, and measure again."
        )


def check_gamma(gamma: float) -> None:
    low, high = GAMMA_RANGE
    if not low <= gamma <= high:
        raise InputError(
            f"A gamma of {gamma:.2f} is no screen's. Most are near 2.2; {low} to {high} is allowed."
        )


def matching_gamma(dark: int, light: int, match: int) -> float:
    """The gamma at which stripes of `dark` and `light` are on average as bright as `match`.

    All three are grey levels. Returns NaN if no gamma from 0.2 to 20 does that.
    """

    def excess(gamma: float) -> float:
        return float(power_law(gamma)[[dark, light, match]] @ (0.5, 0.5, -1))

    return float(brentq(excess, 0.2, 20)) if excess(0.2) < 0 < excess(20) else np.nan


def gamma_by_eye(matches: Sequence[tuple[int, int, int]]) -> tuple[float, float]:
    """The mean and the range of the gammas that a person's brightness matches imply.

    Each match is three grey levels: the dark stripes, the light stripes, and the plain grey that
    looked as bright as they did together.
    """
    gammas = [matching_gamma(*match) for match in matches]
    if not np.ptp(gammas) <= 1:
        raise InputError(
            "The matches disagree: no one gamma explains them. Step back until the stripes blur, "
            "set the screen to its native resolution, and try again."
        )
    check_gamma(float(np.mean(gammas)))
    return float(np.mean(gammas)), float(np.ptp(gammas))
