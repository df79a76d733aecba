"""The format of trial CSVs: a row as it is written, and a file as it is read back."""

import csv
import io
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from experiment.records.subject import Seal
from experiment.tasks.base import ANSWER, Task, words_in
from experiment.tasks.person import Phase, Side
from lab_common.files import read_bytes
from lab_common.hashing import fingerprint
from lab_common.tables import Table, as_text, read_table

KEY = ["session", "phase", "block", "trial"]
_ANSWER = [*ANSWER, "simulated"]
_TIMING = ["duration_s", "dropped_frames"]
_START = b"subject,session,"


def header(task: type[Task]) -> list[str]:
    return ["subject", *KEY, *task.columns, *_ANSWER, *task.optional_columns, *_TIMING, "time"]


def as_line(cells: Iterable[object]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerow(
        as_text(cell) if isinstance(cell, str) else cell for cell in cells
    )
    return text.getvalue().encode()


def read_log(path: Path, task: type[Task]) -> pd.DataFrame:
    """Read a log's trials, with each column in its proper type, indexed by row in the file."""
    return parse_log(read_bytes(path), task, path)


def parse_log(content: bytes, task: type[Task], path: Path = Path()) -> pd.DataFrame:
    if _START.startswith(content[: len(_START)].rstrip(b"\0")):
        # Only a file that starts as we write it can end in a row that a crash cut short. Any other
        # was saved by another program.
        content = _whole_rows(content)
    if not content:
        return no_trials(task)
    return _typed(read_table(path, "subject", *KEY, *task.columns, *_ANSWER, content=content), task)


@cache
def no_trials(task: type[Task]) -> pd.DataFrame:
    return _typed(Table(Path(), pd.DataFrame(columns=header(task), dtype=object)), task)


def seal_of(trials: pd.DataFrame, task: type[Task]) -> Seal:
    """The trials' count and checksum.

    The checksum is of the values, not the file's bytes, so it survives saving in a spreadsheet.
    """
    cells = (cell for column in task.sealed for cell in trials[column].tolist())
    text = ",".join(f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in cells)
    return Seal(trials=len(trials), checksum=fingerprint(text))


def _whole_rows(content: bytes) -> bytes:
    """Drop a last line that a crash cut short. A line that lacks only its newline is kept."""
    # A power cut can leave zero bytes in place of the last bytes that were written.
    content = content.rstrip(b"\0")
    whole, _, last = content.rpartition(b"\n")
    if b"\r" in last:
        return content
    cells = next(csv.reader([last.decode(errors="replace")]))
    is_whole = whole and len(cells) > whole.partition(b"\n")[0].count(b",")
    return content if is_whole else whole


def _typed(table: Table, task: type[Task]) -> pd.DataFrame:
    trials = {
        "subject": table.text("subject"),
        "phase": words_in(table, "phase", Phase),
        **{name: table.integers(name) for name in ("session", "block", "trial")},
        **task.parse(table),
        "response_side": words_in(table, "response_side", Side),
        "correct": table.flags("correct"),
        "rt": table.numbers("rt", optional=True),
        "simulated": table.flags("simulated"),
    }
    for name in _TIMING:
        trials[name] = table.numbers(name, optional=True) if name in table else np.nan
    return pd.DataFrame(trials, table.cells.index)
