"""A figure of whether people find the same faces easy as each classifier does."""

import pandas as pd
from matplotlib.figure import Figure

from lab_common.plotting import new_figure, series_styles, styled
from stimuli.names import figure_name

_TITLES = {"error_rate": "error rate", "rt": "response time", "confidence": "confidence"}


@styled
def people_and_machines(correlations: pd.DataFrame, confidence: float) -> Figure:
    names, datasets = list(correlations.classifier.unique()), list(correlations.dataset.unique())
    figure = new_figure(2.9)
    panels = dict(zip(_TITLES, figure.subplots(1, len(_TITLES), sharey=True), strict=True))
    for i, (dataset, (colour, marker)) in enumerate(series_styles(datasets).items()):
        for measure, rows in correlations[correlations.dataset == dataset].groupby("measure"):
            panels[measure].errorbar(
                rows.classifier.map(names.index) + 0.25 * (i - (len(datasets) - 1) / 2),
                rows.rho,
                (rows.rho - rows.ci_low, rows.ci_high - rows.rho),
                fmt=marker,
                color=colour,
                markersize=4,
                linewidth=1,
                label=f"trained on {dataset} data",
            )
    for measure, axes in panels.items():
        axes.axhline(0, color="0.6", linewidth=0.8)
        rotation = 90 if len(names) > 5 else 0
        axes.set_xticks(range(len(names)), map(figure_name, names), rotation=rotation)
        axes.set(title=_TITLES[measure], xlim=(-0.6, len(names) - 0.4), ylim=(-1, 1))
    first = panels["error_rate"]
    first.set_ylabel(
        f"rank correlation with distance from\nthe hyperplane ({confidence:.0%} interval)"
    )
    first.legend(loc="upper left")
    return figure
