"""Confidence intervals and p values, for a threshold or slope, or for sums and differences of them.

They come from many plausible values of the quantity. If those are from simulated repeats of the
experiment (a bootstrap), the interval is corrected for their being off-centre or lopsided. This is
Efron's bias-corrected and accelerated (BCa) method.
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
    """How much the answers vary, compared with what chance alone (binomial noise) would give.

    `ratio` is the ratio of the two variances, so it is about 1 for a steady observer. `dof` is its
    degrees of freedom: the more there are, the better the ratio is known.
    """

    ratio: float
    dof: float

    def beyond_chance(self) -> Dispersion:
        """Lower the ratio by its standard error, to discount extra variation that may be luck."""
        return Dispersion(self.ratio - np.sqrt(2 / self.dof), self.dof)

    def stretch(self, z: Floats) -> Floats:
        """The factor by which to widen an interval, given how much the answers vary.

        `z` is the interval's half-width in standard errors, such as 1.96 for 95%. A standard error
        grows with the square root of the variance, so the factor is the root of `ratio`. As the
        ratio is itself only an estimate, `z` is also replaced by the larger value from Student's t.
        """
        return np.sqrt(max(self.ratio, 0)) * stdtrit(self.dof, ndtr(z)) / z


BINOMIAL = Dispersion(1.0, 1e12)


@dataclass(frozen=True)
class Replicates:
    """An estimate, such as a threshold, with many plausible values that show its uncertainty.

    `value` is the estimate. The `draws` come from simulated repeats of the experiment
    (a bootstrap), or from a posterior. Estimates from separate trials can be added or subtracted,
    which is done draw by draw.
    """

    value: float
    draws: Floats = field(repr=False)
    origin: float
    """The true value in the simulation: that of the curve from which the repeats were simulated.

    A posterior has no such curve, and sets this so that no correction for bias is made.
    """
    influence: Floats = field(repr=False)
    """A straight-line approximation of how far each simulated repeat moves the estimate.

    How lopsided these numbers are sets the interval's correction for skew, BCa's "acceleration". In
    Efron's terms, they are the score along the least favourable direction. They are all zero for a
    posterior, which needs no correction.
    """
    variance: float
    """The estimate's variance.

    When two estimates are added, the one with more variance counts for more in deciding how far the
    interval of the sum is widened.
    """
    dispersions: tuple[Dispersion, ...] = (BINOMIAL, BINOMIAL)
    """How much more the answers vary than by chance, which decides how far intervals are widened.

    The first is for the data points about the curve, and the second for changes between blocks.
    """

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
        """The difference of two estimates that come from separate trials.

        The random numbers are seeded by the data, so two fits that happen to have identical counts
        have identical draws. Their differences would all be 0, as if there were no uncertainty. In
        that case one list is shifted by a place, so that no draw is paired with itself.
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
        """The logarithm of a positive estimate, and of each of its draws.

        A draw of 0 or less has no logarithm, so a tiny positive number takes its place.
        """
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
        """The two-sided p value for the hypothesis that the true value is 0.

        The interval is widened until it just touches 0. If that takes a 97% interval, p is 0.03. A
        limited number of draws cannot show a very small p, so it is never below 2 / (draws + 1).
        """
        if self.value == 0:
            return 1.0
        z = np.linspace(1e-3, -ndtri(1 / (self.draws.size + 1)), 50)
        reach = np.maximum.accumulate(self._reach(z)[int(self.value < 0)])
        return float(2 * ndtr(-np.interp(abs(self.value), reach, z)))

    def bca(self, z: Floats) -> Floats:
        """The ends of an interval, read from the sorted draws. `z` of ±1.96 gives a 95% interval.

        `z` is in standard deviations of a normal distribution. For a bootstrap, the places at which
        the draws are read are first shifted to correct for bias and skew, by Efron's BCa method.
        """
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
        """The three numbers that correct a bootstrap interval, or None for a posterior.

        The first two say how far off-centre `origin` and `value` lie among the draws, as z-scores:
        0 means that half of the draws lie below. If `origin` equals `value`, both are Efron's bias
        correction z0. The third, his "acceleration", says how lopsided the draws are.
        """
        if not self.influence.any():
            return None
        ranks = np.searchsorted(self._ordered, [self.origin, self.value], side="right")
        bias, observed = ndtri(np.maximum(ranks, 1) / (self.draws.size + 1))
        skewness = np.mean(self.influence**2 * self.influence) / self.influence.var() ** 1.5
        return bias, observed, skewness / 6

    def _reach(self, z: Floats) -> Floats:
        """How far the interval extends below the estimate and above it, as (2, len(z)).

        Each `z` sets a confidence level, such as 1.96 for 95%. The distances are lengthened if the
        answers vary more than by chance, but are never shortened.
        """
        low, high = self.bca(np.array([-z, z]))
        stretch = reduce(np.maximum, (dispersion.stretch(z) for dispersion in self.dispersions))
        return np.maximum([self.value - low, high - self.value], 0) * np.maximum(stretch, 1)
