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

_SIGNIFICANT = 3.84  # χ² with one degree of freedom at p = 0.05
_ONE_SIDED = 2.71  # the same for a one-sided test
# A yes/no staircase that follows coin flips is a random walk, and seems to rise in a third of all
# runs. So its test of a slope needs Dickey and Fuller's stricter critical value. A forced choice
# does not, because there a guesser's staircase moves steadily towards the easiest level.
_RANDOM_WALK = 2.86**2
# The test for performance below chance allows for this much noise beyond the binomial (the η of a
# beta-binomial observer), so that an observer who is merely unsteady seldom fails it.
_OVERDISPERSION = 0.15
_FEW = 12  # a staircase has fewer trials than this at its median level
AS_GOOD = 1.0  # a function within this deviance of the best is within its 68% region


def status_of_counts(counts: Counts, options: Options) -> Status:
    """The status that the counts show without any fit, or `ok` if a fit is worth trying."""
    if np.isfinite(np.unique(to_axis(counts.level, options))).sum() < 3:
        return "too_few_levels"
    if rows_below_chance(counts.level, counts.n_correct, counts.n_trials, options).any():
        return "below_chance"
    return "all_correct" if np.all(counts.n_correct == counts.n_trials) else "ok"


def rows_below_chance(level: Floats, n_correct: Ints, n_trials: Ints, options: Options) -> Bools:
    """Which rows show performance that is clearly below chance.

    These are the rows of the hardest levels, if together they lie 3 SD below chance. Otherwise they
    are the rows of any single level that lies 5 SD below chance.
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
    """Whether performance rises with level, given the deviance of the best sigmoid.

    The sigmoid must beat a constant. With few trials at a level, a step can do that by luck, so
    the answers must also follow the levels' ranks (Cochran and Armitage's test of trend).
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
    """The deviance per degree of freedom, or 1 if it is less. Binomial noise gives about 1."""
    return max(deviance / max(fitter.x.size - 3, 1), 1)


def is_staircase(fitter: Fitter) -> bool:
    """Whether the trials look like a staircase's: few and unevenly spread, or one at each level."""
    n = np.sort(fitter.totals[1])
    return bool(n[(n.size - 1) // 2] < _FEW and n[-1] >= 2 * n[0]) or n[-1] == 1


def deviance_of_step(fitter: Fitter, *, through_level: bool) -> float:
    """The deviance of the best step function, which is at floor or ceiling at every level.

    With `through_level`, the one level at the step may take any value in between.
    """
    options, lift = fitter.options, fitter.options.floor_per_lapse
    k, n = (total[:, None] for total in fitter.totals)
    order = options.sign * np.arange(len(k))
    past = order[:, None] - order  # (levels, places of the step)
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
    """The fit under the widest bound on lapses, if the data reject the fitter's own bound."""
    freed = with_more_lapses(fitter, curve, GREATEST_LAPSE, _ONE_SIDED)
    return freed and freed[1]


def with_more_lapses(
    fitter: Fitter, curve: Curve, bound: float, gain: float
) -> tuple[Fitter, Curve] | None:
    """The fit under a higher bound on lapses, if it lowers the deviance by more than `gain`."""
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
    """Whether a fitted threshold can be trusted. `freed` is the result of `freed_curve`."""
    if np.isinf(curve.threshold(criterion)):
        return "not_reached"
    _, low, high = threshold.interval(0.68)  # fixed, so that no status depends on the confidence
    if freed is not None and not low <= freed.threshold(criterion) <= high:
        return "lapse_bound"
    if threshold.value < fitter.lowest:
        return "below_range"
    if threshold.value > fitter.highest:
        return "above_range"
    return "ok" if high - low < fitter.highest - fitter.lowest else "unbounded"
