"""The one place where a condition's axis is looked up."""

from collections.abc import Mapping

import pandas as pd

from experiment.conditions import SEARCH, Condition
from experiment.records.subjects import Subject
from experiment.search.stored import frozen_axis
from experiment.study_folder import StudyFolder
from lab_common.arrays import Floats
from stimuli.stimulus_set import StimulusSet


def axis_of(
    condition: Condition,
    study: StudyFolder,
    stimuli: StimulusSet,
    subject: str,
    logs: Mapping[str, pd.DataFrame],
) -> Floats:
    """The stored axis, before the condition confines or turns it. `logs` are the subject's."""
    if condition.classifier == SEARCH:
        exclusions = [e for e in study.settings.analysis.exclude if e.subject == subject]
        return frozen_axis(Subject(subject, study.subjects_folder / subject, {}, logs, exclusions))
    return stimuli.axis(condition.classifier, condition.dataset, subject)
