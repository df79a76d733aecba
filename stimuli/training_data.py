"""What the classifiers can learn from, with a word to the user on whatever they cannot."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from lab_common.arrays import Ints
from lab_common.errors import InputError, suggest
from lab_common.notices import say, warn
from lab_common.tables import column_name
from stimuli.faces.face_set import FaceSet
from stimuli.learners.registry import ON_LANDMARKS, choose_learners
from stimuli.learners.synthesis import MIN_FACES, Attribute
from stimuli.learners.validation import (
    MIN_PER_CLASS,
    smaller_class,
)
from stimuli.names import figure_name
from stimuli.settings import StimulusSettings

RATING = "rating"


@dataclass(frozen=True)
class SubjectAnswers:
    labels: Mapping[str, Mapping[str, int]]
    """Subject -> face ID -> -1 or +1. A subject may have judged only some faces."""
    ratings: Mapping[str, float]
    """Face ID -> mean confidence, signed by the answer."""
    simulated: bool


def usable_classifiers(faces: FaceSet, settings: StimulusSettings) -> list[str]:
    names = choose_learners(settings.classifiers)
    if smaller_class(faces.labels) < MIN_PER_CLASS:
        counts = (np.sum(faces.labels < 0), np.sum(faces.labels > 0))
        have = " and ".join(f"{n} {name}" for n, name in zip(counts, settings.classes, strict=True))
        raise InputError(f"There are {have} faces. Give at least {MIN_PER_CLASS} of each class.")
    for name in ON_LANDMARKS.intersection(names) if faces.landmarks is None else ():
        need = f"{figure_name(name)} needs a WebMorph .tem file of landmarks for every face"
        if name in map(column_name, settings.classifiers):
            raise InputError(f"{need}. Add those, or take {name} out of the classifiers.")
        say(f"{need}, so it is skipped.")
        names.remove(name)
    return names


def usable_subjects(answers: SubjectAnswers, ids: Sequence[str], truth: Ints) -> dict[str, Ints]:
    """The labels of each subject from whom a classifier can learn, with 0 where there is none."""
    usable = {}
    for subject, given in sorted(answers.labels.items()):
        labels = np.array([given.get(face, 0) for face in ids], dtype=int)
        if strangers := sorted(given.keys() - ids):
            warn(
                f"{subject} judged {len(strangers)} faces that are not in this set, "
                f"such as {strangers[0]}. Those answers are not used."
            )
        if smaller_class(labels) < MIN_PER_CLASS:
            warn(
                f"{subject} is left out of the subject dataset: a classifier needs each answer "
                f"for at least {MIN_PER_CLASS} faces, and one was given to {smaller_class(labels)}."
            )
            continue
        if labels @ truth < 0:
            warn(f"Most of {subject}'s answers contradict the true labels. Look for a mix-up.")
        usable[subject] = labels
    return usable


def usable_attribute(
    faces: FaceSet, order: Ints, settings: StimulusSettings, answers: SubjectAnswers | None
) -> Attribute | None:
    """The attribute that the settings name, or else the ratings, or else the first column."""
    offered = [Attribute(name, values[order]) for name, values in faces.attributes.items()]
    if answers:
        ratings = np.array([answers.ratings.get(faces.ids[row], np.nan) for row in order])
        offered.insert(0, Attribute(RATING, ratings, answers.simulated))
    usable = {column_name(each.name): each for each in offered if each.is_learnable}
    wanted = column_name(settings.attribute) or next(iter(usable), RATING)
    if wanted not in usable:
        if wanted != RATING:
            raise InputError(
                f"The attribute '{settings.attribute}' is not a column of numbers that vary over "
                f"at least {MIN_FACES} faces. {suggest(wanted, dict.fromkeys([*usable, RATING]))}"
            )
        say("There are no subjects' ratings yet, so there is no figure of analysis and synthesis.")
    return usable.get(wanted)
