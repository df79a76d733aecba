"""Power against the number of observers, for each number of test blocks."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from lab_common.plotting import new_figure, series_styles, styled


@styled
def power_figure(plan: pd.DataFrame, title: str, goal: float) -> Figure:
    figure = new_figure(3.3)
    panels = figure.subplots(1, 2, sharey=True)
    tests = {"power_pooled": "in these observers", "power_population": "in the population"}
    style = series_styles(map(str, plan.blocks.unique()))
    for axes, (column, name) in zip(panels, tests.items(), strict=True):
        for blocks, rows in plan.groupby("blocks"):
            colour, marker = style[str(blocks)]
            label = f"{blocks} ({rows.hours_each.iloc[0]:.1f} h each)"
            axes.plot(rows.observers, rows[column], color=colour, marker=marker, ms=3, label=label)
        axes.axhline(goal, color="0.6", linestyle=":", linewidth=0.8)
        axes.set(title=f"{title}\n{name}", xlabel="observers", ylim=(0, 1.02))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    panels[0].set_ylabel("power")
    panels[1].legend(title="test blocks", loc="upper left", bbox_to_anchor=(1, 1))
    return figure
