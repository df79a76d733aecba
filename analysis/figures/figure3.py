"""Figure 3: one observer's functions, each observer's threshold elevations, and the pooled ones."""

from collections.abc import Mapping, Sequence
from math import ceil
from string import ascii_lowercase
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import NullLocator

from analysis.psychometric import Fit
from experiment.conditions import Condition, in_paper_order
from lab_common.arrays import Floats
from lab_common.plotting import PAGE_WIDTH_IN, label_log_axis, looks, new_figure, styled
from stimuli.names import figure_name

MAX_PANELS = 60  # further observers appear in the pooled panel alone
_MAX_POINTS, _ADAPTIVE_POINTS = 12, 6  # more levels than the first are binned to the second
_LEFT_IN, _RIGHT_IN = 0.75, 0.15
_TICKS = (0.125, 0.25, 0.5, 0.7, 1, 1.4, 2, 3, 4, 6, 8, 16, 32)


@styled
def figure3(
    fits: Mapping[str, Mapping[str, Fit]],
    thresholds: pd.DataFrame,
    pooled: pd.DataFrame,
    *,
    example: str,
    reference: str,
    confidence: float,
) -> Figure:
    """`fits` go by subject and classifier. The tables are thresholds.csv and pooled.csv."""
    style = looks(c.name for c in in_paper_order(map(Condition, thresholds.classifier)))
    compared = [name for name in style if name != reference]
    subjects = list(fits)[:MAX_PANELS] if compared else []
    widest = 5 if len(compared) <= 3 else 4 if len(compared) <= 5 else 3
    columns = max(
        1, min(len(subjects), 2 if len(subjects) <= 4 else ceil(len(subjects) / 3), widest)
    )
    rows = ceil(len(subjects) / columns)
    row_in = 1.45 if rows <= 2 else max(0.8, 4.4 / rows)

    # Heights in inches from the top. A layout engine would take longer than the whole analysis.
    grid_top, grid_bottom = 3.35, 3.35 + rows * row_in
    figure = new_figure(grid_bottom + 2.25 if compared else 3.2, auto=False)
    _functions(_axes(figure, 0.5, 2.25), fits[example], style, f"a. {example}")
    if not compared:
        return figure

    elevations = thresholds[thresholds.classifier != reference]
    panel = _Elevations(compared, sorted(set(thresholds.criterion)), style)
    limits = _limits(
        elevations.elevation, elevations.elevation_ci_low, elevations.elevation_ci_high
    )
    for i, subject in enumerate(subjects):
        row, column = divmod(i, columns)
        axes = _axes(figure, grid_top + row * row_in + 0.2, row_in - 0.27, column, columns)
        own = elevations[elevations.subject == subject]
        panel.bars(axes, own, "elevation_ci_low", "elevation_ci_high")
        panel.frame(axes, f"{_letter(i + 1)}. {subject}", limits, small=columns > 2)
        axes.tick_params(labelleft=column == 0, labelbottom=i + columns >= len(subjects))
    label = f"threshold elevation re. {figure_name(reference)}"
    middle = 1 - (grid_top + grid_bottom) / 2 / figure.get_figheight()
    figure.text(0.25 / PAGE_WIDTH_IN, middle, label, rotation=90, va="center")

    axes = _axes(figure, grid_bottom + 0.5, 1.45)
    panel.pooled(axes, pooled, elevations, confidence)
    shown = (elevations.elevation, pooled.ci_low, pooled.ci_high)
    limits = _limits(*shown, pooled.between_ci_low, pooled.between_ci_high)
    panel.frame(axes, f"{_letter(len(subjects) + 1)}. pooled", limits, small=False)
    axes.set_ylabel(label.replace(" re.", "\nre."))
    return figure


def _functions(
    axes: Axes, fits: Mapping[str, Fit], style: Mapping[str, tuple[str, str]], title: str
) -> None:
    handles, lowest = [], 0.45
    tested = np.concatenate([fit.data.level for fit in fits.values()])
    smooth = np.geomspace(tested.min(), tested.max(), 200)
    for i, (name, fit) in enumerate(fits.items()):
        colour, marker = style[name]
        level, proportion, n = _binned(fit)
        lowest = min(lowest, proportion.min() - 0.04)
        size = np.clip(22 * n / n.max(), 3, None)
        axes.scatter(level, proportion, size, colour, marker=marker, linewidths=0, alpha=0.85)
        sound = [c for c in fit.thresholds if fit.status_at(c) == "ok"]
        if sound:
            axes.plot(smooth, fit.predict(smooth), color=colour, linewidth=1.1)
        for criterion in sound:
            height = criterion + 0.006 * (i - (len(fits) - 1) / 2)  # or the bars hide each other
            axes.plot(fit.thresholds[criterion][1:], [height] * 2, "|-", color=colour, lw=1.2, ms=3)
        label = figure_name(name) + ("" if fit.status == "ok" else f" ({fit.status})")
        handles.append(Line2D([], [], color=colour, marker=marker, markersize=4, label=label))
    for height in (0.5, *fit.thresholds):
        axes.axhline(height, color="0.85", linewidth=0.6, zorder=0)
    axes.set(xscale="log", ylim=(lowest, 1.03), ylabel="proportion correct")
    axes.set_xlabel("λ, the length of the normalised decision image λ W / ‖W‖")
    label_log_axis(axes.xaxis)
    axes.legend(handles=handles, loc="lower right", ncols=1 + (len(handles) > 5))
    axes.set_title(title, loc="left", weight="bold", y=1)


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


class _Elevations:
    """Panels of bars that rise from 1: a group for each criterion, a bar for each classifier."""

    def __init__(
        self, names: Sequence[str], criteria: Sequence[float], style: Mapping[str, tuple[str, str]]
    ) -> None:
        self._criteria, self._style = criteria, style
        self._places = {
            (name, criterion): i + group * (len(names) + 0.6)
            for group, criterion in enumerate(criteria)
            for i, name in enumerate(names)
        }

    def _x(self, rows: pd.DataFrame) -> Floats:
        return np.array(
            [self._places[key] for key in zip(rows.classifier, rows.criterion, strict=True)]
        )

    def bars(self, axes: Axes, rows: pd.DataFrame, low: str, high: str) -> None:
        sound = rows.dropna(subset="elevation")
        x = self._x(sound)
        colours = [self._style[name][0] for name in sound.classifier]
        axes.bar(x, sound.elevation - 1, 0.75, 1, color=colours, alpha=0.8)
        axes.vlines(x, sound[low], sound[high], "black", linewidth=1)
        for missing in set(self._places.values()) - set(x):
            axes.text(missing, 1, " no fit", rotation=90, ha="center", va="bottom", size=6)

    def pooled(
        self, axes: Axes, pooled: pd.DataFrame, observers: pd.DataFrame, confidence: float
    ) -> None:
        self.bars(axes, pooled, "ci_low", "ci_high")
        axes.collections[-1].set_label(f"{confidence:.0%} interval, these observers")
        if pooled.between_ci_low.notna().any():
            limits = pooled.between_ci_low, pooled.between_ci_high
            label = f"{confidence:.0%} interval, population"
            axes.vlines(self._x(pooled) + 0.17, *limits, "0.35", linewidth=2.5, label=label)
        dots: dict[str, Any] = {
            "color": "black",
            "markerfacecolor": "white",
            "markersize": 2.5,
            "mew": 0.5,
        }
        axes.plot(self._x(observers) - 0.17, observers.elevation, "o", label="observer", **dots)
        axes.legend(
            loc="lower right", bbox_to_anchor=(1, 1.02), ncols=3, borderaxespad=0, fontsize=7
        )

    def frame(self, axes: Axes, title: str, limits: tuple[float, float], *, small: bool) -> None:
        places, size = list(self._places.values()), 6 if small else 8
        axes.set(yscale="log", xlim=(-0.7, places[-1] + 0.7), ylim=limits)
        ticks = [tick for tick in _TICKS if limits[0] <= tick <= limits[1]]
        if len(ticks) > (4 if small else 6):
            ticks = [tick for tick in ticks if np.log2(tick) % 1 == 0]
        axes.set_yticks(ticks, [f"{tick:g}" for tick in ticks], size=size)
        axes.yaxis.set_minor_locator(NullLocator())
        names = [figure_name(name) for name, _ in self._places]
        crowded = axes.get_position().width * PAGE_WIDTH_IN / len(names) < 0.35
        axes.set_xticks(places, names, size=size, rotation=90 * crowded)
        axes.tick_params("x", length=0)
        axes.axhline(1, color="black", linewidth=0.6)
        for criterion, group in zip(
            self._criteria, np.split(np.array(places), len(self._criteria)), strict=True
        ):
            text = f"{criterion:.0%}" if small else f"at {criterion:.0%} correct"
            where: dict[str, Any] = {
                "transform": axes.get_xaxis_transform(),
                "ha": "center",
                "va": "top",
            }
            axes.text(group.mean(), 1, text, size=size, color="0.3", **where)
        axes.set_title(title, loc="left", weight="bold", y=1, pad=3, size=size + small)


def _axes(figure: Figure, top_in: float, height_in: float, column: int = 0, of: int = 1) -> Axes:
    step_in = (PAGE_WIDTH_IN - _LEFT_IN - _RIGHT_IN + 0.12) / of
    left, width = (_LEFT_IN + column * step_in) / PAGE_WIDTH_IN, (step_in - 0.12) / PAGE_WIDTH_IN
    page_in = figure.get_figheight()
    return figure.add_axes((left, 1 - (top_in + height_in) / page_in, width, height_in / page_in))


def _limits(*columns: pd.Series) -> tuple[float, float]:
    """Room for all values and 1, and above them for the criteria's labels."""
    values = np.log(np.concatenate([*columns, [0.8, 1.5]]))
    low, high = values[np.isfinite(values)].min(), values[np.isfinite(values)].max()
    return float(np.exp(low - 0.05 * (high - low))), float(np.exp(high + 0.22 * (high - low)))


def _letter(index: int) -> str:
    return ascii_lowercase[index % 26] * (1 + index // 26)
