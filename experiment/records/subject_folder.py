"""Reading a subject's folder, so that no trial is missed and none counts twice."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, get_args

import pandas as pd

from experiment.records.trial_log import KEY, SUFFIX, no_trials, read_log
from experiment.trials import Task
from lab_common.errors import InputError
from lab_common.files import decode, read_bytes
from lab_common.notices import warn

RECORD_FORMAT = 1
_TABLES = (".csv", ".tsv", ".txt", ".xlsx")

Record = Mapping[str, Any]


def plain(name: str) -> str:
    """An ID without what typing or a spreadsheet may change: case, and leading zeros."""
    return name.casefold().lstrip("0")


def read_folder(folder: Path) -> tuple[dict[int, Record], dict[Task, pd.DataFrame]]:
    """The records by session, and each task's trials."""
    # Names that begin with . or ~ are the side files of macOS and of spreadsheet programs.
    files = sorted(folder.glob("[!.~]*"), key=lambda path: (len(path.name), path.name))
    found = {path: _read_record(path) for path in files if path.name.endswith("_session.json")}
    records = {record["session"]: record for record in found.values()}
    tables = [path for path in files if path.suffix.lower() in _TABLES and path.stem != "truth"]
    # Renamed copies are read too: one may be all that is left of a session.
    named = {t: [p for p in tables if SUFFIX[t] in p.name.casefold()] for t in get_args(Task)}
    for path in set(tables).difference(*named.values()):
        warn(f"{path} is not read. If it holds trials, give it a name that ends in _trials.csv.")
    logs = {task: _read_logs(folder.name, named[task], task, records) for task in named}

    logged = {n for log in logs.values() for n in log.session.unique()}
    for path, record in found.items():
        stem = f"{record['subject']}_{record['session']:03d}_"
        if record["session"] not in logged and not any(stem in table.name for table in tables):
            raise InputError(
                f"{path} has no trial file beside it. Restore that file from a backup or, to do "
                "without those trials, move the record out of the study."
            )
    return records, logs


def _read_record(path: Path) -> Record:
    try:
        record = json.loads(decode(path, read_bytes(path)))
        is_newer = record["format"] > RECORD_FORMAT
        if not is_newer and not {
            "subject",
            "session",
            "seed",
            "setup",
            "simulated",
            "face_ids",
            "overruled",
        } <= set(record):
            raise KeyError
    except (json.JSONDecodeError, KeyError, TypeError):
        raise InputError(f"{path} is damaged. Restore it from a backup.") from None
    if is_newer:
        raise InputError(f"{path} is from a newer decision-images. Upgrade to read it.")
    return record


def _read_logs(
    subject: str, files: Sequence[Path], task: Task, records: Mapping[int, Record]
) -> pd.DataFrame:
    if not files:
        return no_trials(task)
    logs = {path: read_log(path, task) for path in files}
    for path, log in logs.items():
        if others := [name for name in log.subject.unique() if plain(name) != plain(subject)]:
            raise InputError(
                f"{path} holds trials of '{others[0]}', in the folder of '{subject}'. "
                "Move it to its own subject's folder or, if it is a copy, out of the study."
            )
    trials = _each_once(pd.concat(logs), task).assign(subject=subject).reset_index(drop=True)
    # Sessions with records share one schedule, so a trial comes twice only if a file was away.
    again = trials.duplicated(["phase", "block", "trial"]) & trials.session.isin(list(records))
    if again.any():
        warn(f"{subject} answered {again.sum()} trials in two sessions. The first answers count.")
    if task == "classification":
        ids = {face for record in records.values() for face in record["face_ids"]}
        whole = {plain(face): face for face in ids}
        trials["face"] = trials.face.map(lambda f: f if f in ids else whole.get(plain(f), f))
    return trials[~again]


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
