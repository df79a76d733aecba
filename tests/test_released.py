"""A study that the first release stored opens whole, and resumes exactly."""

import tarfile

import numpy as np
import pandas as pd
import pytest

from tests.experiment.conftest import Lab


@pytest.fixture
def released(shared, tmp_path):
    with tarfile.open(shared / "released" / "format-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path / "format-1"


def test_every_command_opens_it_and_no_image_or_raw_file_changes(released, cli):
    study = released / "study"
    raw = {path: path.read_bytes() for path in study.glob("subjects/*/*")}
    images = {path: dict(np.load(path)) for path in study.glob("stimulus_set/*.npz")}
    expected = pd.read_csv(released / "thresholds.csv")
    for command in (
        *(["status"], ["analyse"], ["stimuli"], ["report"], ["export", released / "bids"]),
        ["levels", "--phase", "test"],
        ["plan", "--blocks", 1, "--simulations", 50],
    ):
        cli(*command, "--study", study)
    found = pd.read_csv(study / "results" / "thresholds.csv")
    both = expected.merge(found, on=["subject", "classifier", "criterion"])
    assert len(both) == len(expected)
    sound = both[both.status_x == "ok"]
    assert list(sound.threshold_y) == pytest.approx(list(sound.threshold_x), rel=0.01)
    assert all(path.read_bytes() == content for path, content in raw.items())
    for path, arrays in images.items():
        with np.load(path) as now:
            assert all(np.array_equal(now[name], array) for name, array in arrays.items())


def test_its_participant_resumes_with_the_trials_that_came_next(released):
    lab = Lab(released / "study")
    expected = pd.read_csv(released / "K01_next_trials.csv")
    shown = lab.subject("K01").records[1].display.model_dump()
    lab.sit(len(expected), subject="K01", shown=shown)
    assert lab.log("K01")[11:][expected.columns].values.tolist() == expected.values.tolist()
