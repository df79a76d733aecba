"""Two conditions compared in a population of observers, by empirical Bayes.

An observer is four numbers on the fitted axis: their two thresholds, then their two log slopes.
The thresholds are jointly normal between observers, and each log slope is normal by itself.
Every observer enters by their likelihood, so a threshold out of range counts for what it shows.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtr, stdtr

from analysis.psychometric.likelihood_grid import LikelihoodGrids
from lab_common.arrays import Floats, Ints
from lab_common.psychometric.prior import USUAL_RISE

DIFFERENCE = np.array([1.0, -1.0, 0.0, 0.0])

_CORRELATED = np.array([[1, 1, 0, 0], [1, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
# One imagined observer keeps the variances off zero. Thresholds are in units of 1 / slope.
_IMAGINED_LEVEL, _IMAGINED_DIFFERENCE, _IMAGINED_LOG_SLOPE = 0.7, 0.4, 0.3
_LEAST_INFORMATION = 0.05  # as a share of one perfectly measured observer's
_LEAST_SPREAD = 0.65  # in steps of the grid
_TOLERANCE = 0.02  # in standard errors of the means, and as a share of the spread
_MOST_STEPS, _BOLD_STEPS = 60, 12


class Mean(NamedTuple):
    """A mean over observers. Each field has one value for each study."""

    value: Floats
    own_error: Floats
    """Its standard error as the mean of these observers, from the trials' noise alone."""
    error: Floats
    """Its standard error as the mean of the population, from the observers' scatter."""
    dof: Floats

    @property
    def p_own(self) -> Floats:
        return 2 * ndtr(-abs(self.value) / self.own_error)

    @property
    def p_t(self) -> Floats:
        return 2 * stdtr(self.dof, -abs(self.value) / np.maximum(self.error, 1e-100))

    @property
    def p_population(self) -> Floats:
        """Observers who agree by chance cannot make the population better known than they are."""
        return np.maximum(self.p_t, self.p_own)


@dataclass(frozen=True)
class Population:
    """The population, and what each observer says of its mean, in units of its `spread`."""

    mean: Floats
    """(4,)."""
    spread: Floats
    """(4, 4): the Cholesky factor of the covariance between observers."""
    score: Floats
    """(..., observers, 4): the gradient of each observer's log likelihood."""
    information: Floats
    """(..., observers, 4, 4): its curvature."""
    prior_score: Floats
    prior_information: Floats
    converged: bool = False

    def studies(self, observers: Ints) -> Self:
        """Studies of some of the observers each, (studies, observers)."""
        return replace(self, score=self.score[observers], information=self.information[observers])

    def mean_of(self, weights: Floats = DIFFERENCE) -> Mean:
        """A weighted sum of the four means, with a sandwich error that trusts no noise model."""
        inverse, step, residual = self.newton()
        contrast, count = weights @ self.spread, self.score.shape[-2]
        gain = inverse @ contrast
        variance = gain @ contrast
        influence = np.einsum("...ni,...i->...n", residual, gain)
        outer = gain[..., :, None] * gain[..., None, :]
        leverage = np.einsum("...nij,...ij->...n", self.information, outer) / variance[..., None]
        leverage = np.clip(leverage, 1e-9, 0.9)
        sandwich = np.sum(influence**2 / (1 - leverage), axis=-1)
        sandwich += np.sum(self.prior_information * outer, axis=(-2, -1))
        effective_count = leverage.sum(axis=-1) ** 2 / np.sum(leverage**2, axis=-1)
        return Mean(
            weights @ self.mean + step @ contrast,
            np.sqrt(np.maximum(variance - contrast @ contrast / count, 1e-6 * variance)),
            np.sqrt(sandwich),
            np.maximum(effective_count - 1, 1),
        )

    def newton(self) -> tuple[Floats, Floats, Floats]:
        """The means' covariance, the step to their best values, and the scores that are left."""
        total = self.information.sum(axis=-3) + self.prior_information
        inverse = _power(total, -1, _LEAST_INFORMATION)
        step = np.einsum("...ij,...j->...i", inverse, self.score.sum(axis=-2) + self.prior_score)
        return inverse, step, self.score - np.einsum("...nij,...j->...ni", self.information, step)


def fit_population(first: LikelihoodGrids, second: LikelihoodGrids) -> Population:
    """The population under which the trials are likeliest. Both hold the same observers."""
    width = np.array([np.ptp(one.tested) for one in (first, second)])
    usual = np.log(USUAL_RISE / width)  # the mean log slopes have a prior about it, with SD 1
    mean = np.array([first.tested.mean(), second.tested.mean(), *usual])
    spread = np.diag([*width / 2, 0.7, 0.7])
    # A narrower population would settle on one line of the grid.
    grids = (first.threshold, second.threshold, first.log_slope, second.log_slope)
    least = [_LEAST_SPREAD * np.median(np.diff(grid)) for grid in grids]
    for number in range(_MOST_STEPS):
        found = _population_at(mean, spread, first, second, usual)
        inverse, step, residual = found.newton()
        growth, axes = np.linalg.eigh(_variance_ratio(found, inverse, residual))
        pace = 1 if number < _BOLD_STEPS else 0.5
        scaled = spread @ axes * np.clip(growth, 0.1, 4) ** (pace / 2)
        mean = mean + pace * spread @ step / max(1, abs(step).max() / 1.5)
        spread = np.linalg.cholesky(scaled @ scaled.T * _CORRELATED)
        np.fill_diagonal(spread, np.maximum(spread.diagonal(), least))
        stretched = abs(np.linalg.solve(found.spread, spread) - np.eye(4)).max()
        if max(np.sqrt(step @ np.linalg.solve(inverse, step)), stretched) < _TOLERANCE:
            return replace(found, converged=True)
    return found


def plain_mean(values: Floats, errors: Floats) -> Mean:
    """The t test over the last axis, leaving out NaN."""
    count = np.isfinite(values).sum(axis=-1)
    with np.errstate(divide="ignore", invalid="ignore"):
        mean = np.nansum(values, axis=-1) / count
        variance = np.nansum((values - mean[..., None]) ** 2, axis=-1) / (count - 1)
        own_error = np.sqrt(np.nansum(errors**2, axis=-1)) / count
        return Mean(mean, own_error, np.sqrt(variance / count), count - 1)


def _population_at(
    mean: Floats, spread: Floats, first: LikelihoodGrids, second: LikelihoodGrids, usual: Floats
) -> Population:
    """Scores and curvatures follow from the posteriors' moments (Fisher's and Louis's rules)."""
    offset, covariance = _posterior_moments(first, second, mean, spread @ spread.T)
    whiten, slopes = np.linalg.inv(spread), spread[2:]
    information = np.eye(4) - whiten @ covariance @ whiten.T
    prior = (usual - mean[2:]) @ slopes, slopes.T @ slopes
    return Population(mean, spread, offset @ whiten.T, information, *prior)


def _variance_ratio(population: Population, inverse: Floats, residual: Floats) -> Floats:
    """The observers' scatter over that which the population predicts, (4, 4).

    Scaling the covariance by it is MacKay's update. It ends where restricted EM does, far sooner.
    """
    opposed = _IMAGINED_DIFFERENCE**2 / 4 * np.array([[1, -1], [-1, 1]])
    imagined = np.eye(4) * _IMAGINED_LOG_SLOPE**2
    imagined[:2, :2] = (_IMAGINED_LEVEL**2 + opposed) * np.exp(-population.mean[2:].sum())
    whiten, information = np.linalg.inv(population.spread), population.information
    seen = residual.T @ residual + whiten @ imagined @ whiten.T
    predicted = np.sum(information - information @ inverse @ information, axis=0) + np.eye(4)
    root = _power(predicted * _CORRELATED, -0.5, 1)
    return root @ (seen * _CORRELATED) @ root


def _posterior_moments(
    first: LikelihoodGrids, second: LikelihoodGrids, mean: Floats, covariance: Floats
) -> tuple[Floats, Floats]:
    """Each observer's posterior mean less the population's, (n, 4), and covariance, (n, 4, 4)."""
    t = first.threshold - mean[0], second.threshold - mean[1]
    a, b, precision = t[0][:, :, None], t[1][:, None, :], np.linalg.inv(covariance[:2, :2])
    distance = precision[0, 0] * a**2 + 2 * precision[0, 1] * a * b + precision[1, 1] * b**2
    density = _bell(distance - distance.min(axis=(1, 2), keepdims=True))
    rows, columns = (
        _terms(one.likelihood, t[i], one.log_slope - mean[2 + i], covariance[2 + i, 2 + i])
        for i, one in enumerate((first, second))
    )
    sums = rows @ density @ columns.swapaxes(1, 2)
    sums /= sums[:, :1, :1]
    # Each of the four numbers is a term of the first function times a term of the second.
    own, other = [1, 0, 2, 0], [0, 1, 0, 2]
    product = np.array([[0, 1, 2], [1, 3, 4], [2, 4, 5]])
    offset = sums[:, own, other]
    squares = sums[:, product[np.ix_(own, own)], product[np.ix_(other, other)]]
    return offset, squares - offset[:, :, None] * offset[:, None, :]


def _terms(likelihood: Floats, t: Floats, w: Floats, slope_variance: float) -> Floats:
    """1, t, w, t², tw and w², summed over the log slopes w: (observers, 6, thresholds t)."""
    density = _bell(w**2 / slope_variance)
    sums = likelihood @ np.stack([density, density * w, density * w**2], axis=-1)
    of_1, of_w, of_w2 = np.moveaxis(sums, -1, 0)
    return np.stack([of_1, of_1 * t, of_w, of_1 * t**2, of_w * t, of_w2], axis=1)


def _bell(squared_distance: Floats) -> Floats:
    """The normal density, held above zero so that no product of a few of them underflows."""
    return np.exp(-np.minimum(squared_distance / 2, 100))


def _power(matrix: Floats, power: float, least: float) -> Floats:
    """Of symmetric matrices, once no eigenvalue is under `least`."""
    values, vectors = np.linalg.eigh(matrix)
    return vectors * np.maximum(values, least)[..., None, :] ** power @ vectors.swapaxes(-1, -2)
