"""Reading files or a DataFrame as counts of correct answers, with notes on any rows left out."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from analysis.counts.grouping import (
    FILE,
    blocks,
    group_names,
    is_own_log,
    non_observer_columns,
    observer_columns,
    separating_columns,
    usual_groups,
)
from analysis.counts.outcomes import Columns, answered, outcomes
from analysis.counts.sources import COUNTS, one_table
from analysis.psychometric.status import rows_below_chance
from lab_common.arrays import Bools
from lab_common.errors import InputError
from lab_common.phrases import counted, listed
from lab_common.psychometric.options import Options
from lab_common.tables import Table
from lab_common.tables.rows import Where, option_value, rows_where, where_advice
from lab_common.tables.vocabulary import MISSING, YES_NO

_NOT_TEST = ("pilot", "training", "practice")
# Together, these columns identify one trial in a study's log.
_ONE_TRIAL = ("subject", "session", "phase", "block", "trial", "rt")


@dataclass(frozen=True)
class Reading:
    """The counts read from a table, with an account of how the table was interpreted."""

    counts: pd.DataFrame
    by: list[str]
    factors: list[str]
    """The grouping columns (`by`) that name conditions rather than observers.

    Those whose values the user asked to compare come first. If there are none, the list is empty.
    """
    simulated: bool
    sentence: str
    """A sentence for the user, with the numbers of observers, conditions and trials found."""
    notes: list[str]
    """What was left out or assumed, for the user to see."""


def read_counts(
    data: pd.DataFrame | Sequence[Path],
    columns: Columns,
    options: Options,
    by: Sequence[str] | None,
    compared: Sequence[str],
    where: Where,
) -> Reading:
    """Read `data` as the number of trials, and of correct answers, at each stimulus level.

    Rows that agree in all the `by` columns belong to one psychometric function. `by=None` uses the
    usual columns for observers and conditions, where they vary. `compared` names the columns whose
    values the user wants to compare, through `--reference` or `--effects`. They are always added to
    `by`.
    """
    notes: list[str] = []
    columns.check(yes_no=options.yes_no)
    whole = one_table(data, columns, notes, yes_no=options.yes_no)
    columns = columns.resolved(whole)
    table = _rows_to_fit(whole, columns, options, [*(by or ()), *compared], where, notes)
    if not len(table):
        raise InputError(" ".join([f"{table.path} has no trials to fit. Check its rows.", *notes]))
    levels = table.numbers(columns.level)
    if options.scale == "log":
        remedy = "It has no logarithm. Use --sigmoid normal, or --scale linear."
        table.refuse(levels < 0, columns.level, remedy)
    groups = _groups(table, columns, by, compared, where, notes)
    counts = pd.DataFrame(
        dict(zip(COUNTS, (levels, *outcomes(table, columns, notes)), strict=True))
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
    for column in groups:
        if column in (*counts, "adaptive", columns.level, columns.correct):
            raise InputError(f"Cannot group by '{column}'. Copy it to a column of another name.")
        counts[column] = group_names(table, column).to_numpy()
    if columns.per_trial:
        keys = counts.columns.difference(["n_correct", "n_trials"]).tolist()
        counts = counts.groupby(keys, sort=False, as_index=False).sum()
    _refuse_below_chance(counts, groups, options)
    for column in set(observer_columns(table)) - where.keys():
        if gone := set(whole.text(column)) - {"", *table.text(column)}:
            notes.append(f"No trial is left of {table.title(column)} {listed(sorted(gone))}.")
    others = [column for column in groups if column not in compared] if compared else []
    factors = [*compared, *non_observer_columns(table, others, notes)]
    sentence = _sentence(table, counts, groups, len(whole) - len(table))
    return Reading(counts, groups, factors, _is_simulated(table), sentence, notes)


def _groups(
    table: Table,
    columns: Columns,
    by: Sequence[str] | None,
    compared: Sequence[str],
    where: Where,
    notes: list[str],
) -> list[str]:
    """The columns whose combinations each get their own psychometric function.

    If another column may also distinguish observers or conditions, this raises an error that asks
    about it. If the user gave `by`, it only adds a note.
    """
    named = usual_groups(table, columns, compared) if by is None else by
    groups = list(dict.fromkeys([*named, *compared]))
    explained = [*where, FILE, *(["condition"] if is_own_log(table) else [])]
    separating = separating_columns(table, columns, groups, explained)
    if separating and by is None:
        raise InputError(f"{table.path}: {_question(table, groups, separating)}")
    is_joined = FILE in table and FILE not in groups and table.text(FILE).nunique() > 1
    if is_joined and not observer_columns(table):
        separating.append(FILE)
    if separating:
        notes.append(
            f"Rows that differ in {' or '.join(map(table.title, separating))} were fitted "
            "together. If they are of different people or conditions, use "
            f"{_by([*groups, *separating])}."
        )
    return groups


def _question(table: Table, groups: list[str], separating: list[str]) -> str:
    """The message that asks the user about columns which may name further observers or conditions.

    `separating` lists those columns. The message offers to fit their groups separately, to keep one
    group, or to merge them. Any one of these choices is enough for the next run to go ahead.
    """
    can_group = all("," not in name and (table.text(name) != "").all() for name in separating)
    apart = f"To fit them apart, add {_by([*groups, *separating])}. " if can_group else ""
    the_rest = f" {_by(groups)}" if len(separating) > 1 else ""
    return (
        f"rows that differ in {' or '.join(map(table.title, separating))} may be of different "
        f"people, conditions or kinds. {apart}{where_advice(table, separating[0])}{the_rest}. To "
        f"take them all together, add {_by(groups)}."
    )


def _by(columns: Sequence[str]) -> str:
    return f"--by {option_value(','.join(columns))}"


def _sentence(table: Table, counts: pd.DataFrame, groups: Sequence[str], left_out: int) -> str:
    """A summary: "4 observers (NSub) × 2 conditions (cond); 800 trials used, 12 rows left out"."""
    people = [column for column in groups if column in observer_columns(table)]
    kinds = {"observer": people, "condition": [c for c in groups if c not in people]}
    design = " × ".join(
        f"{counted(len(counts.drop_duplicates(own)), kind)} ({', '.join(map(table.title, own))})"
        for kind, own in kinds.items()
        if own
    )
    used = counted(int(counts.n_trials.sum()), "trial")
    return f"{design or '1 function'}; {used} used, {counted(left_out, 'row')} left out."


def _rows_to_fit(
    table: Table,
    columns: Columns,
    options: Options,
    groups: list[str],
    where: Where,
    notes: list[str],
) -> Table:
    def without(table: Table, rows: Bools, what: str) -> Table:
        if rows.any():
            notes.append(f"Left out {rows.sum()} {what}.")
        return table.where(~rows)

    table = table.where(rows_where(table, where))
    if is_own_log(table) and all(column in table for column in _ONE_TRIAL):
        again = table.cells.duplicated(list(_ONE_TRIAL)).to_numpy()
        table = without(table, again, "second copies of trials")
    if columns.per_trial:
        # PsychoPy also writes rows for instructions, breaks and the trials of other loops.
        table = without(table, ~table.given(columns.level), f"rows with no {columns.level}")
        unanswered = ~answered(table, columns, yes_no=options.yes_no)
        table = without(table, unanswered, "rows with no response")
    if "phase" in table and "phase" not in (*groups, *where):
        table = without(table, _before_test(table), "rows whose phase is not test; see --by phase")
    if columns.block:
        is_practice = table.words(columns.block).isin(_NOT_TEST).to_numpy()
        if not is_practice.all() and columns.block not in (*groups, *where):
            table = without(table, is_practice, f"rows whose {columns.block} is for practice")
    return without(table, _excluded(table), "excluded rows")


def _excluded(table: Table) -> Bools:
    """Which rows are excluded, by the column `excluded` or the column `counted`.

    A study's logs have `excluded`, but an extract of `Study.trials` may have only `counted`.
    """
    excluded = np.zeros(len(table), dtype=bool)
    if "excluded" in table:
        excluded |= np.array(table.choice("excluded", YES_NO | dict.fromkeys(MISSING, False)), bool)
    if "counted" in table:
        # `counted` is false for all pilot, practice and training trials. If any are still here, the
        # user asked for them, so they are kept.
        is_early = table.words("phase").isin(_NOT_TEST).to_numpy() if "phase" in table else False
        is_uncounted = table.words("counted").map(YES_NO).eq(False).to_numpy()
        excluded |= is_uncounted & ~np.array(is_early)
    return excluded


def _before_test(table: Table) -> Bools:
    """Which rows are pilot, practice or training trials, which must not be mixed with the test.

    No row is marked if the table has only one phase, or if `phase` means something else in it.
    """
    phase = table.words("phase")
    early = phase.isin(_NOT_TEST).to_numpy() & (phase.nunique() > 1)
    if early.any() and early.all():
        raise InputError(f"{table.path} has several phases and no 'test'. Add phase to --by.")
    return early


def _blanks(counts: pd.DataFrame, options: Options) -> Bools:
    """Which rows are blank trials (level 0) of a forced-choice task.

    Performance there is at chance by definition, so these rows say nothing about the function.
    """
    is_forced = not options.yes_no and options.guess is None
    at_floor = options.scale == "log" and options.direction == "rising"
    return (counts.level == 0).to_numpy() & (is_forced and at_floor and counts.level.any())


def _of_adaptive_observers(table: Table) -> Bools:
    """Which rows belong to an observer who had any level chosen from their earlier answers.

    All of that observer's curves are then fitted by the Bayesian method that suits such adaptive
    trials, as the command `analyse` does.
    """
    adaptive = table.words("placement") == "adaptive"
    observers = [table.text(column) for column in observer_columns(table)]
    return adaptive.groupby(observers or adaptive * 0).transform("any").to_numpy()


def _refuse_below_chance(counts: pd.DataFrame, groups: list[str], options: Options) -> None:
    """Raise if the data as a whole are below chance, which suggests wrong options or scoring.

    The rows of all psychometric functions are tested together, as each may have too few trials to
    show it. If at most half of the functions are below chance on their own, they are left out of
    this test, and their fits get the status `below_chance`.
    """
    rows = counts[counts.n_trials > 0]
    if rows.empty or not _below_chance(rows, options).any():
        return
    functions = [own for _, own in rows.groupby(groups or rows.level * 0)]
    others = [own for own in functions if not _below_chance(own, options).any()]
    if 2 * len(others) >= len(functions):
        rows = pd.concat(others)
    level, k, n = (rows[column].to_numpy() for column in COUNTS)
    below = _below_chance(rows, options)
    if below.any():
        ends = dict.fromkeys(f"{end:g}" for end in (level[below].min(), level[below].max()))
        raise InputError(
            f"At level {' to '.join(ends)}, {k[below].sum()} of {n[below].sum()} trials are scored "
            f"1, well below the guess rate of {options.chance:.3g}. For yes/no answers or a point "
            "of subjective equality, use --yes-no. Or check --alternatives, --guess and the scores."
        )


def _below_chance(rows: pd.DataFrame, options: Options) -> Bools:
    level, n_correct, n_trials = (rows[column].to_numpy() for column in COUNTS)
    return rows_below_chance(level, n_correct, n_trials, options)


def _is_simulated(table: Table) -> bool:
    if "simulated" not in table:
        return False
    simulated = table.flags("simulated")
    remedy = "Simulated and human data are never mixed. Split the table."
    table.refuse(simulated != simulated[0], "simulated", remedy)
    if is_own_log(table) and "model" in table:
        models = table.text("model")
        table.refuse(
            models != models.iloc[0], "model", "Models are never pooled. Choose one by --where."
        )
    return bool(simulated[0])
