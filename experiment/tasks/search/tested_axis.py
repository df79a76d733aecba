"""The axis from a subject's search, on which the 2AFC task tests them.

The estimate comes from random sampling, whose result differs between processors. So the axis is
saved in the subject's folder, and never worked out twice.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from experiment.records.subject import Subject
from experiment.study.conditions import SEARCH
from experiment.tasks.search.estimates import NOT_CONVERGED, estimate
from experiment.tasks.search.stored import searched
from lab_common.arrays import Floats
from lab_common.errors import InputError
from lab_common.files import replacing
from lab_common.hashing import fingerprint_of_arrays
from lab_common.notices import working
from stimuli.store.contents import axis_fingerprint, read_arrays
from stimuli.templates.guessing import ALPHA

AXIS_FILE = "own_axis.npz"


class SearchAxis(NamedTuple):
    mean_face: Floats
    axis: Floats
    source: str
    """A hash of the answers that the axis was estimated from, which shows if it is out of date."""
    path: Path | None
    """The file that holds the axis, or None until it has been saved."""

    def save(self, folder: Path) -> None:
        if not self.path:
            with replacing(folder / AXIS_FILE) as file:
                np.savez(file, axis=self.axis, source=self.source)


def recorded_axis(folder: Path, name: str) -> SearchAxis:
    """Load from a subject's folder the axis that they were tested on, whose hash is `name`.

    Renamed copies are searched too: after a sync, the usual file may hold the axis of another
    person who was given the same ID.
    """
    for space in folder.glob("*space_*.npz"):
        if (mean_face := read_arrays(space).get("mean_face")) is None:
            continue
        for path in folder.glob("*own_axis*.npz"):
            stored = read_arrays(path)
            if "axis" in stored and axis_fingerprint(mean_face, stored["axis"]) == name:
                return SearchAxis(mean_face, stored["axis"], str(stored["source"]), path)
    raise InputError(
        f"{folder / AXIS_FILE} or the search's space_*.npz is missing or damaged, and "
        f"{folder.name} has been tested on that axis. Restore it from a backup."
    )


def latest_axis(subject: Subject) -> SearchAxis:
    """The subject's axis, estimated from all their search trials so far."""
    if subject.counted(SEARCH).empty:
        raise InputError(
            f"conditions.csv tests each subject on their own axis, and {subject.id} has none yet. "
            "Find it first, with `--task search`."
        )
    space, choices = searched(subject)
    source = fingerprint_of_arrays({"d": choices.coordinates, "chose_plus": choices.chose_plus})
    path = subject.folder / AXIS_FILE
    stored = read_arrays(path)
    if str(stored.get("source")) == source:
        return SearchAxis(space.mean_face, stored["axis"], source, path)
    predicted, probes = choices.expected("probe")
    fault = f"{predicted} of their {probes} answers were as predicted, too few to rule out chance"
    if choices.p_guessing < ALPHA:
        with working(f"Estimating the axis of {subject.id}"):
            if found := estimate(space, choices):
                return SearchAxis(space.mean_face, found.axis, source, None)
        fault = NOT_CONVERGED
    raise InputError(
        f"{subject.id} has no axis to be tested on: {fault}. If their search is unfinished, "
        "resume it with `--task search`. Otherwise go through the task with them, and run more "
        "of it with `--task search --phase test --blocks 1`."
    )
