"""The stimulus set as the experiment sees it."""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO
from zipfile import BadZipFile

import numpy as np

from lab_common.arrays import Floats, Ints
from lab_common.errors import InputError, suggest
from stimuli.provenance import Provenance

IMAGES_FILE = "decision_images.npz"
FACES_FILE = "faces.npz"
PROVENANCE_FILE = "provenance.json"


@dataclass(frozen=True)
class StimulusSet:
    mean_face: Floats
    """(256, 256) relative luminance, row 0 on top."""
    decision_images: Mapping[str, Floats]
    """(256, 256) per classifier: W/‖W‖, with zero mean, pointing to the second class (male)."""

    def stimulus(self, classifier: str, level: float) -> Floats:
        """I(λ) = mean face + λ·W/‖W‖."""
        return self.mean_face + level * self.decision_images[classifier]

    def axis(self, classifier: str, dataset: str = "", subject: str = "") -> Floats:
        """W/‖W‖ from one dataset: by default the set's own, and for `own` this subject's."""
        if dataset or classifier not in self.decision_images:
            raise InputError(
                f"The stimulus set has no decision image for '{classifier}'. "
                f"{suggest(classifier, self.decision_images)} "
                "To add a classifier, run `decision-images stimuli --classifiers all`."
            )
        return self.decision_images[classifier]

    def max_level(self, axis: Floats) -> float:
        """The largest λ at which I(-λ) and I(λ) both stay within [0, 1]."""
        room = np.minimum(self.mean_face, 1 - self.mean_face)
        return float(np.min(room / np.maximum(abs(axis), 1e-300)))

    def fingerprint(self, axis: Floats) -> str:
        """Changes if any pixel of the stimuli along this axis does. Session records hold it."""
        return hashlib.sha256(self.mean_face.tobytes() + axis.tobytes()).hexdigest()[:16]


@dataclass(frozen=True)
class StoredFaces:
    """The aligned faces that the classification task shows; see `FaceSet` for the shapes."""

    ids: tuple[str, ...]
    images: Floats
    labels: Ints


def load_stimulus_set(folder: Path) -> StimulusSet:
    with _reading(folder / IMAGES_FILE) as file:
        images = dict(np.load(file))
        mean_face = images.pop("mean_face")
        if not images or any(image.shape != mean_face.shape for image in images.values()):
            raise ValueError("its images do not match")
        return StimulusSet(mean_face, images)


def load_stored_faces(folder: Path) -> StoredFaces:
    with _reading(folder / FACES_FILE) as file:
        stored = np.load(file)
        return StoredFaces(tuple(stored["ids"].tolist()), stored["images"], stored["labels"])


def load_provenance(folder: Path) -> Provenance:
    with _reading(folder / PROVENANCE_FILE) as file:
        return Provenance.model_validate_json(file.read())


@contextmanager
def _reading(path: Path) -> Iterator[IO[bytes]]:
    if not path.is_file():
        raise InputError(f"There is no {path}. Build it with `decision-images stimuli`.")
    with path.open("rb") as file:
        try:
            yield file
        except (ValueError, LookupError, TypeError, EOFError, BadZipFile):
            raise InputError(
                f"{path} is damaged, or was not made by this version. Restore it from a backup, "
                "or build it again with `decision-images stimuli`."
            ) from None
