"""Turning a newly built stimulus set into files to save, and reading its faces back from them."""

import json
from collections.abc import Collection, Mapping

import numpy as np

from lab_common.arrays import Floats
from lab_common.files import versions
from lab_common.hashing import fingerprint_of_arrays
from lab_common.tables import table_text
from stimuli.build import Build, dataset_origins
from stimuli.evidence import tables
from stimuli.faces.face_set import FaceSet
from stimuli.judgements.responses import MEASURES, Judgements
from stimuli.store.contents import (
    Arrays,
    BuildRecord,
    Files,
    StoredFaces,
    axis_files,
    mean_face_fingerprint,
)
from stimuli.store.provenance import LeftOut, Provenance
from stimuli.store.store import Store


def contents_of(
    build: Build, seeds: Mapping[str, int | None], named_settings: Collection[str] = ()
) -> tuple[Files, BuildRecord]:
    """The arrays to save for a newly built stimulus set, and a record that lists them by hash.

    The subjects' answers are not stored here. They stay in the subjects' own folders.
    """
    made = _provenance(build, named_settings)
    files, fingerprints = axis_files(build.mean_face, build.axes, made)
    faces = StoredFaces(build.faces.ids, build.faces.images, build.faces.labels)
    annotations = _annotations(build.training.faces)
    record = BuildRecord(
        provenance=made,
        faces=faces.fingerprint,
        annotations=fingerprint_of_arrays(annotations),
        mean_face=mean_face_fingerprint(build.mean_face),
        fingerprints=fingerprints,
        seeds=dict(seeds),
        group=build.group.people if build.group and build.group.origin.kind == "subjects" else (),
        tables={
            "classifiers.csv": table_text(tables.accuracies(build)),
            "distances.csv": table_text(tables.distances(build)),
        },
    )
    files["faces", record.faces] = faces.arrays
    files["annotations", record.annotations] = annotations
    return files, record


def stored_face_set(store: Store, record: BuildRecord) -> FaceSet:
    """Read back the saved faces that a stimulus set was learnt from, so no photograph is needed."""
    made, faces = record.provenance, store.faces(record.faces)
    arrays = store.load("annotations", record.annotations)
    words = json.loads(arrays["words"].item())
    judgements = None
    if table := words.get("judgements"):
        raters, kind, source = table
        responses, counts = arrays["responses"], arrays["counts"]
        measures = {name: arrays[name] for name in MEASURES if name in arrays}
        judgements = Judgements(
            tuple(raters), responses, counts, kind, made.classes, source, measures
        )
    return FaceSet(
        ids=faces.ids,
        images=faces.images,
        labels=arrays["labels"],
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


def _annotations(faces: FaceSet) -> Arrays:
    words: dict[str, object] = {"attributes": list(faces.attributes)}
    arrays = {
        "labels": faces.labels,
        "landmarks": faces.landmarks,
        "groups": faces.groups,
        "attributes": np.array(list(faces.attributes.values())),
    }
    if table := faces.judgements:
        words["judgements"] = (table.raters, table.kind, table.source)
        arrays |= {"responses": table.responses, "counts": table.counts, **table.measures}
    arrays["words"] = np.array(json.dumps(words).encode())
    return {name: array for name, array in arrays.items() if array is not None}


def _provenance(build: Build, named: Collection[str]) -> Provenance:
    faces = build.faces
    return Provenance(
        source=faces.source,
        credit=faces.credit,
        faces=len(faces.ids),
        face_width_px=_face_width_px(faces.images),
        classes=faces.classes,
        dataset=build.dataset,
        datasets=dataset_origins(build),
        cross_validation=_cross_validation(build),
        settings=build.settings,
        named_settings=tuple(sorted(named)),
        left_out=tuple(LeftOut(face=face, reason=why) for face, why in faces.left_out),
        versions=versions(),
        added={axis.key: origin for axis, origin in build.added.items()},
    )


def _face_width_px(images: Floats) -> int | None:
    """The median face's width in pixels, without plain background. None if it fills the image."""
    widths = [np.sum(np.ptp(image, axis=0) > 1e-3) for image in images]
    width = int(np.median(widths))
    return width if width < images.shape[-1] else None


def _cross_validation(build: Build) -> str:
    folds, persons = build.settings.folds, len(np.unique(build.problem.persons))
    kind = "leave-one-out" if folds >= persons else f"stratified {folds}-fold"
    if persons < len(build.order):
        kind += " by person"
    return f"{kind}, with PCA and hyperparameters learnt within each fold"
