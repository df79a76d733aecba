"""One table from whatever `fit` was given: a DataFrame, files, or a study's own logs."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from analysis.counts.grouping import FILE, is_own_log
from analysis.counts.outcomes import Columns
from lab_common.errors import InputError
from lab_common.notices import track
from lab_common.phrases import listed
from lab_common.tables import NoTable, Table, read_table

COUNTS = ("level", "n_correct", "n_trials")  # the order of psignifit's data columns
_BIDS_NAME = re.compile(r"(?P<subject>sub-[^\W_]+)_(ses-(?P<session>[^\W_]+))?")
_LOG_NAME = re.compile(r".*_\d{3}_trials", re.IGNORECASE)


def one_table(
    data: pd.DataFrame | Sequence[Path], columns: Columns, notes: list[str], *, yes_no: bool
) -> Table:
    named = vars(replace(columns, target=None) if yes_no else columns)
    needs = [column for column in named.values() if column]
    if isinstance(data, pd.DataFrame):
        tables = [Table.of_frame(data)]
    else:
        given = {path.resolve() for path in data}
        logs = [path for path in data if _is_in_study(path.resolve(), given)]
        others = [path for path in data if path not in logs]
        tables = _study_logs(logs, notes) + _files(others, columns, needs, notes, len(data) > 1)
    if not tables:
        raise InputError(" ".join(["Give at least one table with trials.", *notes]))
    found = columns.resolved(tables[0])
    for table in tables:
        for column in needs:
            table.text(column)  # raises if the column is missing
        if replace(columns.resolved(table), block=found.block) != found:
            raise InputError(
                f"{table.path} and {tables[0].path} give their answers in different columns. "
                "Rename them alike, or fit the files apart. If one is of an aborted session, name "
                "the others' column with --correct, and it is left out."
            )
    return tables[0] if len(tables) == 1 else _joined(tables)


def _files(
    paths: Sequence[Path],
    columns: Columns,
    needs: list[str],
    notes: list[str],
    is_one_of_many: bool,
) -> list[Table]:
    """Read each file as a table.

    Among several files, one with no answers, as from an aborted session, is skipped with a note.
    """
    tables, empty = [], []
    for path in track(paths, "Reading"):
        try:
            table = read_table(path, *needs, unnamed=COUNTS if columns == Columns() else ())
        except NoTable as error:
            if not is_one_of_many:
                if error.names and columns.level not in error.names:
                    raise InputError(f"{error} Or name the levels' column with --level.") from None
                raise
            if columns.could_have_answers(error.names):
                raise InputError(
                    f"{error} If the session was aborted, leave the file out."
                ) from None
            empty.append(str(path))
            continue
        if is_one_of_many and not (len(table) and columns.could_have_answers(list(table.cells))):
            empty.append(str(path))
        else:
            tables.append(_with_bids_name(table))
    if loose := [str(table.path) for table in tables if is_own_log(table) and "time" in table]:
        notes.append(
            f"No study's exclusions apply to these logs, as they are copies: {listed(loose, 5)}."
        )
    if empty:
        notes.append(f"Left out files that hold no answers: {listed(empty)}.")
    return tables


def _with_bids_name(table: Table) -> Table:
    """Add the columns `subject` and `session` from a file name such as sub-01_ses-2_beh.tsv.

    The BIDS standard for sharing data keeps them in the name, and not in the table.
    """
    match = _BIDS_NAME.match(table.path.name)
    parts = match.groupdict() if match else {}
    absent = {column: value for column, value in parts.items() if value and column not in table}
    return replace(table, cells=table.cells.assign(**absent))


def _is_in_study(path: Path, given: Collection[Path]) -> bool:
    """Whether the file is a trial log in a study's own `subjects` folder.

    A file named like S01_001_trials_copy.csv may be the user's own extract from a log. It counts as
    a log only if the original, S01_001_trials.csv, is among the `given` files too.
    """
    if not (path.parent.parent.name == "subjects" and (name := _LOG_NAME.match(path.name))):
        return False
    is_given = path.with_name(f"{name[0]}.csv") in given
    return is_given and path.is_file() and any(path.parent.glob("*_session*.json"))


def _study_logs(paths: Sequence[Path], notes: list[str]) -> list[Table]:
    """Read a study's own logs as `analyse` does, into a table for each subject.

    Each session appears once, under the subject's current ID, with the study's exclusions marked.
    """
    if not paths:
        return []
    # These modules import the tasks and stimuli, which is slow and needless for other tables.
    from experiment.records.file_names import own_files
    from experiment.records.subjects import read_subject
    from experiment.study.folder import open_study
    from experiment.tasks import DEFAULT_TASK
    from experiment.tasks.discrimination.taste import in_own_direction

    by_folder, tables, strays = defaultdict(set), [], []
    for path in map(Path.resolve, paths):
        by_folder[path.parent].add(path)
    for folder, chosen in track(by_folder.items(), "Reading"):
        sessions = {file.path: file.session for file in own_files(folder) if file.path in chosen}
        strays += [str(path) for path in sorted(chosen - sessions.keys())]
        if sessions:
            study = open_study(folder.parents[1])
            subject = in_own_direction(read_subject(study, folder.name), study.settings)
            log = subject.marked_log(DEFAULT_TASK).drop(columns="direction", errors="ignore")
            tables.append(
                replace(Table.of_frame(log[log.session.isin(sessions.values())]), path=folder)
            )
    if strays:
        notes.append(f"Left out logs that are not in their subject's own folder: {listed(strays)}.")
    return tables


def _joined(tables: Sequence[Table]) -> Table:
    parts = []
    titles: dict[str, str] = {}
    seen: dict[int, Path] = {}
    for table in tables:
        content = hash(tuple(table.cells.to_numpy().ravel()))
        if len(table) and content in seen and not is_own_log(table):
            raise InputError(f"{table.path} repeats {seen[content]}. Leave one of them out.")
        seen[content] = table.path
        titles = {**table.titles, **titles}
        rows = [f"{row} of {table.path}" for row in table.cells.index]
        cells = table.cells.assign(**{FILE: str(table.path)}).set_axis(rows)
        # A file may have two columns of one name. Numbering them lets both be joined, so that
        # `Table.text` can refuse them if they are used and disagree.
        repeats = cells.columns.to_series().groupby(level=0).cumcount()
        parts.append(cells.set_axis([cells.columns, repeats], axis=1))
    separator = ";" if any(table.separator == ";" for table in tables) else ""
    joined = pd.concat(parts)
    for name, repeat in joined.columns:
        # If only some files have a second column of this name, the other files' rows are empty in
        # it. Fill those from the first such column, so that the two do not seem to disagree.
        if repeat:
            joined[name, repeat] = joined[name, repeat].fillna(joined[name, 0])
    joined = joined.droplevel(1, axis=1).fillna("").astype(object)
    return Table(Path("The joined table"), joined, separator, titles)
