"""What the `fit` command prints and draws."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from heapq import heappush, heappushpop
from pathlib import Path

import numpy as np
import pandas as pd

from analysis.formatting import with_interval
from analysis.psychometric.groups import Group, Tables
from analysis.psychometric.status import MEANINGS
from decision_images.cli.console import show_table
from lab_common.notices import say, track

MAX_PRINTED_ROWS = 100


@dataclass
class WorstFits:
    """Keeps the `limit` groups most in need of a look: unsound ones, then by p of the deviance."""

    limit: int
    _kept: list[tuple[tuple[bool, float, int], Group]] = field(default_factory=list)

    def watch(self, groups: Iterable[Group]) -> Iterator[Group]:
        for number, group in enumerate(groups, start=1):
            need = (group.fit.status != "ok", -np.nan_to_num(group.fit.p_deviance), -number)
            (heappush if len(self._kept) < self.limit else heappushpop)(self._kept, (need, group))
            yield group

    def draw(self, folder: Path, *, simulated: bool) -> None:
        """Write fit_NUMBER_NAME.png for each, in place of those of an earlier run."""
        for stale in folder.glob("fit_[0-9][0-9][0-9][0-9]*.png"):
            stale.unlink()
        for need, group in track(self._kept, "Drawing"):
            from analysis.psychometric.plots import draw_diagnostics  # slow to import
            from lab_common.plotting import save_figure

            name = re.sub(r"\W+", "_", " ".join(["", *map(str, group.name.values())]))[:60]
            figure = draw_diagnostics(group.fit, group.title)
            stem = folder / f"fit_{-need[2]:04}{name}"
            save_figure(figure, stem, simulated=simulated, formats=["png"], dpi=150)


def show_tables(tables: Tables, by: list[str], confidence: float) -> None:
    percent = f"{100 * confidence:g}%"
    table = tables.thresholds.head(MAX_PRINTED_ROWS)
    columns = {f"threshold [{percent}]": with_interval(table, "threshold", "ci")}
    if "worst_ci_low" in table:
        columns["worst case"] = with_interval(table, "threshold", "worst_ci")
    if "elevation" in table:
        columns[f"elevation [{percent}]"] = with_interval(table, "elevation", "elevation_ci")
        columns["p"] = _numbers(table["p_elevation"], ".3f")
    columns["lapse"] = _numbers(table["lapse"], ".3f")
    columns["deviance"] = _numbers(table["deviance"], ".1f")
    columns["p_deviance"] = _numbers(table["p_deviance"], ".3f")
    _show(table, by, columns | {"status": table["status"].tolist()})
    if (hidden := len(tables.thresholds) - len(table)) > 0:
        say(f"{hidden} more rows are in the CSV file.")
    for status, count in tables.thresholds["status"].value_counts().items():
        if status != "ok":
            say(f"{status} ({count} of {len(tables.thresholds)} thresholds): {MEANINGS[status]}.")

    pooled = tables.pooled.head(MAX_PRINTED_ROWS)
    if (pooled["n_observers"] > 1).any():
        say("\nPooled elevations (geometric means):")
        columns = {
            f"these observers [{percent}]": with_interval(pooled, "elevation", "ci"),
            "p": _numbers(pooled["p_elevation"], ".3f"),
            f"population [{percent}]": with_interval(pooled, "elevation", "between_ci"),
            "p between": _numbers(pooled["p_between"], ".3f"),
            "observers": _numbers(pooled["n_observers"], "d"),
        }
        _show(pooled, [pooled.columns[0]], columns)


def _show(table: pd.DataFrame, by: list[str], columns: dict[str, list[str]]) -> None:
    criteria = [f"{100 * criterion:g}%" for criterion in table["criterion"]]
    cells = [*(table[column] for column in by), criteria, *columns.values()]
    show_table([*by, "criterion", *columns], zip(*cells, strict=True))


def _numbers(values: pd.Series, form: str) -> list[str]:
    """To three decimals, a small p would read as an impossible 0."""
    least = 0.001 if str(values.name).startswith("p_") else -np.inf
    return ["-" if np.isnan(v) else "<0.001" if v < least else format(v, form) for v in values]
