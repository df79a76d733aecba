import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from analysis.psychometric.fitting import fit_adaptive
from experiment.study.conditions import PAPER_LEVELS
from experiment.tasks.discrimination.placement import EASY_EVERY, Placer
from lab_common.psychometric.curve import Weibull
from lab_common.psychometric.options import CRITERIA, Options
from lab_common.psychometric.prior import placement_prior

USUAL = Options()


def posterior_draws(level, n_correct, n_trials, draws, rng):
    x, options = np.log(level), Options(bootstrap=draws)
    return placement_prior(x[0], x[-1]).posterior_draws(x, n_correct, n_trials, options, rng)


@given(st.floats(0.01, 10), st.floats(0.5, 8), st.floats(0, 0.05), st.sampled_from(CRITERIA))
def test_a_threshold_is_where_the_function_reaches_the_criterion(scale, slope, lapse, criterion):
    observer = Weibull(scale, slope, lapse)
    assert observer.proportion_correct(observer.threshold(criterion)) == pytest.approx(criterion)


@given(st.lists(st.booleans(), min_size=1, max_size=EASY_EVERY - 1))
def test_each_level_minimises_the_expected_variance_by_its_definition(answers):
    placer = Placer(PAPER_LEVELS, Options(max_lapse=0.05))
    curves = placer.grid.curves
    location, slope, lapse = map(
        np.ravel, np.broadcast_arrays(curves.location, curves.slope, curves.lapse)
    )
    grid, weight = (
        Weibull(np.exp(location), slope, lapse),
        stats.norm.pdf(np.log(slope / 2.2), 0, 0.6),
    )
    for correct in answers:
        placer.update(level := placer.choose().item(), correct)
        weight = weight * abs(grid.proportion_correct(level) - (not correct))

    def expected_variance(level):
        p = grid.proportion_correct(level)
        return sum(
            after.sum() * np.cov(np.log(grid.threshold(criterion)), aweights=after, ddof=0)
            for after in (weight * p, weight * (1 - p))
            for criterion in CRITERIA
        )

    best = min(map(expected_variance, placer.levels))
    assert expected_variance(placer.choose().item()) == pytest.approx(best)


@given(st.lists(st.floats(0.001, 9), min_size=1, max_size=8), st.lists(st.booleans(), max_size=40))
def test_levels_never_leave_the_range_that_was_checked_for_clipping(levels, answers):
    placer = Placer(levels, USUAL)
    for correct in answers:
        level = placer.choose().item()
        assert min(levels) <= level <= max(levels)
        placer.update(level, correct)


@pytest.mark.parametrize("trials", [8, 48, 2000])
def test_the_posterior_matches_importance_sampling_from_the_prior(trials):
    rng, level = np.random.default_rng(0), np.array(PAPER_LEVELS)
    n = np.full(8, trials)
    k = rng.binomial(n, Weibull(0.4, 2, 0.02).proportion_correct(level))
    size = 600_000  # from the prior, as the manual describes it
    scale = np.exp(rng.uniform(np.log(0.05 / 3), np.log(2.5 * 3), size))
    slope = 2.2 * np.exp(0.6 * stats.truncnorm.rvs(-2.5, 2.5, size=size, random_state=rng))
    lapse = np.where(
        rng.random(size) < 0.85, rng.uniform(0, 0.05, size), rng.uniform(0.05, 0.2, size)
    )
    sample = Weibull(scale, slope, lapse)
    p = sample.proportion_correct(level[:, None])
    log_weight = k @ np.log(p) + (n - k) @ np.log1p(-p)
    weight, values = np.exp(log_weight - log_weight.max()), np.log(sample.threshold(0.75))
    draws = posterior_draws(level, k, n, 20_000, rng).threshold(0.75)
    assert draws.mean() == pytest.approx(np.average(values, weights=weight), abs=0.2 * draws.std())
    assert draws.var() == pytest.approx(np.cov(values, aweights=weight, ddof=0), rel=0.25)


@pytest.mark.parametrize(("lapse", "max_lapse"), [(0.02, None), (0.15, None), (0.06, 0.1)])
def test_the_placer_and_its_fit_have_one_posterior(lapse, max_lapse):
    options = Options(max_lapse=max_lapse, criteria=(0.75,))
    placer, observer = Placer(PAPER_LEVELS, options), Weibull(0.3, 2, lapse)
    (k,), (n,) = placer.simulate_trials(observer.proportion_correct, 128, np.random.default_rng(0))
    fitted = fit_adaptive(placer.levels, k, n, options)
    expected = placer._posterior[0] @ placer._log_thresholds[0]
    assert fitted.curve.threshold(0.75) == pytest.approx(expected, abs=0.05)


def test_half_the_trials_give_a_smaller_error_than_the_fixed_levels():
    rng, n = np.random.default_rng(0), np.full((150, 8), 48)
    observers = Weibull(*(rng.uniform(*span, 150) for span in ((0.2, 1), (1.5, 3), (0, 0.04))))

    def rms_error(level, n_correct, n_trials):
        found = [
            np.median(posterior_draws(level[n > 0], k[n > 0], n[n > 0], 500, rng).threshold(0.9))
            for k, n in zip(n_correct, n_trials, strict=True)
        ]
        return np.sqrt(np.mean((found - np.log(observers.threshold(0.9))) ** 2))

    placer, level = Placer(PAPER_LEVELS, USUAL, 150), np.array(PAPER_LEVELS)
    adaptive = rms_error(
        placer.levels, *placer.simulate_trials(observers.proportion_correct, 192, rng)
    )
    fixed = rms_error(level, rng.binomial(n, observers.proportion_correct(level[:, None]).T), n)
    assert adaptive < fixed
