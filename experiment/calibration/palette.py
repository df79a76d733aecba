"""From contrast to 8-bit grey levels: linearisation and noisy-bit dithering.

Contrast is luminance / background - 1, so a pixel value p in [0, 1] has contrast 2p - 1.
"""

import numpy as np
from numpy.typing import NDArray

from lab_common.arrays import Floats

Greys = NDArray[np.uint8]

GREYS = np.arange(256)
# Grey levels are looked up in a table, which has this many entries for each unit of contrast.
_STEPS = 2**16
# The table holds fractional grey levels as integers, with this many bits for the fraction. That
# keeps the background's grey level exact.
_BITS = 16


class Palette:
    """Finds the grey levels that make pixels lighter or darker than the background by given shares.

    `luminances` says how much light each of the 256 grey levels gives, from black upwards. The
    background is the grey level whose luminance is nearest to `mean`, which is in the same unit.
    """

    def __init__(self, luminances: Floats, mean: float, seed: int = 0) -> None:
        self.background = int(np.argmin(abs(luminances - mean)))
        self.mean = float(luminances[self.background])
        self.contrasts = luminances / self.mean - 1
        """(256,) the contrast of each grey level."""
        exact = np.interp(np.linspace(-1, 1, 2 * _STEPS + 1), self.contrasts, GREYS)
        self._table = np.rint(exact * 2**_BITS).astype(np.uint32)
        self._rng = np.random.default_rng(seed)
        self._noise = np.zeros(0, np.uint32)

    def spans(self, contrast: Floats) -> bool:
        """Whether the screen can show every pixel's contrast. Ask first, as `dither` would clip."""
        return bool(
            self.contrasts[0] <= contrast.min() and contrast.max() <= min(self.contrasts[-1], 1)
        )

    def dither(self, contrast: Floats, envelope: float = 1.0) -> Greys:
        """One frame's grey levels, by the noisy-bit method of Allard and Faubert (2008).

        A pixel's luminance usually falls between two of the screen's grey levels. The pixel takes
        one of the two at random, with the odds that make it right on average. `envelope`, from 0 to
        1, scales the contrast as the picture fades in and out.
        """
        steps = contrast * np.float32(envelope * _STEPS)
        steps += _STEPS + 0.5
        fine = self._table.take(steps.astype(np.intp), mode="clip")
        fine += self._fresh_noise(fine.size).reshape(fine.shape)
        fine >>= _BITS
        return fine.astype(np.uint8)

    def _fresh_noise(self, size: int) -> NDArray[np.uint32]:
        """Random numbers, one for each pixel, that decide whether its grey level rounds up or down.

        Rounding at random lets an area average out to a luminance between two grey levels. The
        numbers are evenly spaced, shuffled once, and read from a random start in each frame. That
        is quicker than making new ones. It also means that, in a picture of one luminance, just the
        right share of the pixels is rounded up.
        """
        if self._noise.size != 2 * size:
            even = (self._rng.permutation(size) + 0.5) / size
            self._noise = np.tile((even * 2**_BITS).astype(np.uint32), 2)
        start = self._rng.integers(size)
        return self._noise[start : start + size]
