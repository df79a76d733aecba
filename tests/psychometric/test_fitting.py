import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from analysis.psychometric import (
    Fit,
    Options,
    fit,
    fit_from_posterior,
    p_elevation,
    sensitivity,
    threshold_elevation,
)
from analysis.psychometric.plots import draw_diagnostics
from lab_common.errors import InputError
from lab_common.plotting import save_figure

K, N = [24, 25, 27, 33, 41, 47, 48, 47], [48] * 8
CDFS = {"weibull": stats.gumbel_l, "logistic": stats.logistic, "normal": stats.norm}


def width(estimate):
    return np.log(estimate.high / estimate.low)


@pytest.mark.parametrize("sigmoid", CDFS)
@pytest.mark.parametrize("scale", ["log", "linear"])
@pytest.mark.parametrize(("direction", "alternatives"), [("rising", 2), ("falling", 4)])
def test_known_functions_are_recovered(sigmoid, scale, direction, alternatives):
    options = Options(sigmoid=sigmoid, scale=scale, direction=direction, alternatives=alternatives)
    x, slope, guess = np.linspace(-3, 3, 11), 1.5 * options.sign, 1 / alternatives
    k = np.round(1e5 * (guess + (0.97 - guess) * CDFS[sigmoid].cdf(slope * (x - 0.2))))
    as_level = np.exp if scale == "log" else np.asarray
    found = fit(as_level(x), k, [100_000] * 11, options)
    assert found.lapse == pytest.approx(0.03, abs=1e-4)
    for criterion in options.criteria:
        z = CDFS[sigmoid].ppf((criterion - guess) / (0.97 - guess))
        value, low, high = found.thresholds[criterion]
        assert low < value < high
        assert value == pytest.approx(as_level(0.2 + z / slope), abs=1e-3)
        assert found.predict(value) == pytest.approx(criterion)
        value, low, high = found.slopes[criterion]
        assert low < value < high
        assert value == pytest.approx((0.97 - guess) * slope * CDFS[sigmoid].pdf(z), rel=1e-3)


@pytest.mark.parametrize(("guess", "lapse"), [(None, None), (0.2, None), (None, 0.03), (0.2, 0.1)])
def test_yes_no_functions_are_recovered(guess, lapse):
    x, true_lapse = np.linspace(-4, 4, 11), lapse or 0.03
    floor = guess or true_lapse
    span = 1 - floor - true_lapse
    k = np.round(1e5 * (floor + span * stats.norm.cdf(x, 0.4, 1.2)))
    found = fit(
        x, k, [100_000] * 11, Options(sigmoid="normal", yes_no=True, guess=guess, lapse=lapse)
    )
    assert found.lapse == pytest.approx(true_lapse, abs=1e-4)
    for criterion in (0.5, 0.75):
        value, low, high = found.thresholds[criterion]
        assert low < value < high
        assert value == pytest.approx(
            stats.norm.ppf((criterion - floor) / span, 0.4, 1.2), abs=1e-3
        )


@pytest.mark.parametrize("factor", [1, 1.05])
def test_equal_counts_never_share_their_resamples(levels, factor):
    one, reference = fit(factor * levels, K, N), fit(levels, K, N)
    elevation = threshold_elevation(one, reference, 0.75)
    assert width(elevation) == pytest.approx(2**0.5 * width(one.thresholds[0.75]), rel=0.15)
    assert p_elevation(one, reference, 0.75) > 0.5


@pytest.mark.parametrize(
    ("k", "status"),
    [
        ([48] * 8, "all_correct"),
        ([24, 22, 27, 25, 21, 26, 24, 25], "at_chance"),
        ([0, 0, 2, 10, 24, 40, 48, 48], "below_chance"),
        ([36, 38, 35, 36, 37, 34, 36, 37], "flat"),
        (K[::-1], "wrong_direction"),
        ([12, 13, 14, 22, 35, 45, 48, 47], "below_chance"),
        ([24, 26, 30, 38, 45, 47, 48, 0], "below_chance"),
        ([24, 26, 30, 35, 34, 35, 34, 35], "lapse_bound"),
        ([24, 24, 24, 24, 24, 26, 29, 34], "above_range"),
        ([44, 45, 47, 48, 48, 48, 48, 48], "below_range"),
        ([40, 22, 47, 22, 48, 24, 44, 41], "flat"),
    ],
)
def test_unsound_data_get_a_status_and_no_numbers(levels, k, status):
    found = fit(levels, k, N)
    assert found.status == status
    assert np.isnan([*found.thresholds[0.75], *found.slopes[0.75]]).all()
    assert np.isnan(threshold_elevation(fit(levels, K, N), found, 0.75)).all()
    assert np.isnan(p_elevation(found, fit(levels, K, N), 0.75))
    assert np.isnan(sensitivity(found)[0.75]).all()


@pytest.mark.parametrize("level", [[], [1, 1, 1], [0, 1, 2]])
def test_too_few_levels(level):
    assert fit(level, [25, 35, 45][: len(level)], [48] * len(level)).status == "too_few_levels"


def test_a_chance_dip_at_one_level_is_no_fault(levels):
    k = np.array([13, 27, 21, 40, 46, 48, 48, 48])
    by_block = np.concatenate([(k + block) // 6 for block in range(6)])
    assert fit(np.tile(levels, 6), by_block, [8] * 48, block=np.repeat(range(6), 8)).status == "ok"


def test_each_criterion_has_its_own_status(levels):
    found = fit(levels, [24, 24, 25, 26, 28, 32, 37, 41], N)
    assert [found.status_at(c) for c in (0.75, 0.9)] == ["ok", "above_range"]
    assert found.status == "above_range"
    assert np.isfinite(found.thresholds[0.75]).all()


@pytest.mark.parametrize("k", [[24] * 4 + [48] * 4, [22, 25, 27, 26, 48, 48, 47, 48]])
def test_a_step_has_an_interval_across_its_gap(levels, k):
    assert fit(levels, k, N, Options(method="paper")).status == "step"
    found = fit(levels, k, N).thresholds[0.75]
    assert levels[3] < found.low < found.value < found.high < levels[4]
    assert width(found) > 0.3 * np.log(levels[4] / levels[3])


def test_a_criterion_over_the_ceiling_is_not_reached(levels):
    found = fit(levels, [24, 26, 34, 39, 38, 40, 39, 38], N, Options(max_lapse=0.25))
    assert found.status_at(0.9) == "not_reached"


@settings(max_examples=100)
@given(st.integers(0, 9999), st.sampled_from(["robust", "paper"]), st.booleans())
def test_the_intervals_of_two_criteria_never_cross(seed, method, falling):
    rng, level = np.random.default_rng(seed), np.geomspace(0.1, 2, 8)
    k = rng.binomial(16, 0.98 - 0.48 * np.exp(-((level / 0.5) ** 4)))
    direction = "falling" if falling else "rising"
    options = Options(method=method, direction=direction, confidence=0.95, bootstrap=199)
    found = fit(level**options.sign, k, [16] * 8, options).thresholds
    assert not (options.sign * np.subtract(found[0.9], found[0.75]) < 0).any()


def test_short_staircases_get_thresholds_with_honest_intervals(weibull):
    rng, hits = np.random.default_rng(0), []
    for _ in range(200):
        level, correct, run = [1.5], [], 0
        for _ in range(60):  # two down, one up, by 2 dB
            correct.append(rng.random() < weibull(level[-1], 0.5))
            run = run + 1 if correct[-1] else 0
            steps = 1 if run == 0 else -1 if run % 2 == 0 else 0
            level.append(round(level[-1] * 10 ** (steps / 10), 9))
        levels, of_trial = np.unique(np.round(level[:-1], 5), return_inverse=True)
        k, n = np.bincount(of_trial, correct), np.bincount(of_trial)
        _, low, high = fit(levels, k, n, Options(bootstrap=199)).thresholds[0.75]
        if np.isfinite(low):
            hits.append(low < 0.5 * np.log(0.48 / 0.23) ** 0.5 < high)
    assert len(hits) > 170
    assert 0.6 < np.mean(hits) < 0.78


@pytest.mark.parametrize("k", [K, [48] * 8, [24, 24, 25, 26, 28, 32, 37, 41]])
def test_a_fit_round_trips_through_strict_json(levels, k):
    found, other = fit(levels, k, N), fit(2 * levels, K, N)
    text = found.to_json()
    json.loads(text, parse_constant=pytest.fail)
    again = Fit.from_json(text)
    assert again.to_json() == text
    assert again.options == found.options
    np.testing.assert_array_equal(again.predict(levels), found.predict(levels))
    for result in (lambda f: threshold_elevation(f, other, 0.75), lambda f: sensitivity(f)[0.75]):
        np.testing.assert_array_equal(result(again), result(found))


def test_a_slope_that_the_levels_cannot_resolve_has_no_upper_limit(levels):
    k = [24, 24, 24, 36, 48, 48, 48, 48]
    robust, paper = fit(levels, k, N), fit(levels, k, N, Options(method="paper"))
    assert robust.slopes[0.75].high == np.inf
    assert width(robust.thresholds[0.9]) > 2 * width(paper.thresholds[0.9])


@given(st.floats(0.003, 0.1), st.integers(0, 999))
def test_levels_crowded_at_one_end_of_a_linear_axis(threshold, seed):
    level = np.geomspace(0.001, 1, 10)
    psi = 0.5 + 0.48 * stats.norm.cdf(4 * (level / threshold - 1))
    k = np.random.default_rng(seed).binomial(48, psi)
    found = fit(level, k, [48] * 10, Options(sigmoid="normal", bootstrap=199))
    of_truth = 2 * (stats.binom.logpmf(k, 48, k / 48) - stats.binom.logpmf(k, 48, psi)).sum()
    assert found.deviance <= of_truth


def test_a_blank_level_is_at_chance_and_moves_nothing(levels):
    found = fit([0, *levels], [30, *K], [48, *N])
    assert found.predict(0) == pytest.approx(0.5)
    without = fit(levels, K, N).thresholds[0.75].value
    assert found.thresholds[0.75].value == pytest.approx(without, rel=1e-4)


@settings(max_examples=150)
@given(
    st.lists(
        st.tuples(st.sampled_from([0, 1e-3, 0.1, 0.1001, 0.5, 1, 3, 1e3]), st.integers(0, 60)),
        max_size=10,
    ),
    st.builds(
        Options,
        sigmoid=st.sampled_from(list(CDFS)),
        direction=st.sampled_from(["rising", "falling"]),
        yes_no=st.booleans(),
        guess=st.sampled_from([None, None, 0, 0.3]),
        lapse=st.sampled_from([None, None, 0, 0.25]),
        max_lapse=st.sampled_from([0.05, 0, 0.25]),
        method=st.sampled_from(["robust", "robust", "paper", "bayes"]),
        bootstrap=st.just(199),
    ),
    st.integers(0, 999),
)
def test_no_counts_crash_and_only_sound_thresholds_have_numbers(rows, options, seed):
    level, n = np.array(sorted(rows)).reshape(-1, 2).T
    rng = np.random.default_rng(seed)
    psi = np.sort(rng.uniform(options.chance - 0.1, 1.2, n.size)).clip(0, 1)[:: options.sign]
    found = fit(level, rng.binomial(n.astype(int), psi), n, options)
    for criterion, (value, low, high) in found.thresholds.items():
        assert (low <= value <= high) == (found.status_at(criterion) == "ok")


@given(st.floats(1e-6, 1e6), st.sampled_from(["log", "linear"]))
def test_the_unit_of_the_levels_does_not_matter(unit, scale):
    level, options = np.arange(1, 9), Options(scale=scale)
    plain, scaled = (fit(level * factor, K, N, options) for factor in (1, unit))
    value, *limits = np.divide(scaled.thresholds[0.9], unit)
    assert value == pytest.approx(plain.thresholds[0.9].value, rel=1e-5)
    assert limits == pytest.approx(list(plain.thresholds[0.9][1:]), rel=0.02)


@pytest.mark.parametrize(
    "arguments",
    [
        ([1, 2], [1], [2]),
        ([1], [3], [2]),
        ([1], [0.5], [2]),
        ([np.nan], [1], [2]),
        ([-1], [1], [2]),
        (range(4000), [1] * 4000, [1] * 4000),
    ],
)
def test_malformed_counts_are_refused(arguments):
    with pytest.raises(InputError):
        fit(*arguments)


def test_seed_and_key_choose_the_resamples(levels):
    first = fit(levels, K, N).thresholds
    assert fit(levels[::-1], K[::-1], N).thresholds == first
    assert fit(levels, K, N, Options(seed=1)).thresholds != first
    assert fit(levels, K, N, key="other").thresholds != first


@pytest.mark.parametrize("unsteadiness", ["none", "rows", "drift"])
def test_robust_intervals_stay_honest_where_binomial_ones_do_not(levels, weibull, unsteadiness):
    rng, hits = np.random.default_rng(0), {"robust": [], "paper": []}
    block, level = np.repeat(np.arange(6), 8), np.tile(levels, 6)
    for _ in range(300):
        if unsteadiness == "drift":  # which leaves the 75% point of the mean function within 2%
            shifts = np.exp(rng.normal(0, 0.35, 6))[block]
            rows = (level, rng.binomial(8, weibull(level * shifts, 0.5)), [8] * 48)
        else:
            p = weibull(levels, 0.5)
            p = rng.beta(24 * p, 24 * (1 - p)) if unsteadiness == "rows" else p
            rows, block = (levels, rng.binomial(48, p), N), None
        for method, found in hits.items():
            one = fit(*rows, Options(method=method, bootstrap=199, criteria=(0.75,)), block=block)
            _, low, high = one.thresholds[0.75]
            found += [low < 0.5 * np.log(0.48 / 0.23) ** 0.5 < high] * (one.status == "ok")
    assert 0.58 < np.mean(hits["robust"]) < 0.78
    assert unsteadiness == "none" or np.mean(hits["paper"]) < 0.55


def test_learning_shows_in_r_kd(levels, weibull):
    block, level = np.repeat(np.arange(6), 8), np.tile(levels, 6)
    k = np.round(40 * weibull(level, 0.8 * 0.8**block))
    found = fit(level, k, [40] * 48, block=block)
    assert found.r_kd > 0.5
    assert found.p_r_kd < 0.01
    assert fit(level, k, [40] * 48, block=-block).r_kd == pytest.approx(-found.r_kd)


def test_sensitivity_widens_an_interval_moderately(levels):
    found = fit(levels, K, N, Options(method="paper"))
    for criterion, worst in sensitivity(found).items():
        own = found.thresholds[criterion]
        assert worst.low < own.low < worst.value < own.high < worst.high
        assert width(worst) < 2 * width(own)


@pytest.mark.parametrize("scale", ["log", "linear"])
def test_an_elevations_p_agrees_with_its_interval(scale):
    level, options = np.arange(1, 9), Options(scale=scale)
    one, reference = fit(1.15 * level, K, N, options, key="a"), fit(level, K, N, options)
    elevation = threshold_elevation(one, reference, 0.75)
    assert elevation.value == pytest.approx(1.15)
    assert width(elevation) == pytest.approx(2**0.5 * width(one.thresholds[0.75]), rel=0.15)
    edge = replace(options, confidence=1 - p_elevation(one, reference, 0.75))
    at_edge = threshold_elevation(replace(one, options=edge), reference, 0.75)
    assert at_edge.low == pytest.approx(1, abs=0.003)


def test_drift_between_blocks_widens_a_posteriors_interval(levels, weibull):
    level, block = np.tile(levels, 4), np.repeat(range(4), 8)
    k = np.round(48 * weibull(level, np.array([0.25, 0.6, 0.25, 0.6])[block]))
    draws = {"log_location": np.linspace(-1, -0.8, 200), "slope": 2.0, "lapse": 0.02}
    robust, paper = (
        fit_from_posterior(level, k, [48] * 32, Options(method=m), **draws, block=block)
        for m in ("robust", "paper")
    )
    assert np.ptp(robust.thresholds[0.75]) > 2 * np.ptp(paper.thresholds[0.75])


def test_posterior_draws_become_a_fit():
    rng = np.random.default_rng(0)
    level = np.geomspace(0.1, 2, 150)
    k = rng.binomial(2, 0.99 - 0.49 * np.exp(-((level / 0.5) ** 2)))
    spread = np.sort(rng.normal(0, 0.1, 5000))  # sorted draws must not correlate two fits

    def from_draws(alpha, key):
        draws = {"log_location": np.log(alpha) + spread, "slope": 2.0, "lapse": 0.0}
        return fit_from_posterior(level, k, [2] * 150, Options(), **draws, key=key)

    one, reference = from_draws(0.6, "a"), from_draws(0.4, "b")
    expected = 0.6 * np.log(2) ** 0.5 * np.exp([0, -0.1, 0.1])
    assert one.thresholds[0.75] == pytest.approx(expected, rel=0.015)
    expected = 1.5 * np.exp(np.array([0, -0.1, 0.1]) * 2**0.5)
    assert threshold_elevation(one, reference, 0.9) == pytest.approx(expected, rel=0.02)
    assert from_draws(9, "c").status == "above_range"


@pytest.mark.parametrize("k", [K, [48] * 8, [24, 24, 25, 26, 28, 32, 37, 41]])
def test_diagnostics_name_the_status_and_draw_only_sound_thresholds(levels, k, tmp_path):
    found = fit([0, *levels], [k[0], *k], [48, *N])
    figure = draw_diagnostics(found, "costs $1_ or $2")
    save_figure(figure, tmp_path / "fit", formats=["png"], dpi=40)
    words = " ".join(text.get_text() for text in [*figure.texts, *figure.axes[0].texts])
    assert (found.status in words) == (found.status != "ok")
    bars = [line for line in figure.axes[0].lines if line.get_marker() == "|"]
    drawn = sum(np.isfinite(bar.get_xdata()).all() for bar in bars)
    assert drawn == list(found.statuses.values()).count("ok")


@pytest.mark.parametrize("lapse", [0.02, 0.1, 0.15])
def test_careless_observers_get_the_right_threshold(levels, weibull, lapse):
    rng, options = np.random.default_rng(0), Options(bootstrap=199, criteria=(0.75,))
    truth = 0.35 * np.sqrt(-np.log(1 - 0.25 / (0.5 - lapse)))
    answers = rng.binomial(48, weibull(levels, 0.35, lapse=lapse), (200, 8))
    found = np.array([fit(levels, k, N, options).thresholds[0.75] for k in answers])
    assert np.exp(np.log(found[:, 0]).mean()) == pytest.approx(truth, rel=0.05)
    assert 0.6 < np.mean((found[:, 1] < truth) & (truth < found[:, 2])) < 0.8


def test_outliers_are_found_when_the_lapse_rate_is_fixed_at_zero():
    # With no lapses, the one error at the easiest level is extremely improbable. If the fitter
    # rounded that probability, it would start from the wrong curve and miss an outlier.
    level, k = np.geomspace(0.2, 3, 7), [0, 0, 0, 8, 40, 40, 39]
    options = Options(yes_no=True, lapse=0)
    whole = fit(level, k, [40] * 7, options)
    without = [fit(np.delete(level, i), np.delete(k, i), [40] * 6, options) for i in (4, 6)]
    assert all(whole.deviance - one.deviance > 6.63 for one in without)
    assert whole.outliers[[4, 6]].all()
