"""Intervals and p values, for one statistic or for sums of statistics from independent fits.

Bootstrap intervals are Efron's bias-corrected and accelerated (BCa) intervals.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit

from lab_common.arrays import Floats


class Estimate(NamedTuple):
    """An estimate with its interval, as the tuple `(value, low, high)`.

    The interval's coverage is `Options.confidence`. All three are NaN if there is no estimate.
    """

    value: float
    """The best estimate."""
    low: float
    """The interval's lower limit."""
    high: float
    """The interval's upper limit."""


NO_ESTIMATE = Estimate(np.nan, np.nan, np.nan)


class Dispersion(NamedTuple):
    """A variance as a multiple of the binomial variance, with its degrees of freedom."""

    ratio: float
    dof: float

    def beyond_chance(self) -> Dispersion:
        """This dispersion, lowered by one standard error of its estimate."""
        return Dispersion(self.ratio - np.sqrt(2 / self.dof), self.dof)

    def stretch(self, z: Floats) -> Floats:
        """The factor that turns a binomial limit at the normal deviate z into a quasi-binomial one.

        It is the root of the ratio, times t / z to allow for the ratio having been estimated.
        """
        return np.sqrt(max(self.ratio, 0)) * stdtrit(self.dof, ndtr(z)) / z


BINOMIAL = Dispersion(1.0, 1e12)


@dataclass(frozen=True)
class Replicates:
    """A statistic with its bootstrap replicates, or with draws from its posterior."""

    value: float
    draws: Floats = field(repr=False)
    origin: float
    """The statistic of the function that the resamples were drawn from."""
    influence: Floats = field(repr=False)
    """Each resample's first-order effect on the statistic. All zeros for a posterior.

    This is the score along the least favourable direction, whose skewness gives BCa's acceleration.
    """
    variance: float
    """The statistic's variance, by which its dispersions are weighted when statistics are added."""
    dispersions: tuple[Dispersion, ...] = (BINOMIAL, BINOMIAL)
    """The variance relative to binomial noise: between rows of counts, and between blocks."""

    def __add__(self, other: Replicates) -> Replicates:
        variance = self.variance + other.variance
        share = self.variance / variance if variance else 0.5
        satterthwaite = (
            Dispersion(
                share * mine.ratio + (1 - share) * theirs.ratio,
                1 / (share**2 / mine.dof + (1 - share) ** 2 / theirs.dof),
            )
            for mine, theirs in zip(self.dispersions, other.dispersions, strict=True)
        )
        return Replicates(
            self.value + other.value,
            self.draws + other.draws,
            self.origin + other.origin,
            self.influence + other.influence,
            variance,
            tuple(satterthwaite),
        )

    def __sub__(self, other: Replicates) -> Replicates:
        """The difference of two statistics that come from separate trials.

        Resamples are seeded by the data, so equal data have equal draws, whose differences would
        all be 0. One set of draws is then shifted by one place.
        """
        if np.array_equal(self.draws, other.draws):
            draws, influence = np.roll([other.draws, other.influence], 1, axis=1)
            other = replace(other, draws=draws, influence=influence)
        return self + other * -1

    def __mul__(self, factor: float) -> Replicates:
        return Replicates(
            self.value * factor,
            self.draws * factor,
            self.origin * factor,
            self.influence * factor,
            self.variance * factor**2,
            self.dispersions,
        )

    def log(self) -> Replicates:
        """The logarithm of a positive statistic. Draws of 0 or less count as very small."""
        relative, least = self * (1 / self.value), 1e-9 * self.value
        draws, origin = np.log(np.maximum(self.draws, least)), np.log(max(self.origin, least))
        return replace(relative, value=np.log(self.value), draws=draws, origin=origin)

    def interval(self, confidence: float) -> Estimate:
        if confidence not in self._intervals:
            below, above = self._reach(ndtri(np.array([0.5 + confidence / 2])))[:, 0]
            value = self.value
            self._intervals[confidence] = Estimate(value, value - below, value + above)
        return self._intervals[confidence]

    def p_zero(self) -> float:
        """The two-sided p value of "the statistic is 0".

        It is 1 minus the confidence at which the interval just reaches 0. With B draws, it is never
        below 2 / (B + 1).
        """
        if self.value == 0:
            return 1.0
        z = np.linspace(1e-3, -ndtri(1 / (self.draws.size + 1)), 50)
        reach = np.maximum.accumulate(self._reach(z)[int(self.value < 0)])
        return float(2 * ndtr(-np.interp(abs(self.value), reach, z)))

    def bca(self, z: Floats) -> Floats:
        """Efron's limits at the normal deviates z. For a posterior, its plain quantiles."""
        ordered, count = self._ordered, self.draws.size
        if self._correction:
            bias, observed, acceleration = self._correction
            z = observed + (bias + z) / np.maximum(1 - acceleration * (bias + z), 1e-6)
        return np.interp(ndtr(z) * (count + 1) - 1, np.arange(count), ordered)

    @cached_property
    def _intervals(self) -> dict[float, Estimate]:
        """The intervals computed so far, by their confidence."""
        return {}

    @cached_property
    def _ordered(self) -> Floats:
        return np.sort(self.draws)

    @cached_property
    def _correction(self) -> tuple[float, float, float] | None:
        """BCa's constants, or None for a posterior, which needs no correction.

        The first two are the normal deviates of the ranks of `origin` and `value` among the draws.
        If `origin` is `value`, both are Efron's bias correction z0. The third is his acceleration
        a.
        """
        if not self.influence.any():
            return None
        ranks = np.searchsorted(self._ordered, [self.origin, self.value], side="right")
        bias, observed = ndtri(np.maximum(ranks, 1) / (self.draws.size + 1))
        skewness = np.mean(self.influence**2 * self.influence) / self.influence.var() ** 1.5
        return bias, observed, skewness / 6

    def _reach(self, z: Floats) -> Floats:
        """How far the limits at ∓z lie below and above the value, (2, z)."""
        low, high = self.bca(np.array([-z, z]))
        stretch = reduce(np.maximum, (dispersion.stretch(z) for dispersion in self.dispersions))
        return np.maximum([self.value - low, high - self.value], 0) * np.maximum(stretch, 1)
