"""What draws from a posterior say of a threshold."""

from collections.abc import Callable

import numpy as np

from analysis.psychometric.intervals import Replicates
from analysis.psychometric.likelihood import Fitter
from lab_common.arrays import Floats
from lab_common.psychometric.curve import Curve


class Posterior:
    """Replicates from draws of a posterior, as `Bootstrap` gives them from resamples.

    The estimates are the posterior's means, unless they are to be read off the function `best`.
    """

    def __init__(
        self, fitter: Fitter, draws: Curve, rng: np.random.Generator, best: Curve | None = None
    ) -> None:
        self.fitter, self._best = fitter, best
        # Shuffled, since the draws of two fits are paired by their place.
        self.curves = draws[rng.permutation(draws.slope.size)]
        # Thresholds are linear in 1 / slope, so this function runs close to their means.
        slope = 1 / np.mean(1 / draws.slope)
        location, slope, lapse = np.array([draws.location.mean(), slope, draws.lapse.mean()])
        self.curve = best or Curve(location, slope, lapse, draws.options)

    def threshold(self, criterion: float) -> Replicates:
        reach = self.fitter.within_reach
        return self._replicates(lambda curve: reach(curve.threshold(criterion)), criterion)

    def log_steepness(self, criterion: float) -> Replicates:
        return self._replicates(lambda curve: np.log(curve.steepness(criterion)), criterion)

    def _replicates(self, statistic: Callable[[Curve], Floats], criterion: float) -> Replicates:
        """Of the draws that reach the criterion, repeated until they are as many as resamples."""
        reaches = np.isfinite(self.curves.threshold(criterion))
        chosen = np.flatnonzero(reaches if reaches.any() else ~reaches)
        every = statistic(self.curves[chosen])
        value = float(statistic(self._best) if self._best else every.mean())
        draws = np.resize(every, self.fitter.options.bootstrap)
        # In a sum with resamples, the mirrored origin cancels BCa's correction for bias.
        origin = 2 * float(np.median(draws)) - value
        return Replicates(value, draws, origin, np.zeros_like(draws), float(draws.var()))
