"""A function's likelihood on a grid of threshold and slope. It exists wherever the threshold is."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from analysis.psychometric.likelihood import Counts
from lab_common.arrays import Floats, Ints
from lab_common.psychometric.curve import to_axis
from lab_common.psychometric.grid import Grid
from lab_common.psychometric.options import Options

_RISES = (0.5, 80)  # of z over the tested range: from all but flat to a step
_SHARED_THRESHOLDS = 96  # a grid that cannot close in on each function needs more
_LEAST_LOG_REACH = 3.0  # adaptive levels crowd at the top if the threshold lies above them


@dataclass(frozen=True)
class LikelihoodGrids:
    """Likelihoods on the fitted axis, with lapses averaged out. A shared grid has one row."""

    threshold: Floats
    """(functions, thresholds), evenly spaced."""
    log_slope: Floats
    """(functions, slopes), evenly spaced."""
    likelihood: Floats
    """(functions, thresholds, slopes), each with its maximum near 1."""
    tested: Floats
    """(functions, 2): the lowest and the highest level."""

    @classmethod
    def stacked(cls, parts: Sequence[LikelihoodGrids]) -> LikelihoodGrids:
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))

    def bound(self, z: float) -> tuple[float, float]:
        """The limits of one function's threshold, which lies outside the levels.

        One is infinite. The other is the nearest level, or the profile likelihood's limit at the
        normal deviate z if the threshold may lie within the levels. Both are NaN if it may lie
        anywhere.
        """
        profile, (lowest, highest) = self.likelihood[0].max(axis=1), self.tested[0]
        threshold, best = self.threshold[0], profile.argmax()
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
    """One function's, on a grid that closes in on where its likelihood lies."""
    levels, k, n = counts.by_level()
    x = to_axis(levels, options)
    grid, log_density = _widest_grid(x, criterion, options).zoomed(x, k, n)
    return _without_lapses(x, grid, log_density[None])


def shared_grids(
    level: Floats, n_correct: Ints, n_trials: Ints, criterion: float, options: Options
) -> LikelihoodGrids:
    """Many functions' at once, on one finer grid. The counts are (functions, levels)."""
    x = to_axis(level, options)
    grid = _widest_grid(x, criterion, options)
    grid = replace(grid, shape=(_SHARED_THRESHOLDS, *grid.shape[1:]))
    log_density = grid.log_likelihood(x, n_correct, n_trials) + grid.log_lapse_prior()
    return _without_lapses(x, grid, log_density - log_density.max(axis=(1, 2, 3), keepdims=True))


def reach(width: float, options: Options) -> float:
    """How far beyond levels of this range a threshold is looked for."""
    return max(width, _LEAST_LOG_REACH) if options.scale == "log" else width


def _widest_grid(x: Floats, criterion: float, options: Options) -> Grid:
    lowest, highest = _tested(x)
    beyond = reach(width := highest - lowest, options)
    log_slopes = np.log(_RISES[0] / beyond), np.log(_RISES[1] / width)
    return Grid.over((lowest - beyond, highest + beyond), log_slopes, options, criterion=criterion)


def _tested(x: Floats) -> Floats:
    return np.array([x[np.isfinite(x)].min(), x.max()])


def _without_lapses(x: Floats, grid: Grid, log_density: Floats) -> LikelihoodGrids:
    threshold, log_slope, _ = grid.axes
    likelihood = np.exp(np.maximum(log_density, -100)).sum(axis=-1)
    return LikelihoodGrids(threshold[None], log_slope[None], likelihood, _tested(x)[None])
