"""Test trials that the study's settings leave out."""

from collections.abc import Mapping, Sequence

import pandas as pd

from experiment.analysis_settings import AnalysisSettings, Exclusion
from experiment.records.subjects import Subject
from lab_common.errors import InputError


def excluded_trials(
    subjects: Sequence[Subject], settings: AnalysisSettings
) -> tuple[Mapping[str, pd.Index], pd.DataFrame]:
    """By subject, the rows of their discrimination log to leave out; and a table to report."""
    by_id = {subject.id: subject for subject in subjects}
    rows: dict[str, pd.Index] = {}
    listed = []
    for exclusion in settings.exclude:
        which = exclusion.model_dump(exclude={"reason"}, exclude_none=True)
        subject = by_id.get(exclusion.subject)
        trials = subject.trials("discrimination", "test") if subject else pd.DataFrame()
        for column, value in which.items() if subject else ():
            trials = trials[trials[column] == value]
        if trials.empty and not (subject and len(which) == 1):
            raise InputError(
                f"study.toml excludes {', '.join(f'{k} {v}' for k, v in which.items())}, but there "
                "are no such test trials. `decision-images status` lists subjects and blocks."
            )
        rows[exclusion.subject] = trials.index.union(rows.get(exclusion.subject, trials.index))
        listed.append(exclusion.model_dump() | {"trials": len(trials)})
    table = pd.DataFrame(listed, columns=[*Exclusion.model_fields, "trials"], dtype=object)
    return rows, table
