"""A population of observers in several conditions, fitted by empirical Bayes.

With k conditions, an observer is 2k numbers on the fitted axis: their thresholds t, and then their
log slopes w. The model is

    t ~ Normal(mean thresholds, any covariance),
    each w ~ Normal(its own mean, its own variance),
    each answer ~ Bernoulli(the psychometric function of that t and w).

Every observer enters by their likelihood, so a threshold out of range counts for what it shows.
The means are found by Newton's method, and the variances by restricted maximum likelihood.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import block_diag

from analysis.psychometric.likelihood_grid import LikelihoodGrids
from analysis.psychometric.means import Means
from analysis.psychometric.observer_posteriors import NARROWEST, Likelihoods, posterior_moments
from lab_common.arrays import Bools, Floats, Ints
from lab_common.psychometric.prior import USUAL_RISE

# One imagined observer keeps the variances off zero. Thresholds are in units of 1 / slope.
_IMAGINED_LEVEL, _IMAGINED_DIFFERENCE, _IMAGINED_LOG_SLOPE = 0.7, 0.4, 0.3
_LEAST_INFORMATION = 0.05  # as a share of one perfectly measured observer's
_TOLERANCE = 0.02  # in standard errors of the means, and as a share of the spread
_MOST_STEPS, _BOLD_STEPS = 60, 12


class _NewtonStep(NamedTuple):
    covariance: Floats
    """(..., 2k, 2k) of the means, by the model."""
    step: Floats
    """(..., 2k) to their best values."""
    residuals: Floats
    """(..., observers, 2k) the scores that are left after that step."""


@dataclass(frozen=True)
class Population:
    """The population, and what each observer says of its mean, in units of its `spread`."""

    mean: Floats
    """(2k,)."""
    spread: Floats
    """(2k, 2k): the Cholesky factor of the covariance between observers."""
    score: Floats
    """(..., observers, 2k): the gradient of each observer's log likelihood."""
    information: Floats
    """(..., observers, 2k, 2k): its curvature."""
    prior_score: Floats
    prior_information: Floats
    converged: bool = False

    @property
    def thresholds(self) -> Floats:
        """(k,) the conditions' mean thresholds."""
        return np.split(self.mean, 2)[0]

    @property
    def log_slopes(self) -> Floats:
        return np.split(self.mean, 2)[1]

    def studies(self, observers: Ints) -> Self:
        """Studies of some of the observers each, (studies, observers)."""
        return replace(self, score=self.score[observers], information=self.information[observers])

    def means(self, weights: Floats) -> Means:
        """Sums of the mean thresholds under `weights`, (sums, k).

        The population's error is a sandwich estimate (HC2; MacKinnon & White, 1985). It comes from
        how far each observer moves the result, and so trusts no model of the noise.
        """
        newton, count = self.newton_step(), self.score.shape[-2]
        contrasts = (weights @ self.spread[: weights.shape[1]]).T
        gain = newton.covariance @ contrasts
        by_model = contrasts.T @ gain

        # Of each sum's variance, the part that each observer accounts for: (..., observers, sums).
        each = gain[..., None, :, :]
        parts = np.maximum(np.sum(self.information @ each * each, axis=-2), 1e-100)
        variances = np.diagonal(by_model, axis1=-2, axis2=-1)[..., None, :]
        leverage = np.minimum(parts / np.maximum(variances, 1e-100), 0.9)
        influence = newton.residuals @ gain / np.sqrt(1 - leverage)
        sandwich = _transposed(influence) @ influence
        sandwich += _transposed(gain) @ self.prior_information @ gain
        share = parts.sum(axis=-1)
        effective_count = share.sum(axis=-1) ** 2 / np.sum(share**2, axis=-1)

        # The model's variance, less the part that comes from sampling these very observers.
        own = by_model * (1 + 1e-6) - contrasts.T @ contrasts / count
        value = weights @ self.thresholds + newton.step @ contrasts
        return Means(value, _power(own, 1, 1e-300), sandwich, np.maximum(effective_count - 1, 1))

    def newton_step(self) -> _NewtonStep:
        total = self.information.sum(axis=-3) + self.prior_information
        covariance = _power(total, -1, _LEAST_INFORMATION)
        step = np.matvec(covariance, self.score.sum(axis=-2) + self.prior_score)
        residuals = self.score - np.matvec(self.information, step[..., None, :])
        return _NewtonStep(covariance, step, residuals)


def fit_population(
    conditions: Sequence[LikelihoodGrids], present: Bools | None = None
) -> Population:
    """The population under which the trials are likeliest.

    `present` is (observers, conditions), and says whose rows each condition holds. By default
    each holds everyone's.
    """
    k = len(conditions)
    if present is None:
        present = np.ones((len(conditions[0].likelihood), k), dtype=bool)
    data = Likelihoods.of(conditions, present)
    width = np.array([np.ptp(one.tested) for one in conditions])
    usual = np.log(USUAL_RISE / width)  # the mean log slopes have a prior about it, with SD 1
    mean = np.array([*(one.tested.mean() for one in conditions), *usual])
    spread = np.diag([*width / 2, *[0.7] * k])
    slope_steps = [np.median(np.diff(one.log_slope)) for one in conditions]
    least = NARROWEST * np.concatenate([np.zeros(k), slope_steps])
    for number in range(_MOST_STEPS):
        found = _population_at(mean, spread, data, usual)
        newton = found.newton_step()
        pace = 1 if number < _BOLD_STEPS else 0.5
        mean = mean + pace * spread @ newton.step / max(1, abs(newton.step).max() / 1.5)
        spread = _rescaled(spread, _variance_ratio(found, newton), pace)
        np.fill_diagonal(spread, np.maximum(spread.diagonal(), least))

        moved = np.sqrt(newton.step @ np.linalg.solve(newton.covariance, newton.step))
        stretched = abs(np.linalg.solve(found.spread, spread) - np.eye(2 * k)).max()
        if moved < _TOLERANCE and stretched < _TOLERANCE:
            return replace(found, converged=True)
    return found


def _population_at(mean: Floats, spread: Floats, data: Likelihoods, usual: Floats) -> Population:
    """Scores and curvatures follow from the posteriors' moments (Louis, 1982)."""
    k = len(usual)
    offset, covariance = posterior_moments(data, mean, spread @ spread.T)
    whiten, slopes = np.linalg.inv(spread), spread[k:]
    information = np.eye(2 * k) - whiten @ covariance @ whiten.T
    prior = (usual - mean[k:]) @ slopes, slopes.T @ slopes
    return Population(mean, spread, offset @ whiten.T, information, *prior)


def _variance_ratio(population: Population, newton: _NewtonStep) -> Floats:
    """The observers' scatter over that which the population predicts, (2k, 2k).

    Scaling the covariance by it is MacKay's (1992) update. It ends where restricted EM does, but
    far sooner.
    """
    whiten, information = np.linalg.inv(population.spread), population.information
    free = _free_covariances(len(population.thresholds))
    seen = newton.residuals.T @ newton.residuals
    seen += whiten @ _imagined_scatter(population.log_slopes) @ whiten.T
    predicted = np.sum(information - information @ newton.covariance @ information, axis=0)
    root = _power((predicted + np.eye(len(free))) * free, -0.5, 1)
    return root @ (seen * free) @ root


def _imagined_scatter(log_slopes: Floats) -> Floats:
    k = len(log_slopes)
    thresholds = _IMAGINED_LEVEL**2 + _IMAGINED_DIFFERENCE**2 / 2 * (np.eye(k) - 1 / k)
    unit = np.exp(-log_slopes.mean())
    return block_diag(thresholds * unit**2, _IMAGINED_LOG_SLOPE**2 * np.eye(k))


def _rescaled(spread: Floats, variance_ratio: Floats, pace: float) -> Floats:
    """The spread, moved towards that ratio by no more than one step can be trusted to."""
    growth, directions = np.linalg.eigh(variance_ratio)
    scaled = spread @ directions * np.clip(growth, 0.1, 4) ** (pace / 2)
    return np.linalg.cholesky(scaled @ scaled.T * _free_covariances(len(spread) // 2))


def _free_covariances(k: int) -> Floats:
    """1 where the model has a variance or covariance, and 0 elsewhere."""
    free = np.eye(2 * k)
    free[:k, :k] = 1
    return free


def _power(matrix: Floats, power: float, least: float) -> Floats:
    """Of symmetric matrices, once no eigenvalue is under `least`."""
    values, vectors = np.linalg.eigh(matrix)
    return vectors * np.maximum(values, least)[..., None, :] ** power @ _transposed(vectors)


def _transposed(matrices: Floats) -> Floats:
    return matrices.swapaxes(-1, -2)
