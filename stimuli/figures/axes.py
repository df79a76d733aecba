"""How stable each decision image is, and how far the images differ from each other."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lab_common.plotting import new_figure, series_styles, styled
from stimuli.names import figure_name


@styled
def axes_figure(table: pd.DataFrame) -> Figure:
    datasets = list(table.groupby("dataset", sort=False))
    style = series_styles(table["classifier"].unique())
    figure = new_figure(0.3 + len(datasets) * (1.3 + 0.25 * len(style)))
    panels = figure.subplots(len(datasets), 2, squeeze=False)
    for (dataset, rows), (left, right) in zip(datasets, panels, strict=True):
        _stability(left, rows, style)
        _cosines(right, rows)
        left.set_title(f"Stability, {dataset} data")
        right.set_title(f"Cosines between the axes, {dataset} data")
    return figure


def _stability(axes: Axes, rows: pd.DataFrame, style: Mapping[str, tuple[str, str]]) -> None:
    for place, row in enumerate(rows.itertuples()):
        colour, marker = style[row.classifier]
        axes.plot([row.stability_min, row.stability_max], [place, place], color=colour)
        axes.plot(row.stability, place, marker, color=colour)
    axes.set_yticks(range(len(rows)), rows["classifier"].map(figure_name))
    axes.set(xlim=(min(0, rows["stability_min"].min() - 0.02), 1), ylim=(len(rows) - 0.5, -0.5))
    axes.set_xlabel("Cosine between the axes from two halves of the pictures\n(mean and range)")


def _cosines(axes: Axes, rows: pd.DataFrame) -> None:
    cosines = rows["cosine_" + rows["classifier"]].to_numpy()
    axes.imshow(abs(cosines), cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for (y, x), value in np.ndenumerate(cosines):
        colour = "white" if abs(value) > 0.6 else "black"
        axes.text(x, y, f"{value:.2f}", ha="center", va="center", color=colour, size=7)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(range(len(rows)), rows["classifier"].map(figure_name))
    axes.tick_params(length=0)
    is_crowded = len(rows) * max(map(len, rows["classifier"])) > 40
    axes.tick_params("x", labelrotation=90 * is_crowded)
    axes.spines[:].set_visible(False)
