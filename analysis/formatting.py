"""Results as text, for the terminal, notebooks and the report.

A summary keeps the columns before `criterion` as they are. `form` is the format of its estimates.
"""

from abc import ABC, abstractmethod
from html import escape

import numpy as np
import pandas as pd

from analysis.psychometric import MEANINGS

_FORM = ".4g"
_MEASURES = ("elevation", "ratio", "difference")


class Summarised(ABC):
    """A result that shows itself in a terminal and in a notebook."""

    @abstractmethod
    def summary(self) -> list[str | pd.DataFrame]:
        """Sentences and tables of text, in the order to show them."""

    def __repr__(self) -> str:
        return "\n".join(
            part if isinstance(part, str) else part.to_string(index=False)
            for part in self.summary()
        )

    def _repr_html_(self) -> str:
        return "".join(
            f"<p>{escape(part)}</p>" if isinstance(part, str) else part.to_html(index=False)
            for part in self.summary()
        )


def with_interval(table: pd.DataFrame, value: str, interval: str, form: str = _FORM) -> list[str]:
    """Each row as "value [low, high]", from the columns `interval`_low and `interval`_high.

    A row with no value and one open limit is a bound, such as "> 2.1".
    """
    rows = table[[value, f"{interval}_low", f"{interval}_high"]].to_numpy(float)
    return [_estimate(value, low, high, form) for value, low, high in rows]


def p_value(p: float) -> str:
    """Resamples cannot show a smaller p, and to three decimals it would read as an impossible 0."""
    if pd.isna(p):
        return "-"
    return "≤ 0.001" if p <= 0.001 else f"{p:.3f}"


def threshold_summary(table: pd.DataFrame, confidence: float, form: str = _FORM) -> pd.DataFrame:
    cells = {_titled("threshold", confidence): with_interval(table, "threshold", "ci", form)}
    if "worst_ci_low" in table:
        cells["worst case"] = with_interval(table, "threshold", "worst_ci", form)
    if measure := _measure(table):
        cells[_titled(measure, confidence)] = with_interval(table, measure, f"{measure}_ci", form)
        cells["p"] = _p_values(table[f"p_{measure}"])
    cells["lapse"] = ["-" if np.isnan(lapse) else f"{lapse:.3f}" for lapse in table.lapse]
    cells["p (deviance)"] = _p_values(table.p_deviance)
    return _named(table).assign(**cells, status=table.status)


def pooled_summary(table: pd.DataFrame, confidence: float, form: str = _FORM) -> pd.DataFrame:
    measure = _measure(table)
    cells = {
        _titled(measure, confidence): with_interval(table, measure, "ci", form),
        "p": _p_values(table[f"p_{measure}"]),
        "in the population": with_interval(table, measure, "between_ci", form),
        "p (population)": _p_values(table.p_between),
    }
    return _named(table).assign(observers=table.n_observers, **cells)


def contrast_summary(table: pd.DataFrame, confidence: float, form: str = _FORM) -> pd.DataFrame:
    measure = _measure(table)
    cells = {
        _titled(measure, confidence): with_interval(table, measure, "within_ci", form),
        "Holm's p": _p_values(table.p_within_holm),
        "in the population": with_interval(table, measure, "ci", form),
        "Holm's p (population)": _p_values(table.p_holm),
    }
    return _named(table).assign(observers=table.n_observers, **cells)


def status_notes(thresholds: pd.DataFrame) -> list[str]:
    """What each status other than `ok` means, and how often it occurs."""
    return [
        f"{status} ({count} of {len(thresholds)} thresholds): {MEANINGS[status]}."
        for status, count in thresholds.status.value_counts().items()
        if status != "ok"
    ]


def _estimate(value: float, low: float, high: float, form: str) -> str:
    if not np.isnan([value, low, high]).any():
        return f"{value:{form}} [{low:{form}}, {high:{form}}]"
    is_open_below, is_open_above = low in (0, -np.inf), high == np.inf
    if is_open_above and not is_open_below:
        return f"> {low:{form}}"
    if is_open_below and not is_open_above:
        return f"< {high:{form}}"
    return "-"


def _named(table: pd.DataFrame) -> pd.DataFrame:
    names = table.iloc[:, : table.columns.get_loc("criterion")]
    return names.assign(criterion=[f"{100 * criterion:g}%" for criterion in table.criterion])


def _measure(table: pd.DataFrame) -> str:
    """Which comparison the table holds, if any."""
    results = table.columns[table.columns.get_loc("criterion") :]
    return next((name for name in _MEASURES if name in results), "")


def _titled(name: str, confidence: float) -> str:
    return f"{name} [{100 * confidence:g}%]"


def _p_values(column: pd.Series) -> list[str]:
    return [p_value(p) for p in column]
