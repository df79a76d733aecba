"""What the study's settings leave out, as a table."""

from collections.abc import Sequence

import pandas as pd

from experiment.records.subject import Subject
from experiment.study.conditions import FACTORS
from experiment.study.settings import AnalysisSettings, Exclusion
from lab_common.errors import InputError


def exclusion_table(subjects: Sequence[Subject], settings: AnalysisSettings) -> pd.DataFrame:
    """A row for each exclusion, with its number of test trials. One that is a slip is refused."""
    by_id = {subject.id: subject for subject in subjects}
    listed = []
    for exclusion in settings.exclude:
        subject, chosen = by_id.get(exclusion.subject), exclusion.selection
        trials = sum(subject.excluded(t, exclusion).sum() for t in subject.logs) if subject else 0
        if not subject or not (trials or not chosen or exclusion.session in subject.damaged):
            which = "".join(f", {column} {value}" for column, value in chosen.items())
            raise InputError(
                f"study.toml excludes subject {exclusion.subject}{which}, but there are no such "
                "test trials. `decision-images status` lists subjects and blocks."
            )
        listed.append(exclusion.model_dump() | {"trials": int(trials)})
    table = pd.DataFrame(listed, columns=[*Exclusion.model_fields, "trials"], dtype=object)
    return table.drop(columns=[factor for factor in FACTORS if table[factor].isna().all()])
