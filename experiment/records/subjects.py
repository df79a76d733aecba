"""All that is known of a subject, read from their folder."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from filelock import FileLock, Timeout

from experiment.records.subject_folder import Record, plain, read_folder
from experiment.records.subject_ids import likeness
from experiment.study_folder import StudyFolder
from experiment.trials import Task
from lab_common.errors import InputError
from lab_common.notices import track, warn

MAX_SUBJECTS = 1000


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


def subject_ids(study: StudyFolder) -> list[str]:
    folders = (path for path in study.subjects_folder.glob("[!._]*") if path.is_dir())
    ids = [folder.name for folder in folders]
    if len(ids) > MAX_SUBJECTS:
        raise InputError(f"A study holds at most {MAX_SUBJECTS} subjects. Split this one up.")
    return sorted(ids, key=lambda name: re.sub(r"\d+", lambda n: n[0].zfill(9), name))


def read_subject(study: StudyFolder, subject: str) -> Subject:
    folder = study.subjects_folder / subject
    return Subject(subject, folder, *read_folder(folder))


def read_subjects(study: StudyFolder) -> list[Subject]:
    ids = subject_ids(study)
    seen: dict[str, str] = {}
    for name in ids:
        if (first := seen.setdefault(plain(name), name)) != name:
            raise InputError(f"{first} and {name} are one subject. Keep one of their folders.")
    return [read_subject(study, name) for name in track(ids, "Reading trials")]


def of_one_kind(subjects: Sequence[Subject]) -> list[Subject]:
    """The people if there are any, or else the simulated observers."""
    people = [subject for subject in subjects if not subject.simulated]
    if people and len(people) < len(subjects):
        names = ", ".join(subject.id for subject in subjects if subject.simulated)
        warn(f"Simulated observers are never mixed with people. Left out: {names}.")
    return people or list(subjects)


@contextmanager
def locked(study: StudyFolder, subject: str) -> Iterator[None]:
    """Hold a subject for one launch. The system frees the lock if the process dies."""
    study.subjects_folder.mkdir(exist_ok=True)
    try:
        held = FileLock(study.subjects_folder / f".{likeness(subject)}.lock").acquire(timeout=0)
    except Timeout:
        raise InputError(f"A session for {subject} is running already. End it first.") from None
    with held:
        yield
