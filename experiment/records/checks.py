"""A log follows from its seed, so damage shows: changed rows, missing rows, and edited copies."""

from collections.abc import Container, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from experiment.records.ids import likeness
from experiment.records.subject import SessionRecord
from experiment.records.trial_log import KEY, seal_of
from experiment.tasks.base import Cells, Task
from lab_common.errors import InputError


@dataclass
class Excuses:
    """The sessions that are excluded from the results. Their files may be damaged or gone."""

    sessions: Container[object]
    used: set[int] = field(default_factory=set)

    def cover(self, *suspects: int | None) -> bool:
        """Whether a fault that lies in one of these sessions may pass."""
        covered = {n for n in suspects if n and n in self.sessions}
        self.used |= covered
        return bool(covered)

    @contextmanager
    def pardoning(self, session: int | None) -> Iterator[None]:
        try:
            yield
        except InputError:
            if not self.cover(session):
                raise


def remedy(subject: str, session: int | None) -> str:
    if session is None:
        return "Restore it from a backup or, if it is no session's file, move it out of the study."
    return (
        "Restore it from a backup, or let it finish syncing. Move a damaged copy out of the study. "
        f'To do without that session, add {{subject = "{subject}", session = {session}, '
        'reason = "..."} to `exclude` under [analysis] in study.toml.'
    )


def as_scheduled(
    trials: pd.DataFrame, task: type[Task], record: SessionRecord, path: Path
) -> pd.DataFrame:
    """One session's rows of a file, in the schedule's own spelling. Any other row is refused."""
    phases, blocks, numbers = (trials[column].tolist() for column in ("phase", "block", "trial"))
    plans = {
        key: task.scheduled(record.setup, record.face_ids, record.seed, *key)
        for key in set(zip(phases, blocks, strict=True))
    }
    of_rows = [plans[key] for key in zip(phases, blocks, strict=True)]
    sizes = [len(next(iter(plan.values()))) for plan in of_rows]
    _refuse_unlike(trials, {"trial": np.clip(numbers, 1, sizes)}, path)
    wanted: dict[str, list] = {"simulated": [record.simulated] * len(trials)}
    for column in dict.fromkeys(column for plan in plans.values() for column in plan):
        rows = zip(of_rows, numbers, trials[column].tolist(), strict=True)
        wanted[column] = [plan[column][n - 1] if column in plan else own for plan, n, own in rows]
    return as_implied(_refuse_unlike(trials, wanted, path), task, record.setup.classes, path)


def as_implied(
    trials: pd.DataFrame, task: type[Task], classes: tuple[str, str], path: Path
) -> pd.DataFrame:
    """Rows that contradict themselves are refused."""
    return _refuse_unlike(trials, task.implied(trials, classes), path)


def _refuse_unlike(trials: pd.DataFrame, wanted: Cells, path: Path) -> pd.DataFrame:
    """A spreadsheet may round a level, or drop an ID's leading zeros. Both are put back."""
    for column in wanted:
        found, values = trials[column].to_numpy(), np.asarray(wanted[column])
        differing = np.flatnonzero(found != values)
        if unlike := [i for i in differing if not _is_respelt(found[i], values[i])]:
            first = unlike[0]
            raise InputError(
                f"{path}, row {trials.index[first]}: {column} is {found[first]}, but by the "
                f"session's schedule and answers it was {values[first]}. The file has been "
                f"changed. {remedy(path.parent.name, trials.session.iloc[first])}"
            )
        if differing.size:
            trials = trials.assign(**{column: pd.Series(values, trials.index, found.dtype)})
    return trials


def _is_respelt(found: object, value: object) -> bool:
    if isinstance(found, float) and isinstance(value, float):
        return bool(np.isclose(found, value, rtol=1e-6, atol=0, equal_nan=True))
    return likeness(str(found).removeprefix("'")) == likeness(str(value))


def each_once(trials: pd.DataFrame, task: type[Task]) -> pd.DataFrame:
    """In the order run, without copies, which must agree. The index is (file, row)."""
    again = trials.duplicated(KEY)
    if again.any():
        versions = trials.round(4).drop_duplicates([*KEY, *task.sealed])
        clashes = versions[versions.duplicated(KEY, keep=False)].sort_values(KEY, kind="stable")
        if len(clashes):
            where = " and ".join(f"{path}, row {row}" for path, row in clashes.index[:2])
            raise InputError(
                f"{where} disagree about the same trial. Move the edited copy out of the study."
            )
    # By alphabet, only test would come too soon.
    return trials[~again].sort_values(KEY, key=lambda column: column.replace("test", "~"))


def check_seal(trials: pd.DataFrame, task: type[Task], record: SessionRecord, path: Path) -> None:
    """`trials` are the session's, and `path` is its log."""
    if record.seal is None or record.seal == seal_of(trials, task):
        return
    fault = "has been changed since the session ended"
    if len(trials) != record.seal.trials:
        fault = f"holds {len(trials)} trials, but the session ended with {record.seal.trials}"
    raise InputError(f"{path} {fault}. {remedy(path.parent.name, record.session)}")


def refuse_gaps(
    trials: pd.DataFrame, block_size: int, logs: Mapping[int, Path], excuses: Excuses
) -> None:
    """Training and test are each run in order, so they have no gaps. `logs` go by session."""
    for phase in "training", "test":
        own = trials.loc[trials.phase == phase, KEY].sort_values(["block", "trial"])
        places = [0, *((own.block - 1) * block_size + own.trial)]
        sessions = [1, *own.session]  # a gap lies in or between the sessions on either side of it
        for i in np.flatnonzero(np.diff(places) > 1):
            earlier, later = sorted(sessions[i : i + 2])
            if excuses.cover(*range(earlier, later + 1)):
                continue
            folder = logs[later].parent
            if absent := [n for n in range(earlier, later) if n not in logs]:
                session, where = absent[0], f"{folder} has no file of session {absent[0]}, and"
            else:
                session = earlier if i else later
                where = str(logs[session])
            block, trial = divmod(places[i], block_size)
            raise InputError(
                f"{where} lacks {phase} block {block + 1}, trial {trial + 1}, though later trials "
                f"were answered. {remedy(folder.name, session)}"
            )
