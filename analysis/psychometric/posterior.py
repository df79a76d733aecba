"""Estimates and intervals of thresholds and slopes, from draws of a posterior."""

from collections.abc import Callable

import numpy as np

from analysis.psychometric.intervals import Replicates
from analysis.psychometric.likelihood import Fitter
from lab_common.arrays import Floats
from lab_common.psychometric.curve import Curve


class Posterior:
    """Gives `Replicates` from draws of a posterior, as `Bootstrap` does from resamples.

    Estimates are posterior means. If the curve `best` is given, they are read from it instead.
    """

    def __init__(
        self, fitter: Fitter, draws: Curve, rng: np.random.Generator, best: Curve | None = None
    ) -> None:
        self.fitter, self._best = fitter, best
        # Two fits are compared draw by draw, so the draws must be in random order.
        self.curves = draws[rng.permutation(draws.slope.size)]
        # Thresholds are linear in 1 / slope. With the harmonic mean of the slopes, the summary
        # curve therefore passes close to the mean thresholds.
        slope = 1 / np.mean(1 / draws.slope)
        location, slope, lapse = np.array([draws.location.mean(), slope, draws.lapse.mean()])
        self.curve = best or Curve(location, slope, lapse, draws.options)

    def threshold(self, criterion: float) -> Replicates:
        clip = self.fitter.clip_to_reach
        return self._replicates(lambda curve: clip(curve.threshold(criterion)), criterion)

    def log_steepness(self, criterion: float) -> Replicates:
        return self._replicates(lambda curve: np.log(curve.steepness(criterion)), criterion)

    def _replicates(self, statistic: Callable[[Curve], Floats], criterion: float) -> Replicates:
        """The statistic of each drawn curve that reaches the criterion (of all, if none does).

        The values are repeated or cut to the number of bootstrap resamples, so that they can be
        added to any other fit's.
        """
        reaches = np.isfinite(self.curves.threshold(criterion))
        every = statistic(self.curves)[reaches if reaches.any() else ~reaches]
        value = float(statistic(self._best) if self._best else every.mean())
        draws = np.resize(every, self.fitter.options.bootstrap)
        # If these draws are added to a bootstrap's, the sum gets BCa's correction for bias, which
        # a posterior does not need. Mirroring the value about the median cancels their part of it.
        origin = 2 * float(np.median(draws)) - value
        return Replicates(value, draws, origin, np.zeros_like(draws), float(draws.var()))
