"""Estimates each observer's thresholds and slopes from their answers and from the population.

The population is the prior, and the result is the observer's posterior. A person's thresholds in
different conditions are correlated, so an exact answer would need a grid with a dimension for every
condition. Expectation propagation (Minka, 2001) needs sums over only one condition at a time. It
replaces each condition's likelihood by a normal curve, chosen to give the same posterior mean and
variance as the likelihood does, given the observer's other conditions.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from analysis.psychometric.likelihood_grid import LikelihoodGrids
from lab_common.arrays import Bools, Floats

NARROWEST = 0.65
"""The smallest SD of a normal curve on the grid, in steps. A narrower one would cover one point."""
_SWEEPS = 4


@dataclass(frozen=True)
class Likelihoods:
    """How well each threshold and slope fits each observer's answers in each condition.

    Every array's first two axes are (observers, conditions).
    """

    threshold: Floats
    log_slope: Floats
    likelihood: Floats
    present: Bools

    @classmethod
    def of(cls, conditions: Sequence[LikelihoodGrids], present: Bools) -> Self:
        """Join the conditions' grids into arrays that have a place for every observer.

        `present`, (observers, conditions), says who has data in which condition. Each of
        `conditions` has rows for those observers only.
        """

        def spread_out(name: str) -> Floats:
            own = [getattr(condition, name) for condition in conditions]
            # An observer with no data in a condition gets a copy of someone else's grid, just to
            # fill the place. `present` keeps that copy out of the results.
            table = np.tile([rows[0] for rows in own], (len(present), *[1] * own[0].ndim))
            for column, rows in enumerate(own):
                table[present[:, column], column] = rows
            return table

        return cls(
            spread_out("threshold"), spread_out("log_slope"), spread_out("likelihood"), present
        )


class _Moments(NamedTuple):
    """The posterior means, variances and covariance of a threshold (t) and its log slope (w).

    Each is (observers, conditions).
    """

    t: Floats
    t_variance: Floats
    w: Floats
    w_variance: Floats
    covariance: Floats


def posterior_moments(data: Likelihoods, mean: Floats, covariance: Floats) -> tuple[Floats, Floats]:
    """Estimate how far each observer lies from the population's mean, and how sure that is.

    `mean` and `covariance` describe the population. With k conditions, `mean` holds k thresholds
    and then k log slopes. Returns each observer's posterior mean minus `mean`, (observers, 2k), and
    their posterior covariance, (observers, 2k, 2k).
    """
    k = data.present.shape[1]
    t = data.threshold - mean[:k, None]
    slope_variance = covariance.diagonal()[k:]
    sums = _sums_over_slopes(data.likelihood, data.log_slope - mean[k:, None], slope_variance)
    least_variance = (NARROWEST * (t[..., 1] - t[..., 0])) ** 2
    prior_precision = np.linalg.inv(covariance[:k, :k])

    # A normal curve stands in for each observer's likelihood in each condition. It is stored as its
    # precision (1 / variance) and its mean times that precision, because multiplying normal curves
    # just adds up these two numbers. The curves start out flat, with precision 0.
    precision, natural_mean = np.zeros((2, *data.present.shape))
    t_mean, t_covariance = _normal_posterior(prior_precision, precision, natural_mean)
    for _ in range(_SWEEPS):
        # Predict each threshold from the population and the observer's other conditions, leaving
        # out the answers in its own condition. This is called the cavity distribution.
        variance = np.diagonal(t_covariance, axis1=1, axis2=2)
        expected_variance = 1 / (1 / variance - precision)
        expected = expected_variance * (t_mean / variance - natural_mean)
        expected_variance = np.maximum(expected_variance, least_variance)

        found = _moments(sums, t, expected, expected_variance)
        precision = np.maximum(1 / found.t_variance - 1 / expected_variance, 0) * data.present
        natural_mean = (
            found.t * precision + (found.t - expected) / expected_variance
        ) * data.present
        t_mean, t_covariance = _normal_posterior(prior_precision, precision, natural_mean)

    # The loop has estimated the thresholds. Now add the log slopes (w). A slope is linked to the
    # other conditions only through its own condition's threshold (t), so its mean and variance
    # follow from a linear regression on that threshold.
    regression = found.covariance / found.t_variance * data.present
    w_mean = (found.w + regression * (t_mean - found.t)) * data.present
    w_rest = np.where(
        data.present, found.w_variance - regression * found.covariance, slope_variance
    )
    loading = np.hstack([np.ones_like(regression), regression])
    joint = np.tile(t_covariance, (1, 2, 2)) * loading[:, :, None] * loading[:, None, :]
    joint[:, k:, k:] += w_rest[:, :, None] * np.eye(k)
    return np.hstack([t_mean, w_mean]), joint


def _sums_over_slopes(likelihood: Floats, w: Floats, variance: Floats) -> Floats:
    """Sum over the grid's slopes once, so that later steps need to handle only thresholds.

    `w` holds the log slopes minus the population's mean, and each is weighted by how common it is
    in the population. The three sums are of the likelihood times 1, w and w², from which the
    slope's mean and variance follow. The result is (3, observers, conditions, thresholds).
    """
    density = _normal_kernel(w**2 / variance[:, None])
    sums = likelihood @ np.stack([density, density * w, density * w**2], axis=-1)
    return np.moveaxis(sums, -1, 0)


def _moments(sums: Floats, t: Floats, expected: Floats, expected_variance: Floats) -> _Moments:
    """Combine each condition's answers with what was expected of its threshold beforehand.

    The expectation is a normal prior over the grid's thresholds `t`, and `sums` comes from
    `_sums_over_slopes`. Returns the posterior means and variances of threshold and log slope.
    """
    distance = (t - expected[..., None]) ** 2 / expected_variance[..., None]
    weighted = sums * _normal_kernel(distance - distance.min(axis=-1, keepdims=True))
    of_1, of_w, of_w2 = weighted / weighted[0].sum(axis=-1, keepdims=True)
    t_mean, w_mean = np.sum(of_1 * t, axis=-1), of_w.sum(axis=-1)
    deviation = t - t_mean[..., None]
    within_a_step = (t[..., 1] - t[..., 0]) ** 2 / 12
    return _Moments(
        t_mean,
        np.maximum(np.sum(of_1 * deviation**2, axis=-1), within_a_step),
        w_mean,
        of_w2.sum(axis=-1) - w_mean**2,
        np.sum(of_w * deviation, axis=-1),
    )


def _normal_posterior(
    prior_precision: Floats, precision: Floats, natural_mean: Floats
) -> tuple[Floats, Floats]:
    """The posterior mean and covariance of each observer's thresholds.

    The population's normal distribution is multiplied by the normal curves that stand in for the
    observer's answers in each condition.
    """
    covariance = np.linalg.inv(prior_precision + precision[..., None] * np.eye(precision.shape[1]))
    return np.einsum("nij,nj->ni", covariance, natural_mean), covariance


def _normal_kernel(squared_distance: Floats) -> Floats:
    """The height of a normal curve with peak 1, kept above 0 so that products do not vanish."""
    return np.exp(-np.minimum(squared_distance / 2, 100))
