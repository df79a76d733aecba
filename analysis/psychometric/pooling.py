"""Two conditions compared over observers: from every trial, or by the paper's mean."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial, reduce
from operator import add

import numpy as np
from scipy.special import ndtri, stdtrit

from analysis.psychometric.goodness import block_dispersion
from analysis.psychometric.intervals import BINOMIAL, NO_ESTIMATE, Dispersion, Estimate, Replicates
from analysis.psychometric.likelihood import Counts, Fitter
from analysis.psychometric.likelihood_grid import LikelihoodGrids, likelihood_grid, reach
from analysis.psychometric.population import (
    DIFFERENCE,
    Mean,
    Population,
    fit_population,
    plain_mean,
)
from analysis.psychometric.result import Fit
from analysis.psychometric.status import Status
from lab_common.arrays import Floats
from lab_common.psychometric.curve import Curve
from lab_common.psychometric.options import Options

OUT_OF_RANGE = ("above_range", "below_range", "at_chance", "all_correct", "flat")
# With any other status the function does not describe the trials, so nor does its likelihood.
_DESCRIBED = ("ok", "step", "unbounded", *OUT_OF_RANGE)
_LEAST_RISE = 0.2  # of F within the levels, for the typical observer's function to be extrapolated


@dataclass(frozen=True)
class Evidence:
    """What pooling keeps of one function at one criterion."""

    status: Status
    replicates: Replicates | None
    """Of a valid threshold."""
    grid: Callable[[bool], LikelihoodGrids]
    """Its likelihood, given whether the observer is known to be careless."""
    is_careless: bool
    """Whether these trials raised the usual bound on lapses."""
    dispersions: tuple[Dispersion, ...]
    """Between rows and between blocks."""
    side: int
    """Of a threshold out of range: 1 or -1 if the levels are all too hard or all too easy."""

    @classmethod
    def of(cls, fit: Fit) -> dict[float, "Evidence"]:
        """By criterion."""
        dispersions = (BINOMIAL, BINOMIAL)
        if fit.curve is not None:
            drift = block_dispersion(Fitter(fit.data, fit.options), fit.curve)
            dispersions = (fit.dispersion, drift)
        return {
            criterion: cls(
                status,
                fit.replicates.get(criterion),
                cache(partial(_likelihood, fit.data, criterion, fit.options)),
                fit.lapse > fit.options.lapse_limits[1],
                dispersions,
                _side(fit) if status in OUT_OF_RANGE else 0,
            )
            for criterion, status in fit.statuses.items()
        }

    def counts(self, options: Options) -> bool:
        """Whether it can be pooled."""
        return self.status == "ok" if options.method == "paper" else self.status in _DESCRIBED

    def is_lost_with(self, other: "Evidence") -> bool:
        """A guesser says nothing of the ratio, and pooling their two bounds would pull it to 1."""
        return self.side != 0 and self.side == other.side

    def limits(self, confidence: float) -> tuple[float, float]:
        """On the fitted axis: a valid threshold's interval, a bound if out of range, else NaN."""
        if self.replicates:
            return self.replicates.interval(confidence)[1:]
        if self.status not in OUT_OF_RANGE:
            return np.nan, np.nan
        z = ndtri(0.5 + confidence / 2)
        return self.grid(self.is_careless).bound(z * _stretch([self], z))


@dataclass(frozen=True)
class Comparison:
    """The mean difference of two thresholds on the fitted axis. A bound has no value."""

    own: Estimate = NO_ESTIMATE
    """For these observers."""
    p_own: float = np.nan
    population: Estimate = NO_ESTIMATE
    """Never the narrower of the two. It needs two observers."""
    p_population: float = np.nan
    status: Status = "unbounded"
    n_observers: int = 0
    n_out_of_range: int = 0
    """Of those observers, how many have a threshold outside the levels."""


def compare(
    pairs: Sequence[tuple[Evidence, Evidence]], criterion: float, options: Options
) -> Comparison:
    """The first of each observer's pair of functions against the second."""
    pairs = [pair for pair in pairs if all(one.counts(options) for one in pair)]
    pairs = [(first, second) for first, second in pairs if not first.is_lost_with(second)]
    if not pairs:
        return Comparison()
    if len(pairs) == 1:
        found = compare_one(*pairs[0], options.confidence)
    elif options.method == "paper":
        found = _by_thresholds(pairs, options.confidence)
    else:
        found = _by_likelihoods(pairs, criterion, options)
    beyond = sum(any(one.status in OUT_OF_RANGE for one in pair) for pair in pairs)
    return replace(found, n_observers=len(pairs), n_out_of_range=beyond)


def compare_one(first: Evidence, second: Evidence, confidence: float) -> Comparison:
    """One observer's two functions. A threshold out of range gives a bound."""
    if first.replicates and second.replicates:
        difference = first.replicates - second.replicates
        return Comparison(difference.interval(confidence), difference.p_zero(), status="ok")
    (low, high), (other_low, other_high) = first.limits(confidence), second.limits(confidence)
    bound = Estimate(np.nan, low - other_high, high - other_low)
    if np.isfinite(bound.low):
        return Comparison(bound, status="above_range")
    if np.isfinite(bound.high):
        return Comparison(bound, status="below_range")
    return Comparison()


def holm(p: Floats) -> Floats:
    """Holm's step-down correction. A NaN stays NaN, and is no test."""
    order = np.argsort(p)[: np.isfinite(p).sum()]
    corrected = np.full(p.shape, np.nan)
    corrected[order] = np.maximum.accumulate(p[order] * np.arange(order.size, 0, -1))
    return np.minimum(corrected, 1)


def _likelihood(
    counts: Counts, criterion: float, options: Options, is_careless: bool
) -> LikelihoodGrids:
    if is_careless:  # their lapse rate may lie anywhere up to the raised bound
        options = replace(options, max_lapse=options.lapse_bounds[1])
    return likelihood_grid(counts, criterion, options)


def _side(fit: Fit) -> int:
    """1 or -1 if performance stays below or above the middle of its range at every level."""
    overall = fit.data.n_correct.sum() / fit.data.n_trials.sum()
    psi = overall if fit.curve is None else fit.predict(fit.data.level)
    middle = (1 + fit.options.chance) / 2
    return int(np.all(psi < middle)) - int(np.all(psi > middle))


def _by_thresholds(pairs: Sequence[tuple[Evidence, Evidence]], confidence: float) -> Comparison:
    differences = [
        first.replicates - second.replicates
        for first, second in pairs
        if first.replicates and second.replicates
    ]
    resampled = reduce(add, differences) * (1 / len(differences))
    own, p_own = resampled.interval(confidence), resampled.p_zero()
    mean = plain_mean(*np.transpose([(one.value, one.draws.std()) for one in differences]))
    p_population = max(float(mean.p_t), p_own)
    return Comparison(own, p_own, _widened(own, mean, confidence), p_population, "ok")


def _by_likelihoods(
    pairs: Sequence[tuple[Evidence, Evidence]], criterion: float, options: Options
) -> Comparison:
    # Someone who lapses often in one condition may well do so in the other.
    grids = [[one.grid(any(each.is_careless for each in pair)) for one in pair] for pair in pairs]
    first, second = map(LikelihoodGrids.stacked, zip(*grids, strict=True))
    population = fit_population(first, second)
    if not population.converged:
        return Comparison(status="not_converged")
    weights, known, direction = DIFFERENCE.copy(), 0.0, 0
    for i, tested in enumerate((first.tested.mean(axis=0), second.tested.mean(axis=0))):
        if side := _side_out_of_sight(population, i, tested, criterion, options):
            # All that is known of this condition is that it lies beyond the last level.
            known += weights[i] * tested[int(side > 0)]
            direction, weights[i] = side * int(weights[i]), 0
    if not weights.any():
        return Comparison()

    z = ndtri(0.5 + options.confidence / 2)
    mean = population.mean_of(weights)
    stretch = _stretch([one for pair in pairs for one in pair], z)
    mean = mean._replace(value=mean.value + known, own_error=mean.own_error * stretch)
    own = Estimate(*(mean.value + z * mean.own_error * np.array([0, -1, 1])).tolist())
    between = _widened(own, mean, options.confidence)
    p_own, p_population = float(mean.p_own), float(mean.p_population)
    if not direction:
        return Comparison(own, p_own, between, p_population, "ok")
    if direction * mean.value < 0:  # the bound leaves room for no difference
        p_own = p_population = 1.0
    status: Status = "above_range" if direction > 0 else "below_range"
    own, between = (
        Estimate(np.nan, low, np.inf) if direction > 0 else Estimate(np.nan, -np.inf, high)
        for _, low, high in (own, between)
    )
    return Comparison(own, p_own, between, p_population, status)


def _side_out_of_sight(
    population: Population, condition: int, tested: Floats, criterion: float, options: Options
) -> int:
    """1 or -1 if the typical threshold lies too far above or below the levels to be estimated."""
    threshold, log_slope = population.mean[condition::2]
    lapse = np.array(options.lapse_bounds[0])
    shape = Curve(np.zeros(()), options.sign * np.exp(log_slope), lapse, options)
    rise = np.ptp(shape.psi(tested - threshold + shape.threshold(criterion))) / shape.span
    allowed = 0 if rise < _LEAST_RISE else reach(tested[1] - tested[0], options) / 2
    return int(threshold > tested[1] + allowed) - int(threshold < tested[0] - allowed)


def _widened(own: Estimate, mean: Mean, confidence: float) -> Estimate:
    """The population's t interval, reaching at least as far as these observers' own."""
    reach = float(mean.error * stdtrit(mean.dof, 0.5 + confidence / 2))
    return Estimate(own.value, min(own.low, own.value - reach), max(own.high, own.value + reach))


def _stretch(functions: Sequence[Evidence], z: float) -> float:
    """How far unsteadiness widens a binomial limit, going by the functions' mean dispersions."""
    stretches = [1.0]
    for kind in zip(*(one.dispersions for one in functions), strict=True):
        if measured := [dispersion for dispersion in kind if dispersion != BINOMIAL]:
            ratio, dof = np.transpose(measured)
            pooled = Dispersion(np.average(ratio, weights=dof), dof.sum())
            stretches.append(float(pooled.stretch(np.array(z))))
    return max(stretches)
