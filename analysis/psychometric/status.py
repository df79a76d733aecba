"""Whether data can give a threshold, and if not, why."""

from typing import Literal

import numpy as np

from analysis.psychometric.intervals import Replicates
from analysis.psychometric.likelihood import Counts, Fitter, deviances
from experiment.curve import TINY, Curve, to_axis
from experiment.fit_options import Options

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
]
MEANINGS: dict[Status, str] = {
    "too_few_levels": "fewer than three levels were tested",
    "all_correct": "every answer was correct; test harder levels",
    "below_chance": "some level is far below chance; check the scoring and the alternatives",
    "at_chance": "performance is not above chance; test easier levels",
    "wrong_direction": "performance changes with level the other way; check the direction",
    "flat": "performance does not change with level; test a wider range",
    "step": "performance jumps from chance to ceiling between two levels; test between them",
    "below_range": "the threshold lies below the lowest level tested",
    "above_range": "the threshold lies above the highest level tested",
    "unbounded": "the threshold's interval is wider than the range tested; add trials",
}

_SIGNIFICANT = 3.84  # χ² with one degree of freedom at p = 0.05
_FIVE_SIGMA = 25
_AS_GOOD = 1.0  # a step within this deviance of the sigmoid is within its 68% region


def status_of_counts(counts: Counts, options: Options) -> Status:
    """What is plain before fitting."""
    if np.isfinite(np.unique(to_axis(counts.level, options))).sum() < 3:
        return "too_few_levels"
    level_of = np.unique(counts.level, return_inverse=True)[1]
    k, n = np.bincount(level_of, counts.n_correct), np.bincount(level_of, counts.n_trials)
    chance = max(options.chance, TINY)
    if np.any((k < n * chance / 2) & (deviances(k, n, chance) > _FIVE_SIGMA)):
        return "below_chance"
    return "all_correct" if np.all(k == n) else "ok"


def status_of_shape(fitter: Fitter, curve: Curve) -> Status:
    """Does the best sigmoid explain the data better than a constant or a step does?"""
    k, n, options = fitter.counts.n_correct, fitter.counts.n_trials, fitter.options
    deviance = fitter.deviance(curve.psi(fitter.x))
    chance = max(options.chance, TINY)
    constant = np.clip(k.sum() / n.sum(), chance, 1 - TINY)
    if fitter.deviance(constant) - deviance < _SIGNIFICANT:
        if fitter.deviance(chance) - fitter.deviance(constant) < _SIGNIFICANT:
            return "at_chance"
        place = np.searchsorted(fitter.x, fitter.x)
        rank = options.sign * (place - np.average(place, weights=n))
        trend = rank @ k / np.sqrt(constant * (1 - constant) * (rank**2 @ n))
        return "wrong_direction" if trend < -np.sqrt(_SIGNIFICANT) else "flat"
    return "step" if _deviance_of_step(fitter) - deviance < _AS_GOOD else "ok"


def status_of_threshold(fitter: Fitter, threshold: Replicates) -> Status:
    if threshold.value < fitter.lowest:
        return "below_range"
    if threshold.value > fitter.highest:
        return "above_range"
    _, low, high = threshold.interval(0.68)  # fixed, so that no status depends on the confidence
    return "ok" if high - low < fitter.highest - fitter.lowest else "unbounded"


def _deviance_of_step(fitter: Fitter) -> float:
    """Of the best function that is at chance or at ceiling at every level."""
    k, n, options = (
        fitter.counts.n_correct[:, None],
        fitter.counts.n_trials[:, None],
        fitter.options,
    )
    x = options.sign * fitter.x
    easy = x[:, None] >= np.unique(x)[1:]
    lift = options.floor_per_lapse
    lapses = ((n - k) * easy + lift * k * ~easy).sum(0) / (n * easy + lift * n * ~easy).sum(0)
    lapse = np.maximum(np.clip(lapses, *options.lapse_bounds), TINY)
    floor = np.maximum(options.chance + lift * lapse, TINY)
    return deviances(k, n, np.where(easy, 1 - lapse, floor)).sum(axis=0).min()
