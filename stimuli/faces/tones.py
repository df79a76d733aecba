"""Between relative luminance and the values in a picture file."""

import numpy as np

from lab_common.arrays import Floats


def to_srgb(luminance: Floats) -> Floats:
    """The values, from 0 to 1, at which an ordinary monitor shows these relative luminances.

    This is the transfer function of IEC 61966-2-1. Luminances beyond 0 and 1 are clipped.
    """
    luminance = np.clip(luminance, 0, 1)
    return np.where(
        luminance <= 0.0031308, 12.92 * luminance, 1.055 * luminance ** (1 / 2.4) - 0.055
    )
