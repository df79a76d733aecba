"""A study's subjects, read from their folders."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import datetime
from itertools import count

import pandas as pd
from filelock import FileLock, Timeout

from experiment.records.file_names import own_files
from experiment.records.ids import normalised_id
from experiment.records.misplaced import refuse_misplaced
from experiment.records.subject import Subject
from experiment.records.subject_folder import read_folder
from experiment.records.trial_log import no_trials
from experiment.records.withdrawals import has_withdrawn, is_erased, withdrawals
from experiment.simulation.model_observer import MODEL_FILE
from experiment.simulation.observer import TRAITS_FILE
from experiment.study.folder import StudyFolder
from experiment.study.settings import Exclusion
from experiment.tasks import TASKS, task_named
from lab_common.errors import InputError
from lab_common.notices import Silence, notices_sent_to, track, warn
from lab_common.phrases import listed

MAX_SUBJECTS = 1000


def subject_ids(study: StudyFolder) -> list[str]:
    """The names of the folders that hold their own subject's session files, with S2 before S10."""
    ids = [folder.name for folder in study.subjects_folder.glob("[!._]*") if own_files(folder)]
    if len(ids) > MAX_SUBJECTS:
        raise InputError(f"A study holds at most {MAX_SUBJECTS} subjects. Split this one up.")
    return sorted(ids, key=lambda name: re.sub(r"\d+", lambda n: n[0].zfill(9), name))


def left_out_ids(study: StudyFolder) -> set[str]:
    """The subjects who enter no result, as they withdrew or are excluded as a whole."""
    return study.settings.analysis.excluded_subjects | withdrawals(study).keys()


def taken_ids(study: StudyFolder) -> list[str]:
    """The IDs that no new subject may have. One who has withdrawn keeps theirs for good."""
    return list(dict.fromkeys([*subject_ids(study), *withdrawals(study)]))


def refuse_left_out(study: StudyFolder, subject: str, *, would_count: bool) -> None:
    if has_withdrawn(study, subject):
        raise InputError(f"{subject} has withdrawn, and cannot be run. Give a new person a new ID.")
    if would_count and subject in study.settings.analysis.excluded_subjects:
        raise InputError(
            f"{subject} is excluded in study.toml, so their trials would not count. Take that "
            "exclusion out, or add --pilot."
        )


def has_simulated_observer(study: StudyFolder, subject: str) -> bool:
    """Whether a subject is simulated, found without reading their sessions."""
    return any(
        (study.subjects_folder / subject / file).exists() for file in (TRAITS_FILE, MODEL_FILE)
    )


def read_subject(study: StudyFolder, subject: str) -> Subject:
    exclusions = [e for e in study.settings.analysis.exclude if e.subject == subject]
    if has_withdrawn(study, subject):
        exclusions.append(Exclusion(subject=subject, reason="withdrew"))
    logs = {task: no_trials(task_named(task)) for task in TASKS}
    unread = Subject(subject, study.subjects_folder / subject, {}, logs, exclusions)
    try:
        records, logs = read_folder(
            unread.folder, unread.excluded_sessions, lambda: _classes(study)
        )
    except InputError:
        if not unread.is_left_out:
            raise
        return unread
    return replace(unread, records=records, logs=logs)


def _classes(study: StudyFolder) -> tuple[str, str]:
    return (study.store.provenance or study.settings.stimuli).classes


def readable_subjects(study: StudyFolder) -> tuple[list[Subject], dict[str, str]]:
    """The subjects whose files can be read, and an error message for each ID whose cannot."""
    subjects, faults = [], {}
    for name in track(subject_ids(study), "Reading trials"):
        try:
            subjects.append(read_subject(study, name))
        except InputError as error:
            faults[name] = str(error)
    return subjects, faults


def usable_subjects(study: StudyFolder) -> list[Subject]:
    """The subjects whose files can be read, with a warning about each of the others.

    Use it where a participant may be waiting, so that someone else's damaged files cause no delay.
    """
    subjects, faults = readable_subjects(study)
    for name, fault in faults.items():
        warn(f"{name}, whose files cannot be read. {fault}", kind="Left out")
    return subjects


def read_subjects(study: StudyFolder) -> list[Subject]:
    """All subjects, for an analysis. Damaged, misplaced or duplicated trials are refused."""
    subjects, faults = readable_subjects(study)
    if faults:
        raise InputError("\n".join(faults.values()))
    refuse_lost_or_doubled(study, subjects)
    return subjects


def refuse_lost_or_doubled(
    study: StudyFolder, subjects: Sequence[Subject], unread: Collection[str] = ()
) -> None:
    """Refuse sessions that lie in the wrong folder, and a subject who has two folders."""
    refuse_misplaced(study.subjects_folder, subjects, {*left_out_ids(study), *unread})
    for name in withdrawals(study):
        if is_erased(study, name) and (study.subjects_folder / name).exists():
            warn(
                f"The data of {name} were to be erased, but {study.subjects_folder / name} is "
                f"there, as after a sync. Run `decision-images withdraw {name} --erase` again."
            )
    owners: dict[object, Subject] = {}
    for subject in (subject for subject in subjects if not subject.is_left_out):
        sessions = [(normalised_id(r.subject), r.seed) for r in subject.records.values()]
        for mark in (normalised_id(subject.id), *sessions):
            if (first := owners.setdefault(mark, subject)) is not subject:
                raise InputError(
                    f"{first.folder} and {subject.folder} are one subject. Gather their files in "
                    "one folder, or move a copy out of the study. If they are two people, run "
                    f"`decision-images part {subject.id} NEW_ID`."
                )


def earlier_subjects(
    study: StudyFolder, task: str, simulated: bool, model: str = ""
) -> list[Subject]:
    """The first and the last, by ID, of the subjects whom a new subject will be pooled with.

    A new subject's stimuli and settings are compared with those of these two only. Everyone else
    passed the same check when they began, so starting a session need not read all subjects' files.
    """
    left_out = left_out_ids(study)
    ids = [name for name in subject_ids(study) if name not in left_out]

    def first_begun(names: Iterable[str]) -> Subject | None:
        for name in names:
            if has_simulated_observer(study, name) != simulated:
                continue
            if any(f.task is task_named(task) for f in own_files(study.subjects_folder / name)):
                # Another subject's damaged files must not stop this session. `status` reports them.
                with suppress(InputError), notices_sent_to(Silence()):
                    subject = read_subject(study, name)
                    is_same_kind = (subject.simulated, subject.model) == (simulated, model)
                    if subject.takes_part_in(task) and is_same_kind:
                        return subject
        return None

    if not (first := first_begun(ids)):
        return []
    last = first_begun(reversed(ids[ids.index(first.id) + 1 :]))
    return [first, last] if last else [first]


def all_trials(study: StudyFolder, task: str) -> pd.DataFrame:
    name = task_named(task).name
    logs = [subject.marked_log(name) for subject in read_subjects(study)]
    return pd.concat(logs, ignore_index=True) if logs else pd.DataFrame()


def next_session(subject: Subject) -> int:
    """The next session's number.

    It is above every number that has a file, even an empty one, and skips any number that
    study.toml excludes.
    """
    named = [file.session for file in own_files(subject.folder) if file.is_exact]
    excluded = {exclusion.session for exclusion in subject.exclusions}
    return next(n for n in count(max([0, *subject.sessions, *named]) + 1) if n not in excluded)


def poolable_subjects(subjects: Sequence[Subject], model: str = "") -> list[Subject]:
    """The subjects who may be pooled: only people, only simulated observers, or only one model.

    If `model` is among them, its subjects are chosen. Otherwise the people are or, if there are
    none, the kind of subject that ran last.
    """

    def rank(subject: Subject) -> tuple:
        began = [datetime.fromisoformat(r.started).timestamp() for r in subject.records.values()]
        return bool(model) and subject.model == model, not subject.simulated, max(began, default=0)

    if not subjects:
        return []
    first = max(reversed(subjects), key=rank)
    kept = [s for s in subjects if (s.simulated, s.model) == (first.simulated, first.model)]
    if others := [subject.id for subject in subjects if subject.id not in {s.id for s in kept}]:
        if not any(subject.model for subject in subjects):
            warn(f"Simulated observers are never mixed with people. Left out: {listed(others)}.")
        else:
            kind = first.model or ("our simulated observers" if first.simulated else "people")
            models = listed(dict.fromkeys(subject.model for subject in subjects if subject.model))
            warn(
                f"A model is never pooled with anyone else, and this is of {kind}. Left out: "
                f"{listed(others, 8)}. To choose among {models}, set `model` under [analysis]."
            )
    return kept


@contextmanager
def locked(study: StudyFolder, subject: str) -> Iterator[None]:
    """Lock a subject, so that only one process runs them. The lock is freed if the process dies."""
    study.subjects_folder.mkdir(exist_ok=True)
    try:
        held = FileLock(study.subjects_folder / f".{normalised_id(subject)}.lock").acquire(
            timeout=0
        )
    except Timeout:
        raise InputError(f"A session for {subject} is running already. End it first.") from None
    with held:
        yield
