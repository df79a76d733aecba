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
from analysis.psychometric.intervals import BINOMIAL, UNSOUND, Estimate, Replicates
from analysis.psychometric.likelihood import Counts, Fitter
from analysis.psychometric.posterior import as_replicates, mean_curve, psignifit_draws
from analysis.psychometric.result import Fit
from analysis.psychometric.status import (
    Status,
    status_of_counts,
    status_of_shape,
    status_of_threshold,
)
from experiment.curve import Curve, to_level
from experiment.fit_options import DEFAULTS, Options
from lab_common.errors import InputError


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
    each row is a block and they were run in the order given. `key` names the data, for the seed.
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
    possible = (draws[1] * options.sign > 0) & (draws[2] < 1 - max(options.criteria))
    if not (possible.all() and np.isfinite(draws).all()):
        raise InputError("Every draw must be finite, run in the direction, and reach the criteria.")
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
    curve = fitter.fit()
    status = status_of_shape(fitter, curve)
    if status != "ok" and (status != "step" or posterior is None):
        deviance = fitter.deviance(curve.psi(fitter.x))
        return replace(_without_curve(counts, options, status), deviance=deviance)

    rng, robust = counts.generator(options.seed, key), options.method == "robust"
    bootstrap = Bootstrap(fitter, _tempered(fitter, curve) if robust else curve, rng)
    goodness = goodness_of_fit(curve, bootstrap)
    if posterior is None and options.method == "bayes":
        posterior = psignifit_draws(fitter, rng)
    if posterior is None:
        between_rows = goodness.dispersion
        thresholds = {c: bootstrap.threshold(curve, c) for c in options.criteria}
        log_slopes = {c: bootstrap.log_steepness(curve, c) for c in options.criteria}
    else:
        between_rows, curve = BINOMIAL, mean_curve(posterior)
        # Shuffled, since the draws of two fits are paired by their place.
        draws = posterior[np.resize(rng.permutation(posterior.slope.size), options.bootstrap)]
        thresholds = {c: as_replicates(draws.threshold(c)) for c in options.criteria}
        log_slopes = {c: as_replicates(np.log(draws.steepness(c))) for c in options.criteria}
    if robust:
        drift = block_dispersion(fitter, bootstrap.origin)
        # A posterior's intervals have no shortfall for chance widening to make up.
        dispersions = (between_rows, drift if posterior is None else drift.beyond_chance())
        thresholds = {c: replace(r, dispersions=dispersions) for c, r in thresholds.items()}
        log_slopes = {c: replace(r, dispersions=dispersions) for c, r in log_slopes.items()}

    statuses = {c: status_of_threshold(fitter, r) for c, r in thresholds.items()}
    sound = {c: r for c, r in thresholds.items() if statuses[c] == "ok"}
    unsound = dict.fromkeys(options.criteria, UNSOUND)
    return Fit(
        **vars(goodness),
        data=counts,
        options=options,
        statuses=statuses,
        thresholds=unsound | _threshold_estimates(sound, options),
        slopes=unsound | {c: _slope_estimate(fitter, log_slopes[c], sound[c]) for c in sound},
        outliers=jackknife_outliers(fitter, goodness.deviance),
        curve=curve,
        replicates=sound,
    )


def _tempered(fitter: Fitter, curve: Curve) -> Curve:
    """A slightly shallower function to resample from; more so if the rows scatter.

    With one or two levels on the slope, the best fit is often far too steep. Its resamples
    then agree with each other much better than the observer's data would. The weight of the
    penalty was set by simulation.
    """
    scatter = fitter.deviance(curve.psi(fitter.x)) / max(fitter.x.size - 3, 1)
    return fitter.fit(temper=np.clip(1.5 * scatter - 1, 0.5, 6))


def _threshold_estimates(
    thresholds: Mapping[float, Replicates], options: Options
) -> dict[float, Estimate]:
    return {
        criterion: Estimate(*to_level(threshold.interval(options.confidence), options).tolist())
        for criterion, threshold in thresholds.items()
    }


def _slope_estimate(fitter: Fitter, log_slope: Replicates, threshold: Replicates) -> Estimate:
    """The upper limit is infinite if it is steeper than the levels around the threshold resolve."""
    value, low, high = log_slope.interval(fitter.options.confidence)
    above = max(int(np.searchsorted(fitter.tested, threshold.value)), 1)
    if high > -np.log(fitter.tested[above] - fitter.tested[above - 1]):
        high = np.inf
    value, *limits = (fitter.options.sign * np.exp([value, low, high])).tolist()
    return Estimate(value, *sorted(limits))


def _without_curve(counts: Counts, options: Options, status: Status) -> Fit:
    unsound = dict.fromkeys(options.criteria, UNSOUND)
    return Fit(
        data=counts,
        options=options,
        statuses=dict.fromkeys(options.criteria, status),
        thresholds=unsound,
        slopes=unsound,
        outliers=np.zeros(counts.level.size, bool),
    )
