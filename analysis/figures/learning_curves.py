"""Each subject's accuracy, block by block."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from lab_common.plotting import new_figure, series_styles, styled

_PER_PANEL = 8


@styled
def learning_curves(blocks: Mapping[str, pd.DataFrame]) -> Figure:
    """Plot accuracy by block, with open markers for training and filled ones for the test.

    `blocks` maps each subject to their table from `accuracy_by_block`.
    """
    subjects = list(blocks)
    groups = [subjects[i : i + _PER_PANEL] for i in range(0, len(subjects), _PER_PANEL)]
    figure = new_figure(0.7 + 2 * len(groups))
    panels = figure.subplots(len(groups), sharex=True, sharey=True, squeeze=False)[:, 0]
    for axes, group in zip(panels, groups, strict=True):
        for subject, (colour, marker) in series_styles(group).items():
            x, y = np.arange(len(blocks[subject])) + 1, blocks[subject].accuracy.to_numpy()
            test = (blocks[subject].phase == "test").to_numpy()
            style = {"color": colour, "marker": marker, "markersize": 4, "linewidth": 0.8}
            axes.plot(x, y, markerfacecolor="white", label=subject, **style)
            axes.plot(x[test], y[test], linestyle="", **style)
        axes.axhline(0.5, color="0.6", linestyle=":", linewidth=0.8)
        axes.set_ylabel("proportion correct")
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    panels[-1].xaxis.set_major_locator(MaxNLocator(integer=True))
    panels[-1].set_xlabel("block (open: training; filled: test)")
    return figure
