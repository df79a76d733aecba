"""Fitting a psychometric function to counts of correct answers, by any of the fitting methods."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from analysis.psychometric import estimators
from analysis.psychometric.bootstrap import Bootstrap
from analysis.psychometric.estimators import Estimator, MaximumLikelihood
from analysis.psychometric.goodness import (
    block_dispersion,
    goodness_of_fit,
    jackknife_outliers,
)
from analysis.psychometric.intervals import BINOMIAL, NO_ESTIMATE, Estimate, Replicates
from analysis.psychometric.likelihood import Counts, Fitter
from analysis.psychometric.result import Fit
from analysis.psychometric.status import (
    AS_GOOD,
    Status,
    freed_curve,
    is_staircase,
    status_of_counts,
    status_of_shape,
    status_of_threshold,
    with_more_lapses,
)
from lab_common.errors import InputError
from lab_common.psychometric.curve import Curve, to_level
from lab_common.psychometric.options import DEFAULTS, Options


def fit(
    level: ArrayLike,
    n_correct: ArrayLike,
    n_trials: ArrayLike,
    options: Options = DEFAULTS,
    *,
    block: ArrayLike | None = None,
    key: str = "",
) -> Fit:
    """Fit one psychometric function to counts of correct answers.

    The first three arguments are equally long, with one entry for each row of counts.

    Args:
        level: The stimulus strength. Levels may repeat, and on the log scale must not be negative.
        n_correct: The number of correct answers, or in a yes/no task of "yes" answers.
        n_trials: The number of trials. Rows with no trials are dropped.
        options: The function's shape, the criteria and the fitting method. See `Options`.
        block: A label for each row, which says which rows were run together. Labels must sort in
            the order of testing. By default each row is a block, and they were run in the order
            given.
        key: Any text. The random resamples are seeded by it, the counts and `options.seed`.

    Returns:
        A `Fit`, with a threshold, slope and status at each criterion. If the data cannot give a
        threshold, the status says why. Only malformed data raise `InputError`.
    """
    counts = Counts.checked(level, n_correct, n_trials, block, options)
    return _fit(counts, options, key, estimators.METHODS[options.method])


def fit_adaptive(
    level: ArrayLike,
    n_correct: ArrayLike,
    n_trials: ArrayLike,
    options: Options,
    *,
    block: ArrayLike | None = None,
) -> Fit:
    """Like `fit`, for trials whose levels this program chose from the observer's earlier answers.

    Each estimate is the mean over all plausible curves (the posterior). Its interval leaves out
    equal shares of those curves on either side.
    """
    if (options.sigmoid, options.scale, options.chance, options.sign) != ("weibull", "log", 0.5, 1):
        raise InputError(
            "Adaptive trials are fitted with the function that placed them, a rising 2AFC Weibull "
            'of log level. Set sigmoid = "weibull", and leave the rest of its shape alone.'
        )
    counts = Counts.checked(level, n_correct, n_trials, block, options)
    return _fit(counts, options, "", estimators.adaptive)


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
    """Make a `Fit` from posterior draws that you computed yourself, for example by MCMC.

    The draws are parameters of ψ = γ + (1 - γ - lapse) F(slope (ln level - log_location)), where γ
    is the guess rate. For the Weibull, F(z) = 1 - exp(-exp(z)). On the linear scale, read the level
    for its logarithm. Give any number of equally weighted joint draws, in any order.

    Args:
        level: The stimulus strength in each row of the counts that the posterior came from.
        n_correct: The number of correct answers in each row.
        n_trials: The number of trials in each row.
        options: The sigmoid F, scale and guess rate that the draws assume, and the criteria and
            confidence to report. See `Options`.
        log_location: Each draw's location, which for the Weibull is ln α.
        slope: Each draw's slope, which for the Weibull is β. It is negative for a falling function.
        lapse: Each draw's lapse rate, or one number for all draws.
        block: Which rows were run together, as for `fit_counts`. If it is given, the method
            `robust` widens the intervals for drift between blocks.
        key: Any text, which goes into the seed of the random numbers.

    Returns:
        A `Fit` whose estimates are posterior means on the fitted axis, with central intervals.
        Goodness of fit, outliers and the test of a slope are those of the maximum-likelihood fit.

    Raises:
        InputError: For malformed counts, and for a draw that is not finite, slopes the wrong way or
            has a negative lapse rate.
    """
    counts = Counts.checked(level, n_correct, n_trials, block, options)
    draws = np.array(np.broadcast_arrays(log_location, slope, lapse), dtype=float)
    possible = (draws[1] * options.sign > 0) & (draws[2] >= 0)
    if not (possible.all() and np.isfinite(draws).all()):
        raise InputError(
            "Every draw must be finite, with a lapse rate of 0 or more. Its slope must be positive "
            "for a rising function, and negative for a falling one."
        )
    curves = Curve(draws[0], draws[1], draws[2], options)
    return _fit(counts, options, key, partial(estimators.from_draws, curves))


def sensitivity(fit: Fit) -> dict[float, Estimate]:
    """Wichmann and Hill's sensitivity analysis: how much wider might the intervals have been?

    A bootstrap takes the fitted function for the truth. Here the binomial bootstrap is repeated
    from eight other plausible functions, on the 68% likelihood contour of location and slope.

    Args:
        fit: The fitted function to examine.

    Returns:
        An `Estimate` of the threshold for each criterion, in the unit of the levels. Its value is
        that of `fit`. Each limit lies as far from it as the furthest among the nine intervals. A
        threshold whose status is not `ok` stays NaN.
    """
    if not fit.replicates:
        return dict(fit.thresholds)
    options = fit.options
    fitter, best = best_fit(fit.data, options)
    rng = fit.data.generator(options.seed, "sensitivity")
    intervals = {c: [own.interval(options.confidence)] for c, own in fit.replicates.items()}
    for origin in fitter.contour(best):
        bootstrap = Bootstrap(fitter, origin, rng)
        for criterion, found in intervals.items():
            found.append(bootstrap.threshold(criterion).interval(options.confidence))
    worst = dict(fit.thresholds)
    for criterion, found in intervals.items():
        value, low, high = np.array(found).T
        limits = value[0] + np.array([0, (low - value).min(), (high - value).max()])
        worst[criterion] = Estimate(*to_level(limits, options).tolist())
    return worst


def best_fit(counts: Counts, options: Options) -> tuple[Fitter, Curve]:
    """Find the curve that makes the answers most probable. Return its `Fitter`, and the curve.

    The lapse rate is first held below its usual upper limit, by default 5%. A higher limit is used
    only if the options allow one, and the curve then fits clearly better.
    """
    _, usual, *raised = options.lapse_limits
    fitter = Fitter(counts, replace(options, max_lapse=usual))
    curve = fitter.fit()
    return (raised and with_more_lapses(fitter, curve, raised[0], AS_GOOD)) or (fitter, curve)


def _fit(counts: Counts, options: Options, key: str, estimator: Estimator) -> Fit:
    """Find the best curve, test how well it fits, and read off its thresholds and slopes.

    `estimator` is the fitting method, which supplies the intervals. If the data cannot give a
    curve, the result has none, and its status says why.
    """
    if (status := status_of_counts(counts, options)) != "ok":
        return _without_curve(counts, options, status)
    fitter, best = best_fit(counts, options)
    deviance = fitter.deviance(best.psi(fitter.x))
    if (status := status_of_shape(fitter, deviance)) != "ok":
        return replace(_without_curve(counts, options, status), deviance=deviance)

    rng = counts.generator(options.seed, key)
    bootstrap = Bootstrap(fitter, best, rng)
    goodness = goodness_of_fit(best, bootstrap)
    best_by_likelihood = MaximumLikelihood(bootstrap, goodness, options)
    source = estimator(best_by_likelihood, rng)
    if not source:
        return replace(_without_curve(counts, options, "step"), deviance=deviance)
    curve = source.curve
    dispersions = (BINOMIAL, BINOMIAL)
    if options.method == "robust":
        # Intervals are widened if the data points scatter about the curve more than chance would
        # make them. A staircase procedure leaves too few trials in each point to show that.
        rows = BINOMIAL if is_staircase(fitter) else goodness.dispersion
        # Intervals are also widened if the threshold drifts between blocks. Some drift appears by
        # chance alone. Widening for that too helps bootstrap intervals, which tend to be too
        # narrow. A posterior's intervals are not, so for them the chance part is taken off first.
        drift = block_dispersion(fitter, curve)
        dispersions = (rows, drift if source is bootstrap else drift.beyond_chance())

    freed = freed_curve(fitter, best)
    statuses, valid = {}, {}
    slopes = dict.fromkeys(options.criteria, NO_ESTIMATE)
    for criterion in options.criteria:
        threshold = replace(source.threshold(criterion), dispersions=dispersions)
        statuses[criterion] = status_of_threshold(fitter, criterion, curve, threshold, freed)
        if statuses[criterion] == "ok":
            valid[criterion] = threshold
            log_slope = replace(source.log_steepness(criterion), dispersions=dispersions)
            slopes[criterion] = _slope_estimate(best_by_likelihood, log_slope, threshold)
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


def _threshold_estimates(
    thresholds: Mapping[float, Replicates], options: Options
) -> dict[float, Estimate]:
    """The threshold and its interval at each criterion, converted to the unit of the levels.

    On a rising curve the 90% threshold lies above the 75% one, so neither end of its interval
    should lie below the same end of the 75% interval. Where that would happen, the intervals are
    widened until those ends meet.
    """
    criteria = sorted(thresholds, reverse=options.sign < 0)
    intervals = [thresholds[criterion].interval(options.confidence) for criterion in criteria]
    value, low, high = np.reshape(intervals, (-1, 3)).T
    low, high = np.minimum.accumulate(low[::-1])[::-1], np.maximum.accumulate(high)
    levels = to_level(np.column_stack([value, low, high]), options).tolist()
    return {criterion: Estimate(*row) for criterion, row in zip(criteria, levels, strict=True)}


def _slope_estimate(
    best: MaximumLikelihood, log_slope: Replicates, threshold: Replicates
) -> Estimate:
    """How steep the curve is at a threshold, with its interval.

    The interval extends to infinity if the data cannot rule out a sudden jump in performance. That
    is so if a jump fits about as well as the curve, or if the steepest plausible curve could make
    its whole rise between the two tested levels on either side of the threshold.
    """
    fitter = best.bootstrap.fitter
    value, low, high = log_slope.interval(fitter.options.confidence)
    above = max(int(np.searchsorted(fitter.tested, threshold.value)), 1)
    is_unresolved = high > -np.log(fitter.tested[above] - fitter.tested[above - 1])
    if is_unresolved or best.gain_over_step < AS_GOOD:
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
