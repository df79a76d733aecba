"""Weighted sums of mean thresholds, with their errors and tests."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import chdtrc, fdtrc, stdtr

from lab_common.arrays import Floats


@dataclass(frozen=True)
class Means:
    """One or more weighted sums of the conditions' means, on the fitted axis.

    Several sums are tested together, as the contrasts of one effect in an analysis of variance.
    They must then be orthonormal. Any leading axes of the arrays count separate studies.
    """

    value: Floats
    """(..., sums) the estimate of each weighted sum."""
    own_covariance: Floats
    """(..., sums, sums) the estimates' covariance for the tested observers, from trial noise."""
    covariance: Floats
    """(..., sums, sums) their covariance for the population, from the scatter between observers."""
    dof: Floats
    """(...) the degrees of freedom with which `covariance` is estimated."""
    group_rank: Floats | None = None
    """(...) the effective rank of the covariance in a typical group, if there are several."""

    @classmethod
    def total(cls, groups: Sequence[Self]) -> Self:
        """The sum over separate groups of observers, with Welch and Satterthwaite's `dof`."""
        covariance = np.sum([group.covariance for group in groups], axis=0)
        uncertainty = np.array([_sum_of_squares(group.covariance) / group.dof for group in groups])
        ranks = [_effective_rank(group.covariance) for group in groups]
        return cls(
            np.sum([group.value for group in groups], axis=0),
            np.sum([group.own_covariance for group in groups], axis=0),
            covariance,
            _sum_of_squares(covariance) / uncertainty.sum(axis=0),
            np.sum(ranks * uncertainty, axis=0) / uncertainty.sum(axis=0),
        )

    def shifted(self, by: float | Floats) -> Self:
        return replace(self, value=self.value + by)

    @property
    def own_error(self) -> Floats:
        """The standard error of a single sum, for these observers."""
        return np.sqrt(_trace(self.own_covariance))

    @property
    def error(self) -> Floats:
        """The standard error of a single sum, for the population."""
        return np.sqrt(np.maximum(_trace(self.covariance), 1e-200))

    @property
    def f(self) -> Floats:
        """The F ratio, which for a single sum is t²."""
        return np.sum(self.value**2, axis=-1) / self.error**2

    @property
    def f_dof(self) -> tuple[Floats, Floats]:
        """The two degrees of freedom of `f`, with Huynh and Feldt's correction for sphericity.

        Variances that are truly equal look unequal in a sample, which makes Box's degrees of
        freedom too low. Huynh and Feldt correct for that. Their correction applies within a group
        of observers, and not to differences between the groups' variances.
        """
        box = _effective_rank(self.covariance)
        within = box if self.group_rank is None else self.group_rank
        corrected = ((self.dof + 1) * within - 2) / np.maximum(self.dof - within, 1e-9)
        numerator = np.clip(box * corrected / within, box, self.value.shape[-1])
        return numerator, numerator * self.dof

    @property
    def p_population(self) -> Floats:
        """The p value of "every sum is 0 in the population", by the F test."""
        return fdtrc(*self.f_dof, self.f)

    @property
    def p_own(self) -> Floats:
        """The p value of "every sum is 0 for the tested observers", by a χ² test."""
        rank = _effective_rank(self.own_covariance)
        return chdtrc(rank, rank * np.sum(self.value**2, axis=-1) / self.own_error**2)

    def p_equivalence(self, margin: float) -> Floats:
        """Two one-sided tests, of whether a single sum lies within ±`margin` in the population."""
        return stdtr(self.dof, (abs(self.value[..., 0]) - margin) / self.error)


def plain_means(thresholds: Floats, errors: Floats, weights: Floats) -> Means:
    """The means of fitted thresholds, as a paired t test or an analysis of variance takes them.

    `thresholds` and their standard `errors` are (..., observers, conditions), and `weights` is
    (sums, conditions). An observer who has a NaN is left out.
    """
    sums = thresholds @ weights.T
    is_whole = np.isfinite(sums).all(axis=-1, keepdims=True)
    count = is_whole.sum(axis=-2, keepdims=True)
    with np.errstate(divide="ignore", invalid="ignore"):
        mean = np.where(is_whole, sums, 0).sum(axis=-2, keepdims=True) / count
        residuals = np.where(is_whole, sums - mean, 0)
        covariance = residuals.swapaxes(-1, -2) @ residuals / (count * (count - 1))
        noise = np.where(is_whole, errors**2, 0).sum(axis=-2, keepdims=True) / count**2
    return Means(mean[..., 0, :], weights * noise @ weights.T, covariance, count[..., 0, 0] - 1.0)


def _trace(matrix: Floats) -> Floats:
    return np.trace(matrix, axis1=-2, axis2=-1)


def _sum_of_squares(matrix: Floats) -> Floats:
    return np.maximum(np.sum(matrix**2, axis=(-2, -1)), 1e-300)


def _effective_rank(covariance: Floats) -> Floats:
    """Box's degrees of freedom: how many equal, independent variances the covariance is worth."""
    return np.maximum(_trace(covariance) ** 2 / _sum_of_squares(covariance), 1)
