"""Checks that no row of a trial log has been changed or lost.

The order of a subject's trials follows from their random seed, so a log can be compared with the
schedule that the seed gives.
"""

import re
from collections.abc import Collection, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from experiment.records.file_names import SessionFile
from experiment.records.ids import normalised_id
from experiment.records.subject import SessionRecord
from experiment.records.trial_log import KEY, seal_of
from experiment.tasks.base import Cells, Task
from lab_common.errors import InputError

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE_OR_NUMBER = re.compile(rf"\d+([-./e]\d+)+|{_MONTH}[- ]?\d+|\d+[- ]?{_MONTH}", re.IGNORECASE)
"""Face IDs that a spreadsheet rewrites beyond recognition, such as MAR1, 3-4 and 1E5."""


def remedy(subject: str, session: int) -> str:
    """The advice that ends an error message about a damaged or missing session."""
    return (
        "Restore it from a backup, or let it finish syncing. To do without that session, add "
        f'{{subject = "{subject}", session = {session}, reason = "..."}} to `exclude` under '
        "[analysis] in study.toml."
    )


def in_order(trials: pd.DataFrame, file: SessionFile) -> pd.DataFrame:
    """A file's rows in the order in which they were run, however a spreadsheet has sorted them."""
    trials = trials.drop_duplicates()
    faults = {
        f"is not of session {file.session}": trials.session != file.session,
        "answers an earlier row's trial differently": trials.duplicated(KEY),
    }
    for fault, rows in faults.items():
        if rows.any():
            raise InputError(f"{file.path}, row {rows.idxmax()} {fault}.")
    # Alphabetical order puts every phase in its place except "test", so sort that last, as "~".
    return trials.sort_values(KEY, key=lambda column: column.replace("test", "~"))


def as_scheduled(
    trials: pd.DataFrame, task: type[Task], record: SessionRecord, path: Path
) -> pd.DataFrame:
    """Check that a session's log holds the trials that its random seed gives, and return them.

    Values that a spreadsheet has reformatted are restored. Any other difference is refused.
    """
    phases, blocks, numbers = (trials[column].tolist() for column in ("phase", "block", "trial"))
    plans = {
        key: task.scheduled(record.setup, record.face_ids, record.seed, *key)
        for key in set(zip(phases, blocks, strict=True))
    }
    of_rows = [plans[key] for key in zip(phases, blocks, strict=True)]
    sizes = [len(next(iter(plan.values()))) for plan in of_rows]
    _refuse_differences(trials, {"trial": np.clip(numbers, 1, sizes)}, path)
    wanted: dict[str, list] = {"simulated": [record.simulated] * len(trials)}
    for column in dict.fromkeys(column for plan in plans.values() for column in plan):
        rows = zip(of_rows, numbers, trials[column].tolist(), strict=True)
        wanted[column] = [plan[column][n - 1] if column in plan else own for plan, n, own in rows]
    return as_implied(_refuse_differences(trials, wanted, path), task, record.setup.classes, path)


def as_implied(
    trials: pd.DataFrame, task: type[Task], classes: tuple[str, str], path: Path
) -> pd.DataFrame:
    """Return the rows, but refuse any whose columns contradict each other.

    An example is a row that is marked `correct` although the wrong side was chosen.
    """
    return _refuse_differences(trials, task.implied(trials, classes), path)


def _refuse_differences(trials: pd.DataFrame, wanted: Cells, path: Path) -> pd.DataFrame:
    """Return the trials with the `wanted` values, and refuse any that really differs from them.

    A spreadsheet may round a level or reformat an ID, so those differences are repaired instead.
    """
    for column in wanted:
        found, values = trials[column].to_numpy(), np.asarray(wanted[column])
        differing = np.flatnonzero(found != values)
        if unlike := [i for i in differing if not _is_reformatted(found[i], values[i])]:
            first = unlike[0]
            raise InputError(
                f"{path}, row {trials.index[first]}: {column} is {found[first]}, but by the "
                f"session's schedule and answers it was {values[first]}. The file has been "
                f"changed. {remedy(path.parent.name, trials.session.iloc[first])}"
            )
        if differing.size:
            trials = trials.assign(**{column: pd.Series(values, trials.index, found.dtype)})
    return trials


def _is_reformatted(found: object, value: object) -> bool:
    if isinstance(found, float) and isinstance(value, float):
        return bool(np.isclose(found, value, rtol=1e-6, atol=0, equal_nan=True))
    is_alike = normalised_id(str(found).removeprefix("'")) == normalised_id(str(value))
    return is_alike or (isinstance(value, str) and bool(_DATE_OR_NUMBER.fullmatch(value)))


def check_seal(trials: pd.DataFrame, task: type[Task], record: SessionRecord, path: Path) -> None:
    """Refuse a log whose trial count or checksum is not the one saved when its session ended."""
    if record.seal is None or record.seal == seal_of(trials, task):
        return
    fault = "has been changed since the session ended"
    if len(trials) != record.seal.trials:
        fault = f"holds {len(trials)} trials, but the session ended with {record.seal.trials}"
    raise InputError(f"{path} {fault}. {remedy(path.parent.name, record.session)}")


def refuse_gaps(
    trials: pd.DataFrame, block_size: int, logs: Mapping[int, Path], excluded: Collection[int]
) -> None:
    """Refuse a log that lacks a training or test trial although later ones were answered.

    `logs` gives each session's file. A gap that an `excluded` session could explain is allowed.
    """
    for phase in "training", "test":
        own = trials.loc[trials.phase == phase, KEY].sort_values(["block", "trial"])
        places = [0, *((own.block - 1) * block_size + own.trial)]
        # Missing trials belong to the session of the row before the gap, to that of the row after
        # it, or to a session in between.
        sessions = [1, *own.session]
        for i in np.flatnonzero(np.diff(places) > 1):
            earlier, later = sorted(sessions[i : i + 2])
            if any(earlier <= session <= later for session in excluded):
                continue
            folder = logs[later].parent
            if absent := next((n for n in range(earlier, later) if n not in logs), None):
                session, where = absent, f"{folder} has no file of session {absent}, and"
            else:
                session = earlier if i else later
                where = str(logs[session])
            block, trial = divmod(places[i], block_size)
            raise InputError(
                f"{where} lacks {phase} block {block + 1}, trial {trial + 1}, though later trials "
                f"were answered. {remedy(folder.name, session)}"
            )
