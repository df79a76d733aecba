"""A stimulus set only grows, and every subject keeps what they were shown."""

import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from decision_images import Study
from decision_images.building.answers import subject_answers
from decision_images.building.build import build_stimulus_set
from decision_images.building.figures import stimulus_results
from decision_images.building.options import refuse_outdated, stimulus_settings
from experiment.records.comparing import refuse_different_setups
from experiment.records.subjects import read_subjects
from experiment.study.conditions import PAPER_CONDITIONS, write_conditions
from experiment.study.folder import open_study
from experiment.tasks.person import OTHER_SIDE
from lab_common import files
from lab_common.errors import InputError
from stimuli import build
from stimuli.faces.synthetic import synthetic_faces
from stimuli.judgements.responses import Judgements
from stimuli.settings import StimulusSettings
from stimuli.stimulus_set import load_stimulus_set
from tests.experiment.conftest import Lab

FACES = synthetic_faces(24)
RATINGS = FACES.labels[None] + np.linspace(0, 1, 24)
RATED = Judgements(("all",), RATINGS, np.ones((1, 24), int), "ratings", ("a", "b"), "t.csv")
SETTINGS = '[stimuli]\nfolds = 2\nclassifiers = ["svm"]\n'


@pytest.fixture
def source(monkeypatch):
    """Stands in for the folder of photographs."""

    def holds(**changes):
        faces = replace(FACES, **changes)
        monkeypatch.setattr("decision_images.building.faces.load_faces", lambda *_: faces)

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
    folders = ("stimulus_set", "results")
    paths = (path for name in folders for path in lab.folder.glob(f"{name}/**/*"))
    return {path: path.read_bytes() for path in paths if path.is_file()}


def first_axis(lab, subject="S01", **options):
    """Run one trial, and give the mean face and the axis that were on the screen."""
    person = lab.sit(1, subject=subject, **options)
    images, side = person.shown[0], person.seen[0].male_side
    plus, minus = images[side], images[OTHER_SIDE[side]]
    return np.stack([plus + minus, plus - minus]) / 2


def sync(one, other):
    """Copy each booth's store and subjects over the other's."""
    for source, target in (one, other), (other, one):
        for name in "stimulus_set", "subjects":
            shutil.copytree(source.folder / name, target.folder / name, dirs_exist_ok=True)


def classify(lab, subject, wrong=(), seed=7):
    def rule(trial):
        says_male = (FACES.labels[trial.row] > 0) != (trial.row in wrong)
        return trial.male_side if says_male else OTHER_SIDE[trial.male_side]

    lab.sit(subject=subject, task="classification", rule=rule, seed=seed)


def another_processor(source, monkeypatch):
    """The faces' and the axes' last bits differ, by more than any processor's would."""
    source(images=np.nextafter(FACES.images, 1))
    exact, bias = build.decision_images, 1e-6 * np.eye(256)
    monkeypatch.setattr(
        build, "decision_images", lambda *a: {n: w + bias for n, w in exact(*a).items()}
    )


@pytest.mark.parametrize(
    "step", ["stimuli.store.views.write_text", "stimuli.figures.results.figure2"]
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
    monkeypatch.setattr(files, "sleep", lambda _: None)
    monkeypatch.delattr("decision_images.building.faces.load_faces")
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
        assert stimulus_results(study, lab.store.current).figures[0][0] == path
        lab.conditions("classifier,level,repetitions", "svm,2,4")  # which needs no training
        stimulus_results(study, lab.store.current)
        assert {p.stem for p in old if p.read_bytes() != old[p]} == {"pairs", ".stimulus_set"}
    source(labels=-FACES.labels)
    rebuild(lab)
    assert not path.exists()

    for each, content in old.items():  # as a sync client would bring them back
        each.write_bytes(content)
    monkeypatch.delattr("decision_images.building.faces.load_faces")
    assert stimulus_results(study, lab.store.current).prediction.classifier.tolist() == [
        "ridge",
        "svm",
    ]
    assert path.read_bytes() != old[path]


@pytest.mark.parametrize("setting", ["svm_c = 100", "contrast = 0.1", 'dataset = "subject"'])
def test_a_changed_setting_harms_nobody_and_can_be_undone(lab, source, capsys, setting):
    classify(lab, "S01", wrong=[3, 4])
    tested = first_axis(lab)
    stored = {path: content for path, content in snapshot(lab).items() if len(path.stem) == 16}
    lab.configure(SETTINGS + setting)
    with pytest.raises(InputError, match="was built with"):
        refuse_outdated(open_study(lab.folder))
    if "contrast" in setting:
        source(images=0.5 + (FACES.images - 0.5) / 3)
    rebuild(lab)
    assert "S01 has been tested with other stimuli, and keeps them" in capsys.readouterr().err
    assert len(stored) == 4 and stored.items() <= snapshot(lab).items()
    assert_array_equal(first_axis(lab), tested)
    with pytest.raises(InputError, match=r"could not be pooled with S01.* the stimuli \(svm\)"):
        lab.sit(1, subject="S02")
    lab.configure(SETTINGS)
    rebuild(lab)  # with the changed photographs still in place
    assert_array_equal(first_axis(lab, "S02"), tested)


def test_changed_photographs_and_dropped_classifiers_change_nothing_for_participants(
    lab, source, capsys
):
    tested = first_axis(lab)
    source(labels=-FACES.labels)
    rebuild(lab, classifiers="prot")
    assert "no longer as they were stored" in capsys.readouterr().err
    assert np.vdot(stimuli(lab).axis("prot"), tested[1]) > 0.5
    for subject in "S01", "S02":
        assert_array_equal(first_axis(lab, subject), tested)


def test_a_lost_store_is_named_and_the_same_faces_make_it_again(lab):
    classify(lab, "S01")
    tested = first_axis(lab)
    shutil.rmtree(lab.folder / "stimulus_set")
    with pytest.raises(InputError, match="Restore it from a backup"):
        lab.sit(1)
    rebuild(lab)
    assert lab.store.current.group == ("S01",)
    assert_array_equal(first_axis(lab), tested)


def test_an_excluded_testers_trial_does_not_freeze_the_contrast(lab, source, capsys):
    tried = first_axis(lab, "tester")
    exclusion = '[[analysis.exclude]]\nsubject = "tester"\nreason = "a try-out"'
    lab.configure(f"{SETTINGS}contrast = 0.16\n{exclusion}")
    source(images=0.5 + (FACES.images - 0.5) / 2)
    rebuild(lab)
    assert "tester" not in capsys.readouterr().err
    assert first_axis(lab)[0].std() == pytest.approx(tried[0].std() / 2)


def test_another_processor_locks_nothing(lab, source, monkeypatch):
    classify(lab, "S01", wrong=[3])
    lab.sit(2)
    tested = lab.store.current
    another_processor(source, monkeypatch)
    rebuild(lab)
    assert lab.store.current.group == ("S01",) and tested.names <= lab.store.current.names


def test_booths_that_each_built_the_set_can_be_pooled(lab, source, monkeypatch, tmp_path):
    other = Lab(shutil.copytree(lab.folder, tmp_path / "booth"))
    shutil.rmtree(other.folder / "stimulus_set")
    another_processor(source, monkeypatch)
    rebuild(other)
    assert not lab.store.current.names & other.store.current.names
    for seed, (booth, subject) in enumerate([(lab, "S01"), (other, "S02")]):
        classify(booth, subject, seed=seed)
        booth.sit(2, subject=subject, phase="test")
    sync(lab, other)
    rebuild(lab)
    assert lab.store.current.group == ("S01", "S02")
    lab.sit(1, subject="S03", phase="test")
    refuse_different_setups(read_subjects(open_study(lab.folder)), lab.store)


def test_two_booths_with_own_axes_sync_and_everyone_goes_on(lab, tmp_path):
    lab.conditions("classifier,dataset,level,repetitions", "svm,own,1,4")
    other, tested = Lab(shutil.copytree(lab.folder, tmp_path / "booth")), {}
    classify(other, "S03", wrong=[9], seed=3)  # who has yet to begin
    for seed, (booth, subject) in enumerate([(lab, "S01"), (other, "S02")]):
        classify(booth, subject, wrong=[seed, 5 + seed], seed=seed)
        rebuild(booth)
        tested[subject] = first_axis(booth, subject, phase="test")
    waiting = stimuli(other).axis("svm", "own", "S03")
    rebuild(lab, classifiers="svm,prot")  # so the first booth has the latest build
    sync(lab, other)
    assert np.allclose(first_axis(lab, "S03")[1], waiting)
    for _ in range(2):
        for booth in lab, other:
            for subject, axis in tested.items():
                assert_array_equal(first_axis(booth, subject), axis)
            rebuild(booth)
    assert len(Study(lab.folder).analyse().subjects) == 3


def test_a_build_that_is_killed_after_any_rename_stops_nobody(lab, monkeypatch, tmp_path):
    classify(lab, "S01", wrong=[3])
    tested, apply, renames = first_axis(lab), files._apply, []

    def killed(changes):
        renames[:] = [(path, scratch) for path, scratch in changes.items() if scratch]
        apply(dict(renames[:done]))
        if renames:
            raise SystemExit

    for done in range(12):
        booth = Lab(shutil.copytree(lab.folder, tmp_path / str(done)))
        with monkeypatch.context() as patch, pytest.raises(SystemExit):
            patch.setattr(files, "_apply", killed)
            rebuild(booth, classifiers="svm,prot")
        for subject in "S01", "S02":
            assert_array_equal(first_axis(booth, subject), tested)
        if done % 4 == 0:
            rebuild(booth, classifiers="svm,prot")
            assert len(stimuli(booth).axes) == 6
    assert len(renames) == 12


@pytest.mark.parametrize("dataset", ["subject", "own"])
def test_a_newcomer_gets_an_own_image_and_the_shared_one_that_others_got(lab, capsys, dataset):
    lab.conditions("classifier,dataset,level,repetitions", f"svm,{dataset},1,4")
    classify(lab, "S01", wrong=[3])
    rebuild(lab)
    tested = first_axis(lab)
    classify(lab, "S02", wrong=[4, 5, 8])
    rebuild(lab)
    assert ("New participants get those too" in capsys.readouterr().err) == (dataset == "subject")
    assert lab.store.current.group == ("S01", "S02")
    assert len(list(lab.folder.glob("stimulus_set/axes/*"))) == 5  # S01's own is not made again
    assert_array_equal(first_axis(lab), tested)
    wanted = tested[1] if dataset == "subject" else stimuli(lab).axis("svm", "own", "S02")
    assert np.allclose(first_axis(lab, "S02")[1], wanted)
    origin = lab.subject("S02").records[2].stimuli.datasets["subject"]
    assert origin.people == (1 if dataset == "subject" else 2)


def test_a_namesake_or_an_excluded_session_gives_nobody_an_own_axis(lab):
    lab.conditions("classifier,dataset,level,repetitions", "svm,own,1,4")
    classify(lab, "S01", wrong=[3]), classify(lab, "S02", wrong=[4])
    rebuild(lab)
    shutil.rmtree(lab.file().parent)
    classify(lab, "S01", wrong=[5], seed=8)
    with pytest.raises(InputError, match="no own dataset for S01"):
        lab.sit(1)
    lab.configure(SETTINGS + '[[analysis.exclude]]\nsubject = "S02"\nsession = 1\nreason = "noise"')
    rebuild(lab)
    lab.sit(1)
    with pytest.raises(InputError, match="no own dataset for S02"):
        lab.sit(1, subject="S02")


def test_a_study_that_moved_without_its_photographs_runs(tmp_path, source):
    (tmp_path / "old" / "photos").mkdir(parents=True)
    lab = Lab(Study.create(tmp_path / "old" / "study").folder)
    lab.configure(SETTINGS + 'faces = "../photos"')
    rebuild(lab, faces=tmp_path / "old" / "photos")
    (tmp_path / "new").mkdir()
    moved = Lab(Path(shutil.move(lab.folder, tmp_path / "new")))
    refuse_outdated(open_study(moved.folder))
    moved.configure(SETTINGS + 'faces = "../other photos"')
    with pytest.raises(InputError, match="was built with faces"):
        refuse_outdated(open_study(moved.folder))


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


def test_answers_are_never_paired_with_other_faces(lab, source, capsys):
    classify(lab, "S01")
    shutil.rmtree(lab.folder / "stimulus_set")
    source(images=FACES.images[::-1])
    assert "subject" not in rebuild(lab).provenance.datasets
    assert "S01 classified other pictures" in capsys.readouterr().err


def test_ratings_are_positive_for_the_second_class(lab):
    classify(lab, "S01", wrong=[3])
    ratings = subject_answers(lab.store, FACES, read_subjects(open_study(lab.folder))).ratings[
        "S01"
    ]
    said = np.where(np.arange(24) == 3, -FACES.labels, FACES.labels)
    assert [ratings[face] for face in FACES.ids] == [[2 * label] for label in said]


def test_a_stored_study_keeps_its_settings_when_defaults_change_or_come(lab):
    (path,) = lab.folder.glob("stimulus_set/builds/*")
    stored = json.loads(path.read_text())
    stored["provenance"]["settings"]["contrast"] = 0.25  # an earlier default
    del stored["provenance"]["settings"]["svm_c"]  # a later setting
    path.write_text(json.dumps(stored))
    refuse_outdated(open_study(lab.folder))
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
    with pytest.raises(
        InputError, match=r"The mean picture itself runs from -0.09.* within 0.025 to"
    ):
        rebuild(lab)
    assert snapshot(lab) == before


def test_levels_are_set_beside_the_faces_and_what_clips_is_named(lab, source, capsys):
    images = FACES.images.copy()
    images[0, 5, 5] = 0
    source(images=images)
    lab.conditions("classifier,level,repetitions", "svm,0.5,4", "svm,40,4")
    summary = rebuild(lab)
    warned = capsys.readouterr().err
    assert re.search(r"would clip on some screens.* below [\d.]+ for svm", warned)
    assert "go down to 0.000" in warned
    distances = pd.read_csv(lab.folder / "stimulus_set" / "distances.csv").distance.abs()
    assert summary.levels.iloc[0, 2:].tolist() == pytest.approx([0.5, 40, distances.median(), 1])
    assert "100%" in summary.details() and "<table" in summary._repr_html_()


def test_the_london_ratings_make_a_study_of_attractiveness(shared, tmp_path, cli):
    study = Study.create(tmp_path)
    table = shared / "judgements" / "london_faces_ratings.csv"
    options = ("--faces", shared / "faces" / "london", "--judgements", table)
    printed = cli("stimuli", *options, "--trait", "attractive", "--study", tmp_path)
    assert "gave every picture the same answer" in printed
    assert "Unstable axes: Ridge (0." in printed and len(printed.splitlines()) <= 30
    scores = pd.read_csv(tmp_path / "results" / "prediction.csv", index_col="classifier")
    assert scores.r2["ridge"] >= 0.45 and scores.ceiling["ridge"] > 0.99
    assert scores.p_permutation.max() < 0.01 and scores.r2_within_male["ridge"] > 0.2
    people = pd.read_csv(tmp_path / "results" / "observers.csv")
    assert len(people) == 2513 and people.r_own.median() > people.r_group.median()
    assert not any(b"either" in path.read_bytes() for path in tmp_path.rglob("*.*"))  # raters' own

    assert 132 <= Lab(tmp_path).store.provenance.face_width_px <= 136  # the oval

    study.simulate(1, blocks=1)
    assert set(study.trials().question) == {"attractive"}
    assert "ridge" in set(study.trials().classifier)


def test_after_a_change_of_faces_no_task_starts_and_exports_are_of_what_was_shown(
    lab, source, tmp_path
):
    lab.sit(2)
    Study(lab.folder).export_stimuli(tmp_path / "before")
    source(images=0.5 + (FACES.images - 0.5) / 2)
    lab.configure(SETTINGS + "contrast = 0.16")
    rebuild(lab)
    with pytest.raises(InputError, match="pooled with S01, as there is a change in the pictures"):
        lab.sit(1, subject="S03", task="classification")
    Study(lab.folder).export_stimuli(tmp_path / "after")
    before, after = ((tmp_path / name / "svm_plus1.0.png") for name in ("before", "after"))
    assert before.read_bytes() == after.read_bytes()

    source()
    lab.configure(SETTINGS)
    rebuild(lab)
    lab.sit(1, subject="S03", task="classification")


def test_the_answers_of_an_excluded_session_train_no_axis(lab):
    lab.sit(12, task="classification")
    lab.sit(task="classification")
    lab.configure(SETTINGS + '[[analysis.exclude]]\nsubject = "S01"\nsession = 1\nreason = "noise"')
    log, answers = (
        lab.subject().logs["classification"],
        subject_answers(lab.store, FACES, [lab.subject()]),
    )
    assert sorted(answers.ratings["S01"]) == sorted(log.face[log.session == 2])
