import os
import subprocess
import sys
import weakref

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from analysis.psychometric import Options, fit_groups, tabulate
from lab_common.errors import InputError

BY = ["subject", "classifier"]


def tables_of(counts, reference="svm", **options):
    groups = fit_groups(counts, BY, Options(**options), ("classifier", reference))
    return tabulate(groups, "classifier")


def test_the_papers_pooling_is_the_geometric_mean_with_a_t_test_between_observers(study):
    study.loc[(study.subject == "S1") & (study.classifier == "prot"), "level"] *= 1.5
    tables = tables_of(study, method="paper")
    own = tables.thresholds.query("classifier == 'prot' and criterion == 0.75")
    pooled, logs = tables.pooled.iloc[0], np.log(own.elevation)
    assert (pooled.classifier, pooled.criterion, pooled.n_observers) == ("prot", 0.75, 3)
    assert pooled.elevation == pytest.approx(stats.gmean(own.elevation))
    assert pooled.elevation == pytest.approx(2 * 1.5 ** (1 / 3), rel=0.2)
    assert pooled.p_elevation < 0.01
    widths = np.log(own.elevation_ci_high / own.elevation_ci_low)
    expected = np.sqrt((widths**2).sum()) / 3
    assert np.log(pooled.within_ci_high / pooled.within_ci_low) == pytest.approx(expected, rel=0.2)
    test = stats.ttest_1samp(logs, 0)
    assert pooled.p_between == pytest.approx(test.pvalue)
    between = [pooled.ci_low, pooled.ci_high]
    assert between == pytest.approx(np.exp(test.confidence_interval(0.68)))


def test_whoever_is_not_pooled_is_named(study, capsys):
    is_svm = study.classifier == "svm"
    study.loc[is_svm & (study.subject == "S1"), "n_correct"] = 0
    tables = tables_of(study[~(is_svm & (study.subject == "S2"))])
    rows = tables.thresholds.query("criterion == 0.75").set_index(BY)
    assert rows.status.tolist() == ["ok", "below_chance", "ok", "ok", "ok"]
    assert rows.elevation.notna().tolist() == [False, False, False, True, True]
    pooled = tables.pooled.iloc[0]
    assert (pooled.n_observers, pooled.elevation) == (1, rows.elevation["S3", "prot"])
    assert np.isnan(pooled.ci_low)
    warned = capsys.readouterr().err
    assert "subject S1, classifier svm (below_chance at 75%" in warned
    assert "subject S2, classifier prot (no trials of svm)" in warned


def test_thresholds_out_of_range_are_bounds_and_stay_in_the_pool(study, capsys):
    study.loc[(study.classifier == "prot") & (study.subject == "S1"), "n_correct"] = 4
    study.loc[(study.classifier == "svm") & (study.subject == "S2"), "n_correct"] = 8
    tables = tables_of(study)
    rows = tables.thresholds.query("criterion == 0.75").set_index(BY)
    blind, perfect = rows.loc["S1", "prot"], rows.loc["S2", "svm"]
    assert np.isnan([blind.threshold, blind.elevation, perfect.threshold]).all()
    assert [blind.ci_low, blind.ci_high] == pytest.approx([2.5, np.inf])
    assert [perfect.ci_low, perfect.ci_high] == pytest.approx([0, 0.05])
    assert blind.elevation_ci_low == pytest.approx(2.5 / rows.ci_high["S1", "svm"])
    assert rows.elevation_ci_low["S2", "prot"] == pytest.approx(rows.ci_low["S2", "prot"] / 0.05)
    pooled = tables.pooled.iloc[0]
    assert (pooled.n_observers, pooled.n_out_of_range, capsys.readouterr().err) == (3, 2, "")
    assert pooled.elevation > 5
    assert tables_of(study, method="paper").pooled.n_observers[0] == 1


@pytest.mark.parametrize("n_correct", [4, 8])
def test_one_who_guesses_or_never_errs_in_both_conditions_moves_no_ratio(study, capsys, n_correct):
    lost = study[study.subject == "S1"].assign(subject="S4", n_correct=n_correct)
    contrasts = tables_of(pd.concat([study, lost]), bootstrap=199).contrasts
    assert "subject S4, classifier svm (against prot" in capsys.readouterr().err
    pd.testing.assert_frame_equal(contrasts, tables_of(study, bootstrap=199).contrasts)


def test_lapses_that_push_a_threshold_out_of_range_keep_it_out_of_the_pool(study, weibull):
    counts = study.query("block == 1").assign(n_trials=200)
    lapse = np.where(counts.subject == "S1", 0.15, 0)
    counts["n_correct"] = np.round(200 * weibull(counts.level, 0.3, lapse=lapse))
    tables = tables_of(counts, bootstrap=199, criteria=(0.9,))
    assert tables.thresholds.status.tolist() == 2 * ["not_reached"] + 4 * ["ok"]
    assert tables.pooled.n_observers[0] == 2


def test_a_condition_that_nobody_sees_has_a_bound_for_its_pooled_elevation(study):
    study.loc[study.classifier == "prot", "n_correct"] = 4
    tables = tables_of(study)
    typical = stats.gmean(tables.thresholds.query("criterion == 0.75").threshold.dropna())
    pooled, inverse = tables.pooled.iloc[0], tables_of(study, "prot").pooled.iloc[0]
    assert (pooled.status, inverse.status) == ("above_range", "below_range")
    assert np.isnan(pooled.elevation)
    assert (pooled.ci_high, inverse.ci_low) == (np.inf, 0)
    assert 0.75 * 2.5 / typical < pooled.ci_low <= pooled.within_ci_low < 2.5 / typical
    assert inverse.ci_high == pytest.approx(1 / pooled.ci_low, rel=1e-3)
    assert pooled.p_between < 0.01
    study.loc[study.classifier == "prot", "level"] /= 50  # too faint to say which is the harder
    assert tables_of(study).pooled.p_between[0] == 1


def test_contrasts_hold_every_pair_with_holms_p_in_each_criterion(study):
    rvm = study[study.classifier == "svm"].assign(classifier="rvm", level=lambda t: t.level * 1.5)
    tables = tables_of(pd.concat([study, rvm]))
    rows = tables.contrasts.query("criterion == 0.75").set_index(["classifier", "versus"])
    assert rows.index.tolist() == [("prot", "svm"), ("rvm", "svm"), ("rvm", "prot")]
    assert rows.ratio["rvm", "svm"] == pytest.approx(1.5, rel=0.01)
    assert rows.ratio["rvm", "prot"] == pytest.approx(1.5 / rows.ratio["prot", "svm"], rel=0.03)
    pooled, same = tables.pooled.iloc[0], rows.iloc[0]
    assert (same.ci_low, same.p) == (pooled.ci_low, pooled.p_between)
    assert (same.within_ci_low, same.p_within) == (pooled.within_ci_low, pooled.p_elevation)
    assert rows.p_holm.min() == pytest.approx(3 * rows.p.min())


def test_each_condition_can_have_its_own_reference(study):
    inverted = study.assign(classifier=study.classifier + " inverted", level=study.level * 3)
    references = {"prot": "svm", "svm": "svm"}
    references |= {f"{name} inverted": "svm inverted" for name in references}
    tables = tables_of(pd.concat([study, inverted]), references)
    pooled = tables.pooled.query("criterion == 0.75")
    assert pooled.reference.tolist() == ["svm", "svm inverted"]
    assert pooled.elevation.iloc[1] == pytest.approx(pooled.elevation.iloc[0], rel=0.01)
    own = tables.thresholds.query("criterion == 0.75 and subject == 'S1'").elevation.tolist()
    assert own == pytest.approx([own[0], 1, own[0], 1], rel=0.01)


def test_composed_and_decomposed_accents_are_one_group(study):
    composed = study.replace({"S1": "Zo\u00eb", "svm": "r\u00e9f"})
    mixed = composed.copy()
    mixed[mixed.block > 3] = mixed[mixed.block > 3].replace(
        {"Zo\u00eb": "Zoe\u0308", "r\u00e9f": "re\u0301f"}
    )
    expected = tables_of(composed, "r\u00e9f").thresholds
    pd.testing.assert_frame_equal(tables_of(mixed, "re\u0301f").thresholds, expected)


def test_results_depend_on_neither_row_order_nor_other_groups(study):
    whole, shuffled = tables_of(study), tables_of(study.sample(frac=1, random_state=0))
    alone = tables_of(study[study.subject == "S2"])
    whole_rows, shuffled_rows, alone_rows = (
        t.thresholds.set_index([*BY, "criterion"]).sort_index() for t in (whole, shuffled, alone)
    )
    pd.testing.assert_frame_equal(whole_rows, shuffled_rows, check_exact=True)
    pd.testing.assert_frame_equal(whole_rows.loc[["S2"]], alone_rows, check_exact=True)
    pd.testing.assert_frame_equal(whole.pooled, shuffled.pooled, rtol=1e-9)


def test_results_do_not_depend_on_the_number_of_threads(study, tmp_path):
    study.to_csv(tmp_path / "data.csv", index=False)
    program = [sys.executable, "-c", "import run_experiment; run_experiment.main()"]
    for threads in "14":
        names = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "PYTHONHASHSEED")
        subprocess.run(
            [*program, "fit", "data.csv", "--plots=0", "--bootstrap=19999", f"--out={threads}.csv"],
            cwd=tmp_path,
            env=os.environ | dict.fromkeys(names, threads),
            check=True,
        )
    assert (tmp_path / "1.csv").read_bytes() == (tmp_path / "4.csv").read_bytes()


def test_fits_are_let_go_as_the_table_grows(study):
    seen, most = [], 0

    def watched():
        nonlocal most
        for group in fit_groups(study, BY, reference=("classifier", "svm")):
            seen.append(weakref.ref(group.fit))
            most = max(most, sum(ref() is not None for ref in seen))
            yield group

    tabulate(watched(), "classifier")
    assert (len(seen), most) == (6, 2)


def test_a_misspelt_reference_is_refused(study):
    with pytest.raises(InputError, match="Did you mean 'svm'"):
        next(fit_groups(study, BY, reference=("classifier", "smv")))


def test_a_population_that_does_not_converge_gives_no_elevation(study, monkeypatch, capsys):
    monkeypatch.setattr("analysis.psychometric.population._MOST_STEPS", 1)
    pooled = tables_of(study, bootstrap=199).pooled
    assert (pooled.status == "not_converged").all() and pooled.p_between.isna().all()
    assert "prot against svm at 75%: the population's fit did not" in capsys.readouterr().err
