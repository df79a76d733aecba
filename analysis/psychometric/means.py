"""Comparisons of mean thresholds, such as A minus B, with their standard errors and tests."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import chdtrc, fdtrc, stdtr

from lab_common.arrays import Floats


@dataclass(frozen=True)
class Means:
    """One or more comparisons of the conditions' mean thresholds, and how uncertain they are.

    Each comparison is a weighted sum, such as 1 × A - 1 × B, of log thresholds (or, on a linear
    scale, of thresholds). Several sums can be tested together, as the contrasts of one effect are
    in an analysis of variance. Their weights must then be orthonormal. In the shapes below, "..."
    stands for any leading axes, which count separate simulated studies.
    """

    value: Floats
    """(..., sums) the estimate of each weighted sum."""
    own_covariance: Floats
    """(..., sums, sums) the estimates' covariance if only the tested observers are of interest.

    This uncertainty comes from the randomness of their answers alone.
    """
    covariance: Floats
    """(..., sums, sums) the estimates' covariance if they are to hold for people in general.

    This uncertainty is judged from how much the observers differ.
    """
    dof: Floats
    """(...) the degrees of freedom with which `covariance` is estimated."""
    group_rank: Floats | None = None
    """(...) how many independent variances a typical group's covariance amounts to.

    `total` sets this when it adds up groups of observers, and `f_dof` uses it.
    """

    @classmethod
    def total(cls, groups: Sequence[Self]) -> Self:
        """Add up the estimates, and their covariances, from separate groups of observers.

        If one group varies much more than the others, the total's uncertainty rests mostly on that
        group's observers. The degrees of freedom are then lowered to match, as in Welch's t test.
        """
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
        """The standard error of a single comparison, for the tested observers alone."""
        return np.sqrt(_trace(self.own_covariance))

    @property
    def error(self) -> Floats:
        """The standard error of a single comparison, for people in general."""
        return np.sqrt(np.maximum(_trace(self.covariance), 1e-200))

    @property
    def f(self) -> Floats:
        """The F ratio: the squared estimates over their variance. For one comparison it is t²."""
        return np.sum(self.value**2, axis=-1) / self.error**2

    @property
    def f_dof(self) -> tuple[Floats, Floats]:
        """The two degrees of freedom of the F test, lowered if the comparisons' variances differ.

        The plain F test assumes that the comparisons are independent and equally variable
        (sphericity). Box's degrees of freedom allow for their not being so. But variances that are
        truly equal look unequal in a sample, so Box's are too low, and Huynh and Feldt's correction
        raises them again. It applies within a group of observers, and not to differences between
        the groups' variances.
        """
        box = _effective_rank(self.covariance)
        within = box if self.group_rank is None else self.group_rank
        corrected = ((self.dof + 1) * within - 2) / np.maximum(self.dof - within, 1e-9)
        numerator = np.clip(box * corrected / within, box, self.value.shape[-1])
        return numerator, numerator * self.dof

    @property
    def p_population(self) -> Floats:
        """The F test's p value for "none of these differences exists in people in general"."""
        return fdtrc(*self.f_dof, self.f)

    @property
    def p_own(self) -> Floats:
        """A χ² test's p value for "none of these differences exists in the tested observers"."""
        rank = _effective_rank(self.own_covariance)
        return chdtrc(rank, rank * np.sum(self.value**2, axis=-1) / self.own_error**2)

    def p_equivalence(self, margin: float) -> Floats:
        """A p value that is small if the population's difference clearly lies within ±`margin`.

        It is the larger p of two one-sided t tests, one against each end of that range.
        """
        return stdtr(self.dof, (abs(self.value[..., 0]) - margin) / self.error)


def plain_means(thresholds: Floats, errors: Floats, weights: Floats) -> Means:
    """Compare conditions by plain averages of the observers' thresholds, as a paired t test does.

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
    """How many equal, independent variances a covariance matrix amounts to (Box's formula).

    It is the number of rows if they are uncorrelated and vary equally, and 1 if they move as one.
    """
    return np.maximum(_trace(covariance) ** 2 / _sum_of_squares(covariance), 1)
