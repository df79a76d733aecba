"""Whether data can give a threshold, and if not, why."""

from dataclasses import replace
from typing import Literal

import numpy as np

from analysis.psychometric.intervals import Replicates
from analysis.psychometric.likelihood import Counts, Fitter, deviances
from lab_common.arrays import Bools, Floats, Ints
from lab_common.psychometric.curve import TINY, Curve, to_axis
from lab_common.psychometric.options import GREATEST_LAPSE, Options

Status = Literal[
    "ok",
    "too_few_levels",
    "all_correct",
    "below_chance",
    "at_chance",
    "wrong_direction",
    "flat",
    "step",
    "below_range",
    "above_range",
    "unbounded",
    "lapse_bound",
    "not_reached",
    "not_converged",
]
MEANINGS: dict[Status, str] = {
    "too_few_levels": "fewer than three levels were tested",
    "all_correct": "every answer was correct; test harder levels",
    "below_chance": "performance runs below chance; check the scoring, or if the task is yes/no",
    "at_chance": "performance is not above chance; test easier levels",
    "wrong_direction": "performance changes with level the other way; check the direction",
    "flat": "performance does not change with level; test a wider range",
    "step": "performance jumps from chance to ceiling between two levels; test between them",
    "below_range": "the threshold lies below the lowest level tested",
    "above_range": "the threshold lies above the highest level tested",
    "unbounded": "the threshold's interval is wider than the range tested; add trials",
    "lapse_bound": "there are more lapses than max_lapse allows, which would bias it; raise that",
    "not_reached": "the function levels off short of this criterion; choose another",
    "not_converged": "the population's fit did not settle; add observers, or use method paper",
}

# One more parameter improves a fit significantly (p < 0.05) if it lowers the deviance, or misfit,
# by this much. The number comes from χ² with one degree of freedom.
_SIGNIFICANT = 3.84
# This smaller drop is enough if only a change in one direction counts (a one-sided test).
_ONE_SIDED = 2.71
# A staircase procedure chooses each level from the previous answers. If yes/no answers are mere
# coin flips, the level wanders at random, and yet the answers seem to depend on it in a third of
# all runs. So such data must show this larger drop in deviance, Dickey and Fuller's value for a
# random walk. A forced choice needs no such care, as a guesser's staircase moves steadily to the
# easiest level.
_RANDOM_WALK = 2.86**2
# The test for performance below chance allows the observer's accuracy to vary by this much (the η
# of a beta-binomial model), so that someone who is merely unsteady seldom fails it.
_OVERDISPERSION = 0.15
# Data can count as a staircase procedure's if the median level has fewer trials than this.
_FEW = 12
# A curve fits about as well as the best one if its deviance (misfit) is less than this much higher.
# That puts it within the 68% confidence region.
AS_GOOD = 1.0


def status_of_counts(counts: Counts, options: Options) -> Status:
    """Check for faults that show without fitting a curve. Return the first, or `ok` if none."""
    if np.isfinite(np.unique(to_axis(counts.level, options))).sum() < 3:
        return "too_few_levels"
    if rows_below_chance(counts.level, counts.n_correct, counts.n_trials, options).any():
        return "below_chance"
    return "all_correct" if np.all(counts.n_correct == counts.n_trials) else "ok"


def rows_below_chance(level: Floats, n_correct: Ints, n_trials: Ints, options: Options) -> Bools:
    """Which rows show performance that is clearly worse than guessing.

    First the hardest level is tested, then the hardest two together, and so on. If any such set
    lies over 3 standard deviations below chance, the rows of the worst set are marked. Otherwise,
    the rows of any single level that lies over 5 standard deviations below chance are marked.
    """
    level_of = np.unique(options.sign * level, return_inverse=True)[1]
    k, n = np.bincount(level_of, n_correct), np.bincount(level_of, n_trials)
    each = np.array([k, n, n * (1 + (n - 1) * _OVERDISPERSION**2)])
    k, n, variance = np.stack([each.cumsum(axis=1), each], axis=1)
    chance = max(options.chance, TINY)
    together, alone = (k < n * chance) * deviances(k, n, chance) * n / variance
    if together.max() > 3**2:
        return level_of <= together.argmax()
    return alone[level_of] > 5**2


def status_of_shape(fitter: Fitter, deviance: float) -> Status:
    """Test whether performance really depends on the level. Return `ok`, or what it does instead.

    The best curve, whose misfit is `deviance`, must fit significantly better than a flat line. With
    few trials at each level, a very steep curve can do that by luck. So correct answers must also
    grow more common from the hardest level to the easiest (Cochran and Armitage's test of trend).
    """
    k, n, options = fitter.counts.n_correct, fitter.counts.n_trials, fitter.options
    chance = max(options.chance, TINY)
    constant = np.clip(k.sum() / n.sum(), chance, 1 - TINY)
    place = np.searchsorted(fitter.x, fitter.x)
    rank = options.sign * (place - np.average(place, weights=n))
    trend = rank @ k / np.sqrt(constant * (1 - constant) * (rank**2 @ n))
    if is_staircase(fitter):
        needed = _RANDOM_WALK if options.yes_no else _SIGNIFICANT
        noise = 1.0
    else:
        needed = _SIGNIFICANT
        noise = scatter(fitter, deviance)
    gain = fitter.deviance(constant) - deviance
    if gain >= needed * noise and trend > np.sqrt(_ONE_SIDED * noise):
        return "ok"
    if fitter.deviance(chance) - fitter.deviance(constant) < _SIGNIFICANT:
        return "at_chance"
    return "wrong_direction" if trend < -np.sqrt(_SIGNIFICANT) else "flat"


def scatter(fitter: Fitter, deviance: float) -> float:
    """How widely the data scatter about the curve, as a multiple of what chance would give.

    This is the deviance (the misfit) per degree of freedom, for which chance gives about 1. A lower
    result is raised to 1.
    """
    return max(deviance / max(fitter.x.size - 3, 1), 1)


def is_staircase(fitter: Fitter) -> bool:
    """Whether the data seem to come from a staircase, in which each answer sets the next level.

    The signs are that at least half of the levels have few trials and the numbers are very uneven,
    or that every level has just one trial.
    """
    n = np.sort(fitter.totals[1])
    return bool(n[(n.size - 1) // 2] < _FEW and n[-1] >= 2 * n[0]) or n[-1] == 1


def deviance_of_step(fitter: Fitter, *, through_level: bool) -> float:
    """The deviance (misfit) of the best step: a sudden jump from guessing to best performance.

    Every place for the jump is tried. With `through_level`, it falls on a tested level and not
    between two, and that level may have any proportion correct between the two extremes.
    """
    options, lift = fitter.options, fitter.options.floor_per_lapse
    k, n = (total[:, None] for total in fitter.totals)
    order = options.sign * np.arange(len(k))
    # `past` says how many levels each level lies on the easy side of each possible place for the
    # jump. Its shape is (levels, places).
    past = order[:, None] - order
    easy = past > 0
    hard = past < 0 if through_level else past <= 0
    lapses = ((n - k) * easy + lift * k * hard).sum(axis=0)
    lapse = lapses / np.maximum((n * easy + lift * n * hard).sum(axis=0), 1)
    lapse = np.maximum(np.clip(lapse, *options.lapse_bounds), TINY)
    floor, ceiling = np.maximum(options.chance + lift * lapse, TINY), 1 - lapse
    psi = np.where(easy, ceiling, np.where(hard, floor, np.clip(k / n, floor, ceiling)))
    rows = fitter.counts.n_correct[:, None], fitter.counts.n_trials[:, None]
    return float(deviances(*rows, psi[fitter.level_of]).sum(axis=0).min())


def freed_curve(fitter: Fitter, curve: Curve) -> Curve | None:
    """Fit again with the lapse rate allowed up to 25%, to see if its limit distorted the curve.

    Returns the new curve if it fits significantly better, and otherwise None.
    """
    freed = with_more_lapses(fitter, curve, GREATEST_LAPSE, _ONE_SIDED)
    return freed and freed[1]


def with_more_lapses(
    fitter: Fitter, curve: Curve, bound: float, gain: float
) -> tuple[Fitter, Curve] | None:
    """Fit again with the lapse rate allowed up to `bound`, and return the result if it is better.

    The deviance (the misfit) must fall by more than `gain`, or by more still if the data are noisy.
    Otherwise the result is None. It is also None if the lapse rate is fixed, or if that of `curve`
    is below its present limit, as the limit then did not hold it back.
    """
    options = fitter.options
    if options.lapse is not None or curve.lapse < options.lapse_bounds[1] - 1e-6:
        return None
    freer = Fitter(fitter.counts, replace(options, max_lapse=bound))
    freed = freer.fit()
    before, after = fitter.deviance(curve.psi(fitter.x)), fitter.deviance(freed.psi(fitter.x))
    return (freer, freed) if before - after > gain * scatter(fitter, after) else None


def status_of_threshold(
    fitter: Fitter, criterion: float, curve: Curve, threshold: Replicates, freed: Curve | None
) -> Status:
    """Return `ok` if a fitted threshold can be trusted, or else the reason why it cannot.

    `freed` is the curve fitted with more lapses allowed, or None if that fitted no better.
    """
    if np.isinf(curve.threshold(criterion)):
        return "not_reached"
    # The checks always use the 68% interval, so that the confidence level which the user chose
    # cannot change whether a threshold is reported.
    _, low, high = threshold.interval(0.68)
    if freed is not None and not low <= freed.threshold(criterion) <= high:
        return "lapse_bound"
    if threshold.value < fitter.lowest:
        return "below_range"
    if threshold.value > fitter.highest:
        return "above_range"
    return "ok" if high - low < fitter.highest - fitter.lowest else "unbounded"
