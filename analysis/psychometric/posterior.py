"""What draws from a posterior say of a threshold."""

import numpy as np

from analysis.psychometric.intervals import Replicates
from analysis.psychometric.likelihood import Fitter
from lab_common.arrays import Floats
from lab_common.psychometric.curve import Curve


def mean_curve(draws: Curve) -> Curve:
    """Thresholds are linear in 1 / slope, so this function runs through their means.

    It has the median lapse rate, as the mean would follow the prior's long tail.
    """
    slope = 1 / np.mean(1 / draws.slope)
    return Curve(draws.location.mean(), slope, np.array(np.median(draws.lapse)), draws.options)


class Posterior:
    """Replicates from draws of a posterior, as `Bootstrap` gives them from resamples."""

    def __init__(self, fitter: Fitter, draws: Curve, rng: np.random.Generator) -> None:
        # Shuffled, since the draws of two fits are paired by their place.
        self.fitter, self.curves = fitter, draws[rng.permutation(draws.slope.size)]

    def threshold(self, curve: Curve, criterion: float) -> Replicates:
        curves = curve, self._reaching(criterion)
        return _replicates(*(self.fitter.within_reach(c.threshold(criterion)) for c in curves))

    def log_steepness(self, curve: Curve, criterion: float) -> Replicates:
        curves = curve, self._reaching(criterion)
        return _replicates(*(np.log(c.steepness(criterion)) for c in curves))

    def _reaching(self, criterion: float) -> Curve:
        """The draws that have such a threshold, repeated until they are as many as resamples."""
        reaches = np.isfinite(self.curves.threshold(criterion))
        chosen = np.flatnonzero(reaches if reaches.any() else ~reaches)
        return self.curves[np.resize(chosen, self.fitter.options.bootstrap)]


def _replicates(value: Floats, draws: Floats) -> Replicates:
    """In a sum with resamples, the mirrored origin cancels BCa's correction for bias."""
    origin = 2 * np.median(draws) - value
    return Replicates(float(value), draws, float(origin), np.zeros_like(draws), draws.var())
