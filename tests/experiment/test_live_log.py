"""A trial that was called saved is on disk, whatever happens to its file during the session."""

import os
import shutil
from pathlib import Path

import pandas as pd
import pytest


def sync_client(lab, tmp_path):
    shutil.copy(lab.file(2), tmp_path / "copy")
    (tmp_path / "copy").replace(lab.file(2))


def stale_copy(lab, tmp_path):
    lab.file(2).write_bytes(b"".join(lab.file(2).read_bytes().splitlines(keepends=True)[:2]))


def spreadsheet(lab, tmp_path):
    pd.read_csv(lab.file(2)).to_csv(lab.file(2), sep=";", decimal=",", index=False)


MEDDLING = {
    "replaced by its copy": sync_client,
    "replaced by an older copy": stale_copy,
    "saved by a spreadsheet": spreadsheet,
    "deleted": lambda lab, _: lab.file(2).unlink(),
    "record deleted": lambda lab, _: lab.file(2, "session.json").unlink(),
    "moved": lambda lab, away: shutil.move(lab.file(2), away),
    "folder moved": lambda lab, away: shutil.move(lab.file().parent, away),
    "subjects deleted": lambda lab, _: shutil.rmtree(lab.folder / "subjects"),
}


@pytest.mark.parametrize("meddle", MEDDLING.values(), ids=MEDDLING)
@pytest.mark.parametrize("before", [9, 45])
def test_no_trial_is_lost(lab, tmp_path, meddle, before):
    answers = []

    def answer(trial):
        answers.append(trial.male_side)
        if len(answers) == before:
            meddle(lab, tmp_path)
        return trial.male_side

    lab.sit(2, rule=answer)
    lab.sit(43, rule=answer)
    assert list(lab.log().response_side) == answers
    assert lab.subject().records[2].seal.trials == 43


def test_a_file_that_is_locked_is_left_and_the_session_goes_on(lab, monkeypatch, capsys):
    real_open = Path.open

    def locked_open(path, mode="r", *rest, **options):
        if path == lab.file() and "a" in mode:
            raise PermissionError
        return real_open(path, mode, *rest, **options)

    def answer(trial):
        monkeypatch.setattr(Path, "open", locked_open)
        return "left"

    lab.sit(5, rule=answer)
    assert len(lab.log()) == 5
    assert "S01_001_trials_2.csv" in capsys.readouterr().err


def test_each_row_is_synced_before_the_next_trial(lab, monkeypatch):
    synced, real_fsync = {}, os.fsync

    def fsync(descriptor):
        real_fsync(descriptor)
        synced[os.fstat(descriptor).st_ino] = os.fstat(descriptor).st_size

    def answer(trial):
        on_disk = lab.file().read_bytes()[: synced[lab.file().stat().st_ino]]
        rows.append(on_disk.count(b"\n") - 1)
        return "left"

    rows = []
    monkeypatch.setattr(os, "fsync", fsync)
    lab.sit(5, rule=answer)
    assert rows == [0, 1, 2, 3, 4]
