"""The studies that earlier releases stored open whole, and resume exactly."""

import shutil
import tarfile

import numpy as np
import pandas as pd
import pytest

from decision_images import Study
from tests.experiment.conftest import Lab

RESUMING = {1: "K01", 2: "K03"}


@pytest.fixture
def released(shared, tmp_path):
    def unpack(number):
        with tarfile.open(shared / "released" / f"format-{number}.tar.xz") as archive:
            archive.extractall(tmp_path, filter="data")
        return tmp_path / f"format-{number}"

    return unpack


def assert_resumes(folder, subject):
    lab, expected = Lab(folder / "study"), pd.read_csv(folder / f"{subject}_next_trials.csv")
    if lab.subject(subject).setup("discrimination").placement == "adaptive":
        expected = expected.drop(columns="level")  # those follow the placer's prior
    done, shown = len(lab.log(subject)), lab.subject(subject).records[1].display.model_dump()
    lab.sit(len(expected), subject=subject, shown=shown, rule=lambda _: "left")
    found = lab.log(subject)[done:][expected.columns]
    assert found.values.tolist() == expected.fillna("").replace({True: "true"}).values.tolist()


@pytest.mark.parametrize("number", [1, 2])
def test_every_command_opens_it_and_no_image_or_raw_file_changes(released, cli, number):
    study = (folder := released(number)) / "study"
    raw = {path: path.read_bytes() for path in study.glob("subjects/*/*")}
    images = {path: dict(np.load(path)) for path in study.glob("stimulus_set/*.npz")}
    shutil.rmtree(study / "faces")  # the photographs can stay behind
    for command in (
        *(["status"], ["analyse"], ["report"], ["stimuli"], ["export", folder / "bids"]),
        ["export-stimuli", folder / "pictures"],
        ["levels", "--phase", "test"],
        ["plan", "--blocks", 1, "--simulations", 50],
    ):
        printed = cli(*command, "--study", study)
        assert "learnt again" not in printed and "earlier axes" not in printed
    assert "Figure 1." in (study / "results" / "report.html").read_text("utf-8")

    expected, found = (pd.read_csv(f / "thresholds.csv") for f in (folder, study / "results"))
    both = expected.merge(found, on=list(expected.loc[:, :"criterion"]))
    assert len(both) == len(expected)
    valid = both[(both.status_x == "ok") & (both.subject != "K03")]  # K03 has barely begun
    if number == 1:
        assert list(valid.threshold_y) == pytest.approx(list(valid.threshold_x), rel=0.01)
    assert valid.threshold_y.between(valid.ci_low_x, valid.ci_high_x).all()
    assert all(path.read_bytes() == content for path, content in raw.items())
    for path, arrays in images.items():
        with np.load(path) as now:
            assert all(np.array_equal(now[name], array) for name, array in arrays.items())
    assert_resumes(folder, RESUMING[number])


@pytest.mark.parametrize("number", [1, 2])
def test_its_participant_resumes_with_the_trials_that_came_next(released, number):
    assert_resumes(released(number), RESUMING[number])


def test_a_set_that_a_killed_build_left_mixed_serves_its_participant_and_is_rebuilt(released):
    study = (folder := released(2)) / "study"
    np.savez(study / "stimulus_set" / "training.npz", labels=np.zeros(20))
    assert_resumes(folder, "K03")
    assert Study(study).build_stimuli().provenance.source == "faces"


def test_namesakes_are_each_given_their_own_search_axis_when_parted(released):
    subjects = released(2) / "study" / "subjects"
    axes = {name: (subjects / name / "own_axis.npz").read_bytes() for name in ("K02", "K03")}
    for path in (subjects / "K03").iterdir():  # as if K03 had been called K02 too, and synced
        copy = subjects / "K02" / f"{path.stem.replace('K03', 'K02')} (conflict){path.suffix}"
        is_text = path.suffix != ".npz"
        copy.write_bytes(
            path.read_bytes().replace(b"K03", b"K02") if is_text else path.read_bytes()
        )
    shutil.rmtree(subjects / "K03")
    Study(subjects.parent).part("K02", "K03")
    for name, other in ("K02", "K03"), ("K03", "K02"):
        assert (subjects / name / "own_axis.npz").read_bytes() == axes[name]
        assert axes[other] not in [path.read_bytes() for path in (subjects / name).iterdir()]
    assert_resumes(subjects.parents[1], "K03")
