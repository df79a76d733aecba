"""A study's subjects, read from their folders."""

import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count

import pandas as pd
from filelock import FileLock, Timeout

from experiment.records.checks import Excuses
from experiment.records.ids import likeness
from experiment.records.subject import Subject
from experiment.records.subject_folder import (
    is_record,
    read_folder,
    session_of,
    task_of,
    visible_files,
)
from experiment.study.folder import StudyFolder
from experiment.tasks import task_named
from lab_common.errors import InputError
from lab_common.notices import track, warn
from stimuli.stimulus_set import PROVENANCE_FILE, load_provenance

MAX_SUBJECTS = 1000


def subject_ids(study: StudyFolder) -> list[str]:
    folders = (path for path in study.subjects_folder.glob("[!._]*") if path.is_dir())
    ids = [folder.name for folder in folders]
    if len(ids) > MAX_SUBJECTS:
        raise InputError(f"A study holds at most {MAX_SUBJECTS} subjects. Split this one up.")
    return sorted(ids, key=lambda name: re.sub(r"\d+", lambda n: n[0].zfill(9), name))


def read_subject(study: StudyFolder, subject: str) -> Subject:
    exclusions = [e for e in study.settings.analysis.exclude if e.subject == subject]
    excuses = Excuses({e.session for e in exclusions if [*e.selection] == ["session"]})
    if subject in study.settings.analysis.excluded_subjects:
        excuses = Excuses(range(sys.maxsize))
    classes = study.settings.stimuli.classes
    if (study.stimulus_folder / PROVENANCE_FILE).exists():
        classes = load_provenance(study.stimulus_folder).classes
    folder = study.subjects_folder / subject
    records, logs = read_folder(folder, excuses, classes)
    return Subject(subject, folder, records, logs, exclusions, excuses.used)


def read_subjects(study: StudyFolder) -> list[Subject]:
    refuse_misplaced(study)
    subjects = [read_subject(study, name) for name in track(subject_ids(study), "Reading trials")]
    seen: dict[object, Subject] = {}
    for subject in subjects:
        sessions = [(likeness(r.subject), r.seed) for r in subject.records.values()]
        for mark in (likeness(subject.id), *sessions):
            if (first := seen.setdefault(mark, subject)) is not subject:
                raise InputError(
                    f"{first.folder} and {subject.folder} are one subject. Gather their files in "
                    f"one folder. If they are two people, run `decision-images part {subject.id} "
                    "NEW_ID`."
                )
    return subjects


def readable_subjects(study: StudyFolder) -> Iterator[Subject]:
    """One damaged folder must not keep another participant waiting."""
    for name in subject_ids(study):
        with suppress(InputError):
            yield read_subject(study, name)


def all_trials(study: StudyFolder, task: str) -> pd.DataFrame:
    name = task_named(task).name
    logs = [
        s.logs[name].assign(counted=s.logs[name].index.isin(s.counted(name).index))
        for s in read_subjects(study)
    ]
    return pd.concat(logs, ignore_index=True) if logs else pd.DataFrame()


def next_session(subject: Subject) -> int:
    """A number that no session has had, nor one that a crash left empty, nor an excluded one."""
    named = (session_of(path) or 0 for path in visible_files(subject.folder))
    logged = (int(n) for log in subject.logs.values() for n in log.session.unique())
    excluded = {exclusion.session for exclusion in subject.exclusions}
    last = max([0, *subject.records, *logged, *named])
    return next(n for n in count(last + 1) if n not in excluded)


def refuse_misplaced(study: StudyFolder) -> None:
    """A session's file anywhere but directly in a subject's folder would never be read."""
    for path in sorted(study.subjects_folder.rglob("*")):
        parts = path.relative_to(study.subjects_folder).parts
        is_hidden = any(part.startswith((".", "~")) for part in parts)
        in_place = len(parts) == 2 and not parts[0].startswith("_")
        if not (in_place or is_hidden) and (is_record(path) or task_of(path)):
            raise InputError(
                f"{path} is not directly in a subject's folder, so it would not be read. Move it "
                f"to {study.subjects_folder / 'ID'} or, if it is a copy, out of the study."
            )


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
