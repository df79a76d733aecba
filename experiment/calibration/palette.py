"""From contrast to 8-bit grey levels: linearisation and noisy-bit dithering.

Contrast is luminance / background - 1, so a pixel value p in [0, 1] has contrast 2p - 1.
"""

import numpy as np
from numpy.typing import NDArray

from lab_common.arrays import Floats

Greys = NDArray[np.uint8]

GREYS = np.arange(256)
_STEPS = 2**16  # table entries for each unit of contrast
_BITS = 16  # of a grey level's fraction. Whole numbers keep the background's level exact.


class Palette:
    """A calibrated screen, with the background on the grey level nearest to `mean`.

    `luminances` is (256,) and rising. It includes the black level, in the same unit as `mean`.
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
        """Whether every pixel can be shown. `dither` relies on it, as it would clip."""
        return bool(
            self.contrasts[0] <= contrast.min() and contrast.max() <= min(self.contrasts[-1], 1)
        )

    def dither(self, contrast: Floats, envelope: float = 1.0) -> Greys:
        """One frame, by the noisy-bit method of Allard and Faubert (2008).

        Each pixel takes one of the two grey levels around its luminance, with the odds that make
        its expected luminance exact.
        """
        steps = contrast * np.float32(envelope * _STEPS)
        steps += _STEPS + 0.5
        fine = self._table.take(steps.astype(np.intp), mode="clip")
        fine += self._fresh_noise(fine.size).reshape(fine.shape)
        fine >>= _BITS
        return fine.astype(np.uint8)

    def _fresh_noise(self, size: int) -> NDArray[np.uint32]:
        """A shuffle of evenly spaced values, read from a new random start in each frame.

        Each pixel's noise is uniform, as with independent draws, but it costs no time in a frame
        and adds no sampling error to the mean of an even patch.
        """
        if self._noise.size != 2 * size:
            even = (self._rng.permutation(size) + 0.5) / size
            self._noise = np.tile((even * 2**_BITS).astype(np.uint32), 2)
        start = self._rng.integers(size)
        return self._noise[start : start + size]
