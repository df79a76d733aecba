"""From counts to a `Fit`, by each of the methods."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from analysis.psychometric.bootstrap import Bootstrap
from analysis.psychometric.goodness import (
    block_dispersion,
    goodness_of_fit,
    jackknife_outliers,
)
from analysis.psychometric.intervals import BINOMIAL, NO_ESTIMATE, Estimate, Replicates
from analysis.psychometric.likelihood import Counts, Fitter
from analysis.psychometric.posterior import Posterior, mean_curve, psignifit_draws, vague_draws
from analysis.psychometric.result import Fit
from analysis.psychometric.status import (
    AS_GOOD,
    Status,
    deviance_of_step,
    freed_curve,
    is_staircase,
    status_of_counts,
    status_of_shape,
    status_of_threshold,
)
from lab_common.errors import InputError
from lab_common.psychometric.curve import Curve, to_level
from lab_common.psychometric.options import DEFAULTS, Options

_NO_SUMMIT = 0.1  # with a step this near in deviance, the data do not choose the best slope


def fit(
    level: ArrayLike,
    n_correct: ArrayLike,
    n_trials: ArrayLike,
    options: Options = DEFAULTS,
    *,
    block: ArrayLike | None = None,
    key: str = "",
) -> Fit:
    """Fit one psychometric function to rows of counts. Levels may repeat.

    `block` says which rows were run together, and sorts in the order of testing. Without it,
    each row is a block and they were run in the order given. The data and `key` make the seed.
    Data that cannot give a threshold get a status; only malformed data raise `InputError`.
    """
    return _fit(Counts.checked(level, n_correct, n_trials, block, options), options, key, None)


def fit_from_posterior(
    level: ArrayLike,
    n_correct: ArrayLike,
    n_trials: ArrayLike,
    options: Options,
    *,
    log_location: ArrayLike,
    slope: ArrayLike,
    lapse: ArrayLike,
    block: ArrayLike | None = None,
    key: str = "",
) -> Fit:
    """A `Fit` from equally weighted joint posterior draws, any number of them in any order.

    ψ = γ + (1 - γ - lapse) F(slope (ln level - log_location)). For the Weibull,
    F(z) = 1 - exp(-exp(z)), so `log_location` is ln α and `slope` is β. On the linear scale, read
    the level for its logarithm. A falling function has a negative slope.

    Estimates are posterior means on the fitted axis, and intervals are central. If `block` is
    given, the method `robust` widens them for drift between blocks. Goodness of fit, outliers
    and the checks of shape are those of the maximum-likelihood fit, except that the draws' prior
    is trusted to bound the slope of a step.
    """
    counts = Counts.checked(level, n_correct, n_trials, block, options)
    draws = np.array(np.broadcast_arrays(log_location, slope, lapse), dtype=float)
    possible = (draws[1] * options.sign > 0) & (draws[2] >= 0)
    if not (possible.all() and np.isfinite(draws).all()):
        raise InputError("Every draw must be finite, run in the direction, and have a lapse rate.")
    return _fit(counts, options, key, Curve(draws[0], draws[1], draws[2], options))


def sensitivity(fit: Fit) -> dict[float, Estimate]:
    """Wichmann and Hill's worst case: would the intervals be wider had the fit come out otherwise?

    The binomial bootstrap is repeated from eight functions on the 68% likelihood contour of
    location and slope. Each limit lies as far from the threshold as the furthest of the nine.
    """
    if not fit.replicates:
        return dict(fit.thresholds)
    options, fitter = fit.options, Fitter(fit.data, fit.options)
    rng = fit.data.generator(options.seed, "sensitivity")
    intervals = {c: [own.interval(options.confidence)] for c, own in fit.replicates.items()}
    for origin in fitter.contour(fitter.fit()):
        bootstrap = Bootstrap(fitter, origin, rng)
        for criterion, found in intervals.items():
            found.append(bootstrap.threshold(origin, criterion).interval(options.confidence))
    worst = dict(fit.thresholds)
    for criterion, found in intervals.items():
        value, low, high = np.array(found).T
        limits = value[0] + np.array([0, (low - value).min(), (high - value).max()])
        worst[criterion] = Estimate(*to_level(limits, options).tolist())
    return worst


def _fit(counts: Counts, options: Options, key: str, posterior: Curve | None) -> Fit:
    if (status := status_of_counts(counts, options)) != "ok":
        return _without_curve(counts, options, status)
    fitter = Fitter(counts, options)
    best = fitter.fit()
    deviance = fitter.deviance(best.psi(fitter.x))
    over_step = deviance_of_step(fitter, through_level=True) - deviance
    near_step, staircase = over_step < AS_GOOD, is_staircase(fitter)
    status = status_of_shape(fitter, deviance, near_step)
    has_prior = posterior is not None or options.method != "paper"
    prior_bounds_slope = has_prior and (status == "step" or (status == "flat" and staircase))
    if status != "ok" and not prior_bounds_slope:
        return replace(_without_curve(counts, options, status), deviance=deviance)

    rng, robust = counts.generator(options.seed, key), options.method == "robust"
    bootstrap = Bootstrap(fitter, _tempered(fitter, deviance) if robust else best, rng)
    goodness = goodness_of_fit(best, bootstrap)
    if posterior is None and options.method == "bayes":
        posterior = psignifit_draws(fitter, rng)
    curve, between_rows = best, goodness.dispersion
    if posterior is not None:
        curve, between_rows = mean_curve(posterior), BINOMIAL
    elif robust and (staircase or near_step):
        # Resamples of the best function cannot show how little such data say about the slope.
        posterior = vague_draws(fitter, rng)
        if staircase:
            between_rows = BINOMIAL
        if status != "ok" or over_step < _NO_SUMMIT:
            curve = mean_curve(posterior)

    source = bootstrap if posterior is None else Posterior(fitter, posterior, rng)
    dispersions = (BINOMIAL, BINOMIAL)
    if robust:
        drift = block_dispersion(fitter, bootstrap.origin)
        # A posterior's intervals have no shortfall for chance widening to make up.
        dispersions = (between_rows, drift if posterior is None else drift.beyond_chance())

    freed = freed_curve(fitter, best, deviance)
    statuses, valid, slopes = {}, {}, dict.fromkeys(options.criteria, NO_ESTIMATE)
    for criterion in options.criteria:
        threshold = replace(source.threshold(curve, criterion), dispersions=dispersions)
        statuses[criterion] = status_of_threshold(fitter, criterion, curve, threshold, freed)
        if statuses[criterion] == "ok":
            valid[criterion] = threshold
            log_slope = replace(source.log_steepness(curve, criterion), dispersions=dispersions)
            slopes[criterion] = _slope_estimate(fitter, log_slope, threshold)
    return Fit(
        **vars(goodness),
        data=counts,
        options=options,
        statuses=statuses,
        thresholds=dict.fromkeys(options.criteria, NO_ESTIMATE)
        | _threshold_estimates(valid, options),
        slopes=slopes,
        outliers=jackknife_outliers(fitter, goodness.deviance),
        curve=curve,
        replicates=valid,
    )


def _tempered(fitter: Fitter, deviance: float) -> Curve:
    """A slightly shallower function to resample from; more so if the rows scatter.

    With one or two levels on the slope, the best fit is often far too steep. Its resamples
    then agree with each other much better than the observer's data would. The weight of the
    penalty was set by simulation.
    """
    scatter = deviance / max(fitter.x.size - 3, 1)
    return fitter.fit(temper=np.clip(1.5 * scatter - 1, 0.5, 6))


def _threshold_estimates(
    thresholds: Mapping[float, Replicates], options: Options
) -> dict[float, Estimate]:
    """The thresholds are in order, so their limits must be too. Any that cross are widened."""
    criteria = sorted(thresholds, reverse=options.sign < 0)
    intervals = [thresholds[criterion].interval(options.confidence) for criterion in criteria]
    value, low, high = np.reshape(intervals, (-1, 3)).T
    low, high = np.minimum.accumulate(low[::-1])[::-1], np.maximum.accumulate(high)
    levels = to_level(np.column_stack([value, low, high]), options).tolist()
    return {criterion: Estimate(*row) for criterion, row in zip(criteria, levels, strict=True)}


def _slope_estimate(fitter: Fitter, log_slope: Replicates, threshold: Replicates) -> Estimate:
    """The upper limit is infinite if it is steeper than the levels around the threshold resolve."""
    value, low, high = log_slope.interval(fitter.options.confidence)
    above = max(int(np.searchsorted(fitter.tested, threshold.value)), 1)
    if high > -np.log(fitter.tested[above] - fitter.tested[above - 1]):
        high = np.inf
    value, *limits = (fitter.options.sign * np.exp([value, low, high])).tolist()
    return Estimate(value, *sorted(limits))


def _without_curve(counts: Counts, options: Options, status: Status) -> Fit:
    missing = dict.fromkeys(options.criteria, NO_ESTIMATE)
    return Fit(
        data=counts,
        options=options,
        statuses=dict.fromkeys(options.criteria, status),
        thresholds=missing,
        slopes=missing,
        outliers=np.zeros(counts.level.size, bool),
    )
