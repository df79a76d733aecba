"""`fit`: psychometric functions for any table of trials or counts."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from heapq import heappush, heappushpop
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from analysis import formatting
from analysis.counts.factors import design_in, design_sentence, effects_in
from analysis.counts.outcomes import Columns
from analysis.counts.reading import Reading, read_counts
from analysis.counts.sources import COUNTS
from analysis.fit_files import FitFiles
from analysis.psychometric import Group, Options, Tables, fit_groups, tabulate
from analysis.psychometric.effects import Effects
from analysis.sentences import effect_sentences
from lab_common.errors import InputError
from lab_common.notices import SIMULATED, track, warn, working
from lab_common.tables import column_name, table_text
from lab_common.tables.rows import parse_where

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Source = str | PathLike[str]

# With more functions than this, none is plotted by default: drawing is far slower than fitting.
_MOST_PLOTS = 32
# The printed summary shows at most this many rows of each table.
_MOST_SHOWN = 64


@dataclass(frozen=True, repr=False)
class Fits(formatting.Summarised):
    """The results of `fit`. Its tables are the same as the CSV files that the command writes."""

    options: Options
    reading: Reading
    tables: Tables
    groups: dict[int, Group]
    """The fitted curves that were kept, each with its group's `name` and its `fit`.

    The keys number the groups from 1, in the order in which the table `thresholds` lists them.
    """
    factorial: Effects | None = None

    @property
    def thresholds(self) -> pd.DataFrame:
        return self._mark_if_simulated(self.tables.thresholds)

    @property
    def pooled(self) -> pd.DataFrame:
        """Comparisons with the reference, pooled over observers.

        This table and `contrasts` are empty if no reference was given.
        """
        return self._mark_if_simulated(self.tables.pooled)

    @property
    def contrasts(self) -> pd.DataFrame:
        return self._mark_if_simulated(self.tables.contrasts)

    @property
    def effects(self) -> pd.DataFrame:
        """The main effects and interactions.

        This table, `means`, `follow_ups` and `sentences` are empty unless effects were asked for.
        """
        return self._mark_if_simulated(self.factorial.table) if self.factorial else pd.DataFrame()

    @property
    def means(self) -> pd.DataFrame:
        return self._mark_if_simulated(self.factorial.means) if self.factorial else pd.DataFrame()

    @property
    def follow_ups(self) -> pd.DataFrame:
        return (
            self._mark_if_simulated(self.factorial.follow_ups) if self.factorial else pd.DataFrame()
        )

    @cached_property
    def sentences(self) -> list[str]:
        return effect_sentences(self.factorial) if self.factorial else []

    def plot_interaction(self, criterion: float | None = None, *, ax: Axes | None = None) -> Figure:
        """Plot the mean threshold of each combination of factors, in a new figure or on `ax`."""
        from analysis.figures.interaction import draw_interaction  # slow to import
        from lab_common.plotting import as_panel

        if not self.factorial:
            raise InputError("There are no factors to plot. Name them, as in effects='a,b'.")
        draw = partial(draw_interaction, effects=self.factorial, criterion=criterion)
        return as_panel(draw, ax, simulated=self.reading.simulated)

    def plot(self, number: int = 1, *, ax: Axes | None = None) -> Figure:
        """Plot the data, function and residuals of `groups[number]`.

        With `ax`, the data and function are drawn there, without the residuals.
        """
        from analysis.psychometric.plots import draw_diagnostics, draw_function  # slow to import
        from lab_common.plotting import as_panel

        if number not in self.groups:
            raise InputError(f"There is no function {number} to plot. Choose a key of `groups`.")
        group = self.groups[number]
        if ax is not None:
            return as_panel(
                partial(draw_function, fit=group.fit), ax, simulated=self.reading.simulated
            )
        return draw_diagnostics(group.fit, group.title, simulated=self.reading.simulated)

    def summary(self) -> list[str | pd.DataFrame]:
        options, confidence = self.options, self.options.confidence
        floor = "the lapse rate" if options.floor_per_lapse else f"{options.chance:.3g}"
        parts: list[str | pd.DataFrame] = [SIMULATED] if self.reading.simulated else []
        parts += [
            self.reading.sentence,
            f"Fitted: {options.sigmoid} on {options.scale} levels, floor at {floor}; method "
            f"{options.method}.",
        ]
        parts.append(formatting.threshold_summary(self.thresholds.head(_MOST_SHOWN), confidence))
        if (hidden := len(self.thresholds) - _MOST_SHOWN) > 0:
            parts.append(f"{hidden} more rows are not shown.")
        parts += formatting.status_notes(self.thresholds)
        if self.factorial:
            return [*parts, design_sentence(self.factorial), *self.sentences]
        if (self.contrasts.n_observers > 1).any() or len(self.contrasts) > len(self.pooled):
            pairs = formatting.contrast_summary(self.contrasts.head(_MOST_SHOWN), confidence)
            parts += ["Pooled over observers, for every pair of conditions:", pairs]
        return parts

    def _mark_if_simulated(self, table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(simulated=True) if self.reading.simulated else table


def fit(
    data: pd.DataFrame | np.ndarray | Source | Iterable[Source],
    *more: Source,
    by: str | Sequence[str] | None = None,
    reference: str | tuple[str, Any] | None = None,
    effects: str | Sequence[str] | None = None,
    level: str = "level",
    correct: str | None = None,
    incorrect: str | None = None,
    trials: str | None = None,
    response: str | None = None,
    target: str | float | None = None,
    block: str | None = None,
    where: str | Sequence[str] | None = None,
    criteria: str | float | Sequence[float] | None = None,
    sensitivity: bool = False,
    out: Source | None = None,
    plots: int | None = None,
    **options: Any,
) -> Fits:
    """Fit psychometric functions to any forced-choice or yes/no table, as the command `fit` does.

    The table's rows may be counts or single trials. One function is fitted to each group of rows.
    Nothing is written unless `out` is given. Bad input raises `InputError`.

    Args:
        data: A DataFrame, the path of a table, a list of paths, or an array whose three columns are
            level, number correct and number of trials.
        *more: The paths of further tables, which are joined to those in `data`.
        by: The columns whose values define the groups, as a list or as `"A,B"`. By default, the
            usual columns for observers and conditions, where they vary.
        reference: The group to compare the others with, as `"COLUMN=VALUE"` or `(column, value)`.
        effects: The columns whose main effects and interactions are wanted, as a list or as
            `"A,B"`.
        level: The column of stimulus levels.
        correct: The column of scores, counts or percentages correct. By default `n_correct`,
            `correct` or PsychoPy Builder's `NAME.corr`.
        incorrect: The column with each row's number of errors, in place of `trials`.
        trials: The column with each row's number of trials. By default `n_trials`.
        response: The column with each trial's answer, to be scored against `target`, in place of
            `correct`.
        target: The column with each trial's right answer. With `yes_no=True`, it may instead be the
            answer to count.
        block: The column that says which rows were run together. By default `block`.
        where: One or more `"COLUMN=VALUE"`, to keep only those rows. `"COLUMN=*"` pools the rows of
            all that column's values.
        criteria: The proportions at which thresholds are read. By default 0.75 and 0.9, or for
            yes/no data 0.5 and 0.75.
        sensitivity: Whether to add worst-case intervals, which take eight more bootstraps.
        out: The CSV file for the thresholds. The other tables, a record of the settings and a
            folder of plots are named after it.
        plots: How many functions to keep in `groups` and, with `out`, to plot. The worst fits are
            chosen. By default all are kept, except that with `out` and more than 32 functions, none
            is.
        **options: The fields of `Options`, which are listed below.

    Keyword Args:
        sigmoid: The function's shape: `"weibull"` (the default), `"logistic"` or `"normal"`.
        scale: Whether the function lies on `"log"` or `"linear"` levels. By default log for the
            Weibull, and linear for the others.
        direction: Whether the function is `"rising"` (the default) or `"falling"` with level.
        alternatives: The number of possible answers, by default 2. The lower asymptote is one over
            this number.
        yes_no: If true, the function rises from the lapse rate, as for a point of subjective
            equality.
        guess: A fixed lower asymptote, from 0 to 0.7.
        lapse: A fixed lapse rate, from 0 to 0.25. By default the lapse rate is fitted.
        max_lapse: An upper bound on the fitted lapse rate, up to 0.25. By default 0.05, which the
            data may raise to 0.2 unless the method is `"paper"`.
        method: How the functions and their intervals are estimated: `"robust"` (the default),
            `"paper"` or `"bayes"`.
        confidence: The intervals' coverage, from 0.5 to 0.99. By default 0.68.
        equivalence: The smallest ratio of thresholds that matters or, on linear levels, the
            smallest difference. Comparisons are then also tested for being smaller than this. The
            default, 0, makes no such test.
        bootstrap: The number of resamples for each function, from 199 to 100,000. By default 1,999.
        seed: The seed of the random numbers, by default 0.

    Returns:
        The fits. The DataFrame `thresholds` has a row for each group and criterion. With
            `reference`, `pooled` and `contrasts` hold the comparisons. With `effects`, so do
            `effects`, `means` and `follow_ups`. `groups` holds the fitted functions, numbered from
            1, and `plot(number)` draws one.
    """
    chosen = Options(criteria=_proportions(criteria), **options)
    reference_group = _reference(reference)
    compared = reference_group[0] if reference_group else None
    named = (level, correct, incorrect, trials, response, target, block)
    columns = Columns(*(None if name in (None, "") else column_name(name) for name in named))  # type: ignore[arg-type]
    source = _source(data, more)
    files = None if out is None else FitFiles.checked(Path(out).expanduser())
    wanted = list(dict.fromkeys(_names(effects) or ()))
    named_factors = list(dict.fromkeys([*wanted, *filter(None, [compared])]))
    reading = read_counts(source, columns, chosen, _names(by), named_factors, parse_where(where))
    for note in reading.notes:
        warn(note, kind="Note")
    design = design_in(reading, wanted, reference_group) if wanted else None

    total = len(reading.counts.drop_duplicates(reading.by)) if reading.by else 1
    wants_plots = plots != 0
    if plots is None:
        plots = total if files is None or total <= _MOST_PLOTS else 0
    groups = fit_groups(reading.counts, reading.by, chosen, reference_group)
    with working("Preparing the fitter, which takes a few seconds the first time"):
        first = next(groups)
    kept: dict[int, Group] = {}
    tracked_groups = _keeping_worst_fits(
        track(chain([first], groups), "Fitting", total), plots, kept
    )
    if design and compared in design.between:
        # The reference names a group of people, such as controls. Each observer is in one group
        # only, so nobody has two thresholds to divide. The reference then only says which group the
        # others are measured against in the table of effects.
        compared = None
    apart = [column for column in reading.by if column in reading.factors and column != compared]
    tables = tabulate(
        tracked_groups, compared, apart=apart, worst_case=sensitivity, keep_evidence=bool(design)
    )
    factorial = effects_in(reading, design, wanted, tables, chosen) if design else None
    # Warn of fits that could not be used. If conditions are compared with a reference, that
    # comparison gives the same warning, so it is not repeated here.
    if factorial and not compared:
        factorial.warn_of_left_out()
    found = Fits(chosen, reading, tables, kept, factorial)

    if files:
        record = {
            "tables": [path.name for path in source] if isinstance(source, list) else [],
            "where": where,
            "columns": asdict(columns),
            "by": reading.by,
            "notes": reading.notes,
            "reference": "=".join(reference_group) if reference_group else None,
            "effects": wanted,
            "simulated": reading.simulated,
        }
        files.write(
            _table_files(found, files, compared)
            | _plot_files(found, files, with_interaction=wants_plots),
            record | asdict(chosen),
        )
    return found


def _source(data: Any, more: Sequence[Source]) -> pd.DataFrame | list[Path]:
    """The data given to `fit`, as either one DataFrame or a list of paths."""
    if isinstance(data, pd.DataFrame):
        if more:
            raise InputError("Give one DataFrame. pandas.concat joins several.")
        return data
    items: list[Any] = (
        [data] if isinstance(data, str | PathLike) or not np.iterable(data) else list(data)
    )
    if all(isinstance(item, str | PathLike) for item in (*items, *more)):
        return [Path(path).expanduser() for path in (*items, *more)]
    if more or not all(map(_is_row_of_counts, items)):
        raise InputError(
            "Give a DataFrame, the paths of tables, or an array with the columns level, n_correct "
            "and n_trials. For three separate arrays, use `fit_counts`."
        )
    warn(f"The array's columns were taken as {', '.join(COUNTS)}.")
    return pd.DataFrame(np.array(items), columns=COUNTS)


def _is_row_of_counts(row: Any) -> bool:
    return np.iterable(row) and [np.isscalar(cell) for cell in row] == [True] * len(COUNTS)


def _names(by: str | Sequence[str] | None) -> list[str] | None:
    if by is None:
        return None
    names = by.split(",") if isinstance(by, str) else np.ravel(by)
    return [column_name(name) for name in names if str(name).strip()]


def _proportions(criteria: str | float | Sequence[float] | None) -> tuple[float, ...]:
    if criteria is None:
        return ()
    given = criteria.split(",") if isinstance(criteria, str) else np.ravel(criteria)
    try:
        return tuple(map(float, given))
    except ValueError:
        raise InputError("Write --criteria as proportions, such as 0.75,0.9.") from None


def _reference(reference: str | tuple[str, Any] | None) -> tuple[str, str] | None:
    if reference is None:
        return None
    column, value = reference.partition("=")[::2] if isinstance(reference, str) else reference
    if not (str(column).strip() and str(value).strip()):
        raise InputError("Write --reference as COLUMN=VALUE, such as classifier=svm.")
    return column_name(column), str(value).strip()


def _keeping_worst_fits(
    groups: Iterable[Group], limit: int, kept: dict[int, Group]
) -> Iterator[Group]:
    """Hand on the fitted curves one by one, and at the end put the `limit` worst into `kept`.

    The worst are those with no threshold, and then those that fit their data least well. They are
    kept for plotting, under their numbers from 1. The others are let go, to save memory.
    """
    worst: list[tuple[tuple[bool, float, int], Group]] = []
    for number, group in enumerate(groups, start=1):
        need = (*group.fit.misfit_rank, -number)
        if len(worst) < limit:
            heappush(worst, (need, group))
        else:
            heappushpop(worst, (need, group))
        yield group
    kept.update(sorted((-need[2], group) for need, group in worst))


def _table_files(found: Fits, files: FitFiles, compared: str | None) -> dict[Path, bytes]:
    tables = {files.thresholds: found.thresholds}
    if compared:
        tables |= {files.pooled: found.pooled, files.contrasts: found.contrasts}
    if found.factorial:
        tables |= {
            files.effects: found.effects,
            files.means: found.means,
            files.follow_ups: found.follow_ups,
        }
    return {path: table_text(table).encode() for path, table in tables.items()}


def _plot_files(found: Fits, files: FitFiles, *, with_interaction: bool) -> dict[Path, bytes]:
    contents = {}
    if found.factorial and with_interaction:
        from lab_common.plotting import as_png  # slow to import

        contents[files.plots / "interaction.png"] = as_png(found.plot_interaction(), dpi=300)
    for number, group in track(found.groups.items(), "Drawing"):
        from lab_common.plotting import as_png  # slow to import

        name = re.sub(r"\W+", "_", " ".join(["", *map(str, group.name.values())]))[:60]
        contents[files.plots / f"fit_{number:04}{name}.png"] = as_png(found.plot(number))
    return contents
