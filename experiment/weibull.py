"""The 2AFC observer that simulation and adaptive placement assume. All arguments broadcast."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from experiment.curve import Curve, to_axis
from experiment.fit_options import CRITERIA, DEFAULTS, MAX_LAPSE
from lab_common.arrays import Floats

__all__ = ["CRITERIA", "MAX_LAPSE", "Weibull"]


@dataclass(frozen=True)
class Weibull:
    """The fitted `Curve` in levels: ψ = 0.5 + (0.5 - lapse)·(1 - exp(-(level/scale)^slope))."""

    scale: Floats | float
    slope: Floats | float
    lapse: Floats | float

    @property
    def curve(self) -> Curve:
        return Curve(np.log(self.scale), np.asarray(self.slope), np.asarray(self.lapse), DEFAULTS)

    def proportion_correct(self, level: ArrayLike) -> Floats:
        return self.curve.psi(to_axis(level, DEFAULTS))

    def threshold(self, criterion: float) -> Floats:
        """The level at which ψ, lapses included, reaches the criterion."""
        return np.exp(self.curve.threshold(criterion))
