"""The subjects' answers, from the classification logs."""

from collections.abc import Sequence
from functools import cache

from experiment.records.subject import Subject
from experiment.records.subjects import poolable_subjects
from experiment.tasks.classification import Classification, FaceSetup
from lab_common.errors import InputError
from lab_common.notices import warn
from stimuli.faces.face_set import FaceSet
from stimuli.learners.training_data import SubjectAnswers
from stimuli.store.contents import StoredFaces
from stimuli.store.store import Store, are_same_images


def subject_answers(
    store: Store, faces: FaceSet, subjects: Sequence[Subject], model: str = ""
) -> SubjectAnswers | None:
    """The ratings of the subjects who classified these faces, or None if nobody did.

    People, simulated observers and models are never mixed. If the study has several kinds, `model`
    names the model to prefer.
    """
    judges = poolable_subjects([s for s in subjects if len(s.counted(Classification.name))], model)

    @cache
    def are_these(name: str) -> bool:
        try:
            seen = store.faces(name)
        except InputError:
            # The saved copy of the faces that were shown is lost, so pixels cannot be compared. Its
            # name is a hash of its contents, so compare that with the present faces' hash.
            return name == StoredFaces(faces.ids, faces.images, faces.labels).fingerprint
        return seen.ids == faces.ids and are_same_images(seen.images, faces.images)

    def saw_these(judge: Subject) -> bool:
        if isinstance(setup := judge.setup(Classification.name), FaceSetup):
            return are_these(setup.faces)
        return set(judge.counted(Classification.name).face) <= set(faces.ids)

    if others := [judge.id for judge in judges if not saw_these(judge)]:
        warn(f"{', '.join(others)} classified other pictures than these.", kind="Left out")
    ratings = {judge.id: _ratings(judge) for judge in judges if judge.id not in others}
    return SubjectAnswers(ratings, judges[0].simulated, judges[0].model) if ratings else None


def _ratings(judge: Subject) -> dict[str, list[int]]:
    """For each face, the confidence of each answer in turn, negative for the first class."""
    judged = judge.counted(Classification.name)
    signed = judged.confidence.where(judged.response_side == judged.male_side, -judged.confidence)
    ratings: dict[str, list[int]] = {}
    for face, rating in zip(judged.face, signed.tolist(), strict=True):
        ratings.setdefault(face, []).append(rating)
    return ratings
