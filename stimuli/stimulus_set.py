"""The stimulus set as the experiment sees it. Reading it needs only NumPy."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from stimuli.common.arrays import Floats, Ints

IMAGES_FILE = "decision_images.npz"
FACES_FILE = "faces.npz"


@dataclass(frozen=True)
class StimulusSet:
    mean_face: Floats
    """(256, 256) relative luminance, row 0 on top."""
    decision_images: Mapping[str, Floats]
    """(256, 256) per classifier: W/‖W‖, with zero mean, pointing to the second class (male)."""

    def stimulus(self, classifier: str, level: float) -> Floats:
        """I(λ) = mean face + λ·W/‖W‖."""
        return self.mean_face + level * self.decision_images[classifier]

    def max_level(self, classifier: str) -> float:
        """The largest λ at which I(-λ) and I(λ) both stay within [0, 1]."""
        room = np.minimum(self.mean_face, 1 - self.mean_face)
        return float(np.min(room / np.maximum(abs(self.decision_images[classifier]), 1e-300)))

    def fingerprint(self, classifier: str) -> str:
        """Changes if any pixel of this classifier's stimuli does."""
        pixels = self.mean_face.tobytes() + self.decision_images[classifier].tobytes()
        return hashlib.sha256(pixels).hexdigest()[:16]


@dataclass(frozen=True)
class StoredFaces:
    """The aligned faces that the classification task shows; see `FaceSet` for the shapes."""

    ids: tuple[str, ...]
    images: Floats
    labels: Ints


def load_stimulus_set(folder: Path) -> StimulusSet:
    with np.load(folder / IMAGES_FILE) as stored:
        images = dict(stored)
    return StimulusSet(images.pop("mean_face"), images)


def load_stored_faces(folder: Path) -> StoredFaces:
    with np.load(folder / FACES_FILE) as stored:
        return StoredFaces(tuple(stored["ids"].tolist()), stored["images"], stored["labels"])
