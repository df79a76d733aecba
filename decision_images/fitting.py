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

_MOST_PLOTS = 32  # by default. Drawing more would take far longer than fitting them.
_MOST_SHOWN = 64  # rows of a summary


@dataclass(frozen=True, repr=False)
class Fits(formatting.Summarised):
    """The results of `fit`. Its tables are those of the command's files."""

    options: Options
    reading: Reading
    tables: Tables
    groups: dict[int, Group]
    """Each function's `name` and `fit`, numbered from 1 in the order of `thresholds`."""
    factorial: Effects | None = None

    @property
    def thresholds(self) -> pd.DataFrame:
        return self._marked(self.tables.thresholds)

    @property
    def pooled(self) -> pd.DataFrame:
        """Empty without a reference, as `contrasts` is."""
        return self._marked(self.tables.pooled)

    @property
    def contrasts(self) -> pd.DataFrame:
        return self._marked(self.tables.contrasts)

    @property
    def effects(self) -> pd.DataFrame:
        """Empty unless effects were asked for, as `means`, `follow_ups` and `sentences` are."""
        return self._marked(self.factorial.table) if self.factorial else pd.DataFrame()

    @property
    def means(self) -> pd.DataFrame:
        return self._marked(self.factorial.means) if self.factorial else pd.DataFrame()

    @property
    def follow_ups(self) -> pd.DataFrame:
        return self._marked(self.factorial.follow_ups) if self.factorial else pd.DataFrame()

    @cached_property
    def sentences(self) -> list[str]:
        return effect_sentences(self.factorial) if self.factorial else []

    def plot_interaction(self, criterion: float | None = None, *, ax: Axes | None = None) -> Figure:
        """The mean threshold of each cell, in a new figure or on your axes."""
        from analysis.figures.interaction import draw_interaction  # slow to import
        from lab_common.plotting import as_panel

        if not self.factorial:
            raise InputError("There are no factors to plot. Name them, as in effects='a,b'.")
        draw = partial(draw_interaction, effects=self.factorial, criterion=criterion)
        return as_panel(draw, ax, simulated=self.reading.simulated)

    def plot(self, number: int = 1, *, ax: Axes | None = None) -> Figure:
        """The data, function and residuals of one of `groups`. Your axes get no residuals."""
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

    def _marked(self, table: pd.DataFrame) -> pd.DataFrame:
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
    """Fit psychometric functions to a DataFrame, files or an array, as the command `fit` does.

    The keywords are the command's options, and `options` those of `Options`. `reference` is
    "COLUMN=VALUE" or (column, value). Nothing is written unless `out` names a CSV file. `groups`
    then holds only the functions that were plotted, so that any number of them fit in memory.
    """
    chosen = Options(criteria=_proportions(criteria), **options)
    standard = _reference(reference)
    compared = standard[0] if standard else None
    named = (level, correct, incorrect, trials, response, target, block)
    columns = Columns(*(None if name in (None, "") else column_name(name) for name in named))  # type: ignore[arg-type]
    source = _source(data, more)
    files = None if out is None else FitFiles.checked(Path(out).expanduser())
    wanted = list(dict.fromkeys(_names(effects) or ()))
    named_factors = list(dict.fromkeys([*wanted, *filter(None, [compared])]))
    reading = read_counts(source, columns, chosen, _names(by), named_factors, parse_where(where))
    for note in reading.notes:
        warn(note, kind="Note")
    design = design_in(reading, wanted, standard) if wanted else None

    total = len(reading.counts.drop_duplicates(reading.by)) if reading.by else 1
    wants_plots = plots != 0
    if plots is None:
        plots = total if files is None or total <= _MOST_PLOTS else 0
    groups = fit_groups(reading.counts, reading.by, chosen, standard)
    with working("Preparing the fitter, which takes a few seconds the first time"):
        first = next(groups)
    kept: dict[int, Group] = {}
    watched = _keeping_worst(track(chain([first], groups), "Fitting", total), plots, kept)
    if design and compared in design.between:
        compared = None  # it is only the baseline, as nobody has two thresholds to divide
    apart = [column for column in reading.by if column in reading.factors and column != compared]
    tables = tabulate(
        watched, compared, apart=apart, worst_case=sensitivity, keep_evidence=bool(design)
    )
    factorial = effects_in(reading, design, wanted, tables, chosen) if design else None
    if factorial and not compared:  # with a reference, its own tables give this warning
        factorial.warn_of_left_out()
    found = Fits(chosen, reading, tables, kept, factorial)

    if files:
        record = {
            "tables": [path.name for path in source] if isinstance(source, list) else [],
            "where": where,
            "columns": asdict(columns),
            "by": reading.by,
            "notes": reading.notes,
            "reference": "=".join(standard) if standard else None,
            "effects": wanted,
            "simulated": reading.simulated,
        }
        files.write(
            _tables(found, files, compared) | _plots(found, files, with_interaction=wants_plots),
            record | asdict(chosen),
        )
    return found


def _source(data: Any, more: Sequence[Source]) -> pd.DataFrame | list[Path]:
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


def _keeping_worst(groups: Iterable[Group], limit: int, kept: dict[int, Group]) -> Iterator[Group]:
    """Pass the groups on, and keep those most in need of a look."""
    worst: list[tuple[tuple[bool, float, int], Group]] = []
    for number, group in enumerate(groups, start=1):
        need = (*group.fit.need_of_a_look, -number)
        (heappush if len(worst) < limit else heappushpop)(worst, (need, group))
        yield group
    kept.update(sorted((-need[2], group) for need, group in worst))


def _tables(found: Fits, files: FitFiles, compared: str | None) -> dict[Path, bytes]:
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


def _plots(found: Fits, files: FitFiles, *, with_interaction: bool) -> dict[Path, bytes]:
    contents = {}
    if found.factorial and with_interaction:
        from lab_common.plotting import as_png  # slow to import

        contents[files.plots / "interaction.png"] = as_png(found.plot_interaction(), dpi=300)
    for number, group in track(found.groups.items(), "Drawing"):
        from lab_common.plotting import as_png  # slow to import

        name = re.sub(r"\W+", "_", " ".join(["", *map(str, group.name.values())]))[:60]
        contents[files.plots / f"fit_{number:04}{name}.png"] = as_png(found.plot(number))
    return contents
