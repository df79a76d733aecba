"""Calibrations from what a lab already has: readings or a gamma."""

import re
from pathlib import Path

import numpy as np

from experiment.calibration.gamma import check_gamma, power_law, smooth
from experiment.calibration.model import Calibration, Source
from lab_common.arrays import Floats
from lab_common.errors import InputError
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
