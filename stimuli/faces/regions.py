"""Parts of the aligned face, to which a decision image can be confined."""

import numpy as np

from lab_common.arrays import Floats

REGIONS = {"eyes": (102, 66, 30), "mouth": (180, 46, 26)}
"""Each region is an ellipse on the midline: (centre row, half width, half height) in pixels."""
# An image fades to 0 over this outer share of the ellipse's radius.
_EDGE = 0.4


def within(region: str, axis: Floats) -> Floats:
    """The axis, faded to 0 outside the region, and normalised again to mean 0 and length 1."""
    if region == "whole":
        return axis
    row, half_width, half_height = REGIONS[region]
    y, x = np.indices(axis.shape) + 0.5
    radius = np.hypot((x - axis.shape[1] / 2) / half_width, (y - row) / half_height)
    window = np.sin(np.pi / 2 * np.clip((1 - radius) / _EDGE, 0, 1)) ** 2
    # Subtract the mean before fading, so that the result has mean 0 and is still 0 outside the
    # region.
    part = window * (axis - np.average(axis, weights=window))
    return part / np.linalg.norm(part)
