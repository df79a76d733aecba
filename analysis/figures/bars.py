"""Panels of threshold ratios, as bars that rise from 1 on a log axis."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator

from lab_common.arrays import Floats
from lab_common.plotting import size_in, text_width_in

_TICKS = (0.7, 1.4, 3, 6, *2.0 ** np.arange(-8, 9))
_ARROW = 0.12  # an arrow's length, as a fraction of the panel's height


class SeriesStyle(NamedTuple):
    colour: str
    marker: str
    hatch: str


class Bars:
    """A bar chart with a group of bars for each criterion, and a bar for each condition.

    The methods take rows with the columns `title, criterion, value, low, high`. If a ratio is known
    only to lie above or below some limit, its `value` is NaN.
    """

    def __init__(self, styles: Mapping[str, SeriesStyle], criteria: Sequence[float]) -> None:
        """`styles` maps each bar's title to its colour, marker and hatching, from left to right."""
        self._criteria, self._styles = criteria, styles
        self._titles = list(styles) * len(criteria)
        self._places = {
            (title, criterion): i + group * (len(styles) + 0.6)
            for group, criterion in enumerate(criteria)
            for i, title in enumerate(styles)
        }

    def label_height_in(self, width_in: float) -> float:
        """The height, in inches, that the conditions' names need below a panel of this width."""
        if self._is_crowded(width_in):
            return 0.1 + text_width_in(self._titles)
        lines = max(title.count(",") + 1 for title in self._titles)
        return 0.1 + lines * rcParams["font.size"] / 60

    def _is_crowded(self, width_in: float) -> bool:
        words = [word for title in self._titles for word in title.split(", ")]
        return width_in / (len(self._titles) + 1) < text_width_in(words) + 0.03

    def _x(self, rows: pd.DataFrame) -> Floats:
        keys = zip(rows.title, rows.criterion, strict=True)
        return np.array([self._places[key] for key in keys])

    def bars(self, axes: Axes, rows: pd.DataFrame, label: str = "") -> None:
        """Draw the bars and their intervals. Call `frame` first.

        A ratio that is known only to lie above or below some limit is drawn as an arrow from that
        limit.
        """
        estimated = rows.dropna(subset="value")
        x = self._x(estimated)
        drawn = set(x)
        if styles := [self._styles[name] for name in estimated.title]:
            # Intervals would not show on a black bar.
            colours = [style.colour.replace("#000000", "#aaaaaa") for style in styles]
            fill: dict[str, Any] = {
                "color": colours,
                "hatch": [style.hatch for style in styles],
            }
            axes.bar(x, estimated.value - 1, 0.75, 1, alpha=0.8, edgecolor="white", lw=0, **fill)
            axes.vlines(x, estimated.low, estimated.high, "black", linewidth=1, label=label)
        for sign, bounds, limits in _bounds(rows):
            x, colours = self._x(bounds), [self._styles[name].colour for name in bounds.title]
            axes.hlines(limits, x - 0.375, x + 0.375, colours, linewidth=2)
            _arrows(axes, x, limits, sign, "black", 1)
            drawn |= set(x)
        for place in set(self._places.values()) - drawn:
            axes.text(place, 1, " no fit", rotation=90, ha="center", va="bottom", size="small")

    def observers(self, axes: Axes, rows: pd.DataFrame) -> None:
        """Draw each observer's ratio of two thresholds, such as an elevation, as a dot.

        If a threshold lay beyond the tested levels, the ratio is known only to be above or below
        some number. An arrowhead is then drawn at that number.
        """
        dots: dict[str, Any] = {"color": "black", "mfc": "white", "mew": 0.5, "linestyle": ""}
        axes.plot(self._x(rows) - 0.2, rows.value, marker="o", ms=2.5, label="observer", **dots)
        label = "their bound"
        for sign, bounds, limits in _bounds(rows):
            axes.plot(
                self._x(bounds) - 0.2, limits, marker=_head(sign), ms=3.5, label=label, **dots
            )
            label = ""

    def frame(self, axes: Axes, limits: tuple[float, float]) -> None:
        """Set up the scales, ticks and labels. `limits` is the range of the y axis."""
        places = list(self._places.values())
        axes.set(yscale="log", xlim=(-0.7, places[-1] + 0.7), ylim=limits)
        width_in, height_in = size_in(axes)
        ticks = sorted(tick for tick in _TICKS if limits[0] <= tick <= limits[1])
        # If the ticks are crowded, keep only the powers of 2, and if need be only those of 4.
        for factor in (1, 2):
            if len(ticks) > 40 * height_in / rcParams["font.size"] + 1:
                ticks = [tick for tick in ticks if np.log2(tick) % factor == 0]
        axes.set_yticks(ticks, [f"{tick:.3g}" for tick in ticks])
        axes.yaxis.set_minor_locator(NullLocator())
        if self._is_crowded(width_in):
            axes.set_xticks(places, self._titles, rotation=90)
        else:
            axes.set_xticks(places, [title.replace(", ", "\n") for title in self._titles])
        axes.tick_params("x", length=0)
        axes.axhline(1, color="black", linewidth=0.6)
        top = axes.get_xaxis_transform()
        groups = np.split(np.array(places), len(self._criteria))
        for criterion, group in zip(self._criteria, groups, strict=True):
            text = f"at {criterion:.0%} correct"
            if width_in / len(groups) < 1.2 * text_width_in([text]):
                text = f"{criterion:.0%}"
            axes.text(group.mean(), 0.99, text, c="0.3", ha="center", va="top", transform=top)


def y_limits(*columns: pd.Series) -> tuple[float, float]:
    """Limits for the y axis that include 1 and all finite values, with room above for labels."""
    values = np.concatenate([*columns, [0.8, 1.5]])
    logs = np.log(values[np.isfinite(values) & (values > 0)])
    low, high = logs.min() - 0.08 * np.ptp(logs), logs.max() + 0.3 * np.ptp(logs)
    return float(np.exp(low)), float(np.exp(high))


def _bounds(rows: pd.DataFrame) -> list[tuple[int, pd.DataFrame, pd.Series]]:
    """The ratios known only to lie above or below a limit, as (direction, rows, their limits).

    The direction is +1 for "above", whose arrows point up, and -1 for "below".
    """
    open_ended = rows[rows.value.isna()]
    above, below = open_ended[open_ended.high == np.inf], open_ended[open_ended.low == 0]
    return [kind for kind in ((1, above, above.low), (-1, below, below.high)) if len(kind[1])]


def _arrows(axes: Axes, x: Floats, limits: pd.Series, sign: int, colour: str, width: float) -> None:
    bottom, top = axes.get_ylim()
    tips = limits * (top / bottom) ** (sign * _ARROW)
    axes.vlines(x, limits, tips, colour, linewidth=width)
    axes.plot(x, tips, _head(sign), color=colour, markersize=2 + width)


def _head(sign: int) -> str:
    return "^" if sign > 0 else "v"
