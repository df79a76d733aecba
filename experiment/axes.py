"""The one place where a condition's axis is looked up."""

from collections.abc import Mapping

import pandas as pd

from experiment.conditions import Condition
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
    return stimuli.axis(condition.classifier, condition.dataset, subject)
