"""Reading a subject's folder, so that no trial is missed, changed or counted twice.

Each session's trials come from one file. A copy of that file is used instead only if it holds more
of the same session's trials.
"""

import json
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import combinations
from pathlib import Path

import pandas as pd

from experiment.records import checks
from experiment.records.file_names import LAST_SESSION, SessionFile, log_name, own_files
from experiment.records.subject import RECORD_FORMAT, SessionRecord, block_size_of
from experiment.records.trial_log import no_trials, read_log, seal_of
from experiment.tasks import TASKS, task_named
from experiment.tasks.base import Task
from lab_common.errors import InputError
from lab_common.files import decode, read_bytes
from lab_common.notices import warn
from stimuli.store.migration import migrated_provenance

Classes = Callable[[], tuple[str, str]]
"""A function that gives the two classes' names, for a session whose *_session.json is lost."""


def read_folder(
    folder: Path, excluded: Collection[int], classes: Classes
) -> tuple[dict[int, SessionRecord], dict[str, pd.DataFrame]]:
    """Read a subject's *_session.json files, by session number, and their trials, by task.

    Damage to the files of the `excluded` sessions is ignored.
    """
    files = own_files(folder)
    records = _read_records(folder, [file for file in files if not file.task], excluded)
    trials = {}
    for task in map(task_named, TASKS):
        logs = [file for file in files if file.task is task]
        of_task = {n: record for n, record in records.items() if record.task == task.name}
        trials[task.name] = _read_task(folder, logs, task, of_task, excluded, classes)
    last = max((session for session in records if session <= LAST_SESSION), default=0)
    for session in sorted(set(range(1, last)) - {*excluded, *(file.session for file in files)}):
        warn(f"{folder} has no file of session {session}. {checks.remedy(folder.name, session)}")
    return records, trials


def read_record(file: SessionFile) -> SessionRecord:
    try:
        stored = json.loads(decode(file.path, read_bytes(file.path)))
        if stored["format"] <= RECORD_FORMAT:
            setup = task_named(stored["task"]).setup_model.model_validate(stored["setup"])
            made = stored.get("stimuli") and migrated_provenance(stored["stimuli"])
            return SessionRecord.model_validate(stored | {"setup": setup, "stimuli": made})
    except ValueError, KeyError, TypeError:
        advice = checks.remedy(file.path.parent.name, file.session)
        raise InputError(f"{file.path} is damaged. {advice}") from None
    raise InputError(f"{file.path} is from a newer decision-images. Upgrade to read it.")


def readable_records(files: Sequence[SessionFile]) -> dict[Path, SessionRecord]:
    records = {}
    for file in files:
        if not file.task:
            with suppress(InputError):
                records[file.path] = read_record(file)
    return records


@contextmanager
def _ignoring_damage(is_harmless: bool) -> Iterator[None]:
    try:
        yield
    except InputError:
        if not is_harmless:
            raise


def _read_records(
    folder: Path, files: Sequence[SessionFile], excluded: Collection[int]
) -> dict[int, SessionRecord]:
    found: dict[Path, SessionRecord] = {}
    for file in files:
        with _ignoring_damage(file.session in excluded or not file.is_exact):
            # Pilots that are run without an ID all get the same one, on every computer. Syncing
            # then makes "conflicted copies" of their files. These are normal, and are skipped.
            if not (record := read_record(file)).is_pilot or file.is_exact:
                found[file.path] = record
    pairs = [(f"{a} and {b}", found[a], found[b]) for a, b in combinations(found, 2)]
    for both, one, other in pairs:
        if one.seed != other.seed and not (one.is_pilot or other.is_pilot):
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


def _read_task(
    folder: Path,
    files: Sequence[SessionFile],
    task: type[Task],
    records: Mapping[int, SessionRecord],
    excluded: Collection[int],
    classes: Classes,
) -> pd.DataFrame:
    paths, logs = {}, []
    for session in sorted({*records, *(file.session for file in files)}):
        record = records.get(session)
        own = [file for file in files if file.session == session]
        with _ignoring_damage(session in excluded):
            if found := _fullest_log(own, record, classes):
                paths[session] = found[0]
                logs.append(found[1])
            elif record:
                raise InputError(
                    f"{folder / log_name(record.subject, session, task)} is missing, so session "
                    f"{session} has no trial file. {checks.remedy(folder.name, session)}"
                )
    if not logs:
        return no_trials(task)
    trials = pd.concat(logs, ignore_index=True).assign(subject=folder.name)

    # Each session carries on where the last one stopped. So a trial is answered twice only if an
    # earlier log was missing or damaged when a session began. Keep the first answer, unless its
    # session is excluded.
    excluded_last = trials.sort_values("session", key=lambda s: s.isin(excluded), kind="stable")
    again = excluded_last.duplicated(["phase", "block", "trial"]) & (trials.phase != "pilot")
    if twice := (again & ~trials.session.isin(excluded)).sum():
        warn(f"{folder.name} answered {twice} trials in two sessions. The first ones count.")
    trials = trials[~again.sort_index()].reset_index(drop=True)
    checks.refuse_gaps(trials, block_size_of(trials, records), paths, excluded)
    return trials


def _fullest_log(
    files: Sequence[SessionFile], record: SessionRecord | None, classes: Classes
) -> tuple[Path, pd.DataFrame] | None:
    """Among one session's log and its copies, the path and rows of the one with the most trials."""
    valid, faults = [], []
    for file in files:
        try:
            valid.append((file.path, _read_file(file, record, classes)))
        except InputError as error:
            faults += [error] if file.is_exact else []
        if valid and record and record.seal:
            # This file matches the checksum saved when the session ended, so it is complete.
            return valid[0]
    # The log itself is damaged. A copy cannot stand in for it, as no saved checksum shows that the
    # copy is complete.
    if faults:
        raise faults[0]
    if not valid:
        return None
    path, log = max(valid, key=lambda found: len(found[1]))
    task = files[0].task
    assert task
    if seal_of(log[: len(valid[0][1])], task) != seal_of(valid[0][1], task):
        raise InputError(
            f"{valid[0][0]} and {path} disagree about the same trials. Move the edited one out of "
            "the study."
        )
    if not record and len(log):
        warn(
            f"{path} has lost the record of its session, so its trials and set-up cannot be "
            "checked in full. Restore the *_session.json file from a backup."
        )
    return path, log


def _read_file(file: SessionFile, record: SessionRecord | None, classes: Classes) -> pd.DataFrame:
    path, task = file.path, file.task
    assert task
    try:
        log = checks.in_order(read_log(path, task), file)
    except InputError as error:
        advice = checks.remedy(path.parent.name, file.session)
        raise InputError(f"{error} But no trial file may be edited by hand. {advice}") from None
    if not record:
        return checks.as_implied(log, task, classes(), path) if len(log) else log
    if len(log):
        log = checks.as_scheduled(log, task, record, path)
    checks.check_seal(log, task, record, path)
    return log
