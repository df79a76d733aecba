"""Calibrations from what a lab already has: readings, a gamma or a PsychoPy monitor."""

import re
from pathlib import Path

import numpy as np

from experiment.display.calibration import Calibration, Source
from experiment.display.gamma import WHITE_RANGE_CD_M2, check_gamma, power_law, smooth
from experiment.display.luminance import GREYS
from lab_common.arrays import Floats
from lab_common.errors import InputError, suggest
from lab_common.notices import warn
from lab_common.tables import Table, read_table

_GREY = ("grey", "gray", "grey_level", "gray_level", "level", "intensity")
_LUMINANCE = re.compile(r"(luminance|lum|reading|cd/m[2²])_?\d*(_?\(cd/m[2²]\))?")
_NO_READING = ("", "nan", "na", "n/a")


def from_gamma(gamma: float, source: Source = "gamma") -> Calibration:
    check_gamma(gamma)
    return Calibration(source=source, gamma=gamma, luminances=tuple(power_law(gamma)))


def from_readings(greys: Floats, readings: Floats, source: Source) -> Calibration:
    curve = smooth(greys, readings)
    return Calibration(
        source=source,
        gamma=curve.gamma,
        in_cd_m2=True,
        fit_error=curve.rms_error,
        readings=tuple(zip(greys, readings, strict=True)),
        luminances=tuple(curve.luminances),
    )


def from_file(path: Path) -> Calibration:
    greys, readings = _readings_in(read_table(path, _GREY))
    if greys.max(initial=0) == 1:  # levels from 0 to 1, or from -1 to 1 as in PsychoPy
        greys = 255 * (greys + 1) / 2 if greys.min() == -1 else 255 * greys
    try:
        return from_readings(greys, readings, "readings")
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _readings_in(table: Table) -> tuple[Floats, Floats]:
    """Grey levels and luminances, with repeats in rows, in numbered columns or in both."""
    columns = [name for name in table.cells.columns if _LUMINANCE.fullmatch(name)]
    if not columns:
        raise InputError(
            f"{table.path} has no column 'luminance', or 'lum1', 'lum2' and so on for repeats. "
            f"Its header reads: {', '.join(table.cells.columns)[:300]}. Add or rename the column."
        )
    greys, readings = [], []
    for column in columns:
        measured = table.where(~table.text(column).map(str.casefold).isin(_NO_READING))
        if gaps := len(table) - len(measured):
            warn(f"{table.path}: {column} has no reading in {gaps} of {len(table)} rows.")
        greys.append(measured.numbers(str(table.first_of(*_GREY))))
        readings.append(measured.numbers(column))
    return np.concatenate(greys), np.concatenate(readings)


def from_monitor(name: str) -> Calibration:
    """Its raw readings if it has them, or else its fitted curve, or else its one gamma."""
    from psychopy import monitors

    if name not in (names := sorted(monitors.getAllMonitors())):
        hint = suggest(name, names) if names else "Its Monitor Center has none."
        raise InputError(f"PsychoPy has no monitor '{name}'. {hint}")
    monitor = monitors.Monitor(name, autoLog=False)
    levels, readings = monitor.getLevelsPre(), monitor.getLumsPre()
    if levels is not None and readings is not None and np.any(readings):
        grey_row = np.atleast_2d(readings)[0]  # the rows after it are red, green and blue
        return from_readings(np.array(levels, float), grey_row.astype(float), "psychopy")
    if (grid := monitor.getGammaGrid()) is not None and grid[0, 1] >= WHITE_RANGE_CD_M2[0]:
        black, white, gamma, a, b, k = map(float, grid[0])
        check_gamma(gamma)
        if monitor.getLinearizeMethod() == 4 and np.isfinite([a, b, k]).all():
            curve = monitors.gammaFun(GREYS, black, white, gamma, eq=4, a=a, b=b, k=k)
        else:
            equation = 2 if monitor.getLinearizeMethod() == 2 else 1
            curve = monitors.gammaFun(GREYS, black, white, gamma, eq=equation)
        # A fitted curve is checked as readings are, but its smoothness says nothing of the screen.
        checked = from_readings(GREYS.astype(float), np.nan_to_num(curve), "psychopy")
        kept = checked.model_dump(exclude={"readings", "fit_error"})
        return Calibration.model_validate(kept | {"luminances": tuple(np.maximum(curve, 0))})
    if monitor.gammaIsDefault():
        raise InputError(f"The PsychoPy monitor '{name}' has no readings and no gamma.")
    return from_gamma(float(np.mean(monitor.getGamma())), "psychopy")
