"""Figure 3: one observer's functions, each observer's threshold elevations, and the pooled ones.

Heights are counted in inches from the top. A layout engine would take longer than the analysis.
"""

from collections.abc import Mapping, Sequence
from itertools import count, cycle
from math import ceil
from string import ascii_lowercase
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from analysis.figures.bars import Bars, Look, room_for
from analysis.psychometric import Fit
from analysis.thresholds import Discriminations
from experiment.study.conditions import Condition, in_paper_order
from lab_common.arrays import Floats
from lab_common.plotting import PAGE_WIDTH_IN, label_log_axis, looks, new_figure, styled

_MOST_ROWS = 12  # of observers' panels. Further observers appear in the pooled panel alone
_MAX_POINTS, _ADAPTIVE_POINTS = 12, 6  # more levels than the first are binned to the second
_LEFT_IN, _WIDTH_IN, _GAP_IN = 0.75, PAGE_WIDTH_IN - 0.9, 0.12
_HATCHES = ("", "////", "....", "xxxx", "\\\\\\\\", "----", "++++", "||||")


class _Sheet:
    """Panels laid out from the top down, on a page whose height is known at the end."""

    def __init__(self) -> None:
        self.figure, self.top_in, self._numbers = new_figure(1, auto=False), 0.3, count()

    def axes(self, height_in: float, column: int = 0, of: int = 1) -> Axes:
        """Until `finish`, the page is an inch high, and the panels hang below it."""
        step_in = (_WIDTH_IN + _GAP_IN) / of
        left_in, width_in = _LEFT_IN + column * step_in, step_in - _GAP_IN
        bottom = 1 - self.top_in - 0.2 - height_in
        box = (left_in / PAGE_WIDTH_IN, bottom, width_in / PAGE_WIDTH_IN, height_in)
        return self.figure.add_axes(box)

    def letter(self) -> str:
        laps, place = divmod(next(self._numbers), 26)
        return ascii_lowercase[place] * (laps + 1)

    def finish(self) -> Figure:
        page_in = self.top_in + 0.05
        self.figure.set_figheight(page_in)
        for axes in self.figure.axes:
            left, bottom, width, height_in = axes.get_position().bounds
            axes.set_position((left, 1 + (bottom - 1) / page_in, width, height_in / page_in))
        return self.figure


@styled
def figure3(found: Discriminations, example: str, confidence: float) -> Figure:
    """`example` is the subject of panel a."""
    thresholds, pooled, fits = found.thresholds, found.pooled, found.fits[example]
    conditions = in_paper_order(map(Condition.named, thresholds.condition.unique()))
    style, criteria, sheet = _looks(conditions), sorted(set(thresholds.criterion)), _Sheet()
    _example_panels(sheet, example, fits, thresholds[thresholds.subject == example], style)
    if len(pooled):
        bars = Bars(pooled.condition.unique().tolist(), criteria, style)
        own = thresholds[thresholds.condition.isin(pooled.condition)]
        observers = _rows(own, "elevation", "elevation_ci")
        label = f"threshold elevation\nre. {_references(pooled)}"
        _observer_panels(sheet, bars, observers, label)
        rows = _rows(pooled, "elevation", "ci", "between_ci")
        _pooled_panel(sheet, bars, rows, observers, confidence, "pooled").set_ylabel(label)
    if len(effects := _factor_effects(found.contrasts, pooled, conditions)):
        bars = Bars(effects.condition.unique().tolist(), criteria, style)
        rows = _rows(effects, "ratio", "within_ci", "ci")
        axes = _pooled_panel(sheet, bars, rows, rows[:0], confidence, "factors, pooled")
        axes.set_ylabel(f"threshold re. the same\nclassifier, {_baseline(effects)}")
    return sheet.finish()


def _axis(condition: Condition) -> Condition:
    return Condition(condition.classifier, condition.dataset)


def _showing(condition: Condition) -> str:
    """How the axis was shown, as in "inverted, eyes". Empty for the paper's way."""
    return condition._replace(classifier="", dataset="").name.removeprefix(", ")


def _looks(conditions: Sequence[Condition]) -> dict[str, Look]:
    """An axis keeps its colour and marker however it is shown, and the hatching says how."""
    of_axis = looks(axis.name for axis in in_paper_order(map(_axis, conditions)))
    hatches = dict(zip(dict.fromkeys(map(_showing, conditions)), cycle(_HATCHES)))
    return {c.name: Look(*of_axis[_axis(c).name], hatches[_showing(c)]) for c in conditions}


def _references(pooled: pd.DataFrame) -> str:
    names = [Condition.named(name) for name in pooled.reference.unique()]
    if len(names) == 1:
        return names[0].title
    return f"{Condition(names[0].classifier).title} shown alike"


def _factor_effects(
    contrasts: pd.DataFrame, pooled: pd.DataFrame, conditions: Sequence[Condition]
) -> pd.DataFrame:
    """Each condition against its classifier's first, unless that is its elevation already."""
    first = {condition.classifier: condition.name for condition in reversed(conditions)}
    wanted = {(condition.name, first[condition.classifier]) for condition in conditions}
    wanted -= set(zip(pooled.condition, pooled.reference, strict=True))
    pairs = zip(contrasts.condition, contrasts.versus, strict=True)
    return contrasts.loc[[pair in wanted for pair in pairs]]


def _baseline(effects: pd.DataFrame) -> str:
    """What the conditions are set against, by the factors in which they differ from it."""
    words: dict[str, None] = {}
    for own, other in zip(effects.condition, effects.versus, strict=True):
        for value, base in zip(Condition.named(own), Condition.named(other), strict=True):
            if value != base:
                words[f"{base:g} s" if isinstance(base, float) else str(base or "default")] = None
    return ", ".join(words)


def _rows(table: pd.DataFrame, value: str, interval: str, between: str = "") -> pd.DataFrame:
    """With the names that `Bars` reads."""
    names = {value: "value", f"{interval}_low": "low", f"{interval}_high": "high"}
    names |= {f"{between}_low": "between_low", f"{between}_high": "between_high"}
    return table.rename(columns=names)


def _example_panels(
    sheet: _Sheet,
    subject: str,
    fits: Mapping[str, Fit],
    thresholds: pd.DataFrame,
    style: Mapping[str, Look],
) -> None:
    """A panel for each way of showing the axes."""
    panels: dict[str, dict[str, Fit]] = {}
    for name, fit in fits.items():
        panels.setdefault(_showing(Condition.named(name)), {})[name] = fit
    columns = 2 if len(panels) == 4 else min(len(panels), 3)
    height_in, letter = 2.25 if len(panels) <= 2 else 1.6, sheet.letter()
    tested = np.concatenate([fit.data.level for fit in fits.values()])
    lowest = min(0.45, *(_binned(fit)[1].min() - 0.04 for fit in fits.values()))
    for i, (showing, own) in enumerate(panels.items()):
        axes = sheet.axes(height_in, i % columns, columns)
        _functions(axes, own, thresholds, style, 8 if columns == 1 else 6)
        axes.set(xlim=(tested.min() / 1.25, tested.max() * 1.25), ylim=(lowest, 1.03))
        label_log_axis(axes.xaxis, (1, 2, 5) if columns < 3 else (1, 3))
        title = f"{letter}. {subject}" if i == 0 else subject
        axes.set_title(", ".join(filter(None, [title, showing])), loc="left", weight="bold", y=1)
        axes.tick_params(labelleft=i % columns == 0)
        if i % columns == 0:
            axes.set_ylabel("proportion correct")
        if i + columns >= len(panels):
            meaning = "λ, the length of the normalised decision image λ W / ‖W‖"
            axes.set_xlabel(meaning if columns == 1 else "λ")
        if (i + 1) % columns == 0 or i + 1 == len(panels):
            sheet.top_in += height_in + 0.45
    sheet.top_in += 0.3


def _functions(
    axes: Axes,
    fits: Mapping[str, Fit],
    thresholds: pd.DataFrame,
    style: Mapping[str, Look],
    size: float,
) -> None:
    handles = []
    for i, (name, fit) in enumerate(fits.items()):
        colour, marker, _ = style[name]
        level, proportion, n = _binned(fit)
        area = np.clip(2.75 * size * n / n.max(), 3, None)
        axes.scatter(level, proportion, area, colour, marker=marker, linewidths=0, alpha=0.85)
        smooth = np.geomspace(fit.data.level.min(), fit.data.level.max(), 200)
        axes.plot(smooth, fit.predict(smooth), color=colour, linewidth=1.1)
        own = thresholds[thresholds.condition == name]
        for criterion, low, high in own[["criterion", "ci_low", "ci_high"]].to_numpy():
            height = criterion + 0.006 * (i - (len(fits) - 1) / 2)  # or the bars hide each other
            if high == np.inf:
                axes.plot(low, height, ">", color=colour, markerfacecolor="white", ms=4)
            elif low == 0:
                axes.plot(high, height, "<", color=colour, markerfacecolor="white", ms=4)
            else:
                axes.plot([low, high], [height] * 2, "|-", color=colour, lw=1.2, ms=3)
        label = _axis(Condition.named(name)).title
        if fit.status != "ok":
            label += f" ({fit.status.replace('_', ' ')})"
        handles.append(Line2D([], [], color=colour, marker=marker, markersize=4, label=label))
    for height in (0.5, *fit.thresholds):
        axes.axhline(height, color="0.85", linewidth=0.6, zorder=0)
    axes.set_xscale("log")
    axes.legend(handles=handles, loc="upper left", ncols=ceil(len(handles) / 6), fontsize=size)


def _binned(fit: Fit) -> tuple[Floats, Floats, Floats]:
    """Level, proportion correct and trials of each point, with blocks summed."""
    x, k, n = np.log(fit.data.level), fit.data.n_correct, fit.data.n_trials
    levels, bins = np.unique(x, return_inverse=True)
    if len(levels) > _MAX_POINTS:  # about equal numbers of trials, with the easy ones apart
        each = np.bincount(bins, n)
        group = (np.cumsum(each) - each / 2) * _ADAPTIVE_POINTS // each.sum()
        group[-1] = _ADAPTIVE_POINTS
        bins = np.unique(group, return_inverse=True)[1][bins]
    totals = np.bincount(bins, n).astype(float)
    return np.exp(np.bincount(bins, x * n) / totals), np.bincount(bins, k) / totals, totals


def _observer_panels(sheet: _Sheet, bars: Bars, rows: pd.DataFrame, label: str) -> None:
    subjects = rows.subject.unique()
    wanted = 2 if len(subjects) <= 4 else ceil(len(subjects) / 3)
    columns = max(1, min(len(subjects), wanted, 5, 20 // rows.condition.nunique()))
    subjects = subjects[: _MOST_ROWS * columns]
    lines = ceil(len(subjects) / columns)
    line_in, size = 1.45 if lines <= 2 else max(0.8, 4.4 / lines), 8 if columns <= 2 else 6
    limits = room_for(rows.value, rows.low, rows.high)
    for i, subject in enumerate(subjects):
        axes = sheet.axes(line_in - 0.27, i % columns, columns)
        bars.frame(axes, f"{sheet.letter()}. {subject}", limits, size)
        bars.bars(axes, rows[rows.subject == subject])
        # Names under a panel that is not in the last line would run into the next title.
        axes.tick_params(labelleft=i % columns == 0, labelbottom=i + columns >= len(subjects))
        if i == (lines - 1) // 2 * columns:
            axes.set_ylabel(label)
        if (i + 1) % columns == 0 or i + 1 == len(subjects):
            sheet.top_in += line_in
    sheet.top_in += bars.labels_in((_WIDTH_IN + _GAP_IN) / columns - _GAP_IN, size)


def _pooled_panel(
    sheet: _Sheet,
    bars: Bars,
    rows: pd.DataFrame,
    observers: pd.DataFrame,
    confidence: float,
    title: str,
) -> Axes:
    sheet.top_in += 0.1
    axes, bounds = sheet.axes(1.45), observers[observers.value.isna()]
    shown = (rows.low, rows.high, rows.between_low, rows.between_high)
    limits = room_for(*shown, observers.value, bounds.low, bounds.high)
    bars.frame(axes, f"{sheet.letter()}. {title}", limits, 8)
    bars.bars(axes, rows, f"{confidence:.0%} interval, these observers")
    bars.population(axes, rows, f"{confidence:.0%} interval, population")
    if len(observers):
        bars.observers(axes, observers)
    if axes.get_legend_handles_labels()[0]:
        tight: dict[str, Any] = {"borderaxespad": 0, "columnspacing": 1, "handlelength": 1.2}
        axes.legend(loc="lower right", bbox_to_anchor=(1, 1.02), ncols=4, fontsize=7, **tight)
    sheet.top_in += 1.65 + bars.labels_in(_WIDTH_IN, 8)
    return axes
