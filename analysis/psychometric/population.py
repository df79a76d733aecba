"""A hierarchical model of many observers in several conditions, fitted by empirical Bayes.

The model
---------
With k conditions, observer i is described by a vector θ[i] of 2k numbers: k thresholds t on the
fitted axis (ln level on the log scale), followed by k log slopes w. In condition c,

    t[i] ~ Normal(mean thresholds, any k × k covariance),
    w[i, c] ~ Normal(mean log slope of c, variance of c), independently of the rest,
    each answer ~ Bernoulli(ψ(level; t[i, c], w[i, c], lapse rate)).

In short, θ[i] ~ Normal(μ, Σ). The lapse rates have already been averaged out of the likelihoods
that this module is given. It uses those likelihoods, and not fitted thresholds, so a threshold
beyond the tested levels still counts for as much as the trials show about it.

Two weak priors keep the fit stable. Each mean log slope is normal, with SD 1, about a slope that
is usual for the range of the levels. And Σ is estimated as if there were one more observer, who
differs from the mean by a typical amount, so that no variance comes out as zero.

The fit
-------
Write Σ = L Lᵀ. The algebra is in whitened units, in which a step d moves μ by L d, and observers
scatter about μ with unit covariance. `fit_population` repeats four steps until μ and Σ settle:

1. Find each observer's posterior mean m[i] and covariance C[i], by expectation propagation
   (Minka, 2001; see observer_posteriors.py).
2. Turn those into the gradient and curvature of the observer's log likelihood of μ (Louis, 1982):
       score s[i] = L⁻¹ (m[i] - μ),    information J[i] = I - L⁻¹ C[i] L⁻ᵀ.
3. Move μ by Newton's step:
       d = V (sum of s[i] + the prior's score),    V = (sum of J[i] + the prior's information)⁻¹.
4. Scale Σ by the ratio of the observed scatter of the residuals r[i] = s[i] - J[i] d to their
   expected scatter, J[i] - J[i] V J[i]. This is a fixed-point update like MacKay's (1992). The
   term in V allows for μ having been estimated, as restricted maximum likelihood does (Patterson
   & Thompson, 1971).

`Population.means` then estimates weighted sums of the mean thresholds, with the HC2 sandwich
covariance (MacKinnon & White, 1985). docs/methods/pooling.md says how the results are reported.

References
----------
Louis, T. A. (1982). Finding the observed information matrix when using the EM algorithm.
    Journal of the Royal Statistical Society B, 44, 226-233.
MacKay, D. J. C. (1992). Bayesian interpolation. Neural Computation, 4, 415-447.
MacKinnon, J. G., & White, H. (1985). Some heteroskedasticity-consistent covariance matrix
    estimators with improved finite sample properties. Journal of Econometrics, 29, 305-325.
Minka, T. P. (2001). Expectation propagation for approximate Bayesian inference. Proceedings of
    the 17th Conference on Uncertainty in Artificial Intelligence, 362-369.
Patterson, H. D., & Thompson, R. (1971). Recovery of inter-block information when block sizes are
    unequal. Biometrika, 58, 545-554.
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

# The prior on the covariance between observers. Thresholds are in units of 1 / slope.
_PRIOR_SD_OF_MEAN_THRESHOLD = 0.7  # of an observer's mean over the conditions
_PRIOR_SD_OF_DIFFERENCE = 0.4  # between an observer's thresholds in two conditions
_PRIOR_SD_OF_LOG_SLOPE = 0.3

_LEAST_INFORMATION = 0.05  # about the means; one perfectly measured observer would give 1
_TOLERANCE = 0.02  # of convergence: in standard errors of the means, and as a share of the SDs
_MOST_STEPS = 60
_UNDAMPED_STEPS = 12  # later steps of the fit go only half as far
_LONGEST_STEP = 1.5  # of any one mean, in whitened units


class _NewtonStep(NamedTuple):
    """One step of Newton's method for the population's means, in whitened units."""

    covariance: Floats
    """(..., 2k, 2k) V, the covariance of the estimated means if the model is right."""
    step: Floats
    """(..., 2k) d, the change that takes the means to their best values."""
    residuals: Floats
    """(..., observers, 2k) r, each observer's score as it will be after the step."""


@dataclass(frozen=True)
class Population:
    """The population's parameters, and what each observer's trials say about its mean.

    Scores and information are in whitened units, which the module's docstring explains. Leading
    axes (...) count separate studies, and only `studies` adds them.
    """

    mean: Floats
    """(2k,) μ: the k conditions' mean thresholds, followed by their mean log slopes."""
    spread: Floats
    """(2k, 2k) L, the Cholesky factor of the covariance between observers."""
    score: Floats
    """(..., observers, 2k) the gradient of each observer's log likelihood of `mean`."""
    information: Floats
    """(..., observers, 2k, 2k) the negated second derivatives of that log likelihood."""
    prior_score: Floats
    """(2k,) the gradient of the log prior on the mean log slopes."""
    prior_information: Floats
    """(2k, 2k) the negated second derivatives of that log prior."""
    converged: bool = False

    @property
    def thresholds(self) -> Floats:
        """(k,) the conditions' mean thresholds."""
        return np.split(self.mean, 2)[0]

    @property
    def log_slopes(self) -> Floats:
        return np.split(self.mean, 2)[1]

    def studies(self, observers: Ints) -> Self:
        """Many smaller studies drawn from these observers, for `means` to analyse all at once.

        Each row of `observers`, (studies, observers), holds the indices of one study's observers.
        """
        return replace(self, score=self.score[observers], information=self.information[observers])

    def means(self, weights: Floats) -> Means:
        """Estimate weighted sums of the mean thresholds. Each row of `weights` (sums, k) is one."""
        newton = self.newton_step()
        # (2k, sums) the weights in whitened units, and how far a unit of score moves each sum.
        contrasts = (weights @ self.spread[: weights.shape[1]]).T
        gain = newton.covariance @ contrasts
        model_covariance = contrasts.T @ gain

        variance_parts = _variance_by_observer(self.information, gain)
        leverage = _leverage(variance_parts, model_covariance)
        return Means(
            value=weights @ self.thresholds + newton.step @ contrasts,
            own_covariance=_trial_noise(model_covariance, contrasts, self.score.shape[-2]),
            covariance=_sandwich(newton.residuals, gain, leverage, self.prior_information),
            dof=_degrees_of_freedom(variance_parts),
        )

    def newton_step(self) -> _NewtonStep:
        total = self.information.sum(axis=-3) + self.prior_information
        covariance = _matrix_power(total, -1, _LEAST_INFORMATION)
        step = np.matvec(covariance, self.score.sum(axis=-2) + self.prior_score)
        residuals = self.score - np.matvec(self.information, step[..., None, :])
        return _NewtonStep(covariance, step, residuals)


def fit_population(
    conditions: Sequence[LikelihoodGrids], present: Bools | None = None
) -> Population:
    """Fit the population's mean and covariance to the observers' likelihoods in each condition.

    `present`, (observers, conditions), says which observers each condition has a likelihood for.
    By default every condition has one for every observer.
    """
    if present is None:
        present = np.ones((len(conditions[0].likelihood), len(conditions)), dtype=bool)
    data = Likelihoods.of(conditions, present)
    mean, spread = _starting_values(conditions)
    prior_log_slopes = mean[len(conditions) :]
    least_sds = _least_sds(conditions)
    for number in range(_MOST_STEPS):
        population = _population_at(mean, spread, data, prior_log_slopes)
        newton = population.newton_step()
        damping = 1 if number < _UNDAMPED_STEPS else 0.5
        mean = _updated_mean(population, newton, damping)
        spread = _updated_spread(population, newton, damping)
        np.fill_diagonal(spread, np.maximum(spread.diagonal(), least_sds))
        if _has_converged(newton, population.spread, spread):
            return replace(population, converged=True)
    return population


def _starting_values(conditions: Sequence[LikelihoodGrids]) -> tuple[Floats, Floats]:
    """A first mean and spread: thresholds amid the levels, and slopes usual for their range."""
    width = np.array([np.ptp(one.tested) for one in conditions])
    thresholds = [one.tested.mean() for one in conditions]
    log_slopes = np.log(USUAL_RISE / width)
    return np.array([*thresholds, *log_slopes]), np.diag([*width / 2, *[0.7] * len(conditions)])


def _least_sds(conditions: Sequence[LikelihoodGrids]) -> Floats:
    """(2k,) lower limits that keep the log slopes' SDs wide enough for their grids to resolve."""
    slope_steps = [np.median(np.diff(one.log_slope)) for one in conditions]
    return NARROWEST * np.concatenate([np.zeros(len(conditions)), slope_steps])


def _population_at(
    mean: Floats, spread: Floats, data: Likelihoods, prior_log_slopes: Floats
) -> Population:
    """Each observer's score and information at these parameters, by Louis's (1982) identities."""
    k = len(prior_log_slopes)
    offset, covariance = posterior_moments(data, mean, spread @ spread.T)
    whiten = np.linalg.inv(spread)
    slope_rows = spread[k:]
    return Population(
        mean,
        spread,
        score=offset @ whiten.T,
        information=np.eye(2 * k) - whiten @ covariance @ whiten.T,
        prior_score=(prior_log_slopes - mean[k:]) @ slope_rows,
        prior_information=slope_rows.T @ slope_rows,
    )


def _updated_mean(population: Population, newton: _NewtonStep, damping: float) -> Floats:
    """The mean after Newton's step, which is shortened if it exceeds `_LONGEST_STEP`."""
    shortening = max(1, abs(newton.step).max() / _LONGEST_STEP)
    return population.mean + damping * population.spread @ newton.step / shortening


def _updated_spread(population: Population, newton: _NewtonStep, damping: float) -> Floats:
    """The spread after scaling the covariance by `_variance_ratio`, limited to 0.1 to 4 times."""
    growth, directions = np.linalg.eigh(_variance_ratio(population, newton))
    scaled = population.spread @ directions * np.clip(growth, 0.1, 4) ** (damping / 2)
    return np.linalg.cholesky(scaled @ scaled.T * _free_covariances(len(population.thresholds)))


def _variance_ratio(population: Population, newton: _NewtonStep) -> Floats:
    """(2k, 2k) the observed scatter between observers, divided by the scatter that is expected.

    Scaling the covariance by this ratio is MacKay's (1992) update. It reaches the same estimate
    as the EM algorithm for restricted maximum likelihood, in far fewer steps.
    """
    free = _free_covariances(len(population.thresholds))
    inverse_root = _matrix_power(_expected_scatter(population, newton) * free, -0.5, 1)
    return inverse_root @ (_observed_scatter(population, newton) * free) @ inverse_root


def _observed_scatter(population: Population, newton: _NewtonStep) -> Floats:
    """(2k, 2k) the residuals' sums of squares and products, with the prior's extra observer."""
    whiten = np.linalg.inv(population.spread)
    prior = whiten @ _prior_scatter(population.log_slopes) @ whiten.T
    return newton.residuals.T @ newton.residuals + prior


def _expected_scatter(population: Population, newton: _NewtonStep) -> Floats:
    """(2k, 2k) what `_observed_scatter` would be on average, if the present covariance is right."""
    information = population.information
    of_observers = np.sum(information - information @ newton.covariance @ information, axis=0)
    return of_observers + np.eye(len(population.mean))  # the prior's observer adds the identity


def _prior_scatter(log_slopes: Floats) -> Floats:
    """(2k, 2k) the covariance of the one extra observer by whom the prior keeps variances off 0."""
    k = len(log_slopes)
    differences = _PRIOR_SD_OF_DIFFERENCE**2 / 2 * (np.eye(k) - 1 / k)
    thresholds = _PRIOR_SD_OF_MEAN_THRESHOLD**2 + differences
    unit = np.exp(-log_slopes.mean())
    return block_diag(thresholds * unit**2, _PRIOR_SD_OF_LOG_SLOPE**2 * np.eye(k))


def _free_covariances(k: int) -> Floats:
    """(2k, 2k) a mask: 1 where the model has a variance or covariance to fit, and 0 elsewhere."""
    free = np.eye(2 * k)
    free[:k, :k] = 1
    return free


def _has_converged(newton: _NewtonStep, old_spread: Floats, new_spread: Floats) -> bool:
    step_in_errors = np.sqrt(newton.step @ np.linalg.solve(newton.covariance, newton.step))
    spread_change = abs(np.linalg.solve(old_spread, new_spread) - np.eye(len(new_spread))).max()
    return bool(step_in_errors < _TOLERANCE and spread_change < _TOLERANCE)


def _variance_by_observer(information: Floats, gain: Floats) -> Floats:
    """(..., observers, sums) the part of each weighted sum's variance that each observer adds."""
    gain = gain[..., None, :, :]
    return np.maximum(np.sum(information @ gain * gain, axis=-2), 1e-100)


def _leverage(variance_parts: Floats, model_covariance: Floats) -> Floats:
    """(..., observers, sums) each observer's share of each sum's variance, up to 0.9."""
    variances = np.diagonal(model_covariance, axis1=-2, axis2=-1)[..., None, :]
    return np.minimum(variance_parts / np.maximum(variances, 1e-100), 0.9)


def _sandwich(
    residuals: Floats, gain: Floats, leverage: Floats, prior_information: Floats
) -> Floats:
    """(..., sums, sums) the HC2 sandwich covariance of the weighted sums, for the population.

    It comes from how far each observer moves the result, and so trusts no model of the noise. An
    observer draws the mean towards themselves, and dividing by √(1 - leverage) makes up for that.
    """
    influence = residuals @ gain / np.sqrt(1 - leverage)
    return _transposed(influence) @ influence + _transposed(gain) @ prior_information @ gain


def _degrees_of_freedom(variance_parts: Floats) -> Floats:
    """The effective number of observers, less 1. It falls if a few observers dominate the sums."""
    share = variance_parts.sum(axis=-1)
    effective_count = share.sum(axis=-1) ** 2 / np.sum(share**2, axis=-1)
    return np.maximum(effective_count - 1, 1)


def _trial_noise(model_covariance: Floats, contrasts: Floats, n_observers: int) -> Floats:
    """(..., sums, sums) the covariance of the weighted sums for the tested observers alone.

    It is the model's covariance, less the part that comes from which observers were sampled.
    """
    covariance = model_covariance * (1 + 1e-6) - contrasts.T @ contrasts / n_observers
    return _matrix_power(covariance, 1, 1e-300)  # raises any negative eigenvalue to just above 0


def _matrix_power(matrix: Floats, power: float, least: float) -> Floats:
    """A power of symmetric matrices, after any eigenvalue below `least` is raised to `least`."""
    values, vectors = np.linalg.eigh(matrix)
    return vectors * np.maximum(values, least)[..., None, :] ** power @ _transposed(vectors)


def _transposed(matrices: Floats) -> Floats:
    return matrices.swapaxes(-1, -2)
