"""The 2AFC observer that simulation and adaptive placement assume. All arguments broadcast."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from lab_common.arrays import Floats

CRITERIA = (0.75, 0.9)


@dataclass(frozen=True)
class Weibull:
    """ψ = 0.5 + (0.5 - lapse)·(1 - exp(-(level/scale)^slope))."""

    scale: Floats | float
    slope: Floats | float
    lapse: Floats | float

    def proportion_correct(self, level: ArrayLike) -> Floats:
        unseen = np.exp(-((np.asarray(level) / self.scale) ** self.slope))
        return 0.5 + (0.5 - self.lapse) * (1 - unseen)

    def threshold(self, criterion: float) -> Floats:
        """The level at which ψ, lapses included, reaches the criterion."""
        seen = (criterion - 0.5) / (0.5 - self.lapse)
        return self.scale * (-np.log1p(-seen)) ** (1 / self.slope)
