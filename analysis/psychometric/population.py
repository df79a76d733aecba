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

# How much observers are assumed to differ before any data are seen. The two SDs of thresholds are
# in units of 1 / slope, so that they are larger where the psychometric functions are shallower.
# The SD, over observers, of a person's mean threshold in all conditions.
_PRIOR_SD_OF_MEAN_THRESHOLD = 0.7
# The SD, over observers, of the difference between a person's thresholds in two conditions.
_PRIOR_SD_OF_DIFFERENCE = 0.4
_PRIOR_SD_OF_LOG_SLOPE = 0.3

# The data are taken to hold at least this much information about the means, so that the means'
# variance stays finite. One perfectly measured observer would give 1.
_LEAST_INFORMATION = 0.05
# The fit stops once a step moves the means by less than this many standard errors, and changes the
# SDs between observers by less than this share.
_TOLERANCE = 0.02
_MOST_STEPS = 60
# After this many steps, the fit goes only half as far with each further step.
_UNDAMPED_STEPS = 12
# The longest step that the means may take along any one axis, in SDs between observers.
_LONGEST_STEP = 1.5


class _NewtonStep(NamedTuple):
    """One step towards the population's best-fitting means, by Newton's method.

    Everything is measured in SDs between observers ("whitened units"). With k conditions there are
    2k means: k thresholds and k log slopes.
    """

    covariance: Floats
    """(..., 2k, 2k) how uncertain the means are: their covariance (V) if the model is right."""
    step: Floats
    """(..., 2k) the change (d) that takes the means to their best-fitting values."""
    residuals: Floats
    """(..., observers, 2k) each observer's remaining pull (r) on the means after the step."""


@dataclass(frozen=True)
class Population:
    """The mean and spread of people's thresholds and slopes, and each observer's pull on the mean.

    With k conditions there are 2k means: k thresholds and k log slopes. Scores and information are
    measured in SDs between observers ("whitened units"). In the shapes, "..." stands for leading
    axes that count separate simulated studies, which only `studies` adds.
    """

    mean: Floats
    """(2k,) μ: the k conditions' mean thresholds, followed by their mean log slopes."""
    spread: Floats
    """(2k, 2k) how much observers differ, as the Cholesky factor (L) of their covariance."""
    score: Floats
    """(..., observers, 2k) which way, and how hard, each observer's answers pull on `mean`.

    This is the gradient of their log likelihood.
    """
    information: Floats
    """(..., observers, 2k, 2k) how precisely each observer's answers pin down `mean`.

    This is minus the second derivatives of their log likelihood.
    """
    prior_score: Floats
    """(2k,) how hard the prior pulls the mean log slopes towards usual values.

    This is the gradient of the log prior.
    """
    prior_information: Floats
    """(2k, 2k) how precisely the prior pins down the mean log slopes.

    This is minus the second derivatives of the log prior.
    """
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
        """Estimate comparisons of the mean thresholds, and how uncertain they are.

        Each row of `weights`, (sums, conditions), is one comparison, such as (1, -1) for A minus B.
        """
        newton = self.newton_step()
        # `contrasts` is the weights, rescaled for means that are measured in SDs between observers.
        # `gain` is how far each comparison moves when an observer pulls on the means by one unit.
        # Both are (2k, sums).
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
    """Estimate people's mean thresholds and slopes, and how much they differ, from all observers.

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
    """A first guess for the fit: thresholds midway along the tested levels, and usual slopes."""
    width = np.array([np.ptp(one.tested) for one in conditions])
    thresholds = [one.tested.mean() for one in conditions]
    log_slopes = np.log(USUAL_RISE / width)
    return np.array([*thresholds, *log_slopes]), np.diag([*width / 2, *[0.7] * len(conditions)])


def _least_sds(conditions: Sequence[LikelihoodGrids]) -> Floats:
    """(2k,) the smallest SDs between observers that the fit may reach.

    Thresholds have no such limit. Log slopes do, as their grid cannot represent a spread much finer
    than its own steps.
    """
    slope_steps = [np.median(np.diff(one.log_slope)) for one in conditions]
    return NARROWEST * np.concatenate([np.zeros(len(conditions)), slope_steps])


def _population_at(
    mean: Floats, spread: Floats, data: Likelihoods, prior_log_slopes: Floats
) -> Population:
    """Work out how each observer's answers pull on the population's mean, at this guess of it.

    The pull (score) and its precision (information) follow from the observer's posterior mean and
    covariance, by Louis's (1982) identities.
    """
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
    """Move the population's means towards their best fit, but by no more than `_LONGEST_STEP`."""
    shortening = max(1, abs(newton.step).max() / _LONGEST_STEP)
    return population.mean + damping * population.spread @ newton.step / shortening


def _updated_spread(population: Population, newton: _NewtonStep, damping: float) -> Floats:
    """Widen the population if observers differ more than it predicts, and narrow it if less.

    One step multiplies the variance in any direction by no less than 0.1 and no more than 4.
    """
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
    """(2k, 2k) how much the observers are seen to differ, as sums of squares and products.

    The prior adds one imaginary observer, who differs from the mean by a typical amount.
    """
    whiten = np.linalg.inv(population.spread)
    prior = whiten @ _prior_scatter(population.log_slopes) @ whiten.T
    return newton.residuals.T @ newton.residuals + prior


def _expected_scatter(population: Population, newton: _NewtonStep) -> Floats:
    """(2k, 2k) how much the observers should be seen to differ, if the fitted spread is right."""
    information = population.information
    of_observers = np.sum(information - information @ newton.covariance @ information, axis=0)
    # The prior's one imaginary observer is expected to add a variance of 1 in every direction.
    return of_observers + np.eye(len(population.mean))


def _prior_scatter(log_slopes: Floats) -> Floats:
    """(2k, 2k) how far an imaginary extra observer lies from the mean, as a covariance.

    The fit counts this observer with the real ones, so that no variance is estimated as 0.
    """
    k = len(log_slopes)
    differences = _PRIOR_SD_OF_DIFFERENCE**2 / 2 * (np.eye(k) - 1 / k)
    thresholds = _PRIOR_SD_OF_MEAN_THRESHOLD**2 + differences
    unit = np.exp(-log_slopes.mean())
    return block_diag(thresholds * unit**2, _PRIOR_SD_OF_LOG_SLOPE**2 * np.eye(k))


def _free_covariances(k: int) -> Floats:
    """(2k, 2k) a mask that is 1 for each variance or covariance that is fitted, and else 0.

    The k thresholds may correlate with each other, but the k log slopes correlate with nothing.
    """
    free = np.eye(2 * k)
    free[:k, :k] = 1
    return free


def _has_converged(newton: _NewtonStep, old_spread: Floats, new_spread: Floats) -> bool:
    step_in_errors = np.sqrt(newton.step @ np.linalg.solve(newton.covariance, newton.step))
    spread_change = abs(np.linalg.solve(old_spread, new_spread) - np.eye(len(new_spread))).max()
    return bool(step_in_errors < _TOLERANCE and spread_change < _TOLERANCE)


def _variance_by_observer(information: Floats, gain: Floats) -> Floats:
    """How much each observer adds to the uncertainty (variance) of each comparison of conditions.

    The result is (..., observers, comparisons).
    """
    gain = gain[..., None, :, :]
    return np.maximum(np.sum(information @ gain * gain, axis=-2), 1e-100)


def _leverage(variance_parts: Floats, model_covariance: Floats) -> Floats:
    """(..., observers, sums) how much of each comparison rests on each observer, up to 0.9."""
    variances = np.diagonal(model_covariance, axis1=-2, axis2=-1)[..., None, :]
    return np.minimum(variance_parts / np.maximum(variances, 1e-100), 0.9)


def _sandwich(
    residuals: Floats, gain: Floats, leverage: Floats, prior_information: Floats
) -> Floats:
    """(..., sums, sums) how uncertain the comparisons are for people in general, as a covariance.

    This is the "HC2 sandwich" estimate. It comes from how far each observer moves the result, and
    so trusts no model of the noise. An observer draws the mean towards themselves and so seems
    closer to it than they are. Dividing by √(1 - leverage) makes up for that.
    """
    influence = residuals @ gain / np.sqrt(1 - leverage)
    return _transposed(influence) @ influence + _transposed(gain) @ prior_information @ gain


def _degrees_of_freedom(variance_parts: Floats) -> Floats:
    """The degrees of freedom for the tests: the effective number of observers, minus 1.

    Observers count fully if all weigh the same in the result, and for less if a few dominate it.
    """
    share = variance_parts.sum(axis=-1)
    effective_count = share.sum(axis=-1) ** 2 / np.sum(share**2, axis=-1)
    return np.maximum(effective_count - 1, 1)


def _trial_noise(model_covariance: Floats, contrasts: Floats, n_observers: int) -> Floats:
    """(..., sums, sums) how uncertain the comparisons are for the tested observers alone.

    The model's covariance has two sources: the randomness of the answers, and which people happened
    to be tested. This subtracts the second.
    """
    covariance = model_covariance * (1 + 1e-6) - contrasts.T @ contrasts / n_observers
    # The subtraction can leave a negative variance in some direction, so raise that to just above
    # 0.
    return _matrix_power(covariance, 1, 1e-300)


def _matrix_power(matrix: Floats, power: float, least: float) -> Floats:
    """A power of symmetric matrices, after any eigenvalue below `least` is raised to `least`."""
    values, vectors = np.linalg.eigh(matrix)
    return vectors * np.maximum(values, least)[..., None, :] ** power @ _transposed(vectors)


def _transposed(matrices: Floats) -> Floats:
    return matrices.swapaxes(-1, -2)
