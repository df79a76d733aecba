"""Posterior draws, from a grid or from psignifit, and what they say of a threshold."""

from collections.abc import Callable

import numpy as np

from analysis.psychometric.intervals import Replicates
from analysis.psychometric.likelihood import Fitter
from lab_common.arrays import Floats, Ints
from lab_common.psychometric.curve import SIGMOIDS, Curve
from lab_common.psychometric.options import Options

Prior = Callable[[Floats, Floats, Floats], tuple[Curve, Floats]]
"""The functions at three coordinates of the unit cube, which broadcast, and their log densities."""

_PASSES = ((41, 9, 3), (25, 15, 5), (45, 25, 8))
_NEGLIGIBLE = 1e-5  # of the greatest posterior mass in a cell
_WIDEST = 2.5  # in tested ranges; set by simulating staircases
_PSIGNIFIT_NAMES = {"weibull": "gumbel", "logistic": "logistic", "normal": "norm"}
_PSIGNIFIT_PASSES = (
    {"eta": 4, "gamma": 1, "lambda": 2, "threshold": 25, "width": 12},
    {"eta": 7, "gamma": 1, "lambda": 4, "threshold": 22, "width": 16},
)


def grid_draws(
    prior: Prior, x: Floats, n_correct: Ints, n_trials: Ints, draws: int, rng: np.random.Generator
) -> Curve:
    """Equally weighted draws, given counts at x. Each grid closes in on the mass of the last."""
    low, high = np.zeros((3, 1)), np.ones((3, 1))
    for shape in _PASSES:
        cell = (high - low) / np.reshape(shape, (3, 1))
        first = low + cell / 2
        axes = [first[i] + cell[i] * np.arange(shape[i]) for i in range(3)]
        curves, log_posterior = prior(*np.meshgrid(*axes, indexing="ij", sparse=True))
        for level, k, n in zip(x, n_correct, n_trials, strict=True):
            psi = curves.psi(level)
            log_posterior = log_posterior + k * np.log(psi) + (n - k) * np.log(1 - psi)
        weight = np.exp(log_posterior - log_posterior.max())
        likely = first + cell * np.nonzero(weight > _NEGLIGIBLE)
        low = np.maximum(likely.min(axis=1, keepdims=True) - 1.5 * cell, 0)
        high = np.minimum(likely.max(axis=1, keepdims=True) + 1.5 * cell, 1)
    return prior(*(first + cell * _places(weight, draws, rng)))[0]


def vague_draws(fitter: Fitter, rng: np.random.Generator) -> Curve:
    """Draws under a prior that knows only the range of the levels.

    The midpoint is uniform to half a range past either end, and the lapse rate within its bounds.
    The square root of the width is uniform, which leaves steps possible.
    """
    options, tested_range = fitter.options, fitter.highest - fitter.lowest

    def prior(place: Floats, breadth: Floats, lapsing: Floats) -> tuple[Curve, Floats]:
        midpoint = fitter.lowest + tested_range * (2 * place - 0.5)
        width = _WIDEST * tested_range * breadth**2
        lapse = np.interp(lapsing, [0, 1], options.lapse_bounds)
        return _from_width(midpoint, width, lapse, options), np.zeros(1)

    return grid_draws(prior, fitter.levels, *fitter.totals, options.bootstrap, rng)


def psignifit_draws(fitter: Fitter, rng: np.random.Generator) -> Curve:
    """Functions drawn from psignifit's beta-binomial posterior, under its default priors.

    These are the two steps of `psignifit.psignifit`, on coarser grids. That function would go on
    to a slow search for the mode, and to intervals at F = 0.5, and neither is of use here.
    """
    from psignifit import _parameter, _posterior, _priors, sigmoids  # slow to import

    counts, options = fitter.counts, fitter.options
    rows = np.column_stack([options.sign * fitter.x, counts.n_correct, counts.n_trials])
    rows = rows[np.isfinite(fitter.x)]
    span, least_width = (rows[:, 0].min(), rows[:, 0].max()), np.diff(fitter.tested).min()
    bounds = _parameter.parameter_bounds(least_width, "equal asymptote", span, 0.05)
    bounds["lambda"] = options.lapse_bounds
    if not options.floor_per_lapse:
        bounds["gamma"] = (options.chance, options.chance)
    priors = {name: _priors.default_prior(name, span, least_width, 0.05, 10) for name in bounds}
    sigmoid = sigmoids.sigmoid_by_name(_PSIGNIFIT_NAMES[options.sigmoid], PC=0.5, alpha=0.05)
    finer = int(np.clip(np.sqrt(counts.n_trials.sum() / 200), 1, 3))  # for a narrower posterior
    for usual in _PSIGNIFIT_PASSES:
        steps = {name: finer * number for name, number in usual.items()}
        grid = _parameter.parameter_grid(bounds, steps)
        with np.errstate(all="ignore"):
            mass = _posterior.posterior_grid(rows, sigmoid, priors, grid)[0]
        bounds = _parameter.masked_parameter_bounds(grid, mass > _NEGLIGIBLE * mass.max())
    places = _places(mass, options.bootstrap, rng)
    draws = {
        name: np.interp(place, np.arange(len(values)), values)
        for (name, values), place in zip(sorted(grid.items()), places, strict=True)
    }
    return _from_width(options.sign * draws["threshold"], draws["width"], draws["lambda"], options)


def mean_curve(draws: Curve) -> Curve:
    """Thresholds are linear in 1 / slope, so this function runs through their means."""
    slope = 1 / np.mean(1 / draws.slope)
    return Curve(draws.location.mean(), slope, draws.lapse.mean(), draws.options)


class Posterior:
    """Replicates from draws of a posterior, as `Bootstrap` gives them from resamples."""

    def __init__(self, fitter: Fitter, draws: Curve, rng: np.random.Generator) -> None:
        # Shuffled, since the draws of two fits are paired by their place.
        order = np.resize(rng.permutation(draws.slope.size), fitter.options.bootstrap)
        self.fitter, self.curves = fitter, draws[order]

    def threshold(self, curve: Curve, criterion: float) -> Replicates:
        reach = self.fitter.within_reach
        return _replicates(
            reach(curve.threshold(criterion)), reach(self.curves.threshold(criterion))
        )

    def log_steepness(self, curve: Curve, criterion: float) -> Replicates:
        return _replicates(*(np.log(c.steepness(criterion)) for c in (curve, self.curves)))


def _replicates(value: Floats, draws: Floats) -> Replicates:
    """In a sum with resamples, the mirrored origin cancels BCa's correction for bias."""
    origin = 2 * np.median(draws) - value
    return Replicates(float(value), draws, float(origin), np.zeros_like(draws), draws.var())


def _places(weight: Floats, draws: int, rng: np.random.Generator) -> Floats:
    """Fractional indices, (axes, draws): cells are drawn by weight, and places evenly in them."""
    cells = rng.choice(weight.size, draws, p=weight.ravel() / weight.sum())
    return np.unravel_index(cells, weight.shape) + rng.uniform(-0.5, 0.5, (weight.ndim, draws))


def _from_width(midpoint: Floats, width: Floats, lapse: Floats, options: Options) -> Curve:
    """F is 0.5 at the midpoint, and runs from 0.05 to 0.95 over the width."""
    low, middle, high = SIGMOIDS[options.sigmoid].quantile(np.array([0.05, 0.5, 0.95]))
    slope = options.sign * (high - low) / width
    return Curve(midpoint - middle / slope, slope, lapse, options)
