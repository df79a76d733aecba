"""Each observer's posterior over their thresholds and slopes, with the population as the prior.

The thresholds are correlated, so their joint posterior has as many dimensions as there are
conditions. Expectation propagation (Minka, 2001) finds its moments from sums over one condition at
a time. It replaces each likelihood by a normal factor, chosen to give the same posterior mean and
variance as the likelihood does, given the observer's other conditions.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from analysis.psychometric.likelihood_grid import LikelihoodGrids
from lab_common.arrays import Bools, Floats

NARROWEST = 0.65
"""The least SD of a normal density, in grid steps. A narrower one would cover only one point."""
_SWEEPS = 4


@dataclass(frozen=True)
class Likelihoods:
    """Each observer's likelihood in each condition. All arrays start (observers, conditions)."""

    threshold: Floats
    log_slope: Floats
    likelihood: Floats
    present: Bools

    @classmethod
    def of(cls, conditions: Sequence[LikelihoodGrids], present: Bools) -> Self:
        """Each condition has a row for every observer who is `present` in it."""

        def spread_out(name: str) -> Floats:
            own = [getattr(condition, name) for condition in conditions]
            # An absent observer gets a copy of a real grid, which `present` then masks.
            table = np.tile([rows[0] for rows in own], (len(present), *[1] * own[0].ndim))
            for column, rows in enumerate(own):
                table[present[:, column], column] = rows
            return table

        return cls(
            spread_out("threshold"), spread_out("log_slope"), spread_out("likelihood"), present
        )


class _Moments(NamedTuple):
    """Posterior moments of a threshold t and its log slope w. Each is (observers, conditions)."""

    t: Floats
    t_variance: Floats
    w: Floats
    w_variance: Floats
    covariance: Floats


def posterior_moments(data: Likelihoods, mean: Floats, covariance: Floats) -> tuple[Floats, Floats]:
    """Each observer's posterior mean less the population's, and their posterior covariance.

    With k conditions, `mean` holds k thresholds and then k log slopes. The results are
    (observers, 2k) and (observers, 2k, 2k).
    """
    k = data.present.shape[1]
    t = data.threshold - mean[:k, None]
    slope_variance = covariance.diagonal()[k:]
    sums = _sums_over_slopes(data.likelihood, data.log_slope - mean[k:, None], slope_variance)
    least_variance = (NARROWEST * (t[..., 1] - t[..., 0])) ** 2
    prior_precision = np.linalg.inv(covariance[:k, :k])

    # Each normal factor is kept as its precision (1 / variance), and as its mean times that.
    precision, natural_mean = np.zeros((2, *data.present.shape))
    t_mean, t_covariance = _normal_posterior(prior_precision, precision, natural_mean)
    for _ in range(_SWEEPS):
        # The cavity distribution: what the population and the observer's other conditions predict
        # for each threshold, once that condition's own factor is taken out.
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

    # A log slope depends on the other conditions only through the threshold of its own condition,
    # so its moments follow from its regression on that threshold.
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
    """Sum the likelihood times 1, w and w² over the log slopes w, weighted by their prior.

    The result is (3, observers, conditions, thresholds).
    """
    density = _normal_kernel(w**2 / variance[:, None])
    sums = likelihood @ np.stack([density, density * w, density * w**2], axis=-1)
    return np.moveaxis(sums, -1, 0)


def _moments(sums: Floats, t: Floats, expected: Floats, expected_variance: Floats) -> _Moments:
    """The moments of the posterior that is the likelihood times a normal prior on the threshold."""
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
    """The mean and covariance of each observer's thresholds, under their normal factors."""
    covariance = np.linalg.inv(prior_precision + precision[..., None] * np.eye(precision.shape[1]))
    return np.einsum("nij,nj->ni", covariance, natural_mean), covariance


def _normal_kernel(squared_distance: Floats) -> Floats:
    """The unscaled normal density, kept above zero so that products of a few do not underflow."""
    return np.exp(-np.minimum(squared_distance / 2, 100))
