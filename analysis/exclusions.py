"""What the study's settings leave out, as a table."""

from collections.abc import Sequence

import pandas as pd

from experiment.conditions import FACTORS
from experiment.records.subjects import next_session
from experiment.settings import AnalysisSettings, Exclusion
from experiment.subject import Subject, selection
from lab_common.errors import InputError


def exclusion_table(subjects: Sequence[Subject], settings: AnalysisSettings) -> pd.DataFrame:
    """A row for each exclusion, with its number of test trials. One that is a slip is refused."""
    by_id = {subject.id: subject for subject in subjects}
    listed = []
    for exclusion in settings.exclude:
        subject, chosen = by_id.get(exclusion.subject), selection(exclusion)
        trials = sum(subject.excluded(t, exclusion).sum() for t in subject.logs) if subject else 0
        if not subject or not (trials or not chosen or _is_unreadable(subject, chosen)):
            which = "".join(f", {column} {value}" for column, value in chosen.items())
            raise InputError(
                f"study.toml excludes subject {exclusion.subject}{which}, but there are no such "
                "test trials. `decision-images status` lists subjects and blocks."
            )
        listed.append(exclusion.model_dump() | {"trials": int(trials)})
    table = pd.DataFrame(listed, columns=[*Exclusion.model_fields, "trials"], dtype=object)
    return table.drop(columns=[factor for factor in FACTORS if table[factor].isna().all()])


def _is_unreadable(subject: Subject, chosen: dict[str, object]) -> bool:
    """A session that took place, but whose files are damaged or gone."""
    logged = {n for log in subject.logs.values() for n in log.session.unique()}
    return [*chosen] == ["session"] and chosen["session"] in {
        *range(next_session(subject))
    } - logged
