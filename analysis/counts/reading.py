"""From files or a DataFrame to counts, with a note on every row that is left out."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from analysis.counts.grouping import (
    FILE,
    blocks,
    factors_of_observers,
    group_names,
    grouping,
    is_own_log,
    observer_columns,
)
from analysis.counts.outcomes import MISSING, Columns, answered, is_missing, outcomes
from analysis.psychometric.status import rows_below_chance
from lab_common.arrays import Bools
from lab_common.errors import InputError
from lab_common.notices import track
from lab_common.psychometric.options import Options
from lab_common.tables import YES_NO, Table, read_table

_COUNTS = ("level", "n_correct", "n_trials")  # as psignifit orders them
_NOT_TEST = ("pilot", "training", "practice")
_BIDS_NAME = re.compile(r"(?P<subject>sub-[^\W_]+)_(ses-(?P<session>[^\W_]+))?")


@dataclass(frozen=True)
class Reading:
    counts: pd.DataFrame
    by: list[str]
    apart: list[str]
    """Those of `by` that pools of observers are kept apart by."""
    simulated: bool
    notes: list[str]
    """What was left out or assumed, for the user to see."""


def read_counts(
    data: pd.DataFrame | Sequence[Path],
    columns: Columns,
    options: Options,
    by: Sequence[str] | None,
    compared: str | None,
) -> Reading:
    """`by=None` groups by the usual columns for observers and conditions, where they vary."""
    notes: list[str] = []
    columns.check(yes_no=options.yes_no)
    table, columns = _one_table(data, columns, options)
    table = _rows_to_fit(table, columns, options, [*(by or ()), compared], notes)
    if not len(table):
        raise InputError(" ".join([f"{table.path} has no trials to fit. Check its rows.", *notes]))
    levels = table.numbers(columns.level)
    if options.scale == "log":
        remedy = "It has no logarithm. Use --sigmoid normal, or --scale linear."
        table.refuse(levels < 0, columns.level, remedy)
    counts = pd.DataFrame(
        dict(zip(_COUNTS, (levels, *outcomes(table, columns, notes)), strict=True))
    )

    if (blank := _blanks(counts, options)).any():
        k, n = counts[blank].n_correct.sum(), counts[blank].n_trials.sum()
        notes.append(
            f"Left out {n} blank trials at level 0, {k} of them scored correct, as a forced choice "
            "has no right answer there. If this is a yes/no task, use --yes-no."
        )
        table, counts = table.where(~blank), counts[~blank]

    if columns.block or columns.per_trial:
        counts["block"] = blocks(table, columns.block)
    if is_own_log(table) and "placement" in table:
        counts["adaptive"] = _of_adaptive_observers(table)
    groups = grouping(table, columns, by, compared, notes)
    for column in groups:
        if column in (*counts, "adaptive", columns.level, columns.correct):
            raise InputError(f"Cannot group by '{column}'. Copy it to a column of another name.")
        counts[column] = group_names(table, column).to_numpy()
    if columns.per_trial:
        keys = counts.columns.difference(["n_correct", "n_trials"]).tolist()
        counts = counts.groupby(keys, sort=False, as_index=False).sum()
    _refuse_below_chance(counts, options)
    others = [column for column in groups if column != compared] if compared else []
    apart = factors_of_observers(table, others, notes)
    return Reading(counts, groups, apart, _is_simulated(table), notes)


def _one_table(
    data: pd.DataFrame | Sequence[Path], columns: Columns, options: Options
) -> tuple[Table, Columns]:
    named = vars(replace(columns, target=None) if options.yes_no else columns)
    needs = [column for column in named.values() if column]
    if isinstance(data, pd.DataFrame):
        tables = [Table.of_frame(data)]
    else:
        unnamed = _COUNTS if columns == Columns() else ()
        tables = [
            _with_bids_name(read_table(path, *needs, unnamed=unnamed))
            for path in track(data, "Reading")
        ]
    if not tables:
        raise InputError("Give at least one table.")
    found = columns.resolved(tables[0])
    for table in tables:
        for column in needs:
            table.text(column)  # which refuses a missing one
        if replace(columns.resolved(table), block=found.block) != found:
            raise InputError(
                f"{table.path} and {tables[0].path} give their answers in different columns. "
                "Rename them alike, or fit the files apart."
            )
    table = tables[0] if len(tables) == 1 else _joined(tables)
    return table, columns.resolved(table)


def _with_bids_name(table: Table) -> Table:
    """BIDS keeps the subject and session in the file's name."""
    match = _BIDS_NAME.match(table.path.name)
    parts = match.groupdict() if match else {}
    absent = {column: value for column, value in parts.items() if value and column not in table}
    return replace(table, cells=table.cells.assign(**absent))


def _joined(tables: Sequence[Table]) -> Table:
    parts = []
    seen: dict[int, Path] = {}
    for table in tables:
        cells = pd.DataFrame({column: table.text(column) for column in table.cells.columns})
        content = hash(tuple(cells.to_numpy().ravel()))
        if len(cells) and content in seen:
            raise InputError(f"{table.path} repeats {seen[content]}. Leave one of them out.")
        seen[content] = table.path
        rows = [f"{row} of {table.path}" for row in cells.index]
        parts.append(cells.assign(**{FILE: str(table.path)}).set_axis(rows))
    separator = ";" if any(table.separator == ";" for table in tables) else ""
    return Table(Path("The joined table"), pd.concat(parts).fillna("").astype(object), separator)


def _rows_to_fit(
    table: Table, columns: Columns, options: Options, groups: list[str | None], notes: list[str]
) -> Table:
    def without(table: Table, rows: Bools, what: str) -> Table:
        if rows.any():
            notes.append(f"Left out {rows.sum()} {what}.")
        return table.where(~rows)

    if columns.per_trial:
        # PsychoPy also writes rows for instructions, breaks and the trials of other loops.
        table = without(table, is_missing(table, columns.level), f"rows with no {columns.level}")
        unanswered = ~answered(table, columns, yes_no=options.yes_no)
        table = without(table, unanswered, "rows with no response")
    if "phase" in table and "phase" not in groups:
        table = without(table, _before_test(table), "rows whose phase is not test; see --by phase")
    if "excluded" in table:
        excluded = table.choice("excluded", YES_NO | dict.fromkeys(MISSING, False))
        table = without(table, np.array(excluded, dtype=bool), "excluded rows")
    return table


def _before_test(table: Table) -> Bools:
    """Training is never mixed with test. A `phase` that means something else is let be."""
    phase = table.text("phase").map(str.casefold)
    early = phase.isin(_NOT_TEST).to_numpy() & (phase.nunique() > 1)
    if early.any() and early.all():
        raise InputError(f"{table.path} has several phases and no 'test'. Add phase to --by.")
    return early


def _blanks(counts: pd.DataFrame, options: Options) -> Bools:
    """Rows that can say nothing of a forced choice, whose function is at chance there."""
    is_forced = not options.yes_no and options.guess is None
    at_floor = options.scale == "log" and options.direction == "rising"
    return (counts.level == 0).to_numpy() & (is_forced and at_floor and counts.level.any())


def _of_adaptive_observers(table: Table) -> Bools:
    """As in `analyse`, one adaptive trial makes all of that observer's fits Bayesian."""
    adaptive = table.text("placement").map(str.casefold) == "adaptive"
    observers = [table.text(column) for column in observer_columns(table)]
    return adaptive.groupby(observers or adaptive * 0).transform("any").to_numpy()


def _refuse_below_chance(counts: pd.DataFrame, options: Options) -> None:
    """Together, the functions may show what each has too few trials to show."""
    rows = counts[counts.n_trials > 0]
    if rows.empty:
        return
    level, k, n = (rows[column].to_numpy() for column in _COUNTS)
    below = rows_below_chance(level, k, n, options)
    if below.any():
        ends = dict.fromkeys(f"{end:g}" for end in (level[below].min(), level[below].max()))
        raise InputError(
            f"At level {' to '.join(ends)}, {k[below].sum()} of {n[below].sum()} trials are scored "
            f"1, well below the guess rate of {options.chance:.3g}. For yes/no answers or a point "
            "of subjective equality, use --yes-no. Or check --alternatives, --guess and the scores."
        )


def _is_simulated(table: Table) -> bool:
    if "simulated" not in table:
        return False
    simulated = table.flags("simulated")
    remedy = "Simulated and human data are never mixed. Split the table."
    table.refuse(simulated != simulated[0], "simulated", remedy)
    return bool(simulated[0])
