import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from PIL import Image

TRAINED = "[training]\nmin_blocks = 6\nmax_blocks = 6\n"


def as_person(study, simulated, name):
    """Relabel a simulated subject's files, to stand for a person's."""
    folder = study / "subjects" / name
    folder.mkdir()
    for path in (study / "subjects" / simulated).glob("*_trials.csv"):
        log = pd.read_csv(path).assign(subject=name, simulated=0)
        log[log.phase != "practice"].iloc[:, :13].to_csv(
            folder / path.name.replace(simulated, name), index=False
        )
    return folder


@pytest.mark.parametrize(("placement", "blocks"), [("fixed", 6), ("adaptive", 3)])
def test_the_true_elevations_are_recovered(study, cli, simulate, result, placement, blocks):
    simulate(16, "--blocks", blocks, settings=f'{TRAINED}[experiment]\nplacement = "{placement}"')
    assert "SIMULATED" in cli("analyse", "--study", study)
    truth = pd.concat(
        pd.read_csv(path).assign(subject=path.parent.name) for path in study.glob("*/*/truth.csv")
    ).rename(columns={"threshold": "truth"})
    svm = truth.truth.where(truth.classifier == "svm").groupby([truth.subject, truth.criterion])
    truth["true_elevation"] = truth.truth.to_numpy() / svm.transform("max").to_numpy()
    found = result("thresholds").merge(truth).query("status == 'ok'")
    assert len(found) >= 120
    assert set(found.n_trials) == {blocks * 64}
    assert 0.56 < found.truth.between(found.ci_low, found.ci_high).mean() < 0.85
    assert abs(np.log(found.threshold / found.truth).mean()) < 0.04

    others = found[found.classifier != "svm"].assign(log=lambda t: np.log(t.elevation))
    by, pooled = (
        ["classifier", "criterion"],
        result("pooled").set_index(["classifier", "criterion"]),
    )
    means = others.assign(true=np.log(others.true_elevation)).groupby(by)[["log", "true"]].mean()
    assert np.allclose(np.log(pooled.elevation[means.index]), means.true, atol=0.12)
    assert np.allclose(means.log, means.true, atol=0.12)
    assert (pooled.p_between["fld"] < 0.001).all()


@pytest.mark.parametrize("subjects", [1, 30])
def test_figure_3_fits_a_page_for_few_and_many(study, cli, simulate, result, subjects):
    simulate(subjects, "--blocks", 2, settings="[analysis]\nbootstrap = 199")
    cli("analyse", "--study", study)
    with Image.open(study / "results" / "figure3.png") as figure:
        assert figure.height / figure.width < 1.5
    assert (study / "results" / "figure3.pdf").read_bytes().startswith(b"%PDF")
    assert len(result("thresholds")) == subjects * 8
    assert result("pooled").ci_low.isna().all() == (subjects == 1)


def test_exclusions_are_applied_and_listed(study, cli, simulate, result):
    exclude = """[analysis]\nexclude = [
        {subject = "sim01", reason = "=asleep"},
        {subject = "sim02", block = 1, reason = "fire alarm"},
        {subject = "sim03", classifier = "SVM", reason = "glare"}]"""
    simulate(3, "--blocks", 4, settings=exclude)
    assert "fire alarm" in cli("analyse", "--study", study)
    assert set(result("thresholds")[["subject", "n_trials"]].itertuples(index=False)) == {
        ("sim02", 192),
        ("sim03", 256),
    }
    assert result("pooled").n_observers.max() == 1
    assert list(result("exclusions").trials) == [1024, 256, 256]
    assert result("exclusions").reason[0] == "'=asleep"
    (study / "study.toml").write_text(exclude.replace("block = 1", "block = 9"))
    assert "sim02, block 9" in cli("analyse", "--study", study)
    (study / "study.toml").write_text(exclude.replace("sim01", "Sim1"))
    assert "the ID is 'sim01'" in cli("analyse", "--study", study, code=1)


def test_people_are_never_mixed_with_simulations_or_dropped_for_being_out_of_range(
    study, cli, simulate, result
):
    simulate(2)
    as_person(study, "sim01", "S01")
    (path,) = as_person(study, "sim02", "S02").glob("*.csv")
    log = pd.read_csv(path)
    log.loc[log.classifier == "fld", "response_side"] = log.male_side
    log.assign(correct=log.response_side == log.male_side).to_csv(path, index=False)
    printed = cli("analyse", "--study", study)
    assert "Left out: sim01, sim02" in printed
    assert "S02, FLD at 90%: every answer was correct" in printed
    assert "SIMULATED" not in printed
    assert set(result("thresholds").subject) == {"S01", "S02"}
    assert list(result("pooled").n_observers) == [2] * 6
    assert list(result("pooled").n_out_of_range) == [0, 0, 0, 0, 1, 1]
    assert result("thresholds").ci_high.min() == pytest.approx(0.05)
    assert "never mixed" in cli("simulate", "--study", study, code=1)


def test_pilot_and_training_trials_give_no_result(study, cli, simulate):
    simulate(1, "--pilot")
    assert "no test trials" in cli("analyse", "--study", study, code=1)


def test_subjects_who_saw_different_stimuli_are_not_pooled(study, cli, simulate):
    simulate(2, "--blocks", 1)
    (path,) = (study / "subjects" / "sim02").glob("*_session.json")
    record = json.loads(path.read_text())
    record["setup"]["stimuli"]["rvm"] = "another"
    path.write_text(json.dumps(record))
    assert "the stimuli (rvm)" in cli("analyse", "--study", study, code=1)
    remedy = (
        '[analysis]\nexclude = [{subject = "sim02", classifier = "rvm", reason = "other axis"}]'
    )
    (study / "study.toml").write_text(remedy)
    cli("analyse", "--study", study)


def test_one_seed_gives_one_simulation(study, cli, simulate):
    logs = []
    for seed in (1, 1, 2):
        shutil.rmtree(study / "subjects")
        simulate(1, "--blocks", 1, "--seed", seed)
        logs.append(pd.read_csv(next(study.glob("*/*/*_trials.csv"))).drop(columns="time"))
    assert logs[0].equals(logs[1])
    assert not logs[0].equals(logs[2])


def test_status_shows_learning_bias_and_timing_faults(study, cli, simulate):
    simulate(1, "--blocks", 1, settings=TRAINED)
    (path,) = as_person(study, "sim01", "S01").glob("*.csv")
    log = pd.read_csv(path)[:300]
    log = log.assign(response_side="left", correct=log.male_side == "left", rt=0.2)
    log.assign(dropped_frames=(log.index < 7).astype(int)).to_csv(path, index=False)
    printed = cli("status", "--study", study)
    assert re.search(
        r"(?s)S01 +training block 2, trial 45 .*100% left \(biased\).*7 of 300", printed
    )
    assert "S01: Very fast: 100% of" in printed and "sim01: Very fast" not in printed
    assert re.search(r"S01 training +\d\d \(\d\d\)", printed)
    learning = re.search(r"sim01 training +(.*)", printed)[1].split()
    assert int(learning[0]) < int(learning[-1])
    assert (study / "results" / "learning_curves.png").exists()


@pytest.mark.parametrize("command", ["--help", "status"])
def test_quick_commands_load_neither_psychopy_nor_scikit_learn(study, simulate, command):
    simulate(1, "--blocks", 1)
    arguments = [sys.executable, "-X", "importtime", "-c", "import run_experiment as r; r.main()"]
    run = subprocess.run(
        [*arguments, command], cwd=study, capture_output=True, text=True, check=True
    )
    assert "typer" in run.stderr
    assert not re.search(r" (psychopy|sklearn|numba)\b", run.stderr)
