"""How well a curve fits: its misfit, any drift between blocks, and any outlying data points."""

from dataclasses import dataclass
from math import copysign, sqrt

import numpy as np

from analysis.psychometric.bootstrap import Bootstrap
from analysis.psychometric.compiling import compiled, ln
from analysis.psychometric.intervals import BINOMIAL, Dispersion
from analysis.psychometric.likelihood import Fitter, deviances
from lab_common.arrays import Bools, Floats, Ints
from lab_common.psychometric.curve import Curve

# A data point is an outlier if leaving it out lowers the deviance (the misfit) by more than this.
# Chance alone does so 1% of the time, by the χ² distribution with one degree of freedom.
OUTLIER_DEVIANCE = 6.63


@dataclass(frozen=True)
class Goodness:
    """Tests of how well the best curve fits the data. They are NaN if no curve was fitted.

    Each test compares the real data with repeats of the experiment simulated from that curve.
    """

    deviance: float = np.nan
    """The misfit: twice the log likelihood that the curve loses against a perfect fit."""
    p_deviance: float = np.nan
    """The share of simulated repeats that fit their own best curve as badly, or worse."""
    r_pd: float = np.nan
    """The correlation of the curve's errors (deviance residuals) with its predicted values.

    A value far from 0 suggests that the curve has the wrong shape.
    """
    p_r_pd: float = np.nan
    """The two-sided p value of `r_pd`: how often simulated repeats give so extreme a value."""
    r_kd: float = np.nan
    """The correlation of the curve's errors (deviance residuals) with the order of testing.

    A value far from 0 suggests that the observer learnt, or tired.
    """
    p_r_kd: float = np.nan
    """The two-sided p value of `r_kd`: how often simulated repeats give so extreme a value."""
    dispersion: Dispersion = BINOMIAL
    """The real data's deviance (misfit), divided by its mean in the simulated repeats.

    Above 1, the answers scatter about the curve more than chance alone would make them.
    """


def goodness_of_fit(curve: Curve, bootstrap: Bootstrap) -> Goodness:
    fitter = bootstrap.fitter
    counts, levels, level_of = fitter.counts, fitter.levels, fitter.level_of
    # In both arrays, column 0 is the real data, and each other column is a simulated repeat.
    psi = np.column_stack([curve.psi(levels), bootstrap.curves.psi(levels[:, None])])
    k = np.column_stack([counts.n_correct, bootstrap.n_correct])
    in_order = np.argsort(counts.block, kind="stable")
    with_psi, with_order = _residual_sums(k, counts.n_trials, psi, level_of, counts.block, in_order)
    # Row 3 of the sums adds up the squared residuals, and that sum is the deviance.
    deviance = with_psi[3]
    r_pd, r_kd = _pearson(with_psi), _pearson(with_order)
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
    """How much the threshold drifts between blocks, as a multiple of the variance due to chance.

    Drift needs a test of its own. It moves all the data points of a block the same way, but each by
    too little to stand out. The result is the χ² of a score test of whether the curve lies at the
    same place in all blocks, divided by its degrees of freedom.
    """
    counts, psi = fitter.counts, curve.psi(fitter.x)
    shift = curve.gradient(fitter.x)[0] / curve.slope
    weight = shift / (psi * (1 - psi))
    score = np.bincount(counts.block, weight * (counts.n_correct - counts.n_trials * psi))
    information = np.bincount(counts.block, weight * shift * counts.n_trials)
    informative = information > 0.05 * information.mean()
    score, information = score[informative], information[informative]
    if score.size < 2 or counts.block.max() + 1 == counts.block.size:
        # Drift cannot be measured with fewer than two useful blocks. And if each block is one data
        # point, drift is the same as the points' scatter about the curve, which is measured
        # already.
        return BINOMIAL
    chi_square = (score**2 / information).sum() - score.sum() ** 2 / information.sum()
    return Dispersion(max(chi_square, 0) / (score.size - 1), score.size - 1)


def jackknife_outliers(fitter: Fitter, deviance: float) -> Bools:
    """Mark the data points that are outliers, by fitting the curve again without each in turn.

    A point is an outlier if leaving it out lowers the deviance (the misfit) by more than 6.63.
    """
    k, n = fitter.counts.n_correct[:, None], fitter.counts.n_trials[:, None]
    kept = ~np.eye(len(k), dtype=bool)
    psi = fitter.refit(k * kept, n * kept).psi(fitter.x[:, None])
    return deviance - (deviances(k, n, psi) * kept).sum(axis=0) > OUTLIER_DEVIANCE


@compiled
def _residual_sums(
    k: Ints, n: Ints, psi: Floats, level_of: Ints, block: Ints, in_order: Ints
) -> tuple[Floats, Floats]:
    """Add up what is needed to correlate a curve's errors with its predictions, and with time.

    The errors are deviance residuals, and a data set is the real data or one simulated repeat. `k`
    is the number correct, (rows, data sets), and `psi` the fitted proportion correct,
    (levels, data sets). Both results are (6, data sets), with the six sums that `_add_pairs` lists.
    Time is counted in blocks. Its sums leave out rows at 0% or 100% correct, and count only the
    blocks that remain.
    """
    count = k.shape[1]
    # The misfit of each row is found by the same formula as in `likelihood.deviances`. For speed,
    # the logarithms that it needs are worked out here once, and looked up later.
    x_log_x = np.empty(n.max() + 1)
    for x in range(x_log_x.size):
        x_log_x[x] = x * ln(max(x, 1))
    log_hit, log_miss = np.empty(psi.shape), np.empty(psi.shape)
    for i in range(len(psi)):
        for j in range(count):
            log_hit[i, j], log_miss[i, j] = ln(psi[i, j]), ln(1 - psi[i, j])

    with_psi, with_order = np.zeros((6, count)), np.zeros((6, count))
    perfect_fit, residual = np.empty(count), np.empty(count)
    every, has_both_answers = np.ones(count, np.bool), np.empty(count, np.bool)
    block_number, last_block = np.zeros(count), np.full(count, -1)
    for row in in_order:
        i, trials = level_of[row], n[row]
        # The three loops over data sets are kept apart, because the processor can run a simple loop
        # on several data sets at a time.
        for j in range(count):
            perfect_fit[j] = x_log_x[k[row, j]] + x_log_x[trials - k[row, j]] - x_log_x[trials]
        for j in range(count):
            hits = float(np.int32(k[row, j]))
            this_fit = hits * log_hit[i, j] + (trials - hits) * log_miss[i, j]
            size = sqrt(2 * max(perfect_fit[j] - this_fit, 0.0))
            residual[j] = copysign(size, hits - trials * psi[i, j])
        for j in range(count):
            has_both_answers[j] = (k[row, j] > 0) & (k[row, j] < trials)
            block_number[j] += has_both_answers[j] & (block[row] != last_block[j])
            last_block[j] = block[row] if has_both_answers[j] else last_block[j]
        _add_pairs(with_psi, residual, psi[i], every)
        _add_pairs(with_order, residual, block_number, has_both_answers)
    return with_psi, with_order


@compiled
def _add_pairs(sums: Floats, a: Floats, b: Floats, is_counted: Bools) -> None:
    """Add one more pair of numbers (a, b) to the running sums from which a correlation is found.

    `a`, `b` and `is_counted` have an entry for each data set, and data sets that are not counted
    are skipped. `sums` is (6, data sets). Its rows are the number of pairs, and the sums of a, b,
    a², ab and b².
    """
    for j in range(a.size):
        own_a, own_b = a[j] * is_counted[j], b[j] * is_counted[j]
        sums[0, j] += is_counted[j]
        sums[1, j] += own_a
        sums[2, j] += own_b
        sums[3, j] += own_a * own_a
        sums[4, j] += own_a * own_b
        sums[5, j] += own_b * own_b


def _pearson(sums: Floats) -> Floats:
    """Pearson's correlation in each data set, from the running sums that `_add_pairs` made.

    It is 0 where either of the two correlated quantities does not vary.
    """
    count, sum_a, sum_b, aa, ab, bb = sums
    spread_a, spread_b = count * aa - sum_a**2, count * bb - sum_b**2
    both_vary = np.minimum(spread_a, spread_b) >= 1e-10
    return (count * ab - sum_a * sum_b) / np.sqrt(np.where(both_vary, spread_a * spread_b, np.inf))


def _share_as_high(statistic: Floats) -> float:
    """A one-sided p value: the share of all values that are at least as high as the real data's.

    The first value of `statistic` is the real data's, and the rest are from simulated repeats.
    """
    return np.count_nonzero(statistic >= statistic[0] - 1e-6) / statistic.size


def _two_sided(statistic: Floats) -> float:
    return min(2 * _share_as_high(statistic), 2 * _share_as_high(-statistic), 1)
