import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from analysis.psychometric import fit_groups, tabulate
from lab_common.notices import SIMULATED

BUILDER = """
import csv, sys
from psychopy import data
trials = data.TrialHandler(list(csv.DictReader(sys.stdin)), 1, method="sequential", name="trials")
info = {"participant": "P1", "session": "001"}
run = data.ExperimentHandler(dataFileName="builder", extraInfo=info, savePickle=False)
run.addData("welcome.started", 0.02)
run.nextEntry()
run.addLoop(trials)
for trial in trials:
    run.addData("key_resp.keys", "left")
    run.addData("key_resp.corr", int(trial["planned"]))
    run.nextEntry()
run.addData("thanks.started", 99.0)
run.nextEntry()
run.close()
"""


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run_fit(cli):
    def run(table, *options, code=0):
        table.to_csv("data.csv", index=False)
        return cli("fit", "data.csv", "--plots", 0, *options, code=code)

    return run


def as_trials(counts):
    trials = counts.loc[counts.index.repeat(counts.n_trials)]
    correct = trials.groupby(level=0).cumcount() < trials.n_correct
    return trials.drop(columns=["n_correct", "n_trials"]).assign(correct=correct.astype(int))


def results():
    return pd.read_csv("data_fits.csv")


def test_counts_give_the_apis_table_with_plots(study, cli, tmp_path):
    study.to_csv("data.csv", index=False)
    printed = cli("fit", "data.csv", "--reference", "classifier=svm", "--sensitivity", "--plots", 2)
    by = ["subject", "classifier"]
    expected = tabulate(fit_groups(study, by, reference=("classifier", "svm")), "classifier")
    pd.testing.assert_frame_equal(results()[expected.thresholds.columns], expected.thresholds)
    pd.testing.assert_frame_equal(pd.read_csv("data_fits_pooled.csv"), expected.pooled)
    pd.testing.assert_frame_equal(pd.read_csv("data_fits_contrasts.csv"), expected.contrasts)
    assert (results().worst_ci_low <= results().ci_low).all()
    assert f"{expected.pooled.elevation[0]:.4g}" in printed
    assert json.loads((tmp_path / "data_fits_settings.json").read_text())["method"] == "robust"
    worst = results().drop_duplicates(by).nsmallest(2, "p_deviance")
    plotted = {tuple(path.stem.split("_")[2:]) for path in tmp_path.glob("data_fits_plots/*.png")}
    assert plotted == set(worst[by].itertuples(index=False, name=None))


def test_many_functions_are_plotted_only_on_request_and_the_worst_first(cli, tmp_path):
    k = np.random.default_rng(0).binomial(20, [0.05, 0.2, 0.5, 0.8, 0.95], (34, 5))
    k[33] = 20
    rows = [(f"<{s}>", x - 2, k[s, x], 20, True) for s in range(34) for x in range(5)]
    columns = ["subject", "level", "n_correct", "n_trials", "simulated"]
    pd.DataFrame(rows, columns=columns).to_csv("data.csv", index=False)
    options = ["--yes-no", "--sigmoid", "normal", "--bootstrap", 199]
    assert "add --plots 8" in cli("fit", "data.csv", *options)
    assert not list(tmp_path.glob("data_fits_plots/*"))
    cli("fit", "data.csv", *options, "--plots", 1)
    assert [path.name for path in tmp_path.glob("data_fits_plots/*")] == ["fit_0034_33_.png"]
    cli("fit", "data.csv", *options, "--plots", 0)
    assert not list(tmp_path.glob("data_fits_plots/*"))


def test_trials_give_the_same_as_counts_and_training_is_left_out(study, run_fit):
    run_fit(study)
    from_counts, trials = results(), as_trials(study)
    log = pd.concat([trials.assign(phase="training", correct=0), trials.assign(phase="test")])
    printed = run_fit(log.assign(simulated=True))
    pd.testing.assert_frame_equal(results().drop(columns="simulated"), from_counts)
    assert results().simulated.all()
    assert SIMULATED in printed
    assert f"Left out {len(trials)} rows whose phase is not test" in printed


def test_a_file_that_psychopy_wrote(study, cli, run_fit, tmp_path):
    counts = study.query("subject == 'S1' and classifier == 'svm'")
    trials = as_trials(counts).rename(columns={"level": "contrast", "correct": "planned"})
    sent = trials[["contrast", "planned"]].to_csv(index=False)
    subprocess.run([sys.executable, "-c", BUILDER], input=sent, text=True, check=True)
    header = (tmp_path / "builder.csv").read_text("utf-8").splitlines()[0]
    assert header.startswith("\ufeff")
    assert header.endswith(",")
    printed = cli("fit", "builder.csv", "--level", "contrast", "--out", "out/builder.csv")
    assert "Left out 2 rows with no contrast" in printed
    run_fit(counts)
    found = pd.read_csv("out/builder.csv")
    assert found.threshold.tolist() == pytest.approx(results().threshold.tolist())
    assert found.n_trials.tolist() == [384, 384]
    assert len(list(tmp_path.glob("out/builder_plots/*.png"))) == 1


def test_the_real_plaid_data(shared, cli):
    table = shared / "psychometric" / "wiebel_wichmann2007_plaid.csv"
    printed = cli(
        "fit", table, "--by", "observer,condition", "--out", "data_fits.csv", "--plots", 0
    )
    assert "18,305 trials" in printed
    assert results().status.value_counts().to_dict() == {
        "ok": 58,
        "not_reached": 1,
        "below_range": 1,
    }
    assert (results().query("criterion == 0.9").p_deviance < 0.05).sum() in (16, 17, 18)


def test_an_unsound_group_is_explained_and_stops_nothing(study, run_fit):
    study.loc[study.subject == "S2", "n_correct"] = 8
    assert "every answer was correct" in run_fit(study)
    assert results().status.tolist() == ["ok"] * 4 + ["all_correct"] * 4 + ["ok"] * 4


@pytest.mark.parametrize("name", ["data.csv", "notes.csv"])
def test_a_file_that_fit_did_not_write_is_never_overwritten(study, run_fit, tmp_path, name):
    study.to_csv("notes.csv", index=False)
    assert "would overwrite" in run_fit(study, "--out", tmp_path / name, code=1)
    pd.testing.assert_frame_equal(pd.read_csv(name), study)


def test_a_second_run_replaces_the_first_whole_but_spares_what_a_user_added(
    study, run_fit, tmp_path
):
    run_fit(study, "--reference", "classifier=svm", "--plots", 1)
    (tmp_path / "data_fits_plots" / "fit_0009_mine.png").write_text("mine")
    run_fit(study)
    left = {path.name for path in tmp_path.rglob("*.*")}
    assert left == {"data.csv", "data_fits.csv", "data_fits_settings.json", "fit_0009_mine.png"}
    results().assign(remark="checked").to_csv("data_fits.csv", index=False)
    assert "changed since" in run_fit(study, code=1)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"n_correct": 9}, [], "row 2: n_correct is '9'"),
        ({"level": -1}, [], "--scale linear"),
        ({"subject": ""}, ["--by", "subject"], "every row's group"),
        ({"classifier": lambda t: t.classifier.mask(t.index == 60, "SVM")}, [], "Spell them alike"),
        ({"simulated": lambda t: t.subject == "S1"}, [], "never mixed"),
        ({"phase": lambda t: t.block.map({1: "pilot"}).fillna("training")}, [], "phase to --by"),
        ({"status": "x"}, ["--by", "status"], "Rename yours"),
        ({}, ["--response", "block"], "--response and --target together"),
        ({}, ["--trials", "n_trials", "--incorrect", "block"], "not both"),
        ({}, ["--yes-no", "--alternatives", "4"], "Leave it out"),
        ({"n_correct": 3.3}, [], "neither a count nor a percentage"),
        ({}, ["--by", "level"], "Cannot group"),
        ({}, ["--by", "subjetc"], "no column 'subjetc'"),
        ({}, ["--reference", "svm"], "COLUMN=VALUE"),
        ({}, ["--reference", "classifier=fld"], "No row has"),
        ({}, ["--sigmoid", "weibul"], "Did you mean 'weibull'"),
        ({}, ["--criteria", "75"], "must be a proportion"),
        ({}, ["--confidence", "95"], "from 0.5 to 0.99"),
    ],
)
def test_mistakes_are_named(study, run_fit, tmp_path, change, options, message):
    assert message in run_fit(study.assign(**change), *options, code=1)
    assert [path.name for path in tmp_path.iterdir()] == ["data.csv"]


def test_two_scored_components_need_a_choice(study, run_fit):
    trials = as_trials(study).rename(columns={"correct": "main.corr"}).assign(**{"demo.corr": ""})
    assert "Choose one with --correct" in run_fit(trials, code=1)
    run_fit(trials, "--correct", "main.corr")
    assert (results().status == "ok").all()
