"""The whole paper, on real stimulus sets."""

import numpy as np
import pandas as pd

from stimuli.stimulus_set import load_stimulus_set


def assert_complete(folder):
    for name in ("figure1", "figure2", "figure3", "pairs", "people_and_machines"):
        assert (folder / "results" / f"{name}.png").stat().st_size > 10_000
    thresholds = pd.read_csv(folder / "results" / "thresholds.csv")
    assert (thresholds.status == "ok").mean() > 0.85
    assert thresholds.simulated.all()


def test_the_demo_on_the_london_faces(tmp_path, cli, shared):
    cli("demo", tmp_path, "--faces", shared / "faces" / "london")
    assert_complete(tmp_path)
    accuracy = pd.read_csv(tmp_path / "stimulus_set" / "classifiers.csv", index_col=0).cv_accuracy
    assert accuracy["svm"] >= 0.93
    assert accuracy.min() >= 0.83


def test_the_demo_and_then_a_study_of_six_classifiers_on_its_subjects_labels(tmp_path, cli):
    cli("demo", tmp_path)
    assert_complete(tmp_path)
    people = pd.read_csv(tmp_path / "results" / "people_and_machines.csv")
    svm = people.query("classifier == 'svm' and dataset == 'subject'").set_index("measure")
    assert svm.ci_high["error_rate"] < 0
    assert svm.ci_high["rt"] < 0 < svm.ci_low["confidence"]

    for path in tmp_path.glob("subjects/*/*_002_*"):
        path.unlink()
    quick = "[training]\nmin_blocks = 1\nmax_blocks = 1\n[analysis]\nbootstrap = 199"
    (tmp_path / "study.toml").write_text(f'[stimuli]\ndataset = "subject"\n{quick}')
    conditions = pd.read_csv(tmp_path / "conditions.csv")
    more = [conditions[:8].assign(classifier=name) for name in ("lsq", "poly")]
    pd.concat([conditions, *more]).to_csv(tmp_path / "conditions.csv", index=False)
    cli("stimuli", "--classifiers", "svm,rvm,prot,fld,lsq,poly", "--study", tmp_path)
    with np.load(tmp_path / "subjects" / "sim01" / "simulated_observer.npz") as observer:
        learnt = load_stimulus_set(tmp_path / "stimulus_set").decision_images["svm"]
        assert np.vdot(learnt, observer["template"]) > 0.7
    cli("simulate", "--subjects", 2, "--study", tmp_path)
    cli("analyse", "--study", tmp_path)
    pooled = pd.read_csv(tmp_path / "results" / "pooled.csv")
    assert list(pooled.classifier.unique()) == ["rvm", "prot", "fld", "lsq", "poly"]
    assert "trained on simulated" in cli("run", "--subject", "S01", "--study", tmp_path, code=1)


def test_the_demo_leaves_other_folders_alone(study, cli):
    assert "is not empty" in cli("demo", study, code=1)
