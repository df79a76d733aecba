"""What the store, a study's stimulus_set folder, holds.

Each file of arrays is named by its fingerprint, a hash of its content. Each run of the command
`stimuli` is a build, and has a record that lists the files which it made.
"""

import json
import zlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple
from zipfile import BadZipFile

import numpy as np
from pydantic import BaseModel

from lab_common.arrays import Floats, Ints
from lab_common.hashing import fingerprint, fingerprint_of_arrays
from stimuli.store.provenance import Provenance

Arrays = dict[str, np.ndarray]
Kind = Literal["faces", "annotations", "mean_faces", "axes"]
"""The store's subfolders. Annotations are what is known of the faces, such as ratings."""
Files = dict[tuple[Kind, str], Arrays]
"""The arrays of several files, keyed by each file's subfolder and the hash that is its name."""


class Axis(NamedTuple):
    """Names a decision image. Only the dataset "own" has a subject."""

    classifier: str
    dataset: str
    subject: str = ""

    @property
    def key(self) -> str:
        return "/".join(filter(None, self))

    @classmethod
    def of_key(cls, key: str) -> Axis:
        return cls(*key.split("/"))


@dataclass(frozen=True)
class StoredFaces:
    """The aligned faces that the classification task shows; see `FaceSet` for the shapes."""

    ids: tuple[str, ...]
    images: Floats
    labels: Ints

    @classmethod
    def of_arrays(cls, arrays: Arrays) -> StoredFaces:
        return cls(tuple(arrays["ids"].tolist()), arrays["images"], arrays["labels"])

    @property
    def arrays(self) -> Arrays:
        return {"ids": np.array(self.ids), "images": self.images, "labels": self.labels}

    @property
    def fingerprint(self) -> str:
        return fingerprint(repr((self.ids, self.labels.tolist())), *self.images)


class BuildRecord(BaseModel, frozen=True):
    """What one run of the command `stimuli` made: its files, named by hashes of their content."""

    provenance: Provenance
    faces: str
    annotations: str
    mean_face: str
    fingerprints: dict[str, str]
    """The hash that names each axis's file, by a key such as "svm/true"."""
    seeds: dict[str, int | None]
    """The random seed of each subject who had classified the faces, by ID.

    The seed tells apart two people who were given the same ID.
    """
    group: tuple[str, ...]
    """The IDs of the subjects whose answers the "subject" dataset was learnt from."""
    tables: dict[str, str]
    """The text of classifiers.csv and distances.csv."""

    @property
    def axes(self) -> dict[Axis, str]:
        return {Axis.of_key(key): name for key, name in self.fingerprints.items()}

    @property
    def names(self) -> set[str]:
        """The hashes of these faces, mean face and axes. Sessions refer to them by these."""
        return {self.faces, self.mean_face, *self.fingerprints.values()}

    @property
    def has_erased_member(self) -> bool:
        """Whether a subject whose answers went into the group's axes has since been erased."""
        origin = self.provenance.datasets.get("subject")
        return bool(origin and origin.kind == "subjects" and origin.people > len(self.group))

    def id_of(self, ids: Collection[str], seed: int | None) -> str | None:
        """The ID under which a person's answers went into these axes, or None if they did not.

        A person has several `ids` if they were renamed. Their random seed must match too, where it
        is known, as two people may have been given one ID.
        """
        for name, known in self.seeds.items():
            if name in ids and (known == seed or None in (known, seed)):
                return name
        return None


def axis_fingerprint(mean_face: Floats, axis: Floats) -> str:
    """A hash of the mean face and the axis, which changes if any pixel of their stimuli does."""
    return fingerprint(mean_face, axis)


def mean_face_fingerprint(mean_face: Floats) -> str:
    return fingerprint_of_arrays({"mean_face": mean_face})


def axis_files(
    mean_face: Floats, axes: Mapping[Axis, Floats], made: Provenance
) -> tuple[Files, dict[str, str]]:
    """The arrays to save for a mean face and its axes, and the hash that names each axis's file."""
    face = mean_face_fingerprint(mean_face)
    files: Files = {("mean_faces", face): {"mean_face": mean_face}}
    fingerprints = {}
    for axis, image in axes.items():
        origin = made.datasets.get(axis.dataset)
        about = {
            "classifier": axis.classifier,
            "dataset": axis.dataset,
            "learnt_from": origin and origin.description,
            "faces": made.source,
            "classes": made.classes,
            "settings": made.settings.model_dump(mode="json"),
        }
        if added := made.added.get(axis.key):
            about |= {"learnt_from": added.learnt_from, "origin": added.description}
        fingerprints[axis.key] = name = axis_fingerprint(mean_face, image)
        arrays = {"axis": image, "mean_face": np.array(face), "about": np.array(json.dumps(about))}
        files.setdefault(("axes", name), arrays)
    return files, fingerprints


def read_arrays(path: Path) -> Arrays:
    """The arrays in a .npz file, by name. Empty if the file is missing or damaged."""
    try:
        with path.open("rb") as file:
            return dict(np.load(file))
    except FileNotFoundError, ValueError, TypeError, EOFError, BadZipFile, zlib.error:
        return {}
