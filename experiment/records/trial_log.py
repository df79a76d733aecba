"""Trial CSVs: appended row by row, never rewritten, and read back whatever befell them."""

import csv
import io
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import get_args

import numpy as np
import pandas as pd

from experiment.trials import Phase, Side, Task
from lab_common.errors import InputError
from lab_common.files import read_bytes, write_text
from lab_common.tables import Table, as_text, read_table

SUFFIX = {"discrimination": "_trials", "classification": "_classification"}
KEY = ["session", "phase", "block", "trial"]
_REQUIRED = {
    "discrimination": ["classifier", "level", "male_side", "question"],
    "classification": ["face", "male_side", "response", "confidence"],
}
_ANSWER = ["response_side", "correct", "rt", "simulated"]
_TIMING = ["duration_s", "dropped_frames"]


def columns(task: Task) -> list[str]:
    placement = ["placement"] if task == "discrimination" else []
    return ["subject", *KEY, *_REQUIRED[task], *_ANSWER, *placement, *_TIMING, "time"]


@contextmanager
def open_log(
    path: Path, task: Task, *, sync: bool
) -> Iterator[Callable[[Mapping[str, object]], None]]:
    """Start a new log, and yield a function that returns once its row is on disk."""
    names = columns(task)
    write_text(path, ",".join(names) + "\n")
    with path.open("ab", buffering=0) as file:

        def append(row: Mapping[str, object]) -> None:
            row = {**row, "time": datetime.now().astimezone().isoformat(timespec="milliseconds")}
            cells = (row[name] for name in names)
            text = io.StringIO()
            csv.writer(text, lineterminator="\n").writerow(
                as_text(cell) if isinstance(cell, str) else cell for cell in cells
            )
            line = text.getvalue().encode()
            try:
                while line:  # a filling disk takes part of a line before it refuses
                    line = line[file.write(line) :]
                if sync:
                    os.fsync(file.fileno())
            except OSError as error:
                raise InputError(
                    f"Could not write to {path}: {error.strerror}. All earlier trials are safe. "
                    "Free some disk space, then launch the same subject to resume."
                ) from None

        yield append


def read_log(path: Path, task: Task) -> pd.DataFrame:
    """One file's trials, typed, and indexed by their rows in the file."""
    content = _whole_rows(read_bytes(path))
    if ",".join(columns(task)).encode().startswith(content):
        return no_trials(task)
    return _typed(read_table(path, "subject", *KEY, *_REQUIRED[task], *_ANSWER, content=content))


def no_trials(task: Task) -> pd.DataFrame:
    return _typed(Table(Path(), pd.DataFrame(columns=columns(task), dtype=object)))


def _whole_rows(content: bytes) -> bytes:
    """Drop a last line that a crash tore. One that lacks only its line end is whole."""
    if not b"subject,session,".startswith(content[:16].rstrip(b"\0")):
        return content  # another program saved this file, so no crash of ours has torn it
    content = content.rstrip(b"\0")  # what a power cut can leave in place of the last bytes
    whole, newline, last = content.rpartition(b"\n")
    if not newline or b"\r" in last:
        return content
    cells = next(csv.reader([last.decode(errors="replace")]))
    is_whole = len(cells) > whole.partition(b"\n")[0].count(b",")
    return content if is_whole else whole


def _typed(table: Table) -> pd.DataFrame:
    def words(column: str, allowed: tuple[str, ...]) -> pd.Series:
        chosen = table.choice(column, {word: word for word in allowed})
        return pd.Series(chosen, table.cells.index, dtype=object)

    trials: dict[str, object] = {
        "subject": table.text("subject"),
        "phase": words("phase", get_args(Phase)),
        "rt": table.numbers("rt", optional=True),
    }
    trials |= {name: table.integers(name) for name in ("session", "block", "trial")}
    trials |= {name: table.flags(name) for name in ("correct", "simulated")}
    trials |= {name: words(name, get_args(Side)) for name in ("male_side", "response_side")}
    for name in _TIMING:
        trials[name] = table.numbers(name, optional=True) if name in table else np.nan
    if "classifier" in table:
        trials["classifier"] = names = table.text("classifier").map(str.casefold)
        trials["level"] = levels = table.numbers("level")
        for column, bad in ("classifier", names == ""), ("level", levels <= 0):
            table.refuse(bad, column, "No trial is like that. Restore the file from a backup.")
        trials["question"] = table.text("question")
        placed = "placement" in table
        trials["placement"] = words("placement", ("fixed", "adaptive")) if placed else "fixed"
    else:
        trials |= {name: table.text(name) for name in ("face", "response")}
        trials["confidence"] = table.integers("confidence")
    return pd.DataFrame(trials, table.cells.index)
