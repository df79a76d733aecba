"""BCa intervals and p values, for one statistic or for sums of them across independent fits."""

from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit

from lab_common.arrays import Floats


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


NO_ESTIMATE = Estimate(np.nan, np.nan, np.nan)


class Dispersion(NamedTuple):
    """Variance as a multiple of the binomial, and the degrees of freedom that it is known by."""

    ratio: float
    dof: float

    def beyond_chance(self) -> Dispersion:
        """Less one standard error."""
        return Dispersion(self.ratio - np.sqrt(2 / self.dof), self.dof)

    def stretch(self, z: Floats) -> Floats:
        """How much further than the binomial limit at ±z the quasi-binomial t limit lies."""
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
    """Each resample's score along the least favourable direction. Zeros for a posterior."""
    variance: float
    """The weight of this statistic's dispersions in a sum."""
    dispersions: tuple[Dispersion, ...] = (BINOMIAL, BINOMIAL)
    """Between rows and between blocks."""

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
        """Of separate trials. Equal data have equal resamples, which must not pair."""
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
        """For a positive statistic. Replicates that are not positive count as very small."""
        relative, least = self * (1 / self.value), 1e-9 * self.value
        draws, origin = np.log(np.maximum(self.draws, least)), np.log(max(self.origin, least))
        return replace(relative, value=np.log(self.value), draws=draws, origin=origin)

    def interval(self, confidence: float) -> Estimate:
        below, above = self._reach(ndtri(np.array([0.5 + confidence / 2])))[:, 0]
        return Estimate(self.value, self.value - below, self.value + above)

    def p_zero(self) -> float:
        """Two-sided: 1 - the confidence at which the interval meets 0. At least 2 / (B + 1)."""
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
    def _ordered(self) -> Floats:
        return np.sort(self.draws)

    @cached_property
    def _correction(self) -> tuple[float, float, float] | None:
        """The deviates of the origin and the value, both z0 if they are one; and Efron's a."""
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
