"""One command takes a person out of a study, and says what has to stay."""

import io
import shutil
import tarfile

import numpy as np
import pytest
from bs4 import BeautifulSoup

from decision_images import Study
from lab_common.errors import InputError
from tests.experiment.conftest import Lab
from tests.experiment.test_stimulus_building import (  # noqa: F401
    SETTINGS,
    classify,
    lab,
    rebuild,
    source,
    stimuli,
)
from tests.test_released import assert_resumes


@pytest.fixture
def three(lab, monkeypatch):  # noqa: F811
    """JaneD, S01 and S02 have classified the faces, and the first two have begun the 2AFC task."""
    monkeypatch.setattr("decision_images.building.build.write_figures", lambda *_: None)
    lab.conditions("classifier,dataset,level,repetitions", "svm,subject,1,2", "svm,own,1,2")
    for seed, name in enumerate(["JaneD", "S01", "S02"]):
        classify(lab, name, wrong=[seed, 7 + seed], seed=seed)
    rebuild(lab)
    for name in "JaneD", "S01":
        lab.sit(4, subject=name, phase="test")
    return lab


def holding(folder, content):
    """The files with this text in their name or bytes, or with this array among their own."""
    found = []
    for path in filter(lambda path: path.is_file(), folder.rglob("*")):
        held = dict(np.load(io.BytesIO(path.read_bytes()))) if path.suffix == ".npz" else {}
        if isinstance(content, str):
            # The bytes of an image's pixels spell any short word now and then.
            words = [str(a.tolist()).encode() for a in held.values() if a.dtype.kind != "f"]
            texts = [path.name.encode(), *(words if held else [path.read_bytes()])]
            is_there = any(content.encode() in text for text in texts)
        else:
            is_there = any(np.array_equal(array, content) for array in held.values())
        found += [path.name] if is_there else []
    return found


def test_one_who_withdrew_cannot_be_run_and_shapes_nothing_new(three, cli):
    raw = {path: path.read_bytes() for path in three.folder.glob("subjects/*/*")}
    Study(three.folder).analyse()
    assert "add --erase" in cli("withdraw", "JaneD", "--study", three.folder)
    assert not (three.folder / "results" / "thresholds.csv").exists()
    assert raw == {path: path.read_bytes() for path in three.folder.glob("subjects/*/*")}
    for typed, said in ("JaneD", "has withdrawn"), ("janed", "there is 'JaneD'"):
        assert said in cli("run", "--subject", typed, "--pilot", "--study", three.folder, code=1)
    assert three.store.current.group == ("S01", "S02")
    assert [subject.id for subject in Study(three.folder).analyse().subjects] == ["S01", "S02"]
    assert "Withdrawn: JaneD" in cli("status", "--study", three.folder)


def test_erasing_leaves_only_the_id_and_a_share_in_what_others_saw(three, cli):
    own, unseen = (stimuli(three).axis("svm", "own", name) for name in ("JaneD", "S02"))
    shared = stimuli(three).axis("svm", "subject")
    Study(three.folder).analyse(), Study(three.folder).status()
    shutil.copytree(three.folder / "subjects" / "JaneD", three.folder / "subjects" / "_old")
    printed = cli("withdraw", "JaneD", "--erase", "--yes", "--study", three.folder)
    assert "others have been tested on, and must keep (svm/own, svm/subject)" in printed
    assert holding(three.folder, "JaneD") == ["JaneD.erased"]
    assert not holding(three.folder, own) and not holding(three.folder, unseen)

    for name in "S01", "S02":
        three.sit(4, subject=name, phase="test")
        assert three.subject(name).setup("discrimination").stimuli["svm, subject"] in [
            path.removesuffix(".npz") for path in holding(three.folder, shared)
        ]
    assert "Warning: study.toml" not in cli("analyse", "--study", three.folder)
    with pytest.raises(InputError, match="has withdrawn"):
        three.sit(1, subject="JaneD")


def test_an_axis_that_only_they_saw_or_shaped_goes_whole(lab):  # noqa: F811
    classify(lab, "JaneD", wrong=[3])
    lab.configure(SETTINGS + 'dataset = "subject"')
    rebuild(lab)
    axis = stimuli(lab).axis("svm")
    lab.sit(2, subject="JaneD")
    assert "share" not in repr(Study(lab.folder).withdraw("JaneD", erase=True))
    assert not holding(lab.folder, axis) and not holding(lab.folder, "subject,svm")
    lab.configure(SETTINGS)
    rebuild(lab)
    lab.sit(1)


def test_erasing_asks_first_and_a_slip_changes_nothing(three, cli, monkeypatch):
    before = sorted(three.folder.rglob("*"))
    monkeypatch.setattr("sys.stdin", io.StringIO("n\n"))
    assert "cannot be undone" in cli("withdraw", "S01", "--erase", "--study", three.folder, code=1)
    assert "no subject 'S10'" in cli("withdraw", "S10", "--study", three.folder, code=1)
    assert sorted(three.folder.rglob("*")) == before


@pytest.mark.parametrize(
    "step", ["decision_images.withdrawing._delete", "stimuli.store.erasing.write_views"]
)
def test_an_erasure_that_was_killed_or_undone_by_a_sync_is_finished(
    three, cli, monkeypatch, tmp_path, step
):
    def kill(*_):
        raise SystemExit

    booth = shutil.copytree(three.folder, tmp_path / "booth")
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(step, kill)
        Study(three.folder).withdraw("JaneD", erase=True)
    three.sit(1, subject="S01")
    for _ in range(2):
        assert "withdraw JaneD --erase` again" in cli("status", "--study", three.folder)
        Study(three.folder).withdraw("JaneD", erase=True)
        assert holding(three.folder, "JaneD") == ["JaneD.erased"]
        assert ("svm", "own", "S02") in stimuli(three).axes
        shutil.copytree(booth, three.folder, dirs_exist_ok=True)


def test_new_records_hold_nothing_about_other_people(three):
    exclusion = (
        '[analysis]\nexample_subject = "S01"\nexclude = [{subject = "JaneD", reason = "epilepsy"}]'
    )
    three.configure(SETTINGS + exclusion)
    three.sit(1, subject="S02")
    for word in "JaneD", "epilepsy", "S01":
        assert not holding(three.folder / "subjects" / "S02", word)
    assert (three.folder / "stimulus_set" / ".gitignore").read_text().endswith("*\n")
    with pytest.raises(InputError, match="JaneD is excluded"):
        three.sit(1, subject="JaneD")


def test_erasing_from_a_released_study_names_the_old_records_that_keep_the_id(shared, tmp_path):
    with tarfile.open(shared / "released" / "format-2.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    study = tmp_path / "format-2" / "study"
    own = np.load(io.BytesIO((study / "stimulus_set/other_axes.npz").read_bytes()))["svm/own/K01"]
    said = repr(Study(study).withdraw("K01", erase=True))
    assert "K02_003_session.json" in said and "prot/subject" in said
    assert not holding(study / "stimulus_set", "K01") and not holding(study, own)
    assert_resumes(study.parent, "K03")
    page = BeautifulSoup(Study(study).report().read_text("utf-8"), "html.parser").get_text()
    assert "K01" not in page and "Of that group, 1 later withdrew" in page


def test_of_two_people_with_one_id_only_the_one_who_asked_is_erased(lab, tmp_path):  # noqa: F811
    booth = Lab(shutil.copytree(lab.folder, tmp_path / "booth"))
    lab.sit(2, subject="S05", seed=1)
    booth.sit(3, subject="S05", seed=2)
    subjects, study = lab.folder / "subjects", Study(lab.folder)
    shutil.copytree(subjects / "S05", subjects / "backup" / "first")
    for place in "S05 (booth 2)", "backup/second":
        shutil.copytree(booth.folder / "subjects" / "S05", subjects / place)
    before = sorted(subjects.rglob("*"))
    with pytest.raises(InputError, match="Two people were given the ID S05"):
        study.withdraw("S05", erase=True)
    assert sorted(subjects.rglob("*")) == before

    study.part("S05 (booth 2)", "S06")
    study.withdraw("S06", erase=True)
    assert not any((subjects / "backup" / "second").iterdir())
    assert len(list((subjects / "backup" / "first").iterdir())) == 2
    assert study.trials().subject.tolist() == ["S05"] * 2


def test_nobody_starts_on_an_axis_of_someone_who_withdrew_on_another_computer(lab, tmp_path):  # noqa: F811
    lab.conditions("classifier,dataset,level,repetitions", "svm,subject,1,2")
    for seed, name in enumerate(["S01", "S02"]):
        classify(lab, name, wrong=[seed, 7 + seed], seed=seed)
    booth = Lab(shutil.copytree(lab.folder, tmp_path / "booth"))
    rebuild(booth)
    Study(lab.folder).withdraw("S01")
    shutil.copytree(booth.folder, lab.folder, dirs_exist_ok=True)
    with pytest.raises(InputError, match=r"S01, who withdrew. Learn them again"):
        lab.sit(1, subject="S03")
    rebuild(lab)
    lab.sit(1, subject="S03")


def test_files_under_their_name_are_listed_and_a_linked_folder_is_erased(lab, tmp_path):  # noqa: F811
    lab.sit(2)
    lab.sit(1, subject="pilot", phase="pilot")
    subjects, study = lab.folder / "subjects", Study(lab.folder)
    (subjects / "S01").rename(elsewhere := tmp_path / "S01")
    (subjects / "S01").symlink_to(elsewhere)
    (subjects / "S01.zip").write_bytes(b"PK")
    assert list(study.withdraw("S01", erase=True).still_named_in) == ["subjects/S01.zip"]
    assert not elsewhere.exists()
    shutil.copy(subjects / "S01.erased", subjects / "S01 (conflicted copy).erased")
    assert "Withdrawn: S01." in repr(study.status())
    with pytest.raises(InputError, match="All pilots without an ID"):
        study.withdraw("pilot")
