"""The subject dataset's labels, from the classification logs."""

from collections.abc import Sequence

import pandas as pd

from experiment.records.subjects import Subject, of_one_kind
from experiment.tasks.classification import FaceSetup, faces_fingerprint
from lab_common.errors import InputError
from stimuli.stimulus_set import StoredFaces
from stimuli.training_data import SubjectAnswers


def subject_answers(faces: StoredFaces, subjects: Sequence[Subject]) -> SubjectAnswers | None:
    if not (judges := _judges_of(faces, subjects)):
        return None
    judged = pd.concat(judge.counted("classification") for judge in judges)
    said_male = judged.response_side == judged.male_side
    judged["rating"] = judged.confidence.where(said_male, -judged.confidence)
    # Of repeated judgements the surer ones win, and of equally sure ones the first.
    by_face = judged.groupby(["subject", "face"]).rating
    is_male = by_face.sum() + by_face.first() / 10 > 0
    return SubjectAnswers(
        labels={judge.id: (2 * is_male[judge.id] - 1).to_dict() for judge in judges},
        ratings=by_face.mean().groupby("face").mean().to_dict(),
        simulated=judges[0].simulated,
    )


def _judges_of(faces: StoredFaces, subjects: Sequence[Subject]) -> list[Subject]:
    """The subjects who classified exactly these faces. People must not have judged others."""
    judges = of_one_kind([s for s in subjects if len(s.counted("classification"))])
    fingerprint = faces_fingerprint(faces) if judges else ""
    setups = ((judge, judge.setup("classification")) for judge in judges)
    same = [j for j, s in setups if not isinstance(s, FaceSetup) or s.faces == fingerprint]
    if len(same) < len(judges) and not judges[0].simulated:
        raise InputError(
            "These are not the faces that this study's subjects have classified. Give the same "
            "--faces and --labels as before, or use a new study: `decision-images init DIR`."
        )
    return same
