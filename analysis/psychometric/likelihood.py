"""Counts of correct answers, and the search for the curve that makes them most probable."""

from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
from numpy.typing import ArrayLike

from analysis.psychometric import newton
from lab_common.arrays import Floats, Ints
from lab_common.errors import InputError
from lab_common.hashing import checksum
from lab_common.psychometric.curve import SIGMOIDS, Curve, to_axis
from lab_common.psychometric.options import Options

MAX_ROWS = 3000
# The most trials that one row of counts may hold.
MAX_TRIALS = 1_000_000
MAX_RESAMPLED_ROWS = 20_000_000

# The search for the best curve writes it as F(z), with z = a + b u. F is the S-shaped function, and
# u is the level, rescaled so that the tested levels run from -0.5 to 0.5. So the slope b is how far
# z rises over the tested levels. The search starts from each of these slopes, shallow to steep.
_START_SLOPES = (1, 2, 3, 4.5, 6.5, 9, 13, 19, 30, 60)
# To fit simulated repeats quickly, the starting curves are split at these slopes into ranges, and
# at most one curve from each range is tried.
_REFIT_BANDS = (0, 7, 14, 31)
# This caps the slope. The input to the S-shaped function, z, may rise by at most this much between
# the two closest levels. That is enough for the curve to go from its floor to its ceiling.
_GREATEST_Z_BETWEEN_LEVELS = 20
# On the log scale, level 0 is infinitely far from the other levels. The search needs finite
# numbers, so it puts that level this many tested ranges away.
_BLANK_U = 1e4
# Simulated repeats resemble the real data, so a starting curve that fits the real data badly is not
# tried on them. "Badly" is a log likelihood this far below that of the best starting curve.
_NEAR = 12


@dataclass(frozen=True)
class Counts:
    """The data for one curve: rows of a level, a number correct and a number of trials.

    The rows are sorted by level, so that the order in which they were given has no effect.
    """

    level: Floats
    n_correct: Ints
    n_trials: Ints
    block: Ints
    """Each row's block, numbered from 0 in the order of testing."""

    @classmethod
    def checked(
        cls,
        level: ArrayLike,
        n_correct: ArrayLike,
        n_trials: ArrayLike,
        block: ArrayLike | None,
        options: Options,
    ) -> Counts:
        x, k, n = (np.asarray(column, dtype=float) for column in (level, n_correct, n_trials))
        order = np.arange(x.size) if block is None else np.asarray(block)
        if x.ndim != 1 or not x.shape == k.shape == n.shape == order.shape:
            raise InputError("level, n_correct, n_trials and block must be equally long lists.")
        if not np.isfinite([x, k, n]).all() or np.any((k < 0) | (k > n) | (k % 1 + n % 1 > 0)):
            raise InputError("Give finite levels, and whole counts with 0 ≤ n_correct ≤ n_trials.")
        if np.any(n > MAX_TRIALS):
            raise InputError(f"A row has more than {MAX_TRIALS:,} trials. Check n_trials.")
        if options.scale == "log" and np.any(x < 0):
            raise InputError("A negative level has no logarithm. Use the linear scale.")
        if x.size > (limit := min(MAX_ROWS, MAX_RESAMPLED_ROWS // options.bootstrap)):
            raise InputError(
                f"A function has {x.size} rows; with {options.bootstrap} resamples the limit is "
                f"{limit}. Round the levels and sum equal ones, or split the data into groups."
            )
        rows = np.lexsort((order, k, n, x))
        rows = rows[n[rows] > 0]
        blocks = np.unique(order[rows], return_inverse=True)[1]
        return cls(x[rows], k[rows].astype(int), n[rows].astype(int), blocks)

    def by_level(self) -> tuple[Floats, Ints, Ints]:
        """The distinct levels, with the sums of n_correct and n_trials at each."""
        levels, first = np.unique(self.level, return_index=True)
        return levels, np.add.reduceat(self.n_correct, first), np.add.reduceat(self.n_trials, first)

    def generator(self, seed: int, key: str) -> np.random.Generator:
        """A random generator seeded by the counts, so a group's name and position do not matter."""
        rows = (self.level.tolist(), self.n_correct.tolist(), self.n_trials.tolist())
        name = repr((int(seed), key, rows))
        return np.random.default_rng(int(checksum(name), 16))


def deviances(n_correct: Ints, n_trials: Ints, psi: Floats | float) -> Floats:
    """How badly each row's count fits `psi`, the predicted proportion correct.

    The result is 0 for an exact match. It is twice the log of how much more probable the count is
    under the row's own proportion correct than under `psi`. The sum over rows is the deviance.
    """
    hits = n_correct.astype(float)
    misses, expected = n_trials - hits, n_trials * psi
    half = hits * np.log(np.maximum(hits, 1) / expected)
    half += misses * np.log(np.maximum(misses, 1) / (n_trials - expected))
    return 2 * np.maximum(half, 0)


class Fitter:
    """Finds the curve that makes the counts most probable, or does so for simulated repeats.

    It needs two levels or more. Levels are held as ln(level) if the scale is logarithmic. `x` is
    each row's level, and `levels` holds each distinct level once. `tested` is the same without
    level 0, whose logarithm is infinite. `totals` holds the numbers correct and of trials at each
    of `levels`.
    """

    def __init__(self, counts: Counts, options: Options) -> None:
        self.counts, self.options = counts, options
        self.x = to_axis(counts.level, options)
        self.levels, self.level_of = np.unique(self.x, return_inverse=True)
        self.tested = tested = self.levels[np.isfinite(self.levels)]
        self.lowest, self.highest = tested[0], tested[-1]
        self._centre = (tested[0] + tested[-1]) / 2
        self._unit = np.ptp(tested) * options.sign
        self._u = np.clip((self.levels - self._centre) / self._unit, -_BLANK_U, _BLANK_U)
        self._steepest, self._starts, self._log_psi = _start_grid(tuple(self._u), options)
        k, n = (np.bincount(self.level_of, c) for c in (counts.n_correct, counts.n_trials))
        self.totals = k.astype(int), n.astype(int)
        self._scores = np.einsum("ol,ols->s", [k, n - k], self._log_psi)

    def fit(self) -> Curve:
        """Find the curve that best fits the real data.

        A search can get stuck at a curve that is only better than its neighbours. So one is started
        from each of several slopes, and the best result is kept.
        """
        k, n = self.counts.n_correct[:, None], self.counts.n_trials[:, None]
        every = np.arange(len(self._starts))
        return self._maximise(k, n, every, _START_SLOPES, 1e9, 1e-9)[0]

    def refit(self, n_correct: Ints, n_trials: Ints) -> Curve:
        """Fit a curve to each column of these counts, which are (rows, data sets)."""
        near = np.flatnonzero(self._scores > self._scores.max() - _NEAR)
        return self._maximise(n_correct, n_trials, near, _REFIT_BANDS, 0.5, 4e-3)

    def contour(self, curve: Curve) -> list[Curve]:
        """Eight curves that differ from `curve` as much as the data plausibly allow.

        From `curve`, location and slope are changed in eight directions, each time until the edge
        of their 68% confidence region is reached.
        """
        # These are the distances to try in each direction. A distance of 1 moves the location by
        # `unit`, or the logarithm of the slope by 1.
        widths = np.geomspace(1e-3, 30, 400)
        unit = np.minimum(1 / abs(curve.slope), abs(self._unit)) + np.diff(self.tested).mean() / 4
        # The 68% region ends where the deviance (the misfit) has risen by 2.28. That number comes
        # from χ² with two degrees of freedom, one each for location and slope.
        edge = self.deviance(curve.psi(self.x)) + 2.28
        k, n = self.counts.n_correct[:, None], self.counts.n_trials[:, None]
        found = []
        for angle in np.arange(8) * np.pi / 4:
            location = curve.location + unit * widths * np.cos(angle)
            slope = curve.slope * np.exp(np.minimum(widths * np.sin(angle), 3))
            ray = Curve(location, slope, np.full_like(widths, curve.lapse), self.options)
            outside = deviances(k, n, ray.psi(self.x[:, None])).sum(axis=0) > edge
            # Take the first curve in this direction that lies outside the region. There may be
            # none, as when any steeper slope fits just as well. argmax then gives 0, which picks a
            # curve that is almost the same as `curve`.
            found.append(ray[int(outside.argmax())])
        return found

    def deviance(self, psi: Floats | float) -> float:
        return float(deviances(self.counts.n_correct, self.counts.n_trials, psi).sum())

    def clip_to_reach(self, x: Floats) -> Floats:
        """Keep thresholds from lying further beyond the tested levels than ten times their range.

        A nearly flat curve's threshold could otherwise lie any distance away.
        """
        reach = 10 * abs(self._unit)
        return np.clip(x, self.lowest - reach, self.highest + reach)

    def _maximise(
        self,
        k: Ints,
        n: Ints,
        chosen: Ints,
        bands: ArrayLike,
        margin: float,
        tolerance: float,
    ) -> Curve:
        options = self.options
        starts = self._starts[chosen]
        floor = options.chance, options.floor_per_lapse
        numbers = map(float, (*floor, self._steepest, *options.lapse_bounds, tolerance))
        problem = newton.Problem(self._u, self.level_of, _table(options.sigmoid), *numbers)
        cuts = np.array(sorted({*starts[:, 1].searchsorted(bands).tolist(), len(starts)}))
        log_psi = self._log_psi.take(chosen, axis=2)
        a, b, lapse = newton.maximise(problem, k, n, starts, log_psi, cuts, margin).T
        return Curve(self._centre - a / b * self._unit, b / self._unit, lapse, self.options)


# The result is cached, because the curves fitted to one table often have the same levels.
@lru_cache(maxsize=4)
def _start_grid(levels: tuple[float, ...], options: Options) -> tuple[float, Floats, Floats]:
    """The curves from which the search for the best fit may start.

    `levels` are rescaled so that the tested ones run from -0.5 to 0.5. Three things are returned:
    the steepest slope allowed; the curves, as rows of (intercept, slope, lapse rate); and the log
    probability of a right and of a wrong answer under each curve, (2, levels, starts).
    """
    u = np.sort([level for level in levels if abs(level) < _BLANK_U])
    steepest = _GREATEST_Z_BETWEEN_LEVELS / max(np.diff(u).min(), 1e-4)
    crowded = _crowded_starts(u, sum(options.lapse_bounds) / 2)
    starts = np.vstack([_starts(*options.lapse_bounds), crowded])
    starts = starts[starts[:, 1] <= steepest]
    # The probabilities need double precision until their logarithms are taken. With no lapses, the
    # chance of a wrong answer can be so small that single precision would round it to 0.
    a, b, lapse = starts.T
    psi = Curve(-a / b, b, lapse, options).psi(np.array(levels)[:, None])
    return steepest, starts, np.log(np.array([psi, 1 - psi]).astype(np.float32))


@cache
def _starts(least_lapse: float, greatest_lapse: float) -> Floats:
    """The usual starting curves, as rows of (intercept a, slope b, lapse rate), shallowest first.

    At each slope, the curves are spread over the tested levels and a little beyond them.
    """
    lapses = np.unique(np.interp([1e-4, 0.13, 0.5, 1], [0, 1], [least_lapse, greatest_lapse]))
    return np.array(
        [
            (a, b, lapse)
            for b in _START_SLOPES
            for a in np.arange(-b / 2 - 2, b / 2 + 2, np.clip(b / 30, 0.2, 0.5))
            for lapse in lapses
        ]
    )


def _crowded_starts(u: Floats, lapse: float) -> Floats:
    """Extra starting curves, each steep enough to rise between two levels that lie very close.

    The usual starting curves are too shallow for that. `u` holds the rescaled levels, in order. The
    result has rows of (intercept, slope, lapse rate), shallowest first.
    """
    slopes, middles = 2 / np.maximum(np.diff(u), 1e-4), (u[1:] + u[:-1]) / 2
    crowded = np.flatnonzero(slopes > _START_SLOPES[-1])
    chosen = sorted(crowded[:: crowded.size // 32 + 1], key=lambda i: slopes[i])
    return np.reshape([(-slopes[i] * middles[i], slopes[i], lapse) for i in chosen], (-1, 3))


@cache
def _table(name: str) -> Floats:
    """A look-up table of the named S-shaped function and its first two derivatives, (steps, 3).

    Interpolating in the table is quicker than computing the function, and is accurate to 1e-8.
    """
    z = np.arange(-newton.TABLE_Z, newton.TABLE_Z + newton.TABLE_STEP, newton.TABLE_STEP)
    cdf, density = SIGMOIDS[name].cdf, SIGMOIDS[name].density
    return np.column_stack([cdf(z), density(z), (density(z + 1e-5) - density(z - 1e-5)) / 2e-5])
