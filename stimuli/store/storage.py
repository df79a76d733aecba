"""Writing a stimulus set as one unit, with all that it was learnt from."""

import json
from collections.abc import Collection
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from lab_common.arrays import Floats
from lab_common.files import atomic_writes, replacing, versions, write_json
from lab_common.hashing import fingerprint_of_arrays
from lab_common.tables import write_table
from stimuli.build import Build, Training
from stimuli.evidence import tables
from stimuli.faces.face_set import FaceSet
from stimuli.judgements.responses import MEASURES, Judgements
from stimuli.learners.training_data import SubjectAnswers
from stimuli.stimulus_set import (
    FACES_FILE,
    IMAGES_FILE,
    OTHER_AXES_FILE,
    PROVENANCE_FILE,
    Arrays,
    StimulusSet,
    StoredFaces,
    load_arrays,
    load_provenance,
    load_stimulus_set,
    load_stored_faces,
)
from stimuli.store.provenance import LeftOut, Origin, Provenance

TRAINING_FILE = "training.npz"


@dataclass(frozen=True)
class Stored:
    made: Provenance
    stimuli: StimulusSet
    faces: StoredFaces
    training: Training


def load_stored(folder: Path) -> Stored:
    made, faces = load_provenance(folder), load_stored_faces(folder)
    return Stored(made, load_stimulus_set(folder), faces, _load_training(folder, made, faces))


def save_stimuli(build: Build, folder: Path, named_settings: Collection[str] = ()) -> Provenance:
    faces, stimuli = build.faces, build.stimulus_set
    files: dict[str, Arrays] = {
        IMAGES_FILE: {"mean_face": stimuli.mean_face, **stimuli.decision_images},
        OTHER_AXES_FILE: {"/".join(filter(None, a)): w for a, w in stimuli.other_axes.items()},
        FACES_FILE: {"ids": np.array(faces.ids), "images": faces.images, "labels": faces.labels},
        TRAINING_FILE: _training_arrays(build),
    }
    digests = {name: fingerprint_of_arrays(arrays) for name, arrays in files.items()}
    made = _provenance(build, digests, named_settings)
    with atomic_writes():
        for name, arrays in files.items():
            with replacing(folder / name) as file:
                np.savez(file, allow_pickle=False, **arrays)
        write_table(tables.accuracies(build), folder / "classifiers.csv")
        write_table(tables.distances(build), folder / "distances.csv")
        write_json(folder / PROVENANCE_FILE, made.model_dump(mode="json"))
    return made


def _load_training(folder: Path, made: Provenance, stored: StoredFaces) -> Training:
    """The inverse of `_training_arrays`. Format 1 stored only the faces and their labels."""
    arrays = load_arrays(folder / TRAINING_FILE, made) if TRAINING_FILE in made.digests else {}
    words = json.loads(arrays["words"].item()) if arrays else {}
    judgements = None
    if table := words.get("judgements"):
        raters, kind, source = table
        responses, counts = arrays["responses"], arrays["counts"]
        measures = {name: arrays[name] for name in MEASURES if name in arrays}
        judgements = Judgements(
            tuple(raters), responses, counts, kind, made.classes, source, measures
        )
    faces = FaceSet(
        ids=stored.ids,
        images=stored.images,
        labels=arrays.get("labels", stored.labels),
        source=made.source,
        credit=made.credit,
        landmarks=arrays.get("landmarks"),
        attributes=dict(
            zip(words.get("attributes", ()), arrays.get("attributes", ()), strict=True)
        ),
        left_out=tuple((each.face, each.reason) for each in made.left_out),
        classes=made.settings.classes,
        groups=arrays.get("groups"),
        judgements=judgements,
    )
    answers, settled = (
        SubjectAnswers(**words[name]) if name in words else None for name in ("answers", "settled")
    )
    return Training(faces, answers, settled)


def _training_arrays(build: Build) -> Arrays:
    faces, answers = build.training.faces, build.training.answers
    words: dict[str, object] = {"attributes": list(faces.attributes)}
    arrays = {
        "labels": faces.labels,
        "landmarks": faces.landmarks,
        "groups": faces.groups,
        "attributes": np.array(list(faces.attributes.values())),
    }
    if answers:
        words["answers"] = asdict(answers)
    if table := faces.judgements:
        words["judgements"] = (table.raters, table.kind, table.source)
        arrays |= {"responses": table.responses, "counts": table.counts, **table.measures}
    elif build.group and (used := build.training.settled or answers):
        words["settled"] = asdict(used.of(build.group.people))
    arrays["words"] = np.array(json.dumps(words).encode())
    return {name: array for name, array in arrays.items() if array is not None}


def _provenance(build: Build, digests: dict[str, str], named: Collection[str]) -> Provenance:
    faces, group = build.faces, build.group
    datasets = {"true": Origin(kind="labels")} if "true" in build.problem.datasets else {}
    if group:
        datasets["subject"] = group.origin
    if build.subjects:
        datasets["own"] = build.subjects.origin.model_copy(
            update={"simulated": build.is_simulated("own")}
        )
    return Provenance(
        source=faces.source,
        credit=faces.credit,
        faces=len(faces.ids),
        face_width_px=_face_width_px(faces.images),
        classes=faces.classes,
        dataset=build.dataset,
        datasets=datasets,
        cross_validation=_cross_validation(build),
        settings=build.settings,
        named_settings=tuple(sorted(named)),
        left_out=tuple(LeftOut(face=face, reason=why) for face, why in faces.left_out),
        subjects=group.people if group and group.origin.kind == "subjects" else (),
        own_subjects=build.subjects.people if build.subjects else (),
        digests=digests,
        versions=versions(),
    )


def _face_width_px(images: Floats) -> int | None:
    """The median number of columns that are not plain background. None if none is."""
    widths = [np.sum(np.ptp(image, axis=0) > 1e-3) for image in images]
    width = int(np.median(widths))
    return width if width < images.shape[-1] else None


def _cross_validation(build: Build) -> str:
    folds, persons = build.settings.folds, len(np.unique(build.problem.persons))
    kind = "leave-one-out" if folds >= persons else f"stratified {folds}-fold"
    if persons < len(build.order):
        kind += " by person"
    return f"{kind}, with PCA and hyperparameters learnt within each fold"
