"""A function's likelihood on a grid of threshold and slope. It exists wherever the threshold is."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from analysis.psychometric.likelihood import Counts
from lab_common.arrays import Floats, Ints
from lab_common.psychometric.curve import Curve, to_axis
from lab_common.psychometric.options import Options

_RISES = (0.5, 80)  # of z over the tested range: from all but flat to a step
# Numbers of thresholds, slopes and lapse rates. Only many trials tell lapse rates finely apart.
_SHAPE, _SHARED_SHAPE, _FINE_SHAPE, _MANY_TRIALS = (36, 18, 3), (96, 18, 3), (36, 18, 12), 2000
_LEAST_LOG_REACH = 3.0  # adaptive levels crowd at the top if the threshold lies above them
_NEGLIGIBLE = 10  # this far below the best log likelihood
_MOST_ZOOMS = 8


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
    def stacked(cls, parts: Sequence["LikelihoodGrids"]) -> "LikelihoodGrids":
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
    box = widest = _widest_box(x, criterion, options)
    shape = _FINE_SHAPE if n.sum() > _MANY_TRIALS else _SHAPE
    for _ in range(_MOST_ZOOMS):
        nodes = _nodes(box, shape)
        log_likelihood = _log_likelihood(x, k[None], n[None], nodes, criterion, options)
        likely = np.argwhere(log_likelihood[0] > -_NEGLIGIBLE)
        low, high = (likely.min(axis=0) - 1) / shape, (likely.max(axis=0) + 2) / shape
        # A coarser grid may have cut off what this one finds likely at its edge.
        shares = np.column_stack([np.where(low < 0, -0.5, low), np.where(high > 1, 1.5, high)])
        next_box = np.clip(box[:, :1] + shares * np.diff(box), widest[:, :1], widest[:, 1:])
        contained = np.all((next_box >= box[:, :1]) & (next_box <= box[:, 1:]))
        if contained and np.all(np.diff(next_box) >= 0.6 * np.diff(box)):
            break
        box = next_box
    return _grids(x, nodes, log_likelihood)


def shared_grids(
    level: Floats, n_correct: Ints, n_trials: Ints, criterion: float, options: Options
) -> LikelihoodGrids:
    """Many functions' at once, on one finer grid. The counts are (functions, levels)."""
    x = to_axis(level, options)
    nodes = _nodes(_widest_box(x, criterion, options), _SHARED_SHAPE)
    return _grids(x, nodes, _log_likelihood(x, n_correct, n_trials, nodes, criterion, options))


def reach(width: float, options: Options) -> float:
    """How far beyond levels of this range a threshold is looked for."""
    return max(width, _LEAST_LOG_REACH) if options.scale == "log" else width


def _widest_box(x: Floats, criterion: float, options: Options) -> Floats:
    """(3, 2): the limits of the threshold, the log slope and the lapse rate."""
    lowest, highest = _tested(x)
    width = highest - lowest
    least, most = options.lapse_bounds
    # With more lapses than this, the function would never cross the criterion.
    room = min(1 - criterion, criterion) if options.floor_per_lapse else 1 - criterion
    lapses = least, max(least, min(most, 0.9 * room))
    slopes = _RISES[0] / reach(width, options), _RISES[1] / width
    thresholds = lowest - reach(width, options), highest + reach(width, options)
    return np.array([thresholds, np.log(slopes), lapses])


def _tested(x: Floats) -> Floats:
    return np.array([x[np.isfinite(x)].min(), x.max()])


def _nodes(box: Floats, shape: Sequence[int]) -> list[Floats]:
    return [
        low + (high - low) * (np.arange(count) + 0.5) / count
        for (low, high), count in zip(box, shape, strict=True)
    ]


def _log_likelihood(
    x: Floats, k: Ints, n: Ints, nodes: Sequence[Floats], criterion: float, options: Options
) -> Floats:
    """(functions, thresholds, slopes, lapse rates), relative to each function's best."""
    threshold, log_slope, lapse = np.ix_(*nodes)
    slope = options.sign * np.exp(log_slope)
    offset = Curve(np.zeros(1), slope, lapse, options).threshold(criterion)
    psi = Curve(threshold - offset, slope, lapse, options).psi(x[:, None, None, None])
    found = np.tensordot(k, np.log(psi), 1) + np.tensordot(n - k, np.log(1 - psi), 1)
    return found - found.max(axis=(1, 2, 3), keepdims=True)


def _grids(x: Floats, nodes: Sequence[Floats], log_likelihood: Floats) -> LikelihoodGrids:
    likelihood = np.exp(np.maximum(log_likelihood, -100)).sum(axis=-1)
    return LikelihoodGrids(nodes[0][None], nodes[1][None], likelihood, _tested(x)[None])
