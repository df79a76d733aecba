"""The one place where a condition's axis is looked up."""

from experiment.records.subject import Subject
from experiment.study.conditions import SEARCH, Condition
from experiment.tasks.search.stored import frozen_axis
from lab_common.arrays import Floats
from stimuli.stimulus_set import StimulusSet


def axis_of(condition: Condition, stimuli: StimulusSet, subject: Subject | None = None) -> Floats:
    """The stored axis, before the condition confines or turns it. Personal ones need a subject."""
    if subject and condition.classifier == SEARCH:
        return frozen_axis(subject)
    return stimuli.axis(condition.classifier, condition.dataset, subject.id if subject else "")
