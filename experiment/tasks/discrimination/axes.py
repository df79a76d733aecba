"""The one place where a condition's axis is looked up."""

from experiment.records.subject import Subject
from experiment.study.conditions import SEARCH, Condition
from experiment.tasks.discrimination.images import ConditionImages
from experiment.tasks.search.stored import frozen_axis
from stimuli.stimulus_set import StimulusSet


def images_of(
    condition: Condition, stimuli: StimulusSet, subject: Subject | None = None
) -> ConditionImages:
    """A personal condition needs a subject."""
    if subject and condition.classifier == SEARCH:
        return ConditionImages(condition, stimuli.mean_face, frozen_axis(subject))
    axis = stimuli.axis(condition.classifier, condition.dataset, subject.id if subject else "")
    return ConditionImages(condition, stimuli.mean_face, axis)
