"""A calibration's plot: the curve, and how far the measurements are from it."""

from pathlib import Path

import numpy as np

from experiment.calibration.model import Calibration
from experiment.calibration.palette import GREYS
from lab_common.plotting import COLOURS, new_figure, save_figure, styled


@styled
def plot_calibration(calibration: Calibration, stem: Path) -> None:
    figure = new_figure(2.8)
    curve, errors = figure.subplots(1, 2)
    table, half = np.array(calibration.luminances), calibration.white / 2
    unit = "cd/m²" if calibration.in_cd_m2 else "share of white"
    curve.plot(GREYS, table, color=COLOURS[0], label=f"Curve (gamma {calibration.gamma:.2f})")
    curve.set(xlabel="Grey level", ylabel=f"Luminance ({unit})")
    errors.axhline(0, color=COLOURS[0], linewidth=0.6)
    errors.set(xlabel=f"Intended luminance ({unit})", ylabel="Error (% of half of white)")
    if calibration.readings:
        greys, readings = np.transpose(calibration.readings)
        fitted = np.interp(greys, GREYS, table)
        curve.plot(greys, readings, "o", color=COLOURS[1], markersize=3, label="Readings")
        error = 100 * (readings - fitted) / half
        errors.plot(fitted, error, "o", color=COLOURS[1], markersize=3, label="Readings")
        if calibration.verification:
            intended, measured = np.transpose(calibration.verification)
            error = 100 * (measured - intended) / half
            errors.plot(intended, error, "s", color=COLOURS[2], markersize=4, label="Verification")
        reach = max(1, *np.abs(errors.get_ylim()))
        errors.set_ylim(-reach, reach)
        errors.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
    else:
        errors.remove()
    curve.legend()
    save_figure(figure, stem, formats=["png"])
