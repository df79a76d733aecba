"""Comparisons of conditions over many observers.

A comparison is a weighted sum of mean thresholds on the fitted axis. An elevation has the weights 1
and -1, an interaction 1, -1, -1 and 1, and each group of observers has weights of its own.

The means come from the model in population.py, which uses every observer's likelihood. With the
method `paper`, or too few observers for that model, they are plain means of the valid thresholds.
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
_ONE_ERROR = 0.6827  # the coverage of one standard error either way
# A mean threshold is extrapolated beyond the levels only if at least this share of the typical
# observer's rise from floor to ceiling lies within them.
_LEAST_RISE = 0.2

Observer = Sequence[Evidence | None]
"""One observer's function in each condition, or None where there is none that can be pooled."""


@dataclass(frozen=True)
class Comparison:
    """The estimate and tests of a weighted sum of mean thresholds, on the fitted axis.

    If the sum is known only to lie above or below some limit, its estimates have the value NaN.
    """

    own: Estimate = NO_ESTIMATE
    """The estimate, with an interval that holds only for the observers who were tested."""
    p_own: float = np.nan
    population: Estimate = NO_ESTIMATE
    """The estimate for the population, which needs two observers in each group and condition."""
    p_population: float = np.nan
    status: Status = "unbounded"
    n_observers: int = 0
    n_out_of_range: int = 0
    """How many of the pooled observers have a threshold outside the tested levels."""
    p_equivalence: float = np.nan
    """The p value of "the population's value lies beyond `Options.equivalence`, either way"."""
    f: tuple[float, float, float] = (np.nan, np.nan, np.nan)
    """The population's F ratio, and its two degrees of freedom."""


@dataclass(frozen=True)
class Pool:
    """One group of observers in some conditions, at one criterion."""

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
        """Per condition: 1 if its mean threshold is too high to estimate, -1 if too low, else 0."""
        each = zip(self.population.thresholds, self.population.log_slopes, self.tested, strict=True)
        return np.array([_side_beyond_levels(*own, self.criterion, self.options) for own in each])

    def means(self, weights: Floats) -> Means:
        """Weighted sums of the mean thresholds, from the population model.

        A threshold too far beyond the levels to be estimated is replaced by the nearest tested
        level.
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
        """This pool with only the observers who have a valid threshold in every condition."""
        whole = [own for own in self.observers if all(one and one.replicates for one in own)]
        return replace(self, observers=whole)

    def plain_means(self, weights: Floats) -> Means:
        """Weighted sums of the plain means of the `valid` observers' fitted thresholds."""
        fitted = [
            [one.replicates.interval(_ONE_ERROR) for one in own if one and one.replicates]
            for own in self.valid.observers
        ]
        thresholds, lows, highs = np.moveaxis(np.array(fitted), -1, 0)
        return plain_means(thresholds, (highs - lows) / 2, weights)


class Term(NamedTuple):
    """One group's part in a comparison."""

    pool: Pool
    weights: Floats
    """The weight of each condition: (conditions,), or (sums, conditions) for several sums."""


def compare(
    pairs: Sequence[tuple[Evidence, Evidence]], criterion: float, options: Options
) -> Comparison:
    """Compare two conditions over observers: the first of each pair of functions minus the second.

    The result has one interval for the tested observers and one for the population. Observers may
    agree closely by chance, but the population cannot be known better than they are themselves, so
    its interval is widened to include theirs.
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
    """Estimate and test one weighted sum of mean thresholds, given a term for each group."""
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
    """Test whether several orthonormal sums are all 0. The status is `ok` if that can be done."""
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
    """Bound a single condition's mean threshold by the nearest level, if it lies far beyond."""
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
    """Whether to fit the population model: never to one observer, nor with the method `paper`."""
    return all(pool.options.method != "paper" and pool.fewest_observers > 1 for pool, _ in terms)


def of_one_observer(
    functions: Sequence[Evidence], weights: Floats, confidence: float
) -> Comparison:
    """A weighted sum of one observer's thresholds, or a bound on it if any is out of range."""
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
    """The weighted sum of valid thresholds, with the interval of its bootstrap replicates."""
    each = zip(functions, weights.tolist(), strict=True)
    first, *others = (one.replicates * weight for one, weight in each if one.replicates)
    # Subtract the negated terms, because only subtraction keeps the identical draws of two
    # identical data sets from being paired.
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
    """Add the population's t interval and tests."""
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
    """Keep only the lower limits if `direction` is 1, or the upper ones if it is -1."""
    # If a difference between thresholds is known only to be "above -1", say, it may still be 0.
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
