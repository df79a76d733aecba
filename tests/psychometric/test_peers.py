"""Against psignifit 2.5.6, the psignifit package and SciPy."""

import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import optimize, stats

from analysis.psychometric import Options, fit
from analysis.psychometric.bootstrap import Bootstrap, binomial_resamples
from analysis.psychometric.cross_check import psignifit_draws
from analysis.psychometric.goodness import jackknife_outliers
from analysis.psychometric.likelihood import Counts, Fitter


@pytest.fixture(scope="module")
def references(shared):
    """Each row of the peer's results, with our fit of the same data."""
    folder, pairs = shared / "psychometric", []
    for row in pd.read_csv(folder / "expected_psignifit256.csv").itertuples():
        data = pd.read_csv(folder / f"{row.dataset}.csv")
        if "observer" in data:
            data = data[(data.observer == row.observer) & (data.condition == row.condition)]
        # The peer's thresholds are where F, not ψ, reaches 0.5 and 0.8.
        criteria = tuple(0.5 + (0.5 - np.nan_to_num(row[10])) * f for f in (0.5, 0.8))
        options = Options(sigmoid=row.shape.lower(), method="paper", criteria=criteria)
        pairs.append((row, fit(data.level, data.n_correct, data.n_trials, options)))
    return pairs


def test_no_deviance_is_above_the_best_known(references):
    assert len(references) == 69
    for row, ours in references:
        best = np.nanmin([row.deviance, row.deviance_scipy_multistart])
        assert ours.deviance == pytest.approx(best, abs=0.01)


def test_thresholds_and_goodness_of_fit_match_where_the_peer_converged(references):
    converged = [
        (r, f) for r, f in references if f.status == "ok" and r.deviance < f.deviance + 0.005
    ]
    assert len(converged) > 50
    for row, ours in converged:
        values = [estimate.value for estimate in ours.thresholds.values()]
        assert values == pytest.approx([row.F50, row.F80], rel=0.005)
        assert (ours.r_pd, ours.r_kd) == pytest.approx((row.r_pd, row.r_kd), abs=0.015)
        assert 1 - ours.p_deviance == pytest.approx(row.cpe_deviance, abs=0.04)
        assert ours.p_r_kd / 2 == pytest.approx(min(row.cpe_r_kd, 1 - row.cpe_r_kd), abs=0.04)
        assert ours.p_r_pd / 2 == pytest.approx(min(row.cpe_r_pd, 1 - row.cpe_r_pd), abs=0.06)


def peer_definition(bootstrap, curve, f):
    """Replicates of F⁻¹(f), on the scale of the levels."""
    z = curve.sigmoid.quantile(f)
    gradient = np.array([1, -z / curve.slope**2, 0])
    return bootstrap._replicates(lambda c: c.location + z / c.slope, gradient)


def test_bca_limits_match_the_reference(references):
    errors = []
    for row, ours in references:
        if ours.status != "ok":
            continue
        fitter = Fitter(ours.data, ours.options)
        bootstrap = Bootstrap(fitter, ours.curve, np.random.default_rng(0))
        for f, low, high in ((0.5, row.F50_lo68, row.F50_hi68), (0.8, row.F80_lo68, row.F80_hi68)):
            limits = peer_definition(bootstrap, ours.curve, f).interval(0.68)[1:]
            limits = np.exp(limits) if ours.options.scale == "log" else np.array(limits)
            errors += list(abs(limits - [low, high]) / (high - low))
    assert np.median(errors) < 0.03
    assert np.quantile(errors, 0.95) < 0.12


@pytest.mark.skipif(not shutil.which("psignifit"), reason="Debian's psignifit is not installed")
def test_bca_gives_the_peers_limits_from_its_own_resamples(monkeypatch):
    level, k, n = np.arange(1.0, 9), [53, 55, 66, 71, 84, 93, 96, 98], np.full(8, 100)
    lines = [f"{x} {hits} 100" for x, hits in zip(level, k, strict=True)]
    lines += ["#shape logistic", "#n_intervals 2", "#matrix_format xrn", "#runs 1999"]
    lines += ["#cuts 0.5", "#conf 0.025 0.16 0.84 0.975", "#random_seed 1", "#verbose false"]
    lines += ["#write_r_sim -t -", "#write_th_lims -t -", ""]
    done = subprocess.run("psignifit", input="\n".join(lines), capture_output=True, text=True)
    resamples, limits = (
        np.loadtxt(part.splitlines()[1:], delimiter=",") for part in done.stdout.split("#")[1:]
    )
    drawn = resamples.T.astype(int, order="C")
    monkeypatch.setattr("analysis.psychometric.bootstrap.binomial_resamples", lambda *_: drawn)
    options = Options(sigmoid="logistic")
    fitter = Fitter(Counts.checked(level, k, n, None, options), options)
    curve = fitter.fit()
    ours = peer_definition(Bootstrap(fitter, curve, None), curve, 0.5)
    (_, low, high), (_, lowest, highest) = ours.interval(0.68), ours.interval(0.95)
    assert [lowest, low, high, highest] == pytest.approx(limits, abs=0.01)


@given(
    st.sampled_from(["weibull", "logistic", "normal"]),
    st.floats(0.2, 0.9),
    st.floats(1, 4),
    st.integers(0, 999),
)
def test_scipy_finds_no_better_fit(sigmoid, alpha, slope, seed):
    cdf = {"weibull": stats.gumbel_l, "logistic": stats.logistic, "normal": stats.norm}[sigmoid].cdf
    x, rng = np.log(np.geomspace(0.05, 2.5, 8)), np.random.default_rng(seed)

    def psi(p):
        return 0.5 + (0.5 - p[2]) * cdf(np.clip(p[1] * (x - p[0]), -30, 30))

    k = rng.binomial(48, psi((np.log(alpha), slope, 0.02)))
    options = Options(sigmoid=sigmoid, scale="log", method="paper", bootstrap=199)
    ours = fit(np.exp(x), k, [48] * 8, options)
    assume(ours.curve)
    bounds = [(-5, 3), (0.1, 30), (1e-9, 0.05)]
    best = min(
        optimize.minimize(lambda p: -stats.binom.logpmf(k, 48, psi(p)).sum(), s, bounds=bounds).fun
        for s in [(np.log(alpha), slope, 0.02), (-1, 8, 0.04)]
    )
    assert -stats.binom.logpmf(k, 48, ours.predict(np.exp(x))).sum() <= best + 1e-3


def test_resamples_are_binomial_and_independent():
    n, psi = np.array([1, 8, 48, 5000]), np.array([0.5, 0.99, 0.7, 0.6])
    k = binomial_resamples(n, psi, 20_000, np.random.default_rng(0))
    for row, trials, p in zip(k, n, psi, strict=True):
        values = np.arange(trials + 1)
        observed = np.searchsorted(np.sort(row), values, "right") / row.size
        assert abs(observed - stats.binom.cdf(values, trials, p)).max() < 0.012
    assert abs(np.corrcoef(k) - np.eye(4)).max() < 0.03


def test_outliers_are_the_rows_whose_removal_mends_the_fit():
    level, k, n = np.arange(1, 9), np.array([26, 28, 33, 38, 24, 46, 48, 49]), np.full(8, 50)
    whole = fit(level, k, n)
    falls = [whole.deviance - fit(*np.delete([level, k, n], i, 1)).deviance for i in range(8)]
    outliers = jackknife_outliers(Fitter(whole.data, whole.options), whole.deviance)
    assert outliers.tolist() == whole.outliers.tolist() == [fall > 6.63 for fall in falls]
    assert outliers[4]


@pytest.mark.parametrize("task", ["2AFC", "equal asymptote"])
@pytest.mark.parametrize("bound", [0.05, 0.2])
def test_our_coarse_grid_gives_the_posterior_of_psignifit_itself(task, bound):
    from psignifit import psignifit

    x, n = np.arange(1.0, 7), np.full(6, 40)
    k = [21, 23, 30, 36, 39, 39] if task == "2AFC" else [1, 6, 17, 31, 38, 39]
    options = Options(sigmoid="normal", yes_no=task != "2AFC", max_lapse=bound, bootstrap=9999)
    fitter = Fitter(Counts.checked(x, k, n, None, options), options)
    ours = psignifit_draws(fitter, np.random.default_rng(0))
    rows, bounds = np.column_stack([x, k, n]), {"lambda": (0.0, bound)}
    peer = psignifit(rows, experiment_type=task, bounds=bounds, verbose=False)
    for name, draws in ("threshold", ours.location), ("width", 3.29 / ours.slope):
        low, high = peer.confidence_intervals[name]["0.68"]
        assert draws.mean() == pytest.approx(peer.parameter_estimate_mean[name], abs=0.05)
        assert np.ptp(np.quantile(draws, [0.16, 0.84])) == pytest.approx(high - low, rel=0.08)


@pytest.mark.parametrize(
    "options",
    [
        Options(),
        Options(sigmoid="normal", alternatives=4, direction="falling", criteria=(0.5, 0.9)),
    ],
)
def test_bayes_converts_levels_and_criteria(options):
    """With this many trials the prior is of no weight, so both methods must agree."""
    level = np.linspace(1, 8, 8)
    f = 1 - np.exp(-((level / 3.5) ** 3)) if options.sign > 0 else stats.norm.cdf(4.5 - level)
    k = np.round(1000 * (options.chance + (0.97 - options.chance) * f))
    bayes, paper = (
        fit(level, k, [1000] * 8, replace(options, method=m)) for m in ("bayes", "paper")
    )
    for criterion, (value, low, high) in bayes.thresholds.items():
        expected = paper.thresholds[criterion]
        assert value == pytest.approx(expected.value, rel=0.01)
        assert 0.9 < (high - low) / (expected.high - expected.low) < 2
        assert bayes.predict(value) == pytest.approx(criterion, abs=0.002)
