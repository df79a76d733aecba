"""Separating two people who were given the same ID. Files are moved, and none is rewritten."""

import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import pandas as pd

from experiment.records.checks import as_scheduled
from experiment.records.file_names import FORMER_ID_FILE, SessionFile, session_files
from experiment.records.ids import check_id, normalised_id
from experiment.records.subject import SessionRecord
from experiment.records.subject_folder import readable_records
from experiment.records.subjects import locked, taken_ids
from experiment.records.trial_log import read_log
from experiment.records.withdrawals import has_withdrawn
from experiment.study.folder import StudyFolder
from experiment.tasks import task_named
from lab_common.errors import InputError, suggest
from lab_common.files import atomic_writes, is_empty, remove, write_bytes, write_text


def part(study: StudyFolder, subject: str, new_id: str) -> pd.DataFrame:
    """Of the people in the folder `subject`, give `new_id` to the one who began last.

    Returns a table of that person's sessions.
    """
    known, folder = taken_ids(study), study.subjects_folder / subject
    if folder not in study.subjects_folder.glob("*/"):
        raise InputError(f"There is no folder {folder}. {suggest(subject, known)}")
    check_id(new_id, known)
    with locked(study, subject):
        records = readable_records(session_files(folder))
        began = {r.seed: r for r in sorted(records.values(), key=lambda r: -r.session)}
        if not began:
            raise InputError(f"{folder} has no session records. Restore them from a backup.")
        last = max(began.values(), key=lambda record: record.started)
        theirs = {path: record for path, record in records.items() if record.seed == last.seed}
        target = study.subjects_folder / new_id
        # The new folder may be this person's already, if an earlier attempt was interrupted or a
        # sync brought the old files back.
        is_taken = not is_empty(target) and (len(began) == 1 or not _was_parted_to(target, last))
        if is_taken or has_withdrawn(study, new_id):
            raise InputError(f"There is a subject {new_id} already. Choose a new ID.")
        if len(began) == 1:
            alike_ids = [
                name for name in known if normalised_id(name) == normalised_id(last.subject)
            ]
            if alike_ids == [subject]:
                raise InputError(f"{folder} holds one person, so there is nobody to part.")
            write_text(folder / FORMER_ID_FILE, last.subject)
            if target.exists():
                shutil.rmtree(target)
            folder.rename(target)
        else:
            others = [record for record in records.values() if record.seed != last.seed]
            _move_out(folder, theirs, others, target)
    sessions = {(record.session, record.task, record.started) for record in theirs.values()}
    return pd.DataFrame(sorted(sessions), columns=["session", "task", "started"])


def _was_parted_to(target: Path, record: SessionRecord) -> bool:
    seeds = {other.seed for other in readable_records(session_files(target)).values()}
    return (target / FORMER_ID_FILE).exists() and seeds <= {record.seed}


def _move_out(
    folder: Path, theirs: dict[Path, SessionRecord], others: list[SessionRecord], target: Path
) -> None:
    """Move one person's session files to `target`. Nothing is removed until all is copied.

    Each person has their own random seed, which fixes the order of their trials. So that order
    shows whose a log is.
    """
    logs, shared = [], []
    for file in session_files(folder):
        if not file.task:
            continue
        path = file.path
        fits = [_follows_schedule(file, records) for records in (list(theirs.values()), others)]
        if fits[0] is None:
            shared.append(path)
        elif fits[0] == fits[1] and (fits[0] or file.is_exact):
            raise InputError(
                f"{path} follows the schedule of {'both' if fits[0] else 'neither'} of the two. "
                "Move it out of the study, part them, and put it in the right one's folder."
            )
        elif fits[0]:
            logs.append(path)
    moving, staying = _arrays(folder, theirs.values()), _arrays(folder, others)
    write_text(target / FORMER_ID_FILE, next(iter(theirs.values())).subject)
    with atomic_writes():
        for path in *theirs, *logs, *shared:
            _copy(path, target)
        for name, path in moving.items():
            write_bytes(target / name, path.read_bytes())
        remove(*{*moving.values()} - {*staying.values()})
        for name, path in staying.items():
            # File syncing renamed this file, as the other person's file had the same name. Save it
            # under its original name again.
            if path.name != name:
                write_bytes(folder / name, path.read_bytes())
        # Remove the *_session.json files last. They hold the seeds that tell the two people apart,
        # which a second attempt would need after a crash.
        remove(*logs, *theirs)


def _arrays(folder: Path, records: Iterable[SessionRecord]) -> dict[str, Path]:
    """The .npz files that these sessions refer to, keyed by the names they were saved under."""
    arrays: dict[str, Path] = {}
    for record in records:
        arrays |= task_named(record.task).arrays_of(folder, record.setup)
    return arrays


def _copy(path: Path, folder: Path) -> None:
    content, copy = path.read_bytes(), folder / path.name
    while copy.exists() and copy.read_bytes() != content:
        copy = copy.with_stem(f"{copy.stem} copy")
    write_bytes(copy, content)


def _follows_schedule(file: SessionFile, records: list[SessionRecord]) -> bool | None:
    """Whether the log's trials are in the order that the seed of one of these sessions gives.

    Returns None for a log with no trials, which could be anyone's.
    """
    assert file.task
    with suppress(InputError):
        if (log := read_log(file.path, file.task)).empty:
            return None
        for record in records:
            if (record.task, record.session) == (file.task.name, file.session):
                as_scheduled(log, file.task, record, file.path)
                return True
    return False
