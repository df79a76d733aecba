"""Goodness of fit: Monte Carlo tests, drift between blocks, and jackknife outliers."""

from dataclasses import dataclass
from math import copysign, log, sqrt

import numpy as np

from analysis.psychometric.bootstrap import Bootstrap
from analysis.psychometric.intervals import BINOMIAL, Dispersion
from analysis.psychometric.likelihood import Fitter, deviances
from analysis.psychometric.newton import compiled
from lab_common.arrays import Bools, Floats, Ints
from lab_common.psychometric.curve import Curve

Sums = tuple[float, float, float, float, float, float]  # over pairs (a, b): of 1, a, b, a², ab, b²

OUTLIER_DEVIANCE = 6.63  # χ² with one degree of freedom at p = 0.01


@dataclass(frozen=True)
class Goodness:
    """Monte Carlo tests of the maximum-likelihood fit. NaN where there is no fit."""

    deviance: float = np.nan
    """Twice the log likelihood ratio of a perfect fit to this one. Higher means a worse fit."""
    p_deviance: float = np.nan
    """The share of refitted resamples that fit as badly or worse."""
    r_pd: float = np.nan
    """Correlation of the deviance residuals with the predictions: is the shape wrong?"""
    p_r_pd: float = np.nan
    """The two-sided p value of `r_pd`, from the resamples."""
    r_kd: float = np.nan
    """Correlation of the deviance residuals with the order of testing: is there learning?"""
    p_r_kd: float = np.nan
    """The two-sided p value of `r_kd`, from the resamples."""
    dispersion: Dispersion = BINOMIAL
    """The deviance divided by its mean in the resamples. Above 1, noise exceeds the binomial."""


def goodness_of_fit(curve: Curve, bootstrap: Bootstrap) -> Goodness:
    fitter = bootstrap.fitter
    counts, levels, level_of = fitter.counts, fitter.levels, fitter.level_of
    # Column 0 is the data, and the others are the resamples.
    psi = np.column_stack([curve.psi(levels), bootstrap.curves.psi(levels[:, None])])
    k = np.column_stack([counts.n_correct, bootstrap.n_correct])
    in_order = np.argsort(counts.block, kind="stable")
    deviance, r_pd, r_kd = _statistics(k, counts.n_trials, psi, level_of, counts.block, in_order)
    mean = max(deviance[1:].mean(), 1)
    return Goodness(
        deviance[0],
        _share_as_high(deviance),
        r_pd[0],
        _two_sided(r_pd),
        r_kd[0] if counts.block.any() else np.nan,
        _two_sided(r_kd) if counts.block.any() else np.nan,
        Dispersion(deviance[0] / mean, 2 * mean**2 / max(deviance[1:].var(), mean)),
    )


def block_dispersion(fitter: Fitter, curve: Curve) -> Dispersion:
    """How much the curve's location varies between blocks, relative to binomial noise.

    This is the χ² of the score test that all blocks share one location, per degree of freedom.
    A drifting threshold moves all rows of a block the same way, each by too little to show.
    """
    counts, psi = fitter.counts, curve.psi(fitter.x)
    shift = curve.gradient(fitter.x)[0] / curve.slope
    weight = shift / (psi * (1 - psi))
    score = np.bincount(counts.block, weight * (counts.n_correct - counts.n_trials * psi))
    information = np.bincount(counts.block, weight * shift * counts.n_trials)
    informative = information > 0.05 * information.mean()
    score, information = score[informative], information[informative]
    if score.size < 2 or counts.block.max() + 1 == counts.block.size:
        return BINOMIAL  # with one row a block, the rows' dispersion says it all
    chi_square = (score**2 / information).sum() - score.sum() ** 2 / information.sum()
    return Dispersion(max(chi_square, 0) / (score.size - 1), score.size - 1)


def jackknife_outliers(fitter: Fitter, deviance: float) -> Bools:
    """The rows without which the deviance falls by more than 6.63."""
    k, n = fitter.counts.n_correct[:, None], fitter.counts.n_trials[:, None]
    kept = ~np.eye(len(k), dtype=bool)
    psi = fitter.refit(k * kept, n * kept).psi(fitter.x[:, None])
    return deviance - (deviances(k, n, psi) * kept).sum(axis=0) > OUTLIER_DEVIANCE


@compiled
def _statistics(
    k: Ints, n: Ints, psi: Floats, level_of: Ints, block: Ints, in_order: Ints
) -> Floats:
    """(3, data sets) the deviance, r_pd and r_kd of each data set. `Goodness` defines them.

    `k` is the number correct, (rows, data sets), and `psi` the fitted proportion correct, (levels,
    data sets). r_kd leaves out rows at 0% or 100%, and counts only the blocks that remain.
    """
    found = np.empty((3, k.shape[1]))
    # This repeats the formula of `deviances`, with tables so that each logarithm is taken once.
    x_log_x, logs = np.empty(n.max() + 1), np.empty((len(psi), 2))
    for count in range(x_log_x.size):
        x_log_x[count] = count * log(max(count, 1))
    for j in range(k.shape[1]):
        for i in range(len(psi)):
            logs[i, 0], logs[i, 1] = log(psi[i, j]), log(1 - psi[i, j])
        with_psi = with_order = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
        place, last_block = 0.0, -1
        for row in in_order:
            i, hits, misses = level_of[row], k[row, j], n[row] - k[row, j]
            half = x_log_x[hits] + x_log_x[misses] - x_log_x[n[row]]
            half -= hits * logs[i, 0] + misses * logs[i, 1]
            residual = copysign(sqrt(2 * max(half, 0.0)), hits - n[row] * psi[i, j])
            with_psi = _add_pair(with_psi, residual, psi[i, j])
            if hits * misses:
                place, last_block = place + (block[row] != last_block), block[row]
                with_order = _add_pair(with_order, residual, place)
        found[0, j] = with_psi[3]  # the sum of the squared residuals
        found[1, j], found[2, j] = _pearson(with_psi), _pearson(with_order)
    return found


@compiled
def _add_pair(sums: Sums, a: float, b: float) -> Sums:
    count, sum_a, sum_b, aa, ab, bb = sums
    return count + 1, sum_a + a, sum_b + b, aa + a * a, ab + a * b, bb + b * b


@compiled
def _pearson(sums: Sums) -> float:
    """Pearson's correlation of a and b, from their sums. It is 0 if either does not vary."""
    count, sum_a, sum_b, aa, ab, bb = sums
    spread_a, spread_b = count * aa - sum_a**2, count * bb - sum_b**2
    if min(spread_a, spread_b) < 1e-10:
        return 0.0
    return (count * ab - sum_a * sum_b) / sqrt(spread_a * spread_b)


def _share_as_high(statistic: Floats) -> float:
    """The share of all values that are at least as high as the first, which is the real data's."""
    return float(np.mean(statistic >= statistic[0] - 1e-6))


def _two_sided(statistic: Floats) -> float:
    return min(2 * _share_as_high(statistic), 2 * _share_as_high(-statistic), 1)
