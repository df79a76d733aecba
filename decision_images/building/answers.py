"""The subjects' answers, from the classification logs."""

from collections.abc import Sequence

from experiment.records.subject import Subject
from experiment.records.subjects import of_one_kind
from experiment.tasks.classification import Classification, FaceSetup, faces_fingerprint
from lab_common.errors import InputError
from stimuli.learners.training_data import SubjectAnswers
from stimuli.stimulus_set import StoredFaces


def subject_answers(faces: StoredFaces, subjects: Sequence[Subject]) -> SubjectAnswers | None:
    if not (judges := _judges_of(faces, subjects)):
        return None
    return SubjectAnswers({judge.id: _ratings(judge) for judge in judges}, judges[0].simulated)


def _ratings(judge: Subject) -> dict[str, list[int]]:
    """For each face, the confidence of each answer in turn, negative for the first class."""
    judged = judge.counted(Classification.name)
    signed = judged.confidence.where(judged.response_side == judged.male_side, -judged.confidence)
    ratings: dict[str, list[int]] = {}
    for face, rating in zip(judged.face, signed.tolist(), strict=True):
        ratings.setdefault(face, []).append(rating)
    return ratings


def _judges_of(faces: StoredFaces, subjects: Sequence[Subject]) -> list[Subject]:
    """The subjects who classified exactly these faces. People must not have judged others."""
    judges = of_one_kind([s for s in subjects if len(s.counted(Classification.name))])
    fingerprint = faces_fingerprint(faces) if judges else ""

    def saw_these(judge: Subject) -> bool:
        if isinstance(setup := judge.setup(Classification.name), FaceSetup):
            return setup.faces == fingerprint
        return set(judge.counted(Classification.name).face) <= set(faces.ids)

    same = list(filter(saw_these, judges))
    if len(same) < len(judges) and not judges[0].simulated:
        raise InputError(
            "These are not the faces that this study's subjects have classified. Restore "
            "stimulus_set/ from a backup, or use a new study: `decision-images init DIR`."
        )
    return same
