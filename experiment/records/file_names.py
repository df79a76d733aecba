"""The names of a session's two files. Every other file in a subject's folder is the user's own."""

import os
import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

from experiment.records.ids import normalised_id
from experiment.tasks import TASKS, task_named
from experiment.tasks.base import Task
from lab_common.files import decode, read_bytes

FORMER_ID_FILE = "former_id.txt"
"""A file that holds a subject's old ID, if two people shared it and this one got a new ID.

Their raw files keep the old ID.
"""
LAST_SESSION = 999
"""The highest session number. A larger number in a file's name is most likely a date."""
_RECORD = "_session"
_TABLES = (".csv", ".tsv", ".txt", ".xlsx")


class SessionFile(NamedTuple):
    path: Path
    subject: str
    session: int
    task: type[Task] | None
    """The task, if the file is a trial log. None if it is a session's *_session.json file."""
    is_exact: bool
    """Whether the name is exactly a session file's, unlike a sync client's "conflicted copy".

    A file with an inexact name might be someone's notes, so it counts only if its contents are
    valid.
    """


def record_name(subject: str, session: int) -> str:
    return f"{subject}_{session:03d}{_RECORD}.json"


def log_name(subject: str, session: int, task: type[Task]) -> str:
    return f"{subject}_{session:03d}{task.suffix}.csv"


def session_file(path: Path) -> SessionFile | None:
    """Parse a file's name. Returns None for any other file, such as macOS's and Excel's own."""
    pattern, tasks = _pattern()
    if path.name.startswith((".", "~")) or not (found := pattern.search(path.stem)):
        return None
    task, suffix = tasks.get(found["ending"].lower()), path.suffix.lower()
    if suffix not in (_TABLES if task else [".json"]):
        return None
    session = int(found["session"])
    is_exact = found[0] == path.stem and suffix in (".csv", ".json") and session <= LAST_SESSION
    return SessionFile(path, found["subject"], session, task, is_exact)


def session_files(folder: Path) -> list[SessionFile]:
    """All session files in the folder, whichever subject they name, with exact names first."""
    files = filter(None, map(session_file, sorted(folder.glob("*.*"))))
    return sorted(files, key=lambda file: not file.is_exact)


def own_files(folder: Path) -> list[SessionFile]:
    """The files that bear the ID of the folder's subject."""
    ids = logged_ids(folder)
    return [file for file in session_files(folder) if normalised_id(file.subject) in ids]


def logged_ids(folder: Path) -> set[str]:
    """The subject's current and former IDs, normalised. Their files may bear any of these."""
    path = folder / FORMER_ID_FILE
    # Unlike `Path.exists`, this does not fail in a folder that belongs to another user.
    former = decode(path, read_bytes(path)).split() if os.access(path, os.R_OK) else []
    return {normalised_id(name) for name in (folder.name, *former)}


@cache
def _pattern() -> tuple[re.Pattern[str], dict[str, type[Task]]]:
    tasks = {task.suffix: task for task in map(task_named, TASKS)}
    endings = "|".join([_RECORD, *tasks])
    name = rf"(?P<subject>[a-z0-9][a-z0-9_-]*)_(?P<session>\d{{3,}})(?P<ending>{endings})"
    return re.compile(name, re.IGNORECASE), tasks
