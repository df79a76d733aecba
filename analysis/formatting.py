"""Results as text, for the terminal, notebooks and the report.

Each `*_summary` function turns a table of numbers into a table of text. The columns before
`criterion` say what each row is about, and are kept. `form` is the format of the estimates.
"""

from abc import ABC, abstractmethod
from html import escape

import numpy as np
import pandas as pd

from analysis.psychometric import MEANINGS
from lab_common.tables.vocabulary import YES_NO, word
from stimuli.names import figure_name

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

    A row with no value, and a limit on one side only, is written like "> 2.1".
    """
    rows = table[[value, f"{interval}_low", f"{interval}_high"]].to_numpy(float)
    return [_estimate(value, low, high, form) for value, low, high in rows]


def p_value(p: float) -> str:
    """A p value as text, or "-" if it is missing.

    Anything up to 0.001 is shown as "≤ 0.001". Resampling cannot resolve a smaller p, and rounded
    to three decimals it would read as an impossible 0.
    """
    if pd.isna(p):
        return "-"
    return "≤ 0.001" if p <= 0.001 else f"{p:.3f}"


def p_phrase(p: float) -> str:
    text = p_value(p)
    return f"p = {text}" if text[0].isdigit() else f"p {text}"


def threshold_summary(table: pd.DataFrame, confidence: float, form: str = _FORM) -> pd.DataFrame:
    cells = {_titled("threshold", confidence): with_interval(table, "threshold", "ci", form)}
    if "worst_ci_low" in table:
        cells["worst case"] = with_interval(table, "threshold", "worst_ci", form)
    if measure := _measure(table):
        cells[_titled(measure, confidence)] = with_interval(table, measure, f"{measure}_ci", form)
        cells["p"] = _p_values(table[f"p_{measure}"])
    cells["lapse"] = ["-" if np.isnan(lapse) else f"{lapse:.3f}" for lapse in table.lapse]
    cells["p (deviance)"] = _p_values(table.p_deviance)
    return _row_labels(table).assign(**cells, status=table.status)


def contrast_summary(table: pd.DataFrame, confidence: float, form: str = _FORM) -> pd.DataFrame:
    """The comparisons between conditions as text, each with one interval and one p value.

    These refer to the population or, if a row has only one observer, to that observer.
    """
    measure, shown = _measure(table), table.copy()
    is_single = table.n_observers == 1
    within = table.loc[is_single, ["within_ci_low", "within_ci_high", "p_within_holm"]]
    shown.loc[is_single, ["ci_low", "ci_high", "p_holm"]] = within.to_numpy()
    cells = {
        _titled(measure, confidence): with_interval(shown, measure, "ci", form),
        "Holm's p": _p_values(shown.p_holm),
    }
    return _row_labels(table).assign(observers=table.n_observers, **cells, **_equivalence(table))


def effect_summary(table: pd.DataFrame, confidence: float, form: str = _FORM) -> pd.DataFrame:
    measure, tests = _measure(table), table[["f", "df1", "df2"]].to_numpy(float)
    cells = {
        "comparison": table.comparison,
        _titled(measure, confidence): with_interval(table, measure, "ci", form),
        "F": ["-" if np.isnan(f) else f"F({a:.1f}, {b:.1f}) = {f:.2f}" for f, a, b in tests],
        "p": _p_values(table.p),
    }
    return _row_labels(table).assign(observers=table.n_observers, **cells, **_equivalence(table))


def follow_up_summary(table: pd.DataFrame, confidence: float, form: str = _FORM) -> pd.DataFrame:
    measure = _measure(table)
    cells = {_titled(measure, confidence): with_interval(table, measure, "ci", form)}
    return _row_labels(table).assign(**cells, **{"Holm's p": _p_values(table.p_holm)})


def mean_summary(table: pd.DataFrame, confidence: float, form: str = _FORM) -> pd.DataFrame:
    named = _row_labels(table)
    for factor in named.columns[:-1]:
        named[factor] = [level_title(factor, level) for level in named[factor]]
    cells = {_titled("threshold", confidence): with_interval(table, "threshold", "ci", form)}
    return named.assign(observers=table.n_observers, **cells)


def factor_title(factor: str) -> str:
    return "duration" if factor == "plateau_s" else factor.replace("_", " ")


def level_title(factor: str, level: object) -> str:
    """How a sentence or a figure names one value of a factor, such as "inverted" or "0.5 s".

    A bare number or letter would be unclear, so the factor's name is put before it.
    """
    if pd.isna(level) or level == "":
        return f"the default {factor_title(factor)}"
    if factor == "classifier":
        return figure_name(str(level))
    if factor == "plateau_s":
        return f"{level:g} s" if isinstance(level, float) else f"{level} s"
    is_word = sum(map(str.isalpha, str(level))) > 1 and factor != "dataset"
    is_word = is_word and word(level) not in (*YES_NO, "none")
    return str(level) if is_word else f"{factor_title(factor)} {level}"


def status_notes(thresholds: pd.DataFrame) -> list[str]:
    """What each status other than `ok` means, and how often it occurs."""
    return [
        f"{status} ({count} of {len(thresholds)} thresholds): {MEANINGS[status]}."
        for status, count in thresholds.status.value_counts().items()
        if status != "ok"
    ]


def _estimate(value: float, low: float, high: float, form: str) -> str:
    """The text "value [low, high]", or as much as is known: "value", "> low", "< high" or "-"."""
    if not np.isnan([value, low, high]).any():
        return f"{value:{form}} [{low:{form}}, {high:{form}}]"
    if not np.isnan(value):
        return f"{value:{form}}"
    is_open_below, is_open_above = low in (0, -np.inf), high == np.inf
    if is_open_above and not is_open_below:
        return f"> {low:{form}}"
    if is_open_below and not is_open_above:
        return f"< {high:{form}}"
    return "-"


def _row_labels(table: pd.DataFrame) -> pd.DataFrame:
    """The columns that say what each row is about, with the criterion as a percentage."""
    names = table.iloc[:, : table.columns.get_loc("criterion")]
    return names.assign(criterion=[f"{100 * criterion:g}%" for criterion in table.criterion])


def _measure(table: pd.DataFrame) -> str:
    """The name of the table's comparison column: "elevation", "ratio", "difference" or ""."""
    results = table.columns[table.columns.get_loc("criterion") :]
    return next((name for name in _MEASURES if name in results), "")


def _titled(name: str, confidence: float) -> str:
    return f"{name} [{100 * confidence:g}%]"


def _equivalence(table: pd.DataFrame) -> dict[str, list[str]]:
    return {"p (equivalence)": _p_values(table.p_equivalence)} if "p_equivalence" in table else {}


def _p_values(column: pd.Series) -> list[str]:
    return [p_value(p) for p in column]
