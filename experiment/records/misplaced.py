"""Finding session files that are in the wrong folder, where they would not be read.

A misplaced backup copy is harmless. But if it is a session's only copy, that is an error, as its
trials would otherwise be left out unnoticed.
"""

import os
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NoReturn

from experiment.records.file_names import SessionFile, logged_ids, session_file
from experiment.records.ids import normalised_id
from experiment.records.subject import Subject
from experiment.records.subject_folder import readable_records
from experiment.records.trial_log import read_log
from lab_common.errors import InputError
from lab_common.notices import warn


def misplaced_files(subjects_folder: Path) -> Iterator[SessionFile]:
    """Each file with a session's name that is not directly in its own subject's folder."""
    for name, subfolders, names in os.walk(subjects_folder):
        subfolders[:] = sorted(each for each in subfolders if not each.startswith("."))
        folder = Path(name)
        at_home = logged_ids(folder) if folder.parent == subjects_folder else set()
        for file in filter(None, (session_file(folder / each) for each in sorted(names))):
            if normalised_id(file.subject) not in at_home:
                yield file


def refuse_misplaced(
    subjects_folder: Path, subjects: Sequence[Subject], ignored: Collection[str]
) -> None:
    """Refuse a misplaced file if none of the `subjects` has its session in their own folder.

    The files of the `ignored` IDs are not checked.
    """
    left_out = set(map(normalised_id, ignored))
    starts = {(r.seed, r.started) for subject in subjects for r in subject.records.values()}
    read, excluded = set(), set()
    for subject in subjects:
        for name in logged_ids(subject.folder):
            read |= {(name, session) for session in subject.sessions}
            excluded |= {(name, session) for session in subject.excluded_sessions}
            left_out |= {name} if subject.id in ignored else set()
    for folder in subjects_folder.glob("[!.]*/"):
        if not os.access(folder, os.R_OK | os.X_OK):
            warn(f"{folder} may not be read. If it is a subject's, they are missing from this.")
    for file in misplaced_files(subjects_folder):
        session = normalised_id(file.subject), file.session
        if session[0] in left_out or session in excluded:
            continue
        if file.task:
            is_lost = session not in read and not _sessions_in(file) <= read
        else:
            records = readable_records([file]).values()
            is_lost = any(not r.is_pilot and (r.seed, r.started) not in starts for r in records)
        if is_lost:
            _refuse(file, subjects_folder)


def refuse_own_misplaced(subject: Subject) -> None:
    """Refuse to run a subject who has a misplaced session, as they would repeat its trials."""
    subjects_folder, ids = subject.folder.parent, logged_ids(subject.folder)
    known = {*subject.sessions, *subject.excluded_sessions}
    for file in misplaced_files(subjects_folder):
        if normalised_id(file.subject) in ids and file.session not in known:
            for record in readable_records([file]).values():
                if not record.is_pilot and subject.seed in (None, record.seed):
                    _refuse(file, subjects_folder)


def _sessions_in(file: SessionFile) -> set[tuple[str, int]]:
    """The (subject ID, session) pairs in a log, without pilots. Empty if it is unreadable."""
    assert file.task
    try:
        log = read_log(file.path, file.task)
    except InputError:
        return set()
    log = log[log.phase != "pilot"]
    return set(zip(log.subject.map(normalised_id), log.session.tolist(), strict=True))


def _refuse(file: SessionFile, subjects_folder: Path) -> NoReturn:
    folder = file.path.parent
    message = (
        f"{file.path} is not directly in the folder of {file.subject}, which lacks that session. "
        f"Move it to {subjects_folder / file.subject} or, if it is not to count, out of the study."
    )
    if folder.parent == subjects_folder:
        message += (
            " If its folder is that of another person with the same ID, run "
            f'`decision-images part "{folder.name}" NEW_ID`.'
        )
    raise InputError(message)
