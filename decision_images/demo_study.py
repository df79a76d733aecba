"""The demo: a study in which simulated observers do all of the paper's experiments."""

import shutil
from pathlib import Path

from decision_images.building.build import build_stimulus_set
from decision_images.simulating import simulate_subjects
from experiment.records.subjects import read_subjects
from experiment.study.folder import create_study, open_study
from lab_common.errors import InputError
from lab_common.files import is_empty, write_text
from lab_common.notices import say

_OBSERVERS = 4
_MARKER_FILE = ".demo"  # shows that the demo made this folder


def collect_demo(folder: Path, faces: str | None, seed: int) -> None:
    _prepare_folder(folder)
    study = open_study(folder)
    faces = faces or study.settings.stimuli.faces
    say("1. Training the classifiers on the faces' true labels.")
    build_stimulus_set(study, faces=faces, figures=False)
    say(f"2. {_OBSERVERS} simulated observers classify every face.")
    simulate_subjects(study, _OBSERVERS, task="classification", seed=seed)
    say("3. Training the classifiers on those answers too, for Figures 1 and 2.")
    build_stimulus_set(study, faces=faces)
    say("4. The observers train on the 2AFC task, and are tested.")
    simulate_subjects(open_study(folder), _OBSERVERS, task="discrimination", seed=seed)


def _prepare_folder(folder: Path) -> None:
    """Start a study, or remove an earlier demo's simulated subjects. Nothing else is removed."""
    if not (folder / _MARKER_FILE).exists():
        if not is_empty(folder):
            raise InputError(f"{folder} is not empty. Give the demo a new folder.")
        create_study(folder)
        write_text(
            folder / _MARKER_FILE, "`decision-images demo` replaces this study's simulations.\n"
        )
    subjects = read_subjects(open_study(folder))
    if people := [s.id for s in subjects if not s.simulated and any(s.folder.glob("*.csv"))]:
        raise InputError(f"{folder} holds trials of {people[0]}. Give the demo a new folder.")
    for subject in subjects:
        if subject.simulated:
            shutil.rmtree(subject.folder)
