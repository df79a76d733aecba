"""Reading a subject's folder, so that no trial is missed, changed or counted twice."""

import json
import re
from collections.abc import Iterable, Mapping
from itertools import combinations
from pathlib import Path

import pandas as pd

from experiment.records import checks
from experiment.records.checks import Excuses
from experiment.records.ids import likeness
from experiment.records.subject import RECORD_FORMAT, SessionRecord, block_size_of
from experiment.records.trial_log import no_trials, read_log
from experiment.tasks import TASKS, task_named
from experiment.tasks.base import Task
from lab_common.errors import InputError
from lab_common.files import decode, read_bytes
from lab_common.notices import warn

RECORD_SUFFIX = "_session"
FORMER_ID_FILE = "former_id.txt"
"""In the folder of someone who was parted from a namesake. Their raw files keep the old ID."""
_TABLES = (".csv", ".tsv", ".txt", ".xlsx")
_NOT_LOGS = ("truth.csv", FORMER_ID_FILE)


def is_record(path: Path) -> bool:
    return path.suffix.lower() == ".json" and RECORD_SUFFIX in path.name.casefold()


def task_of(path: Path) -> type[Task] | None:
    """By the last suffix in the name, as an ID may hold one too. Renamed copies still count."""
    name = path.name.casefold()
    task = max(map(task_named, TASKS), key=lambda task: name.rfind(task.suffix))
    return task if task.suffix in name and path.suffix.lower() in _TABLES else None


def session_of(path: Path) -> int | None:
    """By its name, which is all that an empty or damaged file has."""
    numbers = re.findall(r"_(\d{3,})_[a-z]", path.name.casefold())
    return int(numbers[-1]) if numbers else None


def visible_files(folder: Path) -> list[Path]:
    """Originals before their copies, and without the side files of macOS and of spreadsheets."""
    files = (path for path in folder.glob("[!.~]*") if path.is_file())
    return sorted(files, key=lambda path: (len(path.name), path.name))


def logged_ids(folder: Path) -> set[str]:
    """The `likeness` of each ID that the folder's files may bear."""
    path = folder / FORMER_ID_FILE
    former = decode(path, read_bytes(path)).split() if path.exists() else []
    return {likeness(name) for name in (folder.name, *former)}


def read_folder(
    folder: Path, excuses: Excuses, classes: tuple[str, str]
) -> tuple[dict[int, SessionRecord], dict[str, pd.DataFrame]]:
    """The records by session, and each task's trials. `classes` serve where a record is lost."""
    files = visible_files(folder)
    records = _read_records(folder, filter(is_record, files), excuses)
    logs = {path: task for path in files if (task := task_of(path))}
    for path in files:
        if path.suffix.lower() in _TABLES and path not in logs and path.name not in _NOT_LOGS:
            warn(f"{path} is not read. If it holds trials, give it back its first name.")
    trials = {}
    for task in map(task_named, TASKS):
        own = [path for path in logs if logs[path] is task]
        of_task = {n: record for n, record in records.items() if record.task == task.name}
        trials[task.name] = _read_task(folder, own, task, of_task, excuses, classes)
    present = {*records, *map(session_of, logs)}
    present.update(n for log in trials.values() for n in log.session.unique())
    for session in range(1, max(records, default=0)):
        if session not in present and not excuses.cover(session):
            warn(
                f"{folder} has no file of session {session}. {checks.remedy(folder.name, session)}"
            )
    return records, trials


def read_record(path: Path) -> SessionRecord:
    try:
        stored = json.loads(decode(path, read_bytes(path)))
        if stored["format"] <= RECORD_FORMAT:
            setup = task_named(stored["task"]).setup_model.model_validate(stored["setup"])
            return SessionRecord.model_validate(stored | {"setup": setup})
    except (ValueError, KeyError, TypeError):
        advice = checks.remedy(path.parent.name, session_of(path))
        raise InputError(f"{path} is damaged. {advice}") from None
    raise InputError(f"{path} is from a newer decision-images. Upgrade to read it.")


def _read_records(
    folder: Path, paths: Iterable[Path], excuses: Excuses
) -> dict[int, SessionRecord]:
    found: dict[Path, SessionRecord] = {}
    for path in paths:
        with excuses.pardoning(session_of(path)):
            found[path] = read_record(path)
    for path, record in found.items():
        _refuse_stranger(path, [record.subject])
    pairs = [(f"{a} and {b}", found[a], found[b]) for a, b in combinations(found, 2)]
    for both, one, other in pairs:
        if one.seed != other.seed:
            raise InputError(
                f"{both} have different seeds, so two people were given the ID {one.subject}, or "
                "one began on two computers. Part them, with nothing lost: "
                f"`decision-images part {folder.name} NEW_ID`."
            )
    for both, one, other in pairs:
        if one.session == other.session and one.started != other.started:
            fault = f"{both} are two sittings with one number, on computers that were not in sync."
            if one.task == other.task:
                raise InputError(f"{fault} Move the shorter one's two files out of the study.")
            raise InputError(
                f"{fault} Move out of the study the record of a task that is finished. Its trials "
                "will still count."
            )
    sealed_last = sorted(found.values(), key=lambda r: (r.session, r.seal is not None))
    return {record.session: record for record in sealed_last}


def _refuse_stranger(path: Path, names: Iterable[str]) -> None:
    folder = path.parent
    if others := [name for name in names if likeness(name) not in logged_ids(folder)]:
        raise InputError(
            f"{path} holds trials of '{others[0]}', in the folder of '{folder.name}'. Move it to "
            "its own subject's folder or, if it is a copy, out of the study. If the folder is of "
            f'another person with that ID, run `decision-images part "{folder.name}" NEW_ID`.'
        )


def _read_task(
    folder: Path,
    paths: list[Path],
    task: type[Task],
    records: Mapping[int, SessionRecord],
    excuses: Excuses,
    classes: tuple[str, str],
) -> pd.DataFrame:
    if not paths and not records:
        return no_trials(task)
    logs = {}
    for path in paths:
        with excuses.pardoning(session_of(path)):
            logs[path] = _read_file(path, task, records, classes)
    trials = checks.each_once(pd.concat(logs), task) if logs else no_trials(task)
    files = {n: path for path in reversed(paths) if (n := session_of(path))}
    files |= {n: path for path in reversed(logs) for n in logs[path].session.unique()}

    for session, record in records.items():
        with excuses.pardoning(session):
            if session not in files:
                raise InputError(
                    f"{folder / record.subject}_{session:03d}{RECORD_SUFFIX}.json has no trial "
                    f"file beside it. {checks.remedy(folder.name, session)}"
                )
            checks.check_seal(trials[trials.session == session], task, record, files[session])

    # Sessions share one schedule, so a trial comes twice only if a file was away.
    again = trials.duplicated(["phase", "block", "trial"]) & (trials.phase != "pilot")
    if again.any():
        warn(f"{folder.name} answered {again.sum()} trials in two sessions. The first ones count.")
    trials = trials[~again].assign(subject=folder.name).reset_index(drop=True)
    checks.refuse_gaps(trials, block_size_of(trials, records), files, excuses)
    return trials


def _read_file(
    path: Path, task: type[Task], records: Mapping[int, SessionRecord], classes: tuple[str, str]
) -> pd.DataFrame:
    try:
        log = read_log(path, task)
    except InputError as error:
        advice = checks.remedy(path.parent.name, session_of(path))
        raise InputError(f"{error} But no trial file may be edited by hand. {advice}") from None
    _refuse_stranger(path, log.subject.unique())
    parts = []
    for session, trials in log.groupby("session"):
        if session in records:
            parts.append(checks.as_scheduled(trials, task, records[session], path))
        else:
            parts.append(checks.as_implied(trials, task, classes, path))
            warn(
                f"{path} has lost the record of session {session}, so its trials and set-up "
                f"cannot be checked in full. Restore the *{RECORD_SUFFIX}.json file from a backup."
            )
    return pd.concat(parts) if parts else log
