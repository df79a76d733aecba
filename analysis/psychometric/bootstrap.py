"""Finding how uncertain a fit is, by simulating the experiment many times and fitting each repeat.

This is the parametric bootstrap of Wichmann and Hill (2001).
"""

from collections.abc import Callable

import numpy as np
from scipy.special import bdtr

from analysis.psychometric.compiling import compiled
from analysis.psychometric.intervals import Replicates
from analysis.psychometric.likelihood import Fitter
from lab_common.arrays import Floats, Ints
from lab_common.psychometric.curve import Curve

# Simulated counts are picked from a table with this many equally likely entries. The chance of
# getting at most any given count is then right to within half an entry, or 1/8192.
_QUANTILES = 4096


class Bootstrap:
    """Simulated repeats of the experiment ("resamples"), whose spread shows a fit's uncertainty.

    Each repeat has the real levels and numbers of trials, with answers drawn at random from
    `curve`. `n_correct` holds the simulated numbers of correct answers, (rows, resamples), and
    `curves` holds the curve that best fits each repeat.
    """

    def __init__(self, fitter: Fitter, curve: Curve, rng: np.random.Generator) -> None:
        self.fitter, self.curve = fitter, curve
        n, psi = fitter.counts.n_trials, curve.psi(fitter.x)
        self.n_correct = binomial_resamples(n, psi, fitter.options.bootstrap, rng)
        self.curves = fitter.refit(self.n_correct, n[:, None])

        # Confidence intervals are later corrected for lopsided errors, by the BCa method. That
        # needs a straight-line estimate of how far each simulated repeat moves the curve's
        # location, slope and lapse rate. The estimate is the gradient of the repeat's log
        # likelihood (its score), times the inverse of the Fisher information.
        gradient = curve.gradient(fitter.x)
        if fitter.options.lapse is not None:
            gradient[2] = 0
        weights = gradient / (psi * (1 - psi))
        information = (weights * n) @ gradient.T
        scores = np.einsum("pr,rb->pb", weights, self.n_correct - (n * psi)[:, None])
        # The matrix is rescaled to have ones on its diagonal before it is inverted. Otherwise,
        # which values `pinv` drops as negligible would depend on the unit of the levels.
        scale = 1 / np.sqrt(np.diag(information) + 1e-100)[:, None]
        inverse = scale * np.linalg.pinv(scale * information * scale.T, 1e-10) * scale.T
        self._influences = np.einsum("pq,qb->pb", inverse, scores)

    def threshold(self, criterion: float) -> Replicates:
        """The threshold at `criterion`, such as 75% correct, with its value in each repeat."""
        clip = self.fitter.clip_to_reach
        gradient = self.curve.threshold_gradient(criterion)
        return self._replicates(lambda curve: clip(curve.threshold(criterion)), gradient)

    def log_steepness(self, criterion: float) -> Replicates:
        """The log of the curve's steepness at that threshold, with its value in each repeat."""
        gradient = self.curve.log_steepness_gradient(criterion)
        return self._replicates(lambda curve: np.log(curve.steepness(criterion)), gradient)

    def _replicates(self, statistic: Callable[[Curve], Floats], gradient: Floats) -> Replicates:
        value = float(statistic(self.curve))
        influence = np.einsum("p,pb->b", gradient, self._influences)
        return Replicates(value, statistic(self.curves), value, influence, influence.var())


def binomial_resamples(n: Ints, psi: Floats, count: int, rng: np.random.Generator) -> Ints:
    """Simulate `count` numbers of correct answers for each row of data, as (rows, count).

    `n` is each row's number of trials, and `psi` its probability of a correct answer. For speed,
    the numbers are picked from a table in which each appears in proportion to its probability.
    """
    # The table needs only the counts within `reach` of the expected number correct. By Hoeffding's
    # inequality, the chance of a count beyond that is about 1e-14 on each side.
    reach = int(4 * np.sqrt(n.max())) + 1
    first = np.maximum(n * psi - reach, 0).astype(int)
    outcomes = np.minimum(first[:, None] + np.arange(min(2 * reach, int(n.max())) + 1), n[:, None])
    ends = np.round(_QUANTILES * bdtr(outcomes, n[:, None], psi[:, None])).astype(int)
    picks = rng.integers(_QUANTILES, size=(n.size, count), dtype=np.uint16)
    return _picked_outcomes(outcomes, ends, picks)


@compiled
def _picked_outcomes(outcomes: Ints, ends: Ints, picks: Ints) -> Ints:
    """Turn random whole numbers, the `picks`, into simulated numbers of correct answers.

    It works like a raffle with `_QUANTILES` tickets for each row of data. Each possible number of
    correct answers in `outcomes` holds a run of tickets, which is longer the more probable it is.
    `ends` says where each run ends, and a pick is a ticket's number.
    """
    picked = np.empty(picks.shape, np.int64)
    quantiles = np.empty(_QUANTILES, np.int32)
    for row in range(len(picks)):
        start = 0
        for column, end in enumerate(ends[row]):
            quantiles[start:end] = outcomes[row, column]
            start = end
        for j, pick in enumerate(picks[row]):
            picked[row, j] = quantiles[pick]
    return picked
