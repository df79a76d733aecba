"""Reading stimulus sets of the old formats 1 and 2. No other module knows those formats.

Such a set had only the plain files that `views.py` now writes, and each build replaced them.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np

from lab_common.files import decode
from lab_common.hashing import fingerprint_of_arrays
from stimuli.names import PAPER_CLASSIFIERS
from stimuli.store.contents import (
    Axis,
    BuildRecord,
    Files,
    StoredFaces,
    axis_files,
    mean_face_fingerprint,
    read_arrays,
)
from stimuli.store.provenance import FORMAT, Origin, Provenance

ANSWERS_FILE = "training.npz"
"""The file in which format 2 kept a copy of the subjects' answers, and the faces' annotations."""
_FORMAT_1_CONTRAST = 0.2
_FORMAT_1_WIDTH_PX = {"synthetic": 160, "eyes": 134}


def migrated_provenance(stored: dict[str, Any]) -> Provenance:
    """Read the description of how a stimulus set was made, whichever version saved it.

    `stored` is the content of provenance.json, or the copy of it that was saved with a session.
    """
    if stored["format"] == 1:
        settings = {"contrast": _FORMAT_1_CONTRAST} | stored.get("settings", {})
        if settings.get("classifiers") == list(PAPER_CLASSIFIERS):
            # These four were the default. Dropping them lets the present default apply, which
            # depends on whether there are judgements.
            del settings["classifiers"]
        datasets = {"true": Origin(kind="labels")}
        if subjects := stored.get("subjects"):
            simulated = stored.get("simulated", False)
            datasets["subject"] = Origin(kind="subjects", people=len(subjects), simulated=simulated)
        synthetic = settings.get("faces", "synthetic") == "synthetic"
        width_px = _FORMAT_1_WIDTH_PX.get("synthetic" if synthetic else settings.get("alignment"))
        stored = stored | {"settings": settings, "datasets": datasets, "face_width_px": width_px}
    return Provenance.model_validate(stored | {"format": FORMAT})


def migrated_set(folder: Path, stored: dict[str, Any]) -> tuple[Files, BuildRecord | None]:
    """Convert a stimulus set of an old format to present-day files and a record that lists them.

    `stored` is the content of the folder's provenance.json. An interrupted run of `stimuli` could
    leave a mixture of two sets' files. The record is then None, but the faces and axes are still
    returned, for the subjects whose sessions used them.
    """
    if stored["format"] >= FORMAT:
        return {}, None
    made, digests = migrated_provenance(stored), stored.get("digests", {})
    names = dict.fromkeys(["decision_images.npz", "faces.npz", *digests])
    arrays = {name: read_arrays(folder / name) for name in names}
    is_whole = all(fingerprint_of_arrays(arrays[name]) == digests[name] for name in digests)

    files: Files = {}
    if images := arrays["decision_images.npz"]:
        mean_face = images.pop("mean_face")
        axes = {Axis(name, made.dataset): image for name, image in images.items()}
        axes |= {Axis.of_key(key): w for key, w in arrays.get("other_axes.npz", {}).items()}
        files, fingerprints = axis_files(mean_face, axes, made)
    if faces := arrays["faces.npz"]:
        faces_name = StoredFaces.of_arrays(faces).fingerprint
        files["faces", faces_name] = faces
    if not (is_whole and images and faces):
        return files, None

    annotations = arrays.get(ANSWERS_FILE) or {"labels": faces["labels"], "words": np.array(b"{}")}
    words = json.loads(annotations["words"].item())
    kept = {name: words[name] for name in ("attributes", "judgements") if name in words}
    annotations["words"] = np.array(json.dumps(kept).encode())
    files["annotations", fingerprint_of_arrays(annotations)] = annotations
    group = stored.get("subjects", [])
    owners = [axis.subject for axis in axes if axis.subject]
    tables = (folder / name for name in ("classifiers.csv", "distances.csv"))
    return files, BuildRecord(
        provenance=made,
        faces=faces_name,
        annotations=fingerprint_of_arrays(annotations),
        mean_face=mean_face_fingerprint(mean_face),
        fingerprints=fingerprints,
        seeds=dict.fromkeys([*group, *owners]),
        group=group,
        tables={path.name: decode(path, path.read_bytes()) for path in tables if path.exists()},
    )
