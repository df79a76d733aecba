"""A stimulus set is whole, and is never rebuilt behind people's backs."""

import json
import shutil
import tarfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from decision_images import Study
from decision_images.building.answers import subject_answers
from decision_images.building.build import build_stimulus_set, prepared_stimuli, stimulus_results
from decision_images.building.options import stimulus_settings
from experiment.records.subjects import read_subjects
from experiment.study.conditions import PAPER_CONDITIONS, write_conditions
from experiment.study.folder import open_study
from experiment.tasks.person import OTHER_SIDE
from lab_common.errors import InputError
from stimuli import build
from stimuli.faces.synthetic import synthetic_faces
from stimuli.judgements.responses import Judgements
from stimuli.settings import StimulusSettings
from stimuli.stimulus_set import load_provenance, load_stimulus_set, load_stored_faces
from stimuli.store import storage

FACES = synthetic_faces(24)
RATINGS = FACES.labels[None] + np.linspace(0, 1, 24)
RATED = Judgements(("all",), RATINGS, np.ones((1, 24), int), "ratings", ("a", "b"), "t.csv")
SETTINGS = '[stimuli]\nfolds = 2\nclassifiers = ["svm"]\n'


@pytest.fixture
def source(monkeypatch):
    """Stands in for the folder of photographs."""

    def holds(**changes):
        faces = replace(FACES, **changes)
        monkeypatch.setattr("decision_images.building.seen.load_faces", lambda *_: faces)

    holds()
    return holds


@pytest.fixture
def lab(lab, source):
    shutil.rmtree(lab.folder / "stimulus_set")
    lab.configure(SETTINGS)
    lab.conditions("classifier,level,repetitions", "svm,1,4")
    rebuild(lab)
    return lab


def rebuild(lab, figures=False, **options):
    return build_stimulus_set(open_study(lab.folder), figures=figures, **options)


def stimuli(lab):
    return load_stimulus_set(lab.folder / "stimulus_set")


def snapshot(lab):
    files = (path for name in ("stimulus_set", "results") for path in lab.folder.glob(f"{name}/*"))
    return {path: path.read_bytes() for path in files}


def classify(lab, subject, wrong=()):
    def rule(trial):
        says_male = (FACES.labels[trial.row] > 0) != (trial.row in wrong)
        return trial.male_side if says_male else OTHER_SIDE[trial.male_side]

    lab.sit(subject=subject, task="classification", rule=rule)


def another_processor(source, monkeypatch):
    """The faces' and the axes' last bits differ, by more than any processor's would."""
    source(images=np.nextafter(FACES.images, 1))
    exact, bias = build.decision_images, 1e-6 * np.eye(256)
    monkeypatch.setattr(
        build, "decision_images", lambda *a: {n: w + bias for n, w in exact(*a).items()}
    )


@pytest.mark.parametrize(
    "step", ["stimuli.store.storage.write_json", "stimuli.figures.results.figure2"]
)
def test_ctrl_c_leaves_the_old_set_and_its_figures(lab, source, monkeypatch, step):
    (lab.folder / "results").mkdir(exist_ok=True)
    (lab.folder / "results" / "figure1.png").write_bytes(b"old")
    before = snapshot(lab)
    source(labels=-FACES.labels)

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(step, interrupt)
    with pytest.raises(KeyboardInterrupt):
        rebuild(lab, figures=True)
    assert snapshot(lab) == before


@pytest.mark.parametrize("name", ["stimulus_set/distances.csv", "results/figure1.pdf"])
def test_an_open_file_is_named_before_any_training(lab, monkeypatch, name):
    (held := lab.folder / name).parent.mkdir(exist_ok=True)
    held.touch()
    before, rename = snapshot(lab), type(held).replace

    def as_on_windows(path, target):
        if held in (path, target):
            raise PermissionError
        return rename(path, target)

    monkeypatch.setattr(type(held), "replace", as_on_windows)
    monkeypatch.delattr("decision_images.building.seen.load_faces")
    with pytest.raises(InputError, match=f"{held.name} is open.*Close it"):
        rebuild(lab)
    assert snapshot(lab) == before


def test_what_a_killed_build_left_is_cleared_away(lab):
    (scratch := lab.folder / "stimulus_set" / ".faces.npz.1.part").write_bytes(b"half")
    rebuild(lab)
    assert not scratch.exists()


def test_no_figure_of_another_set_is_handed_out(lab, source, monkeypatch):
    study, path = open_study(lab.folder), lab.folder / "results" / "figure1.png"
    rebuild(lab, figures=True)
    old = {p: content for p, content in snapshot(lab).items() if p.parent.name == "results"}
    with monkeypatch.context() as patch:
        patch.delattr("stimuli.figures.results.write_results")
        assert stimulus_results(study).figures[0].path == path
        lab.conditions("classifier,level,repetitions", "svm,2,4")  # which needs no training
        stimulus_results(study)
        assert {p.stem for p in old if p.read_bytes() != old[p]} == {"pairs", ".stimulus_set"}
    source(labels=-FACES.labels)
    rebuild(lab)
    assert not path.exists()

    for each, content in old.items():  # as a sync client would bring them back
        each.write_bytes(content)
    monkeypatch.delattr("decision_images.building.seen.load_faces")
    assert stimulus_results(study).prediction.classifier.tolist() == ["svm"]
    assert path.read_bytes() != old[path]


@pytest.mark.parametrize("records", ["kept", "deleted"])
def test_tested_images_are_never_overwritten(lab, source, capsys, records):
    lab.sit(2)
    if records == "deleted":
        lab.file(1, "session.json").unlink()
    tested, before = stimuli(lab), snapshot(lab)
    for line in ("svm_c = 100", "contrast = 0.1"):
        lab.configure(SETTINGS + line)
        with pytest.raises(InputError, match="S01 has been tested with"):
            rebuild(lab)
    lab.configure(SETTINGS)
    with pytest.raises(InputError, match="stimuli of svm, which S01"):
        rebuild(lab, classifiers="prot")
    source(labels=-FACES.labels)
    with pytest.raises(InputError, match="the faces or their labels, which S01"):
        rebuild(lab, faces="elsewhere")
    assert snapshot(lab) == before

    rebuild(lab, classifiers="svm,prot")
    assert "no longer as they were stored" in capsys.readouterr().err
    assert_array_equal(stimuli(lab).axis("svm"), tested.axis("svm"))
    assert np.vdot(stimuli(lab).axis("prot"), tested.axis("svm")) > 0.5

    shutil.rmtree(lab.folder / "stimulus_set")
    with pytest.raises(InputError, match="Restore that folder"):
        rebuild(lab)


def test_another_processor_locks_nothing(lab, source, monkeypatch):
    classify(lab, "S01", wrong=[3])
    lab.sit(2)
    tested = stimuli(lab)
    another_processor(source, monkeypatch)
    assert rebuild(lab).provenance.subjects == ("S01",)
    assert_array_equal(stimuli(lab).axis("svm"), tested.axis("svm"))
    assert_array_equal(load_stored_faces(lab.folder / "stimulus_set").images, FACES.images)
    assert len(lab.sit(1).seen) == 1


@pytest.mark.parametrize("dataset", ["subject", "own"])
def test_a_newcomer_gets_an_own_image_and_changes_no_tested_one(lab, dataset):
    lab.conditions("classifier,dataset,level,repetitions", f"svm,{dataset},1,4")
    classify(lab, "S01", wrong=[3])
    rebuild(lab)
    lab.sit(2)
    tested = stimuli(lab).axis("svm", dataset, "S01")
    classify(lab, "S02", wrong=[4, 5, 8])
    for _ in range(2):
        made = rebuild(lab).provenance
        assert made.subjects == (("S01",) if dataset == "subject" else ("S01", "S02"))
        assert made.datasets["subject"].people == len(made.subjects)
        assert_array_equal(stimuli(lab).axis("svm", dataset, "S01"), tested)
    lab.sit(1)
    shown = lab.sit(1, subject="S02")
    image = stimuli(lab).mean_face + stimuli(lab).axis("svm", dataset, "S02")
    assert_array_equal(shown.shown[0][shown.seen[0].male_side], image)


def test_a_withdrawn_subjects_answers_leave_a_set_whose_true_axes_were_tested(lab):
    for subject in ("S01", "S02"):
        classify(lab, subject)
    lab.sit(2)
    rebuild(lab)
    lab.configure(SETTINGS + '[[analysis.exclude]]\nsubject = "S02"\nreason = "withdrew"')
    assert rebuild(lab).provenance.subjects == ("S01",)
    assert not any(b"S02" in content for content in snapshot(lab).values())


def test_a_withdrawal_that_cannot_leave_a_tested_dataset_is_named(lab, capsys):
    lab.conditions("classifier,dataset,level,repetitions", "svm,subject,1,4")
    for subject in ("S01", "S02"):
        classify(lab, subject)
    rebuild(lab)
    lab.sit(2)
    lab.configure(SETTINGS + '[[analysis.exclude]]\nsubject = "S02"\nreason = "withdrew"')
    assert rebuild(lab).provenance.own_subjects == ("S01",)
    assert "S02, who withdrew, stay in" in capsys.readouterr().err


@pytest.mark.parametrize("edit", ["", "level", "note"])
def test_ridge_joins_only_untouched_conditions_and_only_once(tmp_path, source, edit):
    study, path = Study.create(tmp_path), tmp_path / "conditions.csv"
    (tmp_path / "study.toml").write_text('[stimuli]\nfolds = 2\njudgements = "t.csv"')
    source(judgements=RATED)
    edits = {"level": ("svm,0.05", "svm,0.06"), "note": ("repetitions", "repetitions,note")}
    path.write_text(given := path.read_text().replace(*edits.get(edit, ("", ""))))
    rebuild(study)
    if not edit:
        assert path.read_text().startswith(given) and path.read_text().count("ridge") == 8
        path.write_text(given)
        rebuild(study)
    assert path.read_text() == given


def test_ridge_joins_no_conditions_that_someone_has_begun(lab, source):
    write_conditions(PAPER_CONDITIONS, path := lab.folder / "conditions.csv")
    given = path.read_text()
    lab.configure('[stimuli]\nfolds = 2\njudgements = "t.csv"')
    source(judgements=RATED)
    rebuild(lab, classifiers="svm,rvm,prot,fld")
    lab.sit(1)
    lab.configure('[stimuli]\nfolds = 2\njudgements = "t.csv"\nclassifiers = []')
    rebuild(lab)
    assert "ridge" in stimuli(lab).decision_images
    assert path.read_text() == given


def test_a_new_table_is_learnt_and_does_not_inherit_the_old_ones_trait(lab, source):
    source(judgements=RATED)
    rebuild(lab, judgements="kind.csv", trait="kind")
    before = stimuli(lab).axis("svm")
    source(judgements=replace(RATED, responses=-RATINGS))
    assert rebuild(lab).provenance.settings.trait == "kind"
    assert np.vdot(stimuli(lab).axis("svm"), before) < -0.9
    assert not stimulus_settings(open_study(lab.folder), judgements="other.csv").trait

    lab.sit(2)
    source(judgements=RATED)
    rebuild(lab, classifiers="svm,prot")  # from the ratings that S01's stimuli came from
    assert np.vdot(stimuli(lab).axis("prot"), before) < -0.5


def test_a_changed_dataset_stops_sessions_and_never_replaces_a_tested_one(lab, source):
    classify(lab, "S01", wrong=[3])
    lab.sit(2)
    lab.configure(SETTINGS + 'dataset = "subject"')
    with pytest.raises(InputError, match="built with dataset = 'true'"):
        prepared_stimuli(open_study(lab.folder), pilot=False)
    with pytest.raises(InputError, match="stimuli of svm, which S01"):
        rebuild(lab)


def test_answers_are_never_paired_with_other_faces(lab, source):
    classify(lab, "S01")
    shutil.rmtree(lab.folder / "stimulus_set")
    source(images=FACES.images[::-1])
    with pytest.raises(InputError, match="not the faces that this study's subjects"):
        rebuild(lab)


def test_ratings_are_positive_for_the_second_class(lab):
    classify(lab, "S01", wrong=[3])
    faces = load_stored_faces(lab.folder / "stimulus_set")
    ratings = subject_answers(faces, read_subjects(open_study(lab.folder))).ratings["S01"]
    said = np.where(np.arange(24) == 3, -FACES.labels, FACES.labels)
    assert [ratings[face] for face in FACES.ids] == [[2 * label] for label in said]


def test_a_stored_study_keeps_its_settings_when_defaults_change_or_come(lab):
    path = lab.folder / "stimulus_set" / "provenance.json"
    stored = json.loads(path.read_text())
    stored["settings"]["contrast"] = 0.25  # an earlier default
    del stored["settings"]["svm_c"]  # a later setting
    path.write_text(json.dumps(stored))
    prepared_stimuli(open_study(lab.folder), pilot=False)
    assert rebuild(lab).provenance.settings.contrast == 0.25

    lab.configure(SETTINGS + "svm_c = 5")
    rebuild(lab)
    lab.configure(SETTINGS)
    assert stimulus_settings(open_study(lab.folder)).svm_c == StimulusSettings().svm_c


def test_paths_given_as_options_survive_a_move_of_the_study(lab):
    outside = lab.folder / ".." / "labels.csv"
    settings = rebuild(lab, faces=lab.folder / "london", labels=outside).provenance.settings
    assert (settings.faces, settings.labels) == ("./london", str(outside.resolve()))


def test_a_mean_face_that_would_clip_is_named_as_the_cause(lab, source):
    before, images = snapshot(lab), FACES.images.copy()
    images[:, 100:110, 100:110] = 0.04  # within range, but the screen overshoots at its edge
    source(images=images)
    with pytest.raises(InputError, match="The mean face itself"):
        rebuild(lab)
    assert snapshot(lab) == before


def test_levels_are_set_beside_the_faces_and_what_clips_is_named(lab, source, capsys):
    images = FACES.images.copy()
    images[0, 5, 5] = 0
    source(images=images)
    lab.conditions("classifier,level,repetitions", "svm,0.5,4", "svm,40,4")
    summary = rebuild(lab)
    warned = capsys.readouterr().err
    assert "Level 40 of svm in conditions.csv would clip" in warned and "go down to 0.000" in warned
    distances = pd.read_csv(lab.folder / "stimulus_set" / "distances.csv").distance.abs()
    assert summary.levels.iloc[0, 2:].tolist() == pytest.approx([0.5, 40, distances.median(), 1])
    assert "100%" in repr(summary) and "<table" in summary._repr_html_()


def test_the_released_study_is_redrawn_and_rebuilt_without_its_photographs(shared, tmp_path):
    with tarfile.open(shared / "released" / "format-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    study = open_study(tmp_path / "format-1" / "study")
    shutil.rmtree(study.folder / "faces")
    before = storage.load_stored(study.stimulus_folder)
    assert {"figure1", "figure2"} <= {f.path.stem for f in stimulus_results(study).figures}
    assert not load_provenance(study.stimulus_folder).digests
    build_stimulus_set(study, figures=False)
    after = storage.load_stored(study.stimulus_folder)
    assert after.made.settings.contrast == 0.2
    assert_array_equal(after.faces.images, before.faces.images)
    for name, image in before.stimuli.decision_images.items():
        assert after.stimuli.fingerprint(after.stimuli.axis(name)) == before.stimuli.fingerprint(
            image
        )


def test_the_london_ratings_make_a_study_of_attractiveness(shared, tmp_path, cli):
    study = Study.create(tmp_path)
    table = shared / "judgements" / "london_faces_ratings.csv"
    options = ("--faces", shared / "faces" / "london", "--judgements", table)
    printed = cli("stimuli", *options, "--trait", "attractive", "--study", tmp_path)
    assert "gave every face the same answer" in printed
    scores = pd.read_csv(tmp_path / "results" / "prediction.csv", index_col="classifier")
    assert scores.r2["ridge"] >= 0.45 and scores.ceiling["ridge"] > 0.99
    assert scores.p_permutation.max() < 0.01 and scores.r2_within_male["ridge"] > 0.2
    people = pd.read_csv(tmp_path / "results" / "observers.csv")
    assert len(people) == 2513 and people.r_own.median() > people.r_group.median()
    assert not any(b"either" in path.read_bytes() for path in tmp_path.glob("*/*.*"))  # raters' own

    assert 132 <= load_provenance(tmp_path / "stimulus_set").face_width_px <= 136  # the oval

    study.simulate(1, blocks=1)
    assert set(study.trials().question) == {"attractive"}
    assert "ridge" in set(study.trials().classifier)
