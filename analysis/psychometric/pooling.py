"""Comparisons of conditions over many observers.

A comparison is a weighted sum of mean log thresholds (or, on a linear scale, of mean thresholds).
An elevation has the weights 1 and -1, as the log of a ratio is a difference of logs. An interaction
has 1, -1, -1 and 1. Each group of observers has weights of its own.

The means come from the model in population.py, which can also use observers whose threshold lies
beyond the tested levels. With the method `paper`, or too few observers for that model, they are
plain means of the thresholds that could be estimated.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import sub
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from analysis.psychometric.evidence import OUT_OF_RANGE, Evidence, is_beyond_throughout, stretch
from analysis.psychometric.intervals import NO_ESTIMATE, Estimate
from analysis.psychometric.likelihood_grid import LikelihoodGrids, reach
from analysis.psychometric.means import Means, plain_means
from analysis.psychometric.population import Population, fit_population
from analysis.psychometric.status import Status
from lab_common.arrays import Bools, Floats, Ints
from lab_common.notices import warn
from lab_common.psychometric.curve import Curve
from lab_common.psychometric.options import Options

DIFFERENCE = np.array([1.0, -1.0])
COUNTS = ("n_observers", "n_out_of_range", "status")
"""The fields of a `Comparison` that end each row of a table."""
_MOST_NAMED = 10
# A confidence interval of this probability reaches one standard error to either side.
_ONE_ERROR = 0.6827
# A mean threshold beyond the tested levels is estimated only if those levels cover at least this
# share of the typical observer's climb from chance to their best performance.
_LEAST_RISE = 0.2

Observer = Sequence[Evidence | None]
"""One observer's fit in each condition, or None where the fit is missing or unusable."""


@dataclass(frozen=True)
class Comparison:
    """The result of comparing mean thresholds, such as log threshold A minus log threshold B.

    On a linear scale, the thresholds are not logged. If the result is known only to lie above or
    below some limit, its estimates have the value NaN.
    """

    own: Estimate = NO_ESTIMATE
    """The estimate, with an interval that holds only for the observers who were tested."""
    p_own: float = np.nan
    population: Estimate = NO_ESTIMATE
    """The estimate for people in general. It needs two observers in each group and condition."""
    p_population: float = np.nan
    status: Status = "unbounded"
    n_observers: int = 0
    n_out_of_range: int = 0
    """How many of the pooled observers have a threshold outside the tested levels."""
    p_equivalence: float = np.nan
    """A p value that is small if the difference is clearly too small to matter.

    `Options.equivalence` says how large a difference, in either direction, would matter.
    """
    f: tuple[float, float, float] = (np.nan, np.nan, np.nan)
    """The F ratio of the test for people in general, and its two degrees of freedom."""


@dataclass(frozen=True)
class Pool:
    """The fits of one group of observers in some conditions, from which means are estimated."""

    observers: Sequence[Observer]
    criterion: float
    options: Options

    @cached_property
    def present(self) -> Bools:
        """(observers, conditions) whether each observer has a function in each condition."""
        return np.array([[one is not None for one in own] for own in self.observers], dtype=bool)

    @property
    def fewest_observers(self) -> int:
        """The number of observers in the condition that has fewest."""
        return int(self.present.sum(axis=0).min()) if self.observers else 0

    @cached_property
    def grids(self) -> list[LikelihoodGrids]:
        # Someone who lapses often in one condition may well do so in the others.
        careless = [any(one.is_careless for one in own if one) for own in self.observers]
        return [
            LikelihoodGrids.stacked(
                [one.grid(flag) for one, flag in zip(condition, careless, strict=True) if one]
            )
            for condition in zip(*self.observers, strict=True)
        ]

    @cached_property
    def population(self) -> Population:
        return fit_population(self.grids, self.present)

    @cached_property
    def tested(self) -> Floats:
        """(conditions, 2) the lowest and the highest level, each averaged over observers."""
        return np.array([grids.tested.mean(axis=0) for grids in self.grids])

    @cached_property
    def sides_beyond_levels(self) -> Ints:
        """For each condition, whether its mean threshold is too far from the levels to estimate.

        The value is 1 if it lies far above the tested levels, -1 if far below, and otherwise 0.
        """
        each = zip(self.population.thresholds, self.population.log_slopes, self.tested, strict=True)
        return np.array([_side_beyond_levels(*own, self.criterion, self.options) for own in each])

    def means(self, weights: Floats) -> Means:
        """Compare the conditions' mean thresholds, as the model of the population estimates them.

        Each row of `weights` is one comparison, such as (1, -1). A threshold too far beyond the
        levels to be estimated is replaced by the nearest tested level.
        """
        sides = self.sides_beyond_levels
        last_levels = np.where(sides > 0, self.tested[:, 1], self.tested[:, 0])
        means = self.population.means(weights * (sides == 0))
        functions = [one for own in self.observers for one in own if one]
        widening = stretch(functions, ndtri(0.5 + self.options.confidence / 2))
        means = replace(means, own_covariance=means.own_covariance * widening**2)
        return means.shifted(weights * (sides != 0) @ last_levels)

    @cached_property
    def valid(self) -> Pool:
        """Only those observers whose threshold could be estimated in every condition."""
        whole = [own for own in self.observers if all(one and one.replicates for one in own)]
        return replace(self, observers=whole)

    def plain_means(self, weights: Floats) -> Means:
        """Compare the conditions by plain averages, over the observers who have every threshold."""
        fitted = [
            [one.replicates.interval(_ONE_ERROR) for one in own if one and one.replicates]
            for own in self.valid.observers
        ]
        thresholds, lows, highs = np.moveaxis(np.array(fitted), -1, 0)
        return plain_means(thresholds, (highs - lows) / 2, weights)


class Term(NamedTuple):
    """One group of observers, and the weight that a comparison gives to each of its means."""

    pool: Pool
    weights: Floats
    """Each condition's weight: (conditions,), or (sums, conditions) for several comparisons."""


def compare(
    pairs: Sequence[tuple[Evidence, Evidence]], criterion: float, options: Options
) -> Comparison:
    """Compare two conditions over observers: the first of each pair of functions minus the second.

    The result has one interval for the tested observers and one for people in general. The second
    comes from how much the observers differ, so it is too narrow if they happen to agree closely.
    People in general cannot be known better than those who were tested, so it is widened to include
    the first.
    """
    pairs = [pair for pair in pairs if all(one.is_usable(options) for one in pair)]
    pairs = [pair for pair in pairs if not is_beyond_throughout(pair)]
    found = weighted_sum([Term(Pool(pairs, criterion, options), DIFFERENCE)])
    value, low, high = found.population
    return replace(
        found,
        population=Estimate(
            value, np.minimum(low, found.own.low), np.maximum(high, found.own.high)
        ),
        p_population=np.maximum(found.p_population, found.p_own),
    )


def weighted_sum(terms: Sequence[Term]) -> Comparison:
    """Estimate and test one comparison of mean thresholds, by the method that the data allow.

    `terms` has each group's observers, and the weights of its conditions, such as 1 and -1.
    """
    options = terms[0].pool.options
    if not all(pool.fewest_observers for pool, _ in terms):
        return Comparison()
    if len(terms) == 1 and len(terms[0].pool.observers) == 1:
        functions = [one for one in terms[0].pool.observers[0] if one]
        found = of_one_observer(functions, terms[0].weights, options.confidence)
    elif uses_likelihoods(terms):
        found = _by_likelihoods(terms, options)
    else:
        terms = [Term(pool.valid, weights) for pool, weights in terms]
        found = _by_thresholds(terms, options)
    return with_counts(found, terms)


def f_test(terms: Sequence[Term]) -> Comparison:
    """Test several comparisons at once, as for whether three classifiers' thresholds differ.

    The rows of weights must be orthonormal. The status is `ok` if the test could be made.
    """
    if uses_likelihoods(terms):
        if not all(pool.population.converged for pool, _ in terms):
            return with_counts(Comparison(status="not_converged"), terms)
        can_test = not any(t.pool.sides_beyond_levels.any() for t in terms)
        means_of = Pool.means
    else:
        terms = [Term(pool.valid, weights) for pool, weights in terms]
        can_test = all(t.pool.observers for t in terms)
        means_of = Pool.plain_means
    if not can_test:
        return with_counts(Comparison(), terms)
    means = Means.total([means_of(pool, weights) for pool, weights in terms])
    found = Comparison(
        p_own=float(means.p_own), p_population=float(means.p_population), status="ok", f=_f(means)
    )
    return with_counts(found, terms)


def beyond_last_level(pool: Pool) -> Comparison:
    """Report a mean threshold as just "above the highest level" or "below the lowest".

    `pool` has one condition. The result is empty unless its mean lies far beyond the tested levels.
    """
    (side,) = pool.sides_beyond_levels
    ((lowest, highest),) = pool.tested
    if not side:
        return Comparison()
    bound = Estimate(np.nan, highest, np.inf) if side > 0 else Estimate(np.nan, -np.inf, lowest)
    return Comparison(bound, population=bound, status="above_range" if side > 0 else "below_range")


def with_counts(found: Comparison, terms: Sequence[Term]) -> Comparison:
    observers = [own for pool, _ in terms for own in pool.observers]
    beyond = sum(any(one.status in OUT_OF_RANGE for one in own if one) for own in observers)
    return replace(found, n_observers=len(observers), n_out_of_range=beyond)


def uses_likelihoods(terms: Sequence[Term]) -> bool:
    """Whether to estimate the means by the model of the population, and not by plain averages.

    The model needs two observers in every condition, and the method `paper` does not use it.
    """
    return all(pool.options.method != "paper" and pool.fewest_observers > 1 for pool, _ in terms)


def of_one_observer(
    functions: Sequence[Evidence], weights: Floats, confidence: float
) -> Comparison:
    """Compare one observer's thresholds, by adding them up with these weights.

    If any lies beyond the tested levels, the result is at best "more than x" or "less than x".
    """
    if all(one.replicates for one in functions):
        return _resampled(functions, weights, confidence)
    limits = np.array([one.limits(confidence) for one in functions]) * weights[:, None]
    bound = Estimate(np.nan, *np.sort(limits).sum(axis=0).tolist())
    if np.isfinite(bound.low):
        return Comparison(bound, status="above_range")
    if np.isfinite(bound.high):
        return Comparison(bound, status="below_range")
    return Comparison()


def warn_of_not_pooled(functions: Sequence[str]) -> None:
    more = f"; {len(functions) - _MOST_NAMED} more" if len(functions) > _MOST_NAMED else ""
    warn(f"{'; '.join(functions[:_MOST_NAMED])}{more}.", kind="Not pooled")


def holm(p: Floats) -> Floats:
    """Holm's step-down correction for multiple tests. A NaN stays NaN, and is not counted."""
    order = np.argsort(p)[: np.isfinite(p).sum()]
    corrected = np.full(p.shape, np.nan)
    corrected[order] = np.maximum.accumulate(p[order] * np.arange(order.size, 0, -1))
    return np.minimum(corrected, 1)


def _resampled(functions: Sequence[Evidence], weights: Floats, confidence: float) -> Comparison:
    """Add up thresholds with these weights, and find an interval by adding up their resamples."""
    each = zip(functions, weights.tolist(), strict=True)
    first, *others = (one.replicates * weight for one, weight in each if one.replicates)
    # This is a sum, written as a - (-b). Two identical data sets get identical resamples, which
    # would cancel or double exactly and so give a false interval. Subtracting `Replicates` notices
    # that and pairs the resamples differently, whereas adding them does not.
    total = reduce(sub, (other * -1 for other in others), first)
    return Comparison(total.interval(confidence), total.p_zero(), status="ok")


def _by_thresholds(terms: Sequence[Term], options: Options) -> Comparison:
    counts = [len(pool.observers) for pool, _ in terms]
    if not all(counts):
        return Comparison()
    functions = [one for pool, _ in terms for own in pool.observers for one in own if one]
    shares = [np.tile(term.weights / n, n) for term, n in zip(terms, counts, strict=True)]
    found = _resampled(functions, np.concatenate(shares), options.confidence)
    if min(counts) == 1:
        return found
    means = Means.total([pool.plain_means(weights[None]) for pool, weights in terms])
    return _with_population(found, means, options)


def _by_likelihoods(terms: Sequence[Term], options: Options) -> Comparison:
    if not all(pool.population.converged for pool, _ in terms):
        return Comparison(status="not_converged")
    # A threshold too far beyond the levels to estimate could be any distance away, and so could
    # move the sum without limit, up (1) or down (-1). If all such thresholds move it the same way,
    # the sum has a bound. If they move it both ways, or all thresholds are such, nothing is known.
    pulls = np.concatenate([np.sign(weights) * pool.sides_beyond_levels for pool, weights in terms])
    pulls = pulls[np.concatenate([weights for _, weights in terms]) != 0]
    if pulls.all() or pulls.min() < 0 < pulls.max():
        return Comparison()

    means = Means.total([pool.means(weights[None]) for pool, weights in terms])
    value = means.value.item()
    half_width = ndtri(0.5 + options.confidence / 2) * means.own_error.item()
    own = Estimate(value, value - half_width, value + half_width)
    found = Comparison(own, float(means.p_own), status="ok")
    found = _with_population(found, means, options)
    return _as_bound(found, int(np.sign(pulls.sum()))) if pulls.any() else found


def _with_population(found: Comparison, means: Means, options: Options) -> Comparison:
    """Add the interval and the tests that hold for people in general, from the t distribution."""
    value = found.own.value
    half_width = float(means.error * stdtrit(means.dof, 0.5 + options.confidence / 2))
    return replace(
        found,
        population=Estimate(value, value - half_width, value + half_width),
        p_population=float(means.p_population),
        p_equivalence=float(means.p_equivalence(options.margin)) if options.margin else np.nan,
        f=_f(means),
    )


def _f(means: Means) -> tuple[float, float, float]:
    numerator, denominator = means.f_dof
    return float(means.f), float(numerator), float(denominator)


def _as_bound(found: Comparison, direction: int) -> Comparison:
    """Turn an estimate into "at least x" if `direction` is 1, or "at most x" if it is -1."""
    # A difference that is known only to be "above -1", say, may still be 0. So it must not count as
    # significant.
    if direction * found.own.value < 0:
        found = replace(found, p_own=1.0, p_population=1.0)
    own, population = (
        Estimate(np.nan, low, np.inf) if direction > 0 else Estimate(np.nan, -np.inf, high)
        for _, low, high in (found.own, found.population)
    )
    status: Status = "above_range" if direction > 0 else "below_range"
    return Comparison(own, found.p_own, population, found.p_population, status)


def _side_beyond_levels(
    threshold: float, log_slope: float, tested: Floats, criterion: float, options: Options
) -> int:
    """1 if a threshold lies too far above the levels to be estimated, -1 if too far below, or 0."""
    lapse = np.array(options.lapse_bounds[0])
    shape = Curve(np.zeros(()), options.sign * np.exp(log_slope), lapse, options)
    rise = np.ptp(shape.psi(tested - threshold + shape.threshold(criterion))) / shape.span
    allowed = 0 if rise < _LEAST_RISE else reach(tested[1] - tested[0], options) / 2
    return int(threshold > tested[1] + allowed) - int(threshold < tested[0] - allowed)
