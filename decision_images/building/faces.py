"""Choosing the faces to learn from: newly loaded from their source, or the study's saved copies."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from decision_images.building.options import changed_settings
from experiment.records.comparing import faces_seen_by
from experiment.records.subject import Subject
from experiment.study.folder import StudyFolder
from lab_common.errors import InputError
from lab_common.notices import warn
from stimuli.faces.face_set import FaceSet
from stimuli.faces.settings import FaceSettings
from stimuli.faces.sources import load_faces
from stimuli.settings import StimulusSettings
from stimuli.store.builds import stored_face_set
from stimuli.store.contents import BuildRecord
from stimuli.store.store import are_same_images


def choose_faces(
    study: StudyFolder, settings: StimulusSettings, people: Sequence[Subject]
) -> tuple[FaceSet, BuildRecord | None]:
    """The faces to learn from, and the saved stimulus set that has the same faces, if any.

    Once one of the `people` has been tested with the faces of these settings, the saved copies are
    used even if the photographs change. Otherwise a new participant would see different stimuli,
    and their results could not be pooled with that person's.
    """
    builds = list(study.store.builds())
    alike = [
        build
        for build in builds
        if not changed_settings(study, settings, build.provenance)
        & FaceSettings.model_fields.keys()
    ]
    tested_person = None
    earlier = next(iter(alike + builds), None)
    for person in people:
        seen = faces_seen_by(person, study.store)
        if shown := next((build for build in alike if build.faces in seen), None):
            tested_person, earlier = person, shown
            break
    stored = None
    # If the saved faces are damaged, go on without them. They will be saved afresh.
    with suppress(InputError):
        stored = stored_face_set(study.store, earlier) if earlier else None

    try:
        faces = load_faces(settings, study.folder)
    except InputError as error:
        if not (stored and alike and (tested_person or _source_is_missing(settings, study.folder))):
            raise
        warn(f"The stored pictures are used, as their source cannot be read. {error}")
        return stored, earlier
    if not (stored and earlier):
        return faces, None
    if settings.contrast == earlier.provenance.settings.contrast and _are_same(faces, stored):
        return replace(faces, images=stored.images), earlier
    if not tested_person:
        return faces, None
    warn(
        "The pictures, labels or judgements are no longer as they were stored. The stored ones are "
        f"used, as {tested_person.id} has been tested with them. Changes need a new study."
    )
    return stored, earlier


def _source_is_missing(settings: StimulusSettings, base: Path) -> bool:
    """Whether the photographs or tables are gone, as when a study moves to another computer."""
    paths = {settings.faces, settings.labels, settings.judgements} - {"", "synthetic"}
    return not all((base / Path(path).expanduser()).exists() for path in paths)


def _are_same(new: FaceSet, old: FaceSet) -> bool:
    if (new.ids, new.labels.tolist(), new.classes) != (old.ids, old.labels.tolist(), old.classes):
        return False
    if new.judgements and old.judgements:
        same = np.array_equal(new.judgements.responses, old.judgements.responses, equal_nan=True)
        if not same or new.judgements.classes != old.judgements.classes:
            return False
    elif new.judgements or old.judgements:
        return False
    return are_same_images(new.images, old.images)
