"""How well each threshold and slope on a grid explains an observer's answers (the likelihood).

Unlike a fitted threshold, the likelihood can be used even if the threshold lies beyond the levels.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from analysis.psychometric.likelihood import Counts
from lab_common.arrays import Floats, Ints
from lab_common.psychometric.curve import to_axis
from lab_common.psychometric.grid import Grid
from lab_common.psychometric.options import Options

# The least and the greatest slope on the grid, from a nearly flat curve to a step. Each is given as
# how far the sigmoid's input rises: the least over the distance `reach`, and the greatest over the
# range of the tested levels.
_RISES = (0.5, 80)
# The number of thresholds on a grid that many functions share. Such a grid cannot zoom in on each
# function's best threshold, so it needs more points.
_SHARED_THRESHOLDS = 96
# The grid extends at least this far beyond the tested levels, in ln(level). The levels' own range
# may be too small to go by, because adaptive placement keeps to the highest levels if the threshold
# lies above them.
_LEAST_LOG_REACH = 3.0


@dataclass(frozen=True)
class LikelihoodGrids:
    """For several psychometric functions, how well each threshold and slope fits the answers.

    The likelihoods are averaged over lapse rates. If all functions share one grid, `threshold`,
    `log_slope` and `tested` have a single row.
    """

    threshold: Floats
    """(functions, thresholds) the evenly spaced thresholds, as ln(level) on a log scale."""
    log_slope: Floats
    """(functions, slopes) the grid's evenly spaced log slopes."""
    likelihood: Floats
    """(functions, thresholds, slopes) the likelihoods, each scaled to a maximum near 1."""
    tested: Floats
    """(functions, 2) the lowest and the highest level shown, in the units of `threshold`."""

    @classmethod
    def stacked(cls, parts: Sequence[LikelihoodGrids]) -> LikelihoodGrids:
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))

    def bound(self, z: float) -> tuple[float, float]:
        """Lower and upper limits for a threshold that seems to lie outside the tested levels.

        A threshold above the levels gets (highest level, infinity), and one below them (-infinity,
        lowest level). If the answers also allow a threshold among the levels, the finite limit
        moves inwards, to where the fit with the best slope is `z` standard errors worse than the
        best of all (the profile likelihood's limit). Both limits are NaN if the threshold may lie
        anywhere.
        """
        threshold = self.threshold[0]
        lowest, highest = self.tested[0]
        profile = self.likelihood[0].max(axis=1)
        best = profile.argmax()
        distance = np.sqrt(-2 * np.log(profile / profile[best]))
        side = 1 if threshold[best] > (lowest + highest) / 2 else -1
        inwards = slice(None, None, side)
        nearing = np.minimum.accumulate(distance[inwards])
        limit = float(np.interp(-z, -nearing, threshold[inwards]))
        if side > 0 and limit > lowest:
            return min(limit, highest), np.inf
        if side < 0 and limit < highest:
            return -np.inf, max(limit, lowest)
        return np.nan, np.nan


def likelihood_grid(counts: Counts, criterion: float, options: Options) -> LikelihoodGrids:
    """How well each threshold and slope fits these counts, on a grid zoomed in on the best fits."""
    levels, k, n = counts.by_level()
    x = to_axis(levels, options)
    grid, log_density = _widest_grid(x, criterion, options).zoomed(x, k, n)
    return _averaged_over_lapses(x, grid, log_density[None])


def shared_grids(
    level: Floats, n_correct: Ints, n_trials: Ints, criterion: float, options: Options
) -> LikelihoodGrids:
    """How well each threshold and slope fits each of many sets of counts, on one shared grid.

    The counts are (functions, levels).
    """
    x = to_axis(level, options)
    grid = _widest_grid(x, criterion, options)
    grid = replace(grid, shape=(_SHARED_THRESHOLDS, *grid.shape[1:]))
    log_density = grid.log_likelihood(x, n_correct, n_trials) + grid.log_lapse_prior()
    return _averaged_over_lapses(
        x, grid, log_density - log_density.max(axis=(1, 2, 3), keepdims=True)
    )


def reach(width: float, options: Options) -> float:
    """How far beyond the tested levels to look for a threshold, if the levels span `width`."""
    return max(width, _LEAST_LOG_REACH) if options.scale == "log" else width


def _widest_grid(x: Floats, criterion: float, options: Options) -> Grid:
    lowest, highest = _tested(x)
    width = highest - lowest
    beyond = reach(width, options)
    log_slopes = np.log(_RISES[0] / beyond), np.log(_RISES[1] / width)
    return Grid.over((lowest - beyond, highest + beyond), log_slopes, options, criterion=criterion)


def _tested(x: Floats) -> Floats:
    return np.array([x[np.isfinite(x)].min(), x.max()])


def _averaged_over_lapses(x: Floats, grid: Grid, log_density: Floats) -> LikelihoodGrids:
    threshold, log_slope, _ = grid.axes
    likelihood = np.exp(np.maximum(log_density, -100)).sum(axis=-1)
    return LikelihoodGrids(threshold[None], log_slope[None], likelihood, _tested(x)[None])
