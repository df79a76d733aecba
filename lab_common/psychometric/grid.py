"""The likelihood on a grid of psychometric functions.

Adaptive placement, posterior intervals and pooling all take it from here. A grid's three axes
are the function's position on the fitted axis, the log of its slope, and its lapse rate.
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
"""The prior probability of a lapse rate above the usual bound, where the data may raise that."""

# The numbers of positions, of slopes, and of lapse rates between each two `Options.lapse_limits`.
_SHAPE = (36, 18, 3)
_MANY_TRIALS = 2000  # with more trials than this, the grid gets four times as many lapse rates
_NEGLIGIBLE = 10  # zooming drops cells whose log density is this far below the greatest
_MOST_ZOOMS = 8
_LEVELS_AT_ONCE = 64  # levels are summed in batches, to limit the memory needed


@dataclass(frozen=True)
class Grid:
    box: Floats
    """(3, 2) the lower and upper limit of position, log slope and lapse rate.

    The lapse rate is given as a fractional index into `Options.lapse_limits`.
    """
    shape: tuple[int, int, int]
    options: Options
    criterion: float | None = None
    """If given, a function's position is its threshold at this criterion, and not its location."""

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
        """A grid between these limits of position and log slope.

        It covers the lapse rates that the options allow, but none so high that the function would
        not reach `criterion`.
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
        """The function at the centre of each cell. Its parameters broadcast to `shape`."""
        return self._curves(*np.ix_(*self.axes))

    def log_lapse_prior(self) -> Floats:
        """(lapse rates,) the log prior: uniform up to the usual bound and lower above it."""
        edges = self._at(2, np.arange(self.shape[2] + 1) - 0.5)
        cumulative = np.interp(edges, [0, 1, 2], [0, 1 - CARELESS_SHARE, 1])
        return np.log(np.diff(cumulative) + 1e-100)

    def log_likelihood(self, x: Floats, n_correct: Ints, n_trials: Ints) -> Floats:
        """(..., *shape) each cell's log likelihood, given counts (..., levels) at the levels x."""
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
        """Narrow the grid, step by step, to the region where the posterior is not negligible.

        Returns the new grid and the log posterior of its cells, shifted to a maximum of 0.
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
            # If likely cells touch an edge, an earlier zoom may have cut too much, so widen there.
            shares = np.column_stack([np.where(low < 0, -0.5, low), np.where(high > 1, 1.5, high)])
            closer = np.clip(box[:, :1] + shares * np.diff(box), self.box[:, :1], self.box[:, 1:])
            is_inside = np.all((closer >= box[:, :1]) & (closer <= box[:, 1:]))
            is_filled = np.all(np.diff(closer) >= 0.6 * np.diff(box))
            if (is_inside and is_filled) or zoom == _MOST_ZOOMS - 1:
                break
            grid = replace(grid, box=closer)
        return grid, density

    def draws(self, log_density: Floats, count: int, rng: np.random.Generator) -> Curve:
        """Draw `count` random psychometric functions, given the log density of each cell."""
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
    """(axes, count) random points in a grid, as fractional indices.

    A cell is drawn in proportion to its weight, and then a point uniformly within that cell.
    """
    cells = rng.choice(weight.size, count, p=weight.ravel() / weight.sum())
    return np.unravel_index(cells, weight.shape) + rng.uniform(-0.5, 0.5, (weight.ndim, count))
