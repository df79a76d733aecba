"""A grid of candidate psychometric functions, and how well each explains an observer's answers.

It is used to choose levels adaptively, to find intervals from a posterior, and to combine
observers. Each cell of the grid is one curve. The three axes are the curve's position along the
levels, the log of its slope, and its lapse rate.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from lab_common.arrays import Floats, Ints
from lab_common.psychometric.curve import Curve
from lab_common.psychometric.options import Options

Limits = tuple[float, float]
LogPrior = Callable[["Grid"], Floats]

CARELESS_SHARE = 0.15
"""The probability, before any data, that an observer lapses more than the usual limit of 5%.

It applies only if the options let the data raise that limit.
"""

# By default a grid has 36 positions, 18 slopes and 3 lapse rates. If the lapse rate may exceed its
# usual limit, there are 3 more lapse rates above that limit.
_SHAPE = (36, 18, 3)
_MANY_TRIALS = 2000  # with more trials than this, the grid gets four times as many lapse rates
# When the grid is narrowed, it need not cover curves whose log probability is this far below that
# of the most probable curve.
_NEGLIGIBLE = 10
_MOST_ZOOMS = 8
_LEVELS_AT_ONCE = 64  # levels are summed in batches, to limit the memory needed


@dataclass(frozen=True)
class Grid:
    box: Floats
    """The lower and upper edge of the grid in position, log slope and lapse rate, as (3, 2).

    The lapse rate is given as a place in `Options.lapse_limits`. By default, 0 means no lapses, 1
    the usual limit of 5%, and 2 the raised limit of 20%. Fractions lie in between.
    """
    shape: tuple[int, int, int]
    options: Options
    criterion: float | None = None
    """If given, a curve's position means its threshold at this proportion correct.

    Otherwise the position is the curve's parameter `location`.
    """

    @classmethod
    def over(
        cls,
        positions: Limits,
        log_slopes: Limits,
        options: Options,
        *,
        criterion: float | None = None,
        shape: tuple[int, int, int] = _SHAPE,
    ) -> Self:
        """Make a grid of candidate curves, from the lowest `positions` and slope to the highest.

        A curve's position is where along the levels it lies. The grid covers the lapse rates that
        the options allow, but none so high that a curve would never reach `criterion`.
        """
        limits = options.lapse_limits
        stretches = len(limits) - 1
        last = float(stretches)
        if criterion is not None:
            greatest_lapse = (
                min(1 - criterion, criterion) if options.floor_per_lapse else 1 - criterion
            )
            last = np.interp(0.9 * greatest_lapse, limits, range(len(limits)))
        box = np.array([positions, log_slopes, (0, last)], dtype=float)
        return cls(box, (*shape[:2], shape[2] * stretches), options, criterion)

    @property
    def axes(self) -> list[Floats]:
        """The centres of the cells along each axis."""
        return [self._at(axis, np.arange(count)) for axis, count in enumerate(self.shape)]

    @property
    def curves(self) -> Curve:
        """The curve that each cell of the grid stands for. Its parameters broadcast to `shape`."""
        return self._curves(*np.ix_(*self.axes))

    def log_lapse_prior(self) -> Floats:
        """The log probability of each of the grid's lapse rates before any data, (lapse rates,).

        All rates up to the usual limit are equally probable, and higher ones are less so.
        """
        edges = self._at(2, np.arange(self.shape[2] + 1) - 0.5)
        cumulative = np.interp(edges, [0, 1, 2], [0, 1 - CARELESS_SHARE, 1])
        return np.log(np.diff(cumulative) + 1e-100)

    def log_likelihood(self, x: Floats, n_correct: Ints, n_trials: Ints) -> Floats:
        """How well each curve in the grid explains the answers: its log likelihood, (..., *shape).

        The counts are (..., levels). `x` holds the levels, as ln(level) if the scale is log.
        """
        curves = self.curves
        total = np.zeros(())
        for first in range(0, len(x), _LEVELS_AT_ONCE):
            some = slice(first, first + _LEVELS_AT_ONCE)
            psi = curves.psi(x[some, None, None, None])
            k, n = n_correct[..., some], n_trials[..., some]
            total = (
                total + np.tensordot(k, np.log(psi), 1) + np.tensordot(n - k, np.log(1 - psi), 1)
            )
        return total

    def zoomed(
        self, x: Floats, n_correct: Ints, n_trials: Ints, log_prior: LogPrior = log_lapse_prior
    ) -> tuple[Grid, Floats]:
        """Narrow the grid, step by step, to the curves that are plausible in view of the answers.

        The same number of cells then covers a smaller region, in finer detail. Returns the new grid
        and each cell's log probability (the log posterior), shifted so that the highest is 0.
        """
        grid = self
        if n_trials.sum() > _MANY_TRIALS:
            grid = replace(grid, shape=(*self.shape[:2], 4 * self.shape[2]))
        for zoom in range(_MOST_ZOOMS):
            density = grid.log_likelihood(x, n_correct, n_trials) + log_prior(grid)
            density -= density.max()
            box = grid.box
            likely = np.argwhere(density > -_NEGLIGIBLE)
            low = (likely.min(axis=0) - 1) / grid.shape
            high = (likely.max(axis=0) + 2) / grid.shape
            # If plausible curves reach an edge of the grid, an earlier step may have cut off too
            # much. The grid is then extended on that side by half its width.
            shares = np.column_stack([np.where(low < 0, -0.5, low), np.where(high > 1, 1.5, high)])
            closer = np.clip(box[:, :1] + shares * np.diff(box), self.box[:, :1], self.box[:, 1:])
            is_inside = np.all((closer >= box[:, :1]) & (closer <= box[:, 1:]))
            is_filled = np.all(np.diff(closer) >= 0.6 * np.diff(box))
            if (is_inside and is_filled) or zoom == _MOST_ZOOMS - 1:
                break
            grid = replace(grid, box=closer)
        return grid, density

    def draws(self, log_density: Floats, count: int, rng: np.random.Generator) -> Curve:
        """Draw `count` random curves from the grid, given the log probability of each cell."""
        places = random_places(np.exp(log_density), count, rng)
        return self._curves(*(self._at(axis, place) for axis, place in enumerate(places)))

    def _at(self, axis: int, index: Floats | Ints) -> Floats:
        low, high = self.box[axis]
        return low + (high - low) * (index + 0.5) / self.shape[axis]

    def _curves(self, position: Floats, log_slope: Floats, lapse_place: Floats) -> Curve:
        options, limits = self.options, self.options.lapse_limits
        lapse = np.interp(lapse_place, range(len(limits)), limits)
        curves = Curve(position, options.sign * np.exp(log_slope), lapse, options)
        if self.criterion is None:
            return curves
        offset = replace(curves, location=np.zeros(1)).threshold(self.criterion)
        return replace(curves, location=position - offset)


def random_places(weight: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Draw `count` random points in a grid, as indices that may have fractions, (axes, count).

    A cell is drawn in proportion to its weight, and then a point uniformly within that cell.
    """
    cells = rng.choice(weight.size, count, p=weight.ravel() / weight.sum())
    return np.unravel_index(cells, weight.shape) + rng.uniform(-0.5, 0.5, (weight.ndim, count))
