"""What people do to a study in good faith stops nobody, and one subject's trouble is their own."""

import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from decision_images import Study
from decision_images.launch import returning_people
from experiment.records import subjects
from experiment.study.folder import open_study
from lab_common.errors import InputError
from tests.experiment.conftest import Lab
from tests.experiment.test_damage import EXCLUDE, NO_TRAINING, USERS_FILES


@pytest.fixture
def lab(lab):
    lab.shorten()
    lab.configure("", NO_TRAINING)
    return lab


def test_the_users_own_files_start_no_session_and_lock_nobody(lab, cli):
    lab.sit(blocks=2)
    folder = lab.file().parent
    cli("fit", lab.file(), "--plots", 0, "--out", folder / "S01_001_trials_fits.csv")
    for name in USERS_FILES:
        if not (folder / name).exists():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text("Arrived late.")
    (lab.folder / "subjects" / "New folder").mkdir()
    lab.sit(3)
    assert list(lab.log().session) == [1] * 16 + [2] * 3
    printed = cli("status", "--study", lab.folder)
    assert "Warning" not in printed and "S02" not in printed and "New folder" not in printed


def test_a_session_that_a_date_once_numbered_is_read_and_followed(lab, cli):
    lab.sit(3), lab.sit(2)
    pd.read_csv(lab.file(2)).assign(session=20270103).to_csv(lab.file(20270103), index=False)
    record = (
        lab.file(2, "session.json").read_text().replace('"session": 2,', '"session": 20270103,')
    )
    lab.file(20270103, "session.json").write_text(record)
    lab.file(2).unlink(), lab.file(2, "session.json").unlink()
    lab.sit(1)
    assert list(lab.log().session) == [1, 1, 1, 20270103, 20270103, 20270104]
    assert "Warning" not in cli("status", "--study", lab.folder)


def test_one_subjects_damage_stops_only_them_and_the_analysis(lab, cli):
    lab.sit(3), lab.sit(3, subject="S02")
    lab.file().write_text("nonsense")
    with pytest.raises(InputError, match="Restore it"):
        lab.sit(1)
    lab.sit(1, subject="S02"), lab.sit(1, subject="S09")
    printed = cli("status", "--study", lab.folder, code=1)
    assert "S09" in printed and "S01_001_trials.csv" in printed
    assert "S01_001_trials.csv" in cli("analyse", "--study", lab.folder, code=1)


def test_a_launch_reads_at_most_two_other_subjects(lab, monkeypatch):
    for n in range(1, 7):
        lab.sit(1, subject=f"S{n:02d}", seed=n)
    read, real = set(), subjects.read_folder
    monkeypatch.setattr(subjects, "read_folder", lambda f, *a: read.add(f.name) or real(f, *a))
    assert len(returning_people(open_study(lab.folder))) == 6
    lab.sit(1, subject="S07")
    assert read == {"S01", "S06", "S07"}


def test_ids_that_a_spreadsheet_took_for_dates_change_nothing(lab):
    faces = dict(np.load(path := lab.folder / "stimulus_set" / "faces.npz"))
    np.savez(path, **faces | {"ids": [f"SEP{n}" for n in range(1, 21)]})
    lab.sit(subject="MAR1", task="classification")
    before = lab.subject("MAR1").logs["classification"]
    (log,) = lab.folder.glob("subjects/MAR1/*.csv")
    saved = pd.read_csv(log).assign(subject="01-Mar", face=lambda t: t.face.str[3:] + "-Sep")
    saved.to_csv(log, index=False)
    pd.testing.assert_frame_equal(lab.subject("MAR1").logs["classification"], before)


def test_two_booths_nameless_pilots_sync_without_a_clash(lab, tmp_path, cli):
    other = Lab(shutil.copytree(lab.folder, tmp_path / "booth"))
    lab.sit(3, subject="pilot", phase="pilot", seed=1)
    other.sit(4, subject="pilot", phase="pilot", seed=2)
    for path in other.folder.glob("subjects/pilot/*"):
        shutil.copy(path, lab.folder / "subjects" / "pilot" / f"{path.stem} (1){path.suffix}")
    lab.sit(1, subject="pilot", phase="pilot")
    cli("status", "--study", lab.folder)


def test_a_folder_with_only_a_file_managers_leavings_is_empty(lab, tmp_path):
    lab.sit(3)
    for method in Study.export, Study.export_stimuli:
        (out := tmp_path / method.__name__).mkdir()
        (out / ".DS_Store").touch()
        method(Study(lab.folder), out)
        with pytest.raises(InputError, match="not empty"):
            method(Study(lab.folder), out)


def test_a_read_only_archive_is_analysed_and_exported(lab, tmp_path, cli, monkeypatch):
    """Permissions would not bind root, so the system's refusal is imitated."""
    lab.sit(blocks=3)

    def refusing(real):
        def call(path, *rest, **options):
            if Path(path).is_relative_to(lab.folder):
                raise OSError(30, "Read-only file system", str(path))
            return real(path, *rest, **options)

        return call

    before = sorted(lab.folder.rglob("*"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(os, "mkdir", refusing(os.mkdir))
    monkeypatch.setattr(Path, "touch", refusing(Path.touch))
    printed = cli("analyse", "--study", lab.folder)
    (results,) = tmp_path.glob("decision-images-results-*")
    assert str(results) in printed.replace("\n", "") and (results / "figure3.png").exists()
    cli("status", "--study", lab.folder)
    assert Study(lab.folder).export(tmp_path / "bids") == results / "export_key.csv"
    assert sorted(lab.folder.rglob("*")) == before


def test_an_exclusion_outlives_the_trials_that_it_left_out(lab, cli):
    lab.sit(blocks=2), lab.sit(blocks=2, subject="S02")
    lab.configure(EXCLUDE.format(""), NO_TRAINING)
    shutil.rmtree(lab.file().parent)
    assert "S01, who has no files" in cli("analyse", "--study", lab.folder)


def test_a_log_that_is_restored_after_its_exclusion_displaces_no_trial(lab):
    lab.sit(5)
    whole = lab.file().read_bytes()
    lab.file().write_text("nonsense")
    lab.configure(EXCLUDE.format("session = 1,"), NO_TRAINING)
    lab.sit(blocks=2)  # which gives those five trials again
    lab.file().write_bytes(whole)
    assert list(lab.subject().counted("discrimination").session) == [2] * 16
    assert len(Study(lab.folder).analyse().exclusions) == 1


def test_a_file_that_may_not_be_read_stops_only_its_own_subject(lab, cli, monkeypatch):
    lab.sit(2)
    read = Path.read_bytes

    def refusing(path):
        if path == lab.file():
            raise PermissionError(13, "Permission denied")
        return read(path)

    monkeypatch.setattr(Path, "read_bytes", refusing)
    lab.sit(1, subject="S09")
    printed = cli("status", "--study", lab.folder, code=1)
    assert "S09" in printed and "S01_001_trials.csv may not be read" in printed
