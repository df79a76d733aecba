"""Saving and loading the images that a subject's search mixes, and reading their choices."""

from dataclasses import fields
from pathlib import Path

import numpy as np
import pandas as pd

from experiment.records.subject import Subject
from experiment.study.conditions import SEARCH
from experiment.tasks.search.model import Choices
from experiment.tasks.search.space import SearchSpace
from lab_common.arrays import Ints
from lab_common.errors import InputError
from lab_common.files import replacing
from lab_common.hashing import fingerprint_of_arrays
from stimuli.store.contents import Arrays, read_arrays

SPACE_PATTERN = r"space_[0-9a-f]{16}"
# A trial's coordinates are logged in one cell, as in "[3 -12 0]". The brackets and spaces keep a
# spreadsheet from taking the cell for a number, date or formula.
D_PATTERN = r"\[-?[0-9]{1,3}(?: -?[0-9]{1,3})*\]"


def as_cell(coordinates: Ints) -> str:
    return f"[{' '.join(map(str, coordinates.tolist()))}]"


def space_name(space: SearchSpace) -> str:
    """The file name for a search's basis images. It is a hash, so no others can pass for them."""
    return f"space_{fingerprint_of_arrays(_arrays(space))}"


def save_space(space: SearchSpace, folder: Path) -> None:
    with replacing(folder / f"{space_name(space)}.npz") as file:
        np.savez_compressed(file, allow_pickle=False, **_arrays(space))


def load_space(folder: Path, name: str) -> SearchSpace:
    path = folder / f"{name}.npz"
    arrays = read_arrays(path)
    if f"space_{fingerprint_of_arrays(arrays)}" != name:
        raise InputError(
            f"{path} is missing or damaged, and the search trials beside it mean nothing without "
            "it. Restore it from a backup, or from any subject who has a file of that name. Or "
            "else exclude the search's sessions in study.toml."
        )
    return SearchSpace(length=float(arrays.pop("length")), **arrays)


def choices_in(trials: pd.DataFrame, space: SearchSpace) -> Choices:
    """The choices in these rows of one subject's search log, as arrays."""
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
    """The images that a subject's pairs were built from, and their choices that count in results.

    The subject must have made some choices.
    """
    trials = subject.counted(SEARCH)
    if trials.space.nunique() > 1:
        raise InputError(
            f"The search sessions of {subject.id} were run in different spaces, as happens if the "
            "first one's files were away. Exclude the sessions of all but one in study.toml."
        )
    space = load_space(subject.folder, trials.space.iloc[0])
    return space, choices_in(trials, space)


def _arrays(space: SearchSpace) -> Arrays:
    arrays = {field.name: np.asarray(getattr(space, field.name)) for field in fields(space)}
    # Version 0.2.0 saved no smooth images. Leave out the empty array, or the hash that names such a
    # file would change.
    if not len(space.smooth):
        del arrays["smooth"]
    return arrays
