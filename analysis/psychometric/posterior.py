"""Estimates and intervals of thresholds and slopes, from a random sample of plausible curves.

The sample is drawn from a posterior, which gives each curve's probability in view of the answers.
"""

from collections.abc import Callable

import numpy as np

from analysis.psychometric.intervals import Replicates
from analysis.psychometric.likelihood import Fitter
from lab_common.arrays import Floats
from lab_common.psychometric.curve import Curve


class Posterior:
    """Curves drawn at random from a posterior, whose spread shows how uncertain a fit is.

    It has the same methods as `Bootstrap`, so either can supply a fit's intervals. An estimate,
    such as a threshold, is the mean over the drawn curves. If the curve `best` is given, the
    estimate is read from that curve instead.
    """

    def __init__(
        self, fitter: Fitter, draws: Curve, rng: np.random.Generator, best: Curve | None = None
    ) -> None:
        self.fitter, self._best = fitter, best
        # Two fits are compared by pairing their first curves, their second curves, and so on. The
        # curves are shuffled, so that the order in which they came cannot link the two fits.
        self.curves = draws[rng.permutation(draws.slope.size)]
        # One curve has to stand for all the drawn ones. A threshold is the location plus a multiple
        # of 1 / slope, so it is 1 / slope that is averaged here. The resulting curve then passes
        # close to the mean of the drawn curves' thresholds.
        slope = 1 / np.mean(1 / draws.slope)
        location, slope, lapse = np.array([draws.location.mean(), slope, draws.lapse.mean()])
        self.curve = best or Curve(location, slope, lapse, draws.options)

    def threshold(self, criterion: float) -> Replicates:
        clip = self.fitter.clip_to_reach
        return self._replicates(lambda curve: clip(curve.threshold(criterion)), criterion)

    def log_steepness(self, criterion: float) -> Replicates:
        return self._replicates(lambda curve: np.log(curve.steepness(criterion)), criterion)

    def _replicates(self, statistic: Callable[[Curve], Floats], criterion: float) -> Replicates:
        """Compute a `statistic`, such as the threshold, for each of the drawn curves.

        Curves that never reach the `criterion` proportion correct are left out, unless none reaches
        it. The list of values is repeated or cut to the length that a bootstrap gives, so that it
        can be paired, value by value, with any other fit's list.
        """
        reaches = np.isfinite(self.curves.threshold(criterion))
        every = statistic(self.curves)[reaches if reaches.any() else ~reaches]
        value = float(statistic(self._best) if self._best else every.mean())
        draws = np.resize(every, self.fitter.options.bootstrap)
        # When this fit is compared with a bootstrapped one, the joint interval is corrected for
        # bias, which only the bootstrap needs. The correction adds up how far `value` and `origin`
        # lie from the median of the draws. So `origin` is put as far on one side of the median as
        # `value` is on the other, and this fit's share of the correction cancels.
        origin = 2 * float(np.median(draws)) - value
        return Replicates(value, draws, origin, np.zeros_like(draws), float(draws.var()))
