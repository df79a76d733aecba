"""The population model, against formulas and against observers whose truth is known."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

from analysis.psychometric import Options, fit, fit_groups, tabulate
from analysis.psychometric.evidence import Evidence
from analysis.psychometric.likelihood_grid import LikelihoodGrids, shared_grids
from analysis.psychometric.observer_posteriors import Likelihoods, posterior_moments
from analysis.psychometric.pooling import DIFFERENCE, compare, holm
from analysis.psychometric.population import fit_population


def pooled_of(level, p, trials, rng, **options):
    """`p` is (observers, 2 conditions, blocks, levels). The second condition is the reference."""
    who, condition, block, at = np.indices(p.shape).reshape(4, -1)
    counts = pd.DataFrame({"who": who, "condition": condition, "block": block, "level": level[at]})
    counts = counts.assign(n_correct=rng.binomial(trials, p.ravel()), n_trials=trials)
    options = Options(bootstrap=199, **options)
    return tabulate(
        fit_groups(counts, ["who", "condition"], options, ("condition", 1)), "condition"
    )


def test_with_equal_normal_likelihoods_it_is_the_paired_t_test():
    thresholds = np.array([[0.9, 0.1, 0.7, 1.2, 0.4], [0.1, -0.3, 0.4, 0.2, 0.3]])
    t, w = np.linspace(-3, 4, 141), np.linspace(-1, 3, 21)
    likelihoods = stats.norm.pdf(t[:, None], thresholds[..., None, None], 0.1) * stats.norm.pdf(
        w, 1
    )
    pair = (LikelihoodGrids(t[None], w[None], own, np.array([[-1, 2]])) for own in likelihoods)
    mean, test = fit_population(list(pair)).means(DIFFERENCE[None]), stats.ttest_rel(*thresholds)
    assert mean.value == pytest.approx(np.subtract(*thresholds).mean())
    assert (mean.p_population, mean.dof) == pytest.approx((test.pvalue, test.df), rel=1e-4)
    assert mean.own_error == pytest.approx(0.1 * np.sqrt(2 / 5), rel=1e-4)


def test_thresholds_out_of_range_bring_no_bias_and_honest_intervals(levels, weibull):
    rng, count = np.random.default_rng(0), 1600
    scale, slope = rng.lognormal(np.log(0.9), 0.3, (count, 1)), rng.uniform(1.5, 3, (count, 1))
    elevated = scale * rng.lognormal(np.log(1.94), 0.15, (count, 1))
    trials = np.full((count, 8), 48)
    k = (rng.binomial(trials, weibull(levels, own, slope)) for own in (elevated, scale))
    pair = [shared_grids(levels, own, trials, 0.9, Options()) for own in k]
    errors, covered = [], []
    for study in np.arange(count).reshape(-1, 8):
        own = [replace(s, likelihood=s.likelihood[study]) for s in pair]
        mean = fit_population(own).means(DIFFERENCE[None])
        errors.append(mean.value - np.log(1.94))
        covered.append(mean.shifted(-np.log(1.94)).p_population > 0.32)
    assert abs(np.mean(errors)) < 0.02
    assert 0.62 < np.mean(covered) < 0.78


def test_the_populations_interval_is_never_the_narrower(levels, weibull):
    p = np.broadcast_to(weibull(levels, np.array([0.6, 0.3])[:, None, None]), (3, 2, 1, 8))

    class Alike:
        binomial = staticmethod(lambda n, p: np.round(n * p))

    for method in ("robust", "paper"):
        pooled = pooled_of(levels, p, 48, Alike, method=method).pooled
        assert (pooled.within_ci_high / pooled.within_ci_low > 1.1).all()
        assert pooled.ci_low.equals(pooled.within_ci_low)
        assert pooled.ci_high.equals(pooled.within_ci_high)
        assert (pooled.p_between >= pooled.p_elevation).all()


def test_drift_widens_the_interval_for_these_observers(levels, weibull):
    rng, widths = np.random.default_rng(2), []
    for drift in (0, 0.4):
        p = weibull(levels, 0.4 * rng.lognormal(0, drift, (6, 2, 6, 1)))
        pooled = pooled_of(levels, p, 24, rng).pooled.iloc[0]
        widths.append(np.log(pooled.within_ci_high / pooled.within_ci_low) / 2)
    drift_alone = 0.4 * np.sqrt(2 / 36)
    assert widths[1] == pytest.approx(np.hypot(widths[0], drift_alone), rel=0.25)


@pytest.mark.parametrize(
    ("options", "floor", "cdf"),
    [
        ({"sigmoid": "normal", "yes_no": True, "criteria": (0.5,)}, 0.02, special.ndtr),
        ({"sigmoid": "logistic", "alternatives": 4, "direction": "falling"}, 0.25, special.expit),
        ({"sigmoid": "normal", "lapse": 0.02}, 0.5, special.ndtr),
    ],
)
@pytest.mark.parametrize("trials", [40, 40_000])
def test_on_a_linear_scale_conditions_are_compared_by_their_difference(options, floor, cdf, trials):
    rng, level = np.random.default_rng(3), np.linspace(-4000, 4000, 9)
    middle = rng.normal(-600, 500, (5, 1, 1, 1)) + np.array([800, 0])[:, None, None]
    sign = -1 if "direction" in options else 1
    p = floor + (0.98 - floor) * cdf(sign * (level - middle) / 900)
    tables = pooled_of(level, p, trials, rng, **options)
    pooled, noise = tables.pooled.iloc[0], 1000 / np.sqrt(trials)
    assert "elevation" not in {*tables.pooled, *tables.thresholds}
    assert pooled.difference == pytest.approx(800, abs=3 * noise)
    assert 0.3 * noise < (pooled.within_ci_high - pooled.within_ci_low) / 2 < 1.5 * noise
    assert tables.contrasts.difference[0] == pooled.difference
    assert tables.thresholds.query("condition == 1").difference.dropna().eq(0).all()


def test_a_bound_reaches_into_the_levels_as_far_as_the_profile_likelihood_does(levels):
    k = np.array([24, 24, 24, 24, 25, 26, 29, 35])
    evidence = Evidence.of(fit(levels, k, [48] * 8, Options(bootstrap=199, lapse=0)))[0.75]
    threshold, slope = np.meshgrid(np.linspace(1, 5, 400), np.geomspace(0.3, 10, 200))
    psi = 1 - 0.5 * 0.5 ** ((levels[:, None, None] / threshold) ** slope)
    profile = stats.binom.logpmf(k[:, None, None], 48, psi).sum(axis=0).max(axis=0)
    limit = threshold[0, profile > profile.max() - 0.5].min()
    assert (evidence.status, limit < 2.4) == ("above_range", True)
    assert np.exp(evidence.limits(0.68)) == pytest.approx([limit, np.inf], rel=0.03)


def test_a_function_whose_foot_alone_was_seen_is_not_extrapolated(levels, weibull):
    p = np.broadcast_to(weibull(levels, np.array([7, 0.5])[:, None, None]), (3, 2, 1, 8))
    pooled = pooled_of(levels, p, 1000, np.random.default_rng(4), criteria=(0.75,)).pooled
    assert pooled.status.tolist() == ["above_range"]


def test_holm_steps_down_and_skips_what_was_not_tested():
    corrected = holm(np.array([0.04, np.nan, 0.01, 0.03, 0.6]))
    assert corrected == pytest.approx([0.09, np.nan, 0.04, 0.09, 0.6], nan_ok=True)


@settings(max_examples=12)
@given(st.integers(0, 10**6), st.sampled_from(["weibull", "normal"]), st.sampled_from([1, 8, 500]))
def test_any_counts_give_ordered_limits_and_the_inverse_when_swapped(seed, sigmoid, trials):
    """Observers may be blind, perfect or step-like, each on levels of their own with a blank."""
    rng, options, pairs = np.random.default_rng(seed), Options(sigmoid=sigmoid, bootstrap=199), []
    for _ in range(rng.integers(2, 4)):
        level = np.array([0, *np.geomspace(1, rng.uniform(1.5, 50), 5)])
        scale, slope = rng.lognormal(1, 2, (2, 1)), rng.lognormal(1, 1, (2, 1))
        k = rng.binomial(trials, 0.5 + 0.5 * special.expit(slope * np.log(level / scale + 1e-9)))
        pairs.append([Evidence.of(fit(level, own, [trials] * 6, options))[0.75] for own in k])
    found, swapped = (compare([p[::way] for p in pairs], 0.75, options) for way in (1, -1))
    assert not found.population.low > found.own.low
    assert not found.own.low > found.own.high
    assert not found.own.high > found.population.high
    if found.status == swapped.status == "ok":
        assert found.own.value == pytest.approx(-swapped.own.value, abs=np.ptp(found.own) / 4)


def test_many_lapses_in_one_condition_are_allowed_for_in_the_other(levels, weibull):
    """In the hard condition, nothing shows whether errors at the top are lapses."""

    def evidence(scale):
        n_correct = np.round(96 * weibull(levels, scale, lapse=0.15))
        return Evidence.of(fit(levels, n_correct, [96] * 8, options))[0.75]

    options = Options(bootstrap=199)
    hard, easy = evidence(1.4), evidence(0.2)
    assert easy.is_careless and not hard.is_careless
    known, unknown = (
        compare(
            [(hard, replace(easy, is_careless=flag, grid=lambda _: easy.grid(True)))] * 8,
            0.75,
            options,
        ).own.value
        for flag in (True, False)
    )
    assert abs(known - np.log(7)) < abs(unknown - np.log(7)) - 0.02


def test_an_observers_posterior_is_that_of_summing_over_the_whole_grid(levels, weibull):
    """The second threshold lies above the levels, where the likelihood is far from normal."""
    trials = np.full((1, 8), 48)
    k = [np.round(trials * weibull(levels, scale)) for scale in (1.0, 4.0)]
    first, second = (shared_grids(levels, own, trials, 0.75, Options()) for own in k)
    mean, covariance = np.array([-0.3, 0.8, 0.7, 0.6]), np.diag([0.1, 0.16, 0.09, 0.09])
    covariance[0, 1] = covariance[1, 0] = 0.08
    axes = first.threshold, second.threshold, first.log_slope, second.log_slope
    places = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, 4)
    weight = np.einsum("ac,bd->abcd", first.likelihood[0], second.likelihood[0]).ravel()
    weight *= stats.multivariate_normal.pdf(places, mean, covariance)

    data = Likelihoods.of([first, second], np.ones((1, 2), dtype=bool))
    (offset,), (spread,) = posterior_moments(data, mean, covariance)
    assert mean + offset == pytest.approx(np.average(places, 0, weight), abs=0.002)
    assert spread == pytest.approx(np.cov(places.T, aweights=weight, ddof=0), abs=0.001)
