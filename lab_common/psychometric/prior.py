"""The prior over Weibull functions that adaptive placement and its fit both start from."""

import numpy as np

from lab_common.arrays import Floats
from lab_common.psychometric.curve import Weibull
from lab_common.psychometric.options import MAX_LAPSE

_SLOPE_MEDIAN, _SLOPE_LOG_SD = 2.2, 0.6  # wide, as face discrimination may be as shallow as 1


def prior(points: Floats, lowest: float, highest: float) -> tuple[Weibull, Floats]:
    """The observers at `points`, (3, n) in the unit cube, and their log prior densities.

    The scale is log-uniform and reaches well past the levels, so that a threshold outside them
    shows as such. The slope is log-normal within 2.5 SD, and the lapse rate uniform.
    """
    scale = lowest / 3 * (9 * highest / lowest) ** points[0]
    z = 5 * points[1] - 2.5
    slope = _SLOPE_MEDIAN * np.exp(_SLOPE_LOG_SD * z)
    return Weibull(scale, slope, MAX_LAPSE * points[2]), -(z**2) / 2


def cell_centres(*shape: int) -> Floats:
    """A grid over the unit cube, (3, cells)."""
    return (np.indices(shape).reshape(3, -1) + 0.5) / np.array(shape)[:, None]
