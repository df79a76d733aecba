"""What a search keeps in a subject's folder, and its log's cells as numbers."""

import zlib
from dataclasses import fields
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from experiment.records.subject import Subject
from experiment.study.conditions import SEARCH
from experiment.tasks.search.estimates import estimate
from experiment.tasks.search.model import ALPHA, Choices, p_guessing
from experiment.tasks.search.space import SearchSpace
from lab_common.arrays import Floats, Ints
from lab_common.errors import InputError
from lab_common.files import replacing
from lab_common.hashing import fingerprint_of_arrays
from lab_common.notices import working
from stimuli.stimulus_set import Arrays

AXIS_FILE = "own_axis.npz"
SPACE_PATTERN = r"space_[0-9a-f]{16}"
# Brackets and spaces keep a spreadsheet from taking the cell for a number, date or formula.
D_PATTERN = r"\[-?[0-9]{1,3}(?: -?[0-9]{1,3})*\]"


def as_cell(coordinates: Ints) -> str:
    return f"[{' '.join(map(str, coordinates.tolist()))}]"


def space_name(space: SearchSpace) -> str:
    """It follows from the contents, so a file cannot pass for another."""
    return f"space_{fingerprint_of_arrays(_arrays(space))}"


def save_space(space: SearchSpace, folder: Path) -> None:
    with replacing(folder / f"{space_name(space)}.npz") as file:
        np.savez_compressed(file, allow_pickle=False, **_arrays(space))


def load_space(folder: Path, name: str) -> SearchSpace:
    path = folder / f"{name}.npz"
    arrays = _load(path)
    if f"space_{fingerprint_of_arrays(arrays)}" != name:
        raise InputError(
            f"{path} is missing or damaged, and the search trials beside it mean nothing without "
            "it. Restore it from a backup, or from any subject who has a file of that name. Or "
            "else exclude the search's sessions in study.toml."
        )
    return SearchSpace(length=float(arrays.pop("length")), **arrays)


def choices_in(trials: pd.DataFrame, space: SearchSpace) -> Choices:
    """`trials` are rows of one subject's search log."""
    rows = [cell[1:-1].split() for cell in trials.d]
    for trial, row in zip(trials.itertuples(), rows, strict=True):
        if len(row) != len(space.basis) or not any(map(int, row)):
            raise InputError(
                f"In session {trial.session} of {trial.subject}, d of search trial {trial.trial} "
                "has been changed. Restore the file from a backup."
            )
    return Choices(
        kinds=trials.kind.tolist(),
        coordinates=np.array(rows, dtype=int).reshape(len(rows), len(space.basis)),
        plus_on_right=(trials.male_side == "right").to_numpy(bool),
        chose_plus=trials.correct.to_numpy(bool),
    )


def searched(subject: Subject) -> tuple[SearchSpace, Choices]:
    """The search trials that count, of a subject who has some."""
    trials = subject.counted(SEARCH)
    if trials.space.nunique() > 1:
        raise InputError(
            f"The search sessions of {subject.id} were run in different spaces, as happens if the "
            "first one's files were away. Exclude the sessions of all but one in study.toml."
        )
    space = load_space(subject.folder, trials.space.iloc[0])
    return space, choices_in(trials, space)


def frozen_axis(subject: Subject) -> Floats:
    """The axis on which a subject is tested. It follows their search until they first see it.

    Sampling differs between processors, so it is stored, and never worked out twice.
    """
    path = subject.folder / AXIS_FILE
    stored = _load(path)
    shown = subject.trials("discrimination", "practice", "training", "test")
    if (shown.classifier == SEARCH).any():
        if "axis" not in stored:
            raise InputError(
                f"{path} is missing or damaged, and {subject.id} has been tested on that axis. "
                "Restore it from a backup."
            )
        return stored["axis"]
    if subject.counted(SEARCH).empty:
        raise InputError(
            f"conditions.csv tests each subject on their own axis, and {subject.id} has none yet. "
            "Find it first, with `--task search`."
        )
    space, choices = searched(subject)
    source = fingerprint_of_arrays({"d": choices.coordinates, "chose_plus": choices.chose_plus})
    if str(stored.get("source")) == source:
        return stored["axis"]
    if p_guessing(*(predicted := choices.expected("probe"))) >= ALPHA:
        raise InputError(
            f"{subject.id} has no axis to be tested on: only {predicted[0]} of {predicted[1]} "
            "answers in the search could be predicted, which may be chance. Go through the task "
            "with them, and run more of it with `--task search --phase test`."
        )
    with working(f"Estimating the axis of {subject.id}"):
        axis = estimate(space, choices).axis
    with replacing(path) as file:
        np.savez(file, axis=axis, source=source)
    return axis


def _arrays(space: SearchSpace) -> Arrays:
    return {field.name: np.asarray(getattr(space, field.name)) for field in fields(space)}


def _load(path: Path) -> Arrays:
    """Nothing, if the file is missing or damaged."""
    try:
        with path.open("rb") as file:
            return dict(np.load(file))
    except (FileNotFoundError, ValueError, TypeError, EOFError, BadZipFile, zlib.error):
        return {}
