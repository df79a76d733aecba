"""The parametric bootstrap of Wichmann and Hill (2001)."""

from collections.abc import Callable

import numpy as np
from scipy.special import bdtr

from analysis.psychometric.compiling import compiled
from analysis.psychometric.intervals import Replicates
from analysis.psychometric.likelihood import Fitter
from lab_common.arrays import Floats, Ints
from lab_common.psychometric.curve import Curve

_QUANTILES = 4096  # so every cumulative probability is right to 1/8192


class Bootstrap:
    """Simulated repeats of the experiment, drawn from one curve and each refitted.

    `n_correct` holds the resampled counts, (rows, resamples), and `curves` their maximum-likelihood
    fits.
    """

    def __init__(self, fitter: Fitter, curve: Curve, rng: np.random.Generator) -> None:
        self.fitter, self.curve = fitter, curve
        n, psi = fitter.counts.n_trials, curve.psi(fitter.x)
        self.n_correct = binomial_resamples(n, psi, fitter.options.bootstrap, rng)
        self.curves = fitter.refit(self.n_correct, n[:, None])

        # BCa intervals need each resample's first-order effect on the three parameters, which is
        # its score times the inverse of the Fisher information.
        gradient = curve.gradient(fitter.x)
        if fitter.options.lapse is not None:
            gradient[2] = 0
        weights = gradient / (psi * (1 - psi))
        information = (weights * n) @ gradient.T
        scores = np.einsum("pr,rb->pb", weights, self.n_correct - (n * psi)[:, None])
        # Scaled to a unit diagonal, so that the inverse does not depend on the levels' unit.
        scale = 1 / np.sqrt(np.diag(information) + 1e-100)[:, None]
        inverse = scale * np.linalg.pinv(scale * information * scale.T, 1e-10) * scale.T
        self._influences = np.einsum("pq,qb->pb", inverse, scores)

    def threshold(self, criterion: float) -> Replicates:
        clip = self.fitter.clip_to_reach
        gradient = self.curve.threshold_gradient(criterion)
        return self._replicates(lambda curve: clip(curve.threshold(criterion)), gradient)

    def log_steepness(self, criterion: float) -> Replicates:
        gradient = self.curve.log_steepness_gradient(criterion)
        return self._replicates(lambda curve: np.log(curve.steepness(criterion)), gradient)

    def _replicates(self, statistic: Callable[[Curve], Floats], gradient: Floats) -> Replicates:
        value = float(statistic(self.curve))
        influence = np.einsum("p,pb->b", gradient, self._influences)
        return Replicates(value, statistic(self.curves), value, influence, influence.var())


def binomial_resamples(n: Ints, psi: Floats, count: int, rng: np.random.Generator) -> Ints:
    """(rows, count) random numbers of correct answers, in `n` trials with probability `psi`.

    For speed, they are picked from a table of each row's binomial quantiles.
    """
    # By Hoeffding's inequality, a count further than this from its mean has a chance of 1e-14.
    reach = int(4 * np.sqrt(n.max())) + 1
    first = np.maximum(n * psi - reach, 0).astype(int)
    outcomes = np.minimum(first[:, None] + np.arange(min(2 * reach, int(n.max())) + 1), n[:, None])
    ends = np.round(_QUANTILES * bdtr(outcomes, n[:, None], psi[:, None])).astype(int)
    picks = rng.integers(_QUANTILES, size=(n.size, count), dtype=np.uint16)
    return _picked_outcomes(outcomes, ends, picks)


@compiled
def _picked_outcomes(outcomes: Ints, ends: Ints, picks: Ints) -> Ints:
    """Turn each row's random `picks` into numbers of correct answers.

    The outcomes share the picks from 0 to `_QUANTILES` in proportion to their probabilities, and
    `ends` says where each outcome's share ends.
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
