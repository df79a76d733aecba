"""The panels of Figure 3. Each draws on the axes that it is given, in the present font size."""

from collections.abc import Sequence
from functools import cached_property
from itertools import cycle
from math import ceil

import numpy as np
import pandas as pd
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from analysis.figures.bars import Bars, SeriesStyle, y_limits
from analysis.formatting import level_title
from analysis.psychometric import Fit
from analysis.thresholds import Discriminations
from experiment.study.conditions import Condition, in_paper_order
from lab_common.arrays import Floats
from lab_common.errors import InputError
from lab_common.plotting import label_log_axis, series_styles, size_in, text_width_in

# Data with more than _MAX_POINTS levels are binned into about _ADAPTIVE_POINTS points.
_MAX_POINTS, _ADAPTIVE_POINTS = 12, 6
_HATCHES = ("", "////", "....", "xxxx", "\\\\\\\\", "----", "++++", "||||")
_LEVEL = "λ, the length of the normalised decision image λ W / ‖W‖"


class Panels:
    def __init__(
        self, found: Discriminations, confidence: float, criterion: float | None = None
    ) -> None:
        """If a `criterion` is given, bars are drawn only for the thresholds at that criterion."""
        self.found, self._confidence = found, confidence
        names = found.thresholds.condition.unique()
        self._looks = _looks(in_paper_order(map(Condition.named, names)))
        self._criteria = sorted(set(found.thresholds.criterion))
        if criterion is not None:
            if criterion not in self._criteria:
                raise InputError(
                    f"There is no criterion {criterion}. Choose from {self._criteria}."
                )
            self._criteria = [criterion]
        self._pooled = found.pooled[found.pooled.criterion.isin(self._criteria)]

    def presentations_shown(self, subject: str) -> list[str]:
        """The ways in which faces were shown to a subject, such as "inverted, eyes".

        The paper's way, with whole upright faces, is the empty string.
        """
        return list(
            dict.fromkeys(_presentation(Condition.named(name)) for name in self.found.fits[subject])
        )

    def functions(self, axes: Axes, subject: str, showing: str | None = None) -> None:
        """Draw one observer's data and fitted psychometric functions.

        `showing` picks one of the `presentations_shown`. By default, all are drawn.
        """
        fits, thresholds = self.found.fits[subject], self.found.thresholds
        names = [n for n in fits if showing in (None, _presentation(Condition.named(n)))]
        style, handles = {name: self._looks[name][:2] for name in names}, []
        if showing is None and len(self.presentations_shown(subject)) > 1:
            # Colour usually shows the decision image. Here one panel may hold the same image shown
            # in two ways, such as upright and inverted, so each condition needs its own colour.
            style = series_styles(names)
        for i, name in enumerate(names):
            condition, fit = Condition.named(name), fits[name]
            handles.append(_draw_function(axes, fit, *style[name]))
            own = thresholds[(thresholds.subject == subject) & (thresholds.condition == name)]
            # The intervals are offset vertically, so that they do not hide each other.
            lift = 0.006 * (i - (len(names) - 1) / 2)
            _draw_intervals(axes, own, lift, style[name][0])
            label = (condition if showing is None else _axis(condition)).title
            status = "" if fit.status == "ok" else f" ({fit.status.replace('_', ' ')})"
            handles[-1].set_label(label + status)
        for height in (0.5, *self._criteria):
            axes.axhline(height, color="0.85", linewidth=0.6, zorder=0)
        tested = np.concatenate([fit.data.level for fit in fits.values()])
        lowest = min(0.45, *(_binned(fit)[1].min() - 0.04 for fit in fits.values()))
        axes.set(xscale="log", xlim=(tested.min() / 1.25, tested.max() * 1.25), ylim=(lowest, 1.03))
        width = size_in(axes)[0] / text_width_in([_LEVEL])
        label_log_axis(axes.xaxis, (1, 2, 5) if width > 0.7 else (1, 3))
        axes.set(xlabel=_LEVEL if width > 1.2 else "λ", ylabel="proportion correct")
        axes.legend(
            handles=handles,
            loc="best" if showing is None else "upper left",
            ncols=ceil(len(handles) / 8),
            frameon=False,
            fontsize="medium" if width > 1.2 else "small",
        )

    def elevations(self, axes: Axes, subject: str) -> None:
        """Draw one observer's threshold elevations, on a scale that all observers share."""
        rows = self.observers
        self.bars.frame(axes, y_limits(rows.value, rows.low, rows.high))
        self.bars.bars(axes, rows[rows.subject == subject])
        axes.set_ylabel(self._elevation_label)

    def pooled(self, axes: Axes) -> None:
        """Draw the pooled threshold elevations, with each observer's as a dot.

        The intervals are for the population or, in a study of one observer, for that observer.
        """
        rows, observers = self._pooled_rows, self._in_groups(self.observers)
        bounds = observers[observers.value.isna()]
        limits = y_limits(rows.value, rows.low, rows.high, observers.value, bounds.low, bounds.high)
        self.pooled_bars.frame(axes, limits)
        self.pooled_bars.bars(axes, rows, f"{self._confidence:.0%} interval")
        self.pooled_bars.observers(axes, observers)
        axes.set_ylabel(self._elevation_label)
        axes.legend(
            loc="upper left",
            bbox_to_anchor=(0, 0.93),
            ncols=3,
            frameon=False,
            fontsize="small",
            columnspacing=0.8,
            handlelength=1,
            handletextpad=0.4,
            borderaxespad=0.1,
        )

    @cached_property
    def observers(self) -> pd.DataFrame:
        """Each observer's elevations, under the column names that `Bars` expects."""
        thresholds = self.found.thresholds
        own = thresholds[thresholds.condition.isin(self.found.pooled.condition)]
        return _as_bars(own[own.criterion.isin(self._criteria)], "elevation_ci")

    @cached_property
    def bars(self) -> Bars:
        return self._bars_of(_as_bars(self.found.pooled, "ci"))

    @cached_property
    def pooled_bars(self) -> Bars:
        return self._bars_of(self._pooled_rows)

    @cached_property
    def _pooled_rows(self) -> pd.DataFrame:
        interval = "within_ci" if len(self.found.fits) == 1 else "ci"
        return self._in_groups(_as_bars(self._pooled, interval))

    def _in_groups(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Add the observers' group to each row's title, so that each group gets its own bars."""
        for factor in self.found.groups:
            levels = [level_title(factor, level) for level in rows[factor]]
            rows = rows.assign(title=[f"{a}, {b}" for a, b in zip(rows.title, levels, strict=True)])
        return rows

    def _bars_of(self, rows: pd.DataFrame) -> Bars:
        named = zip(rows.title, rows.condition, strict=True)
        return Bars({title: self._looks[name] for title, name in named}, self._criteria)

    @property
    def _elevation_label(self) -> str:
        first, *others = map(Condition.named, self.found.pooled.reference.unique())
        reference = f"{Condition(first.classifier).title} shown alike" if others else first.title
        return f"threshold elevation\nre. {reference}"


def _axis(condition: Condition) -> Condition:
    return Condition(condition.classifier, condition.dataset)


def _presentation(condition: Condition) -> str:
    """How a condition was presented, as in "inverted, eyes". It is "" if as in the paper."""
    return condition._replace(classifier="", dataset="").name.removeprefix(", ")


def _looks(conditions: Sequence[Condition]) -> dict[str, SeriesStyle]:
    """Each condition's style, by its name.

    Colour and marker stand for the decision image, and hatching for how it was shown, such as
    inverted.
    """
    of_axis = series_styles(axis.name for axis in in_paper_order(map(_axis, conditions)))
    hatches = dict(zip(dict.fromkeys(map(_presentation, conditions)), cycle(_HATCHES)))
    return {
        c.name: SeriesStyle(*of_axis[_axis(c).name], hatches[_presentation(c)]) for c in conditions
    }


def _as_bars(table: pd.DataFrame, interval: str) -> pd.DataFrame:
    titles = [Condition.named(name).title for name in table.condition]
    limits = {end: table[f"{interval}_{end}"] for end in ("low", "high")}
    return table.assign(title=titles, value=table.elevation, **limits)


def _draw_function(axes: Axes, fit: Fit, colour: str, marker: str) -> Line2D:
    level, proportion, n = _binned(fit)
    area = np.clip(2.5 * rcParams["font.size"] * n / n.max(), 3, None)
    axes.scatter(level, proportion, area, colour, marker=marker, linewidths=0, alpha=0.85)
    smooth = np.geomspace(fit.data.level.min(), fit.data.level.max(), 200)
    (line,) = axes.plot(smooth, fit.predict(smooth), color=colour, linewidth=1.1)
    line.set(marker=marker, markersize=4, markevery=[])  # the marker shows only in the legend
    return line


def _draw_intervals(axes: Axes, thresholds: pd.DataFrame, lift: float, colour: str) -> None:
    for criterion, low, high in thresholds[["criterion", "ci_low", "ci_high"]].to_numpy():
        if high == np.inf:
            axes.plot(low, criterion + lift, ">", color=colour, markerfacecolor="white", ms=4)
        elif low == 0:
            axes.plot(high, criterion + lift, "<", color=colour, markerfacecolor="white", ms=4)
        else:
            axes.plot([low, high], [criterion + lift] * 2, "|-", color=colour, lw=1.2, ms=3)


def _binned(fit: Fit) -> tuple[Floats, Floats, Floats]:
    """The points to plot: their levels, proportions correct and numbers of trials in all blocks."""
    x, k, n = np.log(fit.data.level), fit.data.n_correct, fit.data.n_trials
    levels, bins = np.unique(x, return_inverse=True)
    # With too many levels to plot singly, merge neighbours into points of about equally many
    # trials. The highest level keeps a point of its own.
    if len(levels) > _MAX_POINTS:
        each = np.bincount(bins, n)
        group = (np.cumsum(each) - each / 2) * _ADAPTIVE_POINTS // each.sum()
        group[-1] = _ADAPTIVE_POINTS
        bins = np.unique(group, return_inverse=True)[1][bins]
    totals = np.bincount(bins, n).astype(float)
    return np.exp(np.bincount(bins, x * n) / totals), np.bincount(bins, k) / totals, totals
