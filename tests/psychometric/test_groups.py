import os
import subprocess
import sys
import weakref

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from analysis.psychometric import fit_groups, tabulate
from lab_common.errors import InputError

BY = ["subject", "classifier"]


def tables_of(counts):
    return tabulate(fit_groups(counts, BY, reference=("classifier", "svm")), "classifier")


def test_pooling_is_the_geometric_mean_with_a_t_test_between_observers(study):
    tables = tables_of(study)
    own = tables.thresholds.query("classifier == 'prot' and criterion == 0.75")
    pooled, logs = tables.pooled.iloc[0], np.log(own.elevation)
    assert (pooled.classifier, pooled.criterion, pooled.n_observers) == ("prot", 0.75, 3)
    assert pooled.elevation == pytest.approx(stats.gmean(own.elevation))
    assert pooled.elevation == pytest.approx(2, rel=0.2)
    assert pooled.p_elevation < 0.01
    widths = np.log(own.elevation_ci_high / own.elevation_ci_low)
    expected = np.sqrt((widths**2).sum()) / 3
    assert np.log(pooled.ci_high / pooled.ci_low) == pytest.approx(expected, rel=0.2)
    test = stats.ttest_1samp(logs, 0)
    assert pooled.p_between == pytest.approx(test.pvalue)
    between = [pooled.between_ci_low, pooled.between_ci_high]
    assert between == pytest.approx(np.exp(test.confidence_interval(0.68)))


def test_unsound_and_missing_references_stay_out_of_the_pool(study):
    is_svm = study.classifier == "svm"
    study.loc[is_svm & (study.subject == "S1"), "n_correct"] = 8
    tables = tables_of(study[~(is_svm & (study.subject == "S2"))])
    rows = tables.thresholds.query("criterion == 0.75").set_index(BY)
    assert rows.status.tolist() == ["ok", "all_correct", "ok", "ok", "ok"]
    assert rows.elevation.notna().tolist() == [False, False, False, True, True]
    pooled = tables.pooled.iloc[0]
    assert (pooled.n_observers, pooled.elevation) == (1, rows.elevation["S3", "prot"])
    assert np.isnan(pooled.between_ci_low)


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
