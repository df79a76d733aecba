import subprocess
import sys

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure

from decision_images import Study
from experiment.simulation.observer import load_traits
from experiment.study.conditions import PAPER_LEVELS, Condition, crossed, write_conditions
from stimuli.stimulus_set import load_stimulus_set

NO_TRAINING = "[training]\nmin_blocks = 0\nmax_blocks = 0"


def test_a_method_reads_the_files_as_they_are_when_it_is_called(study):
    opened = Study(str(study))
    (study / "study.toml").write_text(f"{NO_TRAINING}\npractice_rounds = 1")
    write_conditions(crossed({Condition("fld"): PAPER_LEVELS}), study / "conditions.csv")
    assert opened.simulate(subjects=2, blocks=1) == ["sim01", "sim02"]
    trials = opened.trials()
    assert (len(trials), trials.counted.sum(), set(trials.condition)) == (130, 128, {"fld"})
    assert "sim02 (simulated)" in opened.status()._repr_html_()


def test_drawing_leaves_the_callers_matplotlib_alone(study):
    before = dict(matplotlib.rcParams)
    (study / "study.toml").write_text(NO_TRAINING)
    Study(study).simulate(1, blocks=2)
    figure = Study(study).analyse().figure3()
    assert isinstance(figure, Figure)
    assert figure._repr_png_().startswith(b"\x89PNG")
    assert dict(matplotlib.rcParams) == before


def test_a_template_is_given_to_new_observers_and_never_swapped(study, cli, tmp_path):
    (study / "study.toml").write_text(NO_TRAINING)
    fld = load_stimulus_set(study / "stimulus_set").axis("fld")
    np.save(tmp_path / "template.npy", 7 + 3 * fld)
    Study(study).simulate(1, task="classification")
    options = ["--subjects", 1, "--blocks", 1, "--template", tmp_path / "template.npy"]
    assert "Ran sim02" in cli("simulate", *options, "--study", study)
    assert np.allclose(load_traits(study / "subjects" / "sim02").template, fld)
    np.save(tmp_path / "template.npy", fld[:9])
    assert "has the shape (9, 256)" in cli("simulate", *options, "--study", study, code=1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda folder: Study(folder / "absent"), "There is no study"),
        (lambda folder: Study.create(folder / "new", placement="staircase"), "placement"),
        (lambda folder: Study(folder).simulate(0), "Simulate 1 to"),
        (lambda folder: Study(folder).simulate(task="serch"), "There is no task"),
    ],
)
def test_bad_arguments_are_refused_by_name(study, call, message):
    with pytest.raises(ValueError, match=message):
        call(study)


@pytest.mark.parametrize("name", ["analysis", "stimuli"])
def test_a_users_file_that_hides_one_of_our_packages_is_named(tmp_path, name):
    (tmp_path / f"{name}.py").write_text("from decision_images import Study")
    run = subprocess.run([sys.executable, f"{name}.py"], cwd=tmp_path, capture_output=True)
    assert f"{name}.py hides the package '{name}'" in run.stderr.decode()
