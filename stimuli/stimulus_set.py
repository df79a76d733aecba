"""The stimulus set as the experiment sees it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, NamedTuple
from zipfile import BadZipFile

import numpy as np

from lab_common.arrays import Floats, Ints
from lab_common.errors import InputError, suggest
from lab_common.hashing import fingerprint, fingerprint_of_arrays
from stimuli.store.provenance import Provenance

IMAGES_FILE = "decision_images.npz"
OTHER_AXES_FILE = "other_axes.npz"
FACES_FILE = "faces.npz"
PROVENANCE_FILE = "provenance.json"

Arrays = dict[str, np.ndarray]


class Axis(NamedTuple):
    """Names a decision image. Only the dataset "own" has a subject."""

    classifier: str
    dataset: str
    subject: str = ""


@dataclass(frozen=True)
class StimulusSet:
    mean_face: Floats
    """(256, 256) relative luminance, row 0 on top."""
    decision_images: Mapping[str, Floats]
    """(256, 256) per classifier: W/‖W‖, with zero mean, pointing to the second class (male)."""
    dataset: str = "true"
    """Whose labels `decision_images` were learnt from."""
    other_axes: Mapping[Axis, Floats] = field(default_factory=dict)

    def stimulus(self, classifier: str, level: float) -> Floats:
        """I(λ) along this classifier's decision image."""
        return stimulus(self.mean_face, self.decision_images[classifier], level)

    @property
    def axes(self) -> dict[Axis, Floats]:
        """Every decision image of the set."""
        default = {Axis(name, self.dataset): image for name, image in self.decision_images.items()}
        return default | dict(self.other_axes)

    def axis(self, classifier: str, dataset: str = "", subject: str = "") -> Floats:
        """W/‖W‖ from one dataset: by default the set's own, and for `own` this subject's."""
        dataset, axes = dataset or self.dataset, self.axes
        whose = subject if dataset == "own" else ""
        if (wanted := Axis(classifier, dataset, whose)) in axes:
            return axes[wanted]
        if others := [a.classifier for a in axes if (a.dataset, a.subject) == (dataset, whose)]:
            raise InputError(
                f"The stimulus set has no decision image for '{classifier}' in the {dataset} "
                f"dataset. {suggest(classifier, others)} "
                "Mend or remove its rows in conditions.csv or, if it was never trained, run "
                "`decision-images stimuli --classifiers all`."
            )
        if dataset == "true":
            raise InputError(
                "The stimulus set has no true dataset, as it was learnt from judgements and no "
                "labels name the same classes. Write `subject` as the dataset in conditions.csv."
            )
        raise InputError(
            f"The stimulus set has no {dataset} dataset{f' for {whose}' if whose else ''}. "
            "Collect answers with `decision-images run --task classification`, then run "
            "`decision-images stimuli`, which names anyone whose answers it cannot use."
        )

    def fingerprint(self, axis: Floats) -> str:
        """Changes if any pixel of the stimuli along this axis does. Session records hold it."""
        return fingerprint(self.mean_face, axis)


def stimulus(mean_face: Floats, axis: Floats, level: float) -> Floats:
    """I(λ) = mean face + λ·W/‖W‖."""
    return mean_face + level * axis


@dataclass(frozen=True)
class StoredFaces:
    """The aligned faces that the classification task shows; see `FaceSet` for the shapes."""

    ids: tuple[str, ...]
    images: Floats
    labels: Ints


def load_stimulus_set(folder: Path) -> StimulusSet:
    with _reading(folder / IMAGES_FILE):
        made = load_provenance(folder)
        images = load_arrays(folder / IMAGES_FILE, made)
        mean_face = images.pop("mean_face")
        if not images or any(image.shape != mean_face.shape for image in images.values()):
            raise ValueError("its images do not match")
    others = load_arrays(folder / OTHER_AXES_FILE, made) if OTHER_AXES_FILE in made.digests else {}
    other_axes = {Axis(*name.split("/")): image for name, image in others.items()}
    return StimulusSet(mean_face, images, made.dataset, other_axes)


def load_stored_faces(folder: Path) -> StoredFaces:
    with _reading(folder / FACES_FILE):
        stored = load_arrays(folder / FACES_FILE, load_provenance(folder))
        return StoredFaces(tuple(stored["ids"].tolist()), stored["images"], stored["labels"])


def load_arrays(path: Path, made: Provenance) -> Arrays:
    with _reading(path) as file:
        arrays = dict(np.load(file))
    if path.name in made.digests and fingerprint_of_arrays(arrays) != made.digests[path.name]:
        raise InputError(
            f"{path} is not of the same stimulus set as {PROVENANCE_FILE}. Copy the whole folder "
            "again, or build it again with `decision-images stimuli`."
        )
    return arrays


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
        except InputError:
            raise
        except (ValueError, LookupError, TypeError, EOFError, BadZipFile):
            raise InputError(
                f"{path} is damaged, or was not made by this version. Restore it from a backup, "
                "or remove it and run `decision-images stimuli`."
            ) from None
