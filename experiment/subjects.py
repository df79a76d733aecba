"""All that is known of a subject, read from their folder."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

import pandas as pd
from filelock import FileLock, Timeout

from experiment.study import Study
from experiment.subject_ids import likeness
from experiment.trial_log import KEY, SUFFIX, no_trials, read_log
from experiment.trials import Task
from stimuli.common.console import track, warn
from stimuli.common.errors import InputError
from stimuli.common.files import decode, read_bytes

RECORD_FORMAT = 1
MAX_SUBJECTS = 1000

Record = Mapping[str, Any]


@dataclass(frozen=True)
class Subject:
    id: str
    folder: Path
    records: Mapping[int, Record]
    """Each session's JSON record, by session number."""
    logs: Mapping[Task, pd.DataFrame]
    """Each task's trials in the order in which they were answered, each trial once."""

    @property
    def simulated(self) -> bool:
        marked = any(record["simulated"] for record in self.records.values())
        return marked or any(log.simulated.any() for log in self.logs.values())

    @property
    def next_session(self) -> int:
        """A number that no file has, not even one that a crash left empty."""
        names = (path.name for path in self.folder.glob("*"))
        found = (re.match(rf"{re.escape(self.id)}_(\d+)_", name, re.IGNORECASE) for name in names)
        logged = (int(n) for log in self.logs.values() for n in log.session.unique())
        return 1 + max([0, *self.records, *logged, *(int(match[1]) for match in found if match)])

    def trials(self, task: Task, *phases: str) -> pd.DataFrame:
        return self.logs[task][self.logs[task].phase.isin(phases)]

    def block_size(self, task: Task) -> int:
        """The size that the subject's blocks were run with, whatever it is now."""
        trials = self.trials(task, "training", "test")
        recorded = (self.records.get(n, {}).get("block_size") for n in trials.session.unique())
        return next(filter(None, recorded), None) or int(max(trials.trial, default=1))

    def setup(self, task: Task) -> Record | None:
        """What the subject's first training or test trial was run with, if that is on record."""
        sessions = self.trials(task, "training", "test").session.unique()
        return next((self.records[n]["setup"] for n in sessions if n in self.records), None)


def subject_ids(study: Study) -> list[str]:
    folders = (path for path in study.subjects_folder.glob("[!._]*") if path.is_dir())
    ids = [folder.name for folder in folders]
    if len(ids) > MAX_SUBJECTS:
        raise InputError(f"A study holds at most {MAX_SUBJECTS} subjects. Split this one up.")
    return sorted(ids, key=lambda name: re.sub(r"\d+", lambda n: n[0].zfill(9), name))


def read_subject(study: Study, subject: str) -> Subject:
    folder = study.subjects_folder / subject
    # Names that begin with . or ~ are the side files of macOS and of spreadsheet programs.
    files = sorted(folder.glob("[!.~]*"), key=lambda path: (len(path.name), path.name))
    records = [_read_record(path) for path in files if path.name.endswith("_session.json")]
    logs = {task: _read_logs(subject, files, task) for task in get_args(Task)}
    return Subject(subject, folder, {record["session"]: record for record in records}, logs)


def read_subjects(study: Study) -> list[Subject]:
    return [read_subject(study, name) for name in track(subject_ids(study), "Reading trials")]


def of_one_kind(subjects: Sequence[Subject]) -> list[Subject]:
    """The people if there are any, or else the simulated observers."""
    people = [subject for subject in subjects if not subject.simulated]
    if people and len(people) < len(subjects):
        names = ", ".join(subject.id for subject in subjects if subject.simulated)
        warn(f"Simulated observers are never mixed with people. Left out: {names}.")
    return people or list(subjects)


@contextmanager
def locked(study: Study, subject: str) -> Iterator[None]:
    """Hold a subject for one launch. The system frees the lock if the process dies."""
    study.subjects_folder.mkdir(exist_ok=True)
    try:
        held = FileLock(study.subjects_folder / f".{likeness(subject)}.lock").acquire(timeout=0)
    except Timeout:
        raise InputError(f"A session for {subject} is running already. End it first.") from None
    with held:
        yield


def _read_record(path: Path) -> Record:
    try:
        record = json.loads(decode(path, read_bytes(path)))
        is_newer = record["format"] > RECORD_FORMAT
        if not is_newer and not {"session", "seed", "setup", "simulated"} <= set(record):
            raise KeyError
    except (json.JSONDecodeError, KeyError, TypeError):
        raise InputError(f"{path} is damaged. Restore it from a backup.") from None
    if is_newer:
        raise InputError(f"{path} is from a newer decision-images. Upgrade to read it.")
    return record


def _read_logs(subject: str, files: Sequence[Path], task: Task) -> pd.DataFrame:
    # Renamed copies are read too: one may be all that is left of a session.
    named = re.compile(rf".*{SUFFIX[task]}.*\.(csv|tsv|xlsx)", re.IGNORECASE)
    logs = {path: read_log(path, task) for path in files if named.fullmatch(path.name)}
    for path, log in logs.items():
        if others := [name for name in log.subject.unique() if likeness(name) != likeness(subject)]:
            raise InputError(
                f"{path} holds trials of '{others[0]}', in the folder of '{subject}'. "
                "Move it to its own subject's folder or, if it is a copy, out of the study."
            )
    if not logs:
        return no_trials(task)
    trials = _each_once(pd.concat(logs), task).assign(subject=subject)
    return trials.sort_values("session", kind="stable").reset_index(drop=True)


def _each_once(trials: pd.DataFrame, task: Task) -> pd.DataFrame:
    """Drop copied trials, and refuse copies that disagree. The index is (file, row)."""
    again = trials.duplicated(KEY)
    if again.any():
        shown = ["classifier", "level"] if task == "discrimination" else ["confidence"]
        versions = trials.round(4).drop_duplicates([*KEY, *shown, "response_side", "correct"])
        clashes = versions[versions.duplicated(KEY, keep=False)].sort_values(KEY, kind="stable")
        if len(clashes):
            where = " and ".join(f"{path}, row {row}" for path, row in clashes.index[:2])
            raise InputError(
                f"{where} disagree about the same trial. Move the edited copy out of the study."
            )
    return trials[~again].sort_values(["session", "phase", "block", "trial"], key=_as_run)


def _as_run(column: pd.Series) -> pd.Series:
    """Within a session, training comes before test."""
    return column == "test" if column.name == "phase" else column
