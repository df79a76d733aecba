"""The interaction plot: the mean threshold for each combination of the study's factors."""

from collections.abc import Sequence
from math import ceil

import numpy as np
import pandas as pd
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import NullLocator

from analysis.formatting import factor_title, level_title
from analysis.psychometric.effects import Effects
from lab_common.errors import InputError
from lab_common.plotting import COLOURS, MARKERS, label_log_axis, size_in, text_width_in

_DASHES = ("-", "--", ":", "-.")


def draw_interaction(
    axes: Axes, effects: Effects, criterion: float | None = None, quantity: str = "threshold"
) -> None:
    """Plot the mean threshold for each combination of factors, such as "SVM, inverted".

    Up to two factors are shown as separate lines, one by colour and one by dashes. The other
    factors lie along the x axis.
    """
    options, design = effects.options, effects.design
    criterion = criterion or options.criteria[0]
    if criterion not in options.criteria:
        raise InputError(f"There is no criterion {criterion}. Choose from {options.criteria}.")
    # The first factors in this order go along the x axis. Factors that divide the observers into
    # groups come last, so that a line joins means of the same observers.
    factors = sorted(design.levels, key=lambda f: (f in design.between, -len(design.levels[f])))
    count = max(1, len(factors) - 2)
    along, apart = factors[:count], factors[count:]
    means = effects.means[effects.means.criterion == criterion]
    places, lines = _titles(means, along), _titles(means, apart)
    colours, dashes = (pd.factorize(_titles(means, own))[0] for own in (apart[-1:], apart[:-1]))
    ticks, names = places.unique().tolist(), lines.unique().tolist()

    handles = []
    for number, name in enumerate(names):
        own = (lines == name).to_numpy()
        x = places[own].map(ticks.index) + 0.25 * (number - (len(names) - 1) / 2) / len(names)
        # The x axis may list combinations, such as "SVM upright, SVM inverted, RVM upright, ...".
        # The line is then broken between the SVM's points and the RVM's.
        for _, part in means[own].groupby(_titles(means[own], along[:-1]), sort=False):
            line = _draw_line(axes, x[part.index], part, colours[own][0], dashes[own][0])
        handles.append(line)
    if options.scale == "log":
        _make_logarithmic(axes)
    if apart:
        _add_legend(axes, handles, names)
    is_crowded = size_in(axes)[0] / len(ticks) < 1.3 * text_width_in(", ".join(ticks).split(", "))
    labels = ticks if is_crowded else [tick.replace(", ", "\n") for tick in ticks]
    axes.set_xticks(range(len(ticks)), labels, rotation=90 * is_crowded)
    axes.set_xlim(-0.4, len(ticks) - 0.6)
    axes.set_xlabel(", ".join(map(factor_title, along)))
    answer = "yes" if options.yes_no else "correct"
    axes.set_ylabel(
        f"{quantity} at {100 * criterion:g}% {answer}\n({100 * options.confidence:g}% interval)"
    )


def _titles(means: pd.DataFrame, factors: Sequence[str]) -> pd.Series:
    cells = means[list(factors)].to_numpy(object)
    return pd.Series(
        [", ".join(map(level_title, factors, cell, strict=True)) for cell in cells], means.index
    )


def _draw_line(axes: Axes, x: pd.Series, means: pd.DataFrame, hue: int, dashes: int) -> Line2D:
    """Draw one line of means with their intervals.

    A mean that is known only to lie above or below some limit is drawn as an arrowhead there.
    """
    colour, known = COLOURS[hue % len(COLOURS)], means.threshold.notna()
    axes.vlines(x[known], means.ci_low[known], means.ci_high[known], colour, linewidth=1)
    for status, limit, head in ("above_range", "ci_low", "^"), ("below_range", "ci_high", "v"):
        bounds = means.status == status
        axes.plot(x[bounds], means[limit][bounds], head, color=colour, markerfacecolor="none")
    (line,) = axes.plot(
        x,
        means.threshold,
        color=colour,
        linestyle=_DASHES[dashes % len(_DASHES)],
        linewidth=1.1,
        marker=MARKERS[hue % len(MARKERS)],
        markersize=4.5,
        markerfacecolor="white" if dashes % 2 else colour,
    )
    return line


def _make_logarithmic(axes: Axes) -> None:
    axes.set_yscale("log")
    axes.autoscale_view()
    low, high = axes.get_ylim()
    # The axis spans at least a factor of 1.3 each way, so that tiny differences do not look large.
    middle, reach = np.sqrt(low * high), max(np.sqrt(high / low), 1.3)
    axes.set_ylim(middle / reach, middle * reach)
    label_log_axis(axes.yaxis, (1, 1.5, 2, 3, 4, 5, 7) if reach < 2.5 else (1, 2, 5))
    axes.yaxis.set_minor_locator(NullLocator())


def _add_legend(axes: Axes, handles: Sequence[Line2D], names: Sequence[str]) -> None:
    """Add a legend, and extend the y axis by its height so that it hides no data."""
    width_in, height_in = size_in(axes)
    fitting = int(width_in // (0.83 * text_width_in(names) + 0.04 * rcParams["font.size"]))
    columns = int(np.clip(fitting, 1, len(names) if len(names) < 4 else ceil(len(names) / 2)))
    axes.legend(
        handles,
        names,
        loc="upper left",
        ncols=columns,
        frameon=False,
        fontsize="small",
        columnspacing=0.8,
        handletextpad=0.4,
        borderaxespad=0.1,
    )
    legend_in = (ceil(len(names) / columns) + 0.5) * rcParams["font.size"] / 58
    share = min(legend_in / height_in, 0.6)
    top = (axes.transAxes + axes.transData.inverted()).transform((0, 1 / (1 - share)))[1]
    axes.set_ylim(axes.get_ylim()[0], top)
