"""A table of the subjects and trials that the study's settings exclude from the analysis."""

from collections.abc import Sequence

import pandas as pd

from experiment.records.ids import normalised_id
from experiment.records.subject import Subject
from experiment.records.withdrawals import has_withdrawn
from experiment.study.conditions import FACTORS
from experiment.study.folder import StudyFolder
from experiment.study.settings import Exclusion
from lab_common.errors import InputError
from lab_common.notices import warn


def exclusion_table(subjects: Sequence[Subject], study: StudyFolder) -> pd.DataFrame:
    """A row for each exclusion, with the number of test trials that it leaves out."""
    ids = {normalised_id(subject.id): subject.id for subject in subjects}
    for name in dict.fromkeys(exclusion.subject for exclusion in study.settings.analysis.exclude):
        if has_withdrawn(study, name):
            continue
        if normalised_id(name) not in ids:
            warn(f"study.toml excludes {name}, who has no files in {study.subjects_folder}.")
        elif (meant := ids[normalised_id(name)]) != name:
            raise InputError(f"study.toml excludes '{name}', but the ID is '{meant}'. Correct it.")
    listed = []
    for subject in subjects:
        for exclusion in subject.exclusions:
            trials = sum(int(subject.excluded(task, exclusion).sum()) for task in subject.logs)
            listed.append(exclusion.model_dump() | {"trials": trials})
            if exclusion.selection and not trials:
                which = "".join(f", {name} {value}" for name, value in exclusion.selection.items())
                warn(
                    f"study.toml excludes subject {subject.id}{which}, which leaves out no test "
                    "trial. `decision-images status` lists subjects and blocks."
                )
    table = pd.DataFrame(listed, columns=[*Exclusion.model_fields, "trials"], dtype=object)
    return table.drop(columns=[factor for factor in FACTORS if table[factor].isna().all()])


def exclusion_lines(exclusions: pd.DataFrame) -> list[str]:
    """A sentence for each row of an `exclusion_table`."""
    lines = []
    for _, row in exclusions.iterrows():
        chosen = row.drop(["subject", "reason", "trials"]).dropna()
        which = "".join(f", {name} {value}" for name, value in chosen.items())
        lines.append(f"Excluded: {row.subject}{which}, {row.trials} test trials ({row.reason}).")
    return lines
