"""The parametric bootstrap of Wichmann and Hill (2001), and the goodness of fit that it yields."""

from dataclasses import dataclass

import numpy as np

from analysis.psychometric.intervals import Dispersion, Replicates
from analysis.psychometric.likelihood import Fitter, deviances
from analysis.psychometric.model import Curve
from stimuli.common.arrays import Bools, Floats, Ints

OUTLIER_DEVIANCE = 6.63  # χ² with one degree of freedom at p = 0.01


class Bootstrap:
    """Binomial resamples from the function `origin`, each refitted by maximum likelihood."""

    def __init__(self, fitter: Fitter, origin: Curve, rng: np.random.Generator) -> None:
        self.fitter, self.origin = fitter, origin
        n, psi = fitter.counts.n_trials, origin.psi(fitter.x)
        self.n_correct = rng.binomial(n[:, None], psi[:, None], (n.size, fitter.options.bootstrap))
        self.curves = fitter.refit(self.n_correct, n[:, None])

        gradient = origin.gradient(fitter.x)
        weights = gradient / (psi * (1 - psi))
        information = (weights * n) @ gradient.T
        scores = np.einsum("pr,rb->pb", weights, self.n_correct - (n * psi)[:, None])
        # Scaled to a unit diagonal, so that the inverse does not depend on the levels' unit.
        scale = 1 / np.sqrt(np.diag(information) + 1e-100)[:, None]
        inverse = scale * np.linalg.pinv(scale * information * scale.T, 1e-10) * scale.T
        self._influences = np.einsum("pq,qb->pb", inverse, scores)

    def threshold(self, curve: Curve, criterion: float) -> Replicates:
        value, draws, origin = (
            self.fitter.within_reach(c.threshold(criterion))
            for c in (curve, self.curves, self.origin)
        )
        return self._replicates(value, draws, origin, self.origin.threshold_gradient(criterion))

    def log_steepness(self, curve: Curve, criterion: float) -> Replicates:
        value, draws, origin = (
            np.log(c.steepness(criterion)) for c in (curve, self.curves, self.origin)
        )
        return self._replicates(value, draws, origin, self.origin.log_steepness_gradient(criterion))

    def _replicates(
        self, value: Floats, draws: Floats, origin: Floats, gradient: Floats
    ) -> Replicates:
        influence = np.einsum("p,pb->b", gradient, self._influences)
        return Replicates(float(value), draws, float(origin), influence, influence.var())


@dataclass(frozen=True)
class Goodness:
    """Monte Carlo tests of the maximum-likelihood fit. NaN where there is no fit."""

    deviance: float = np.nan
    p_deviance: float = np.nan
    """The share of refitted resamples that fit as badly or worse."""
    r_pd: float = np.nan
    """Correlation of the deviance residuals with the predictions: is the shape wrong?"""
    p_r_pd: float = np.nan
    r_kd: float = np.nan
    """Correlation of the deviance residuals with the order of testing: is there learning?"""
    p_r_kd: float = np.nan
    dispersion: Dispersion = Dispersion()
    """The deviance over its mean in the resamples."""


def goodness_of_fit(curve: Curve, bootstrap: Bootstrap) -> Goodness:
    counts, x = bootstrap.fitter.counts, bootstrap.fitter.x
    levels, of_row = np.unique(x, return_inverse=True)
    # Column 0 is the data, and the others are the resamples.
    psi = np.column_stack([curve.psi(levels), bootstrap.curves.psi(levels[:, None])])[of_row]
    k, n = np.column_stack([counts.n_correct, bootstrap.n_correct]), counts.n_trials[:, None]
    residuals = deviance_residuals(k, n, psi)
    deviance = np.einsum("rb,rb->b", residuals, residuals)
    r_pd = _correlation(residuals, psi, np.ones((len(k), 1), bool))
    informative = (k > 0) & (k < n)
    r_kd = _correlation(residuals, _block_ranks(counts.block, informative), informative)
    mean = max(deviance[1:].mean(), 1)
    return Goodness(
        deviance[0],
        _share_as_high(deviance),
        r_pd[0],
        _two_sided(r_pd),
        r_kd[0],
        _two_sided(r_kd),
        Dispersion(deviance[0] / mean, 2 * mean**2 / max(deviance[1:].var(), mean)),
    )


def deviance_residuals(n_correct: Ints, n_trials: Ints, psi: Floats) -> Floats:
    return np.copysign(np.sqrt(deviances(n_correct, n_trials, psi)), n_correct - n_trials * psi)


def block_dispersion(fitter: Fitter, curve: Curve) -> Dispersion:
    """The score test that all blocks share one location, over its degrees of freedom.

    A drifting threshold moves all rows of a block the same way, each by too little to show.
    """
    counts, psi = fitter.counts, curve.psi(fitter.x)
    shift = curve.gradient(fitter.x)[0] / curve.slope
    weight = shift / (psi * (1 - psi))
    score = np.bincount(counts.block, weight * (counts.n_correct - counts.n_trials * psi))
    information = np.bincount(counts.block, weight * shift * counts.n_trials)
    telling = information > 0.05 * information.mean()
    score, information = score[telling], information[telling]
    if score.size < 2 or counts.block.max() + 1 == counts.block.size:
        return Dispersion()  # with one row a block, the rows' dispersion says it all
    chi_square = (score**2 / information).sum() - score.sum() ** 2 / information.sum()
    return Dispersion(max(chi_square, 0) / (score.size - 1), score.size - 1)


def jackknife_outliers(fitter: Fitter, deviance: float) -> Bools:
    """The rows without which the deviance falls by more than 6.63."""
    k, n = fitter.counts.n_correct[:, None], fitter.counts.n_trials[:, None]
    kept = ~np.eye(len(k), dtype=bool)
    psi = fitter.refit(k * kept, n * kept).psi(fitter.x[:, None])
    return deviance - (deviances(k, n, psi) * kept).sum(axis=0) > OUTLIER_DEVIANCE


def _block_ranks(block: Ints, informative: Bools) -> Ints:
    """Each row's place in the order of testing, counting only blocks with an informative row."""
    order = np.argsort(block)
    firsts = np.searchsorted(block[order], np.arange(block.max() + 1))
    return np.logical_or.reduceat(informative[order], firsts).cumsum(axis=0)[block]


def _correlation(a: Floats, b: Floats | Ints, kept: Bools) -> Floats:
    """Pearson's r down each column, over the kept rows. It is 0 where either does not vary."""
    count = np.maximum(kept.sum(axis=0), 1)
    a, b = ((v - (v * kept).sum(axis=0) / count) * kept for v in (a, b))
    ab, aa, bb = (np.einsum("rb,rb->b", v, w) for v, w in ((a, b), (a, a), (b, b)))
    return ab / np.sqrt(aa * bb + 1e-20)


def _share_as_high(statistic: Floats) -> float:
    return float(np.mean(statistic >= statistic[0] - 1e-6))


def _two_sided(statistic: Floats) -> float:
    return min(2 * _share_as_high(statistic), 2 * _share_as_high(-statistic), 1)
