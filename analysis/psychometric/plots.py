"""The diagnostic figure of one fitted psychometric function."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator

from analysis.psychometric.result import Fit
from lab_common.plotting import COLOURS, label_log_axis, mark_simulated, new_figure, styled
from lab_common.psychometric.curve import to_axis, to_level

_BLUE, _RED, _GREY = COLOURS[1], COLOURS[5], COLOURS[8]


@styled
def draw_diagnostics(fit: Fit, title: str, *, simulated: bool = False) -> Figure:
    """Draw a figure by which to judge whether a fit describes its data.

    The first panel shows the data, the fitted function and its thresholds. The other two show the
    deviance residuals against the predicted proportion, where a trend suggests the wrong shape, and
    against the order of testing, where a trend suggests learning or fatigue. If no function could
    be fitted, the fit's status replaces those two.

    Args:
        fit: The fit to draw.
        title: The figure's heading, of which the first 75 characters are shown.
        simulated: Whether to mark the figure as showing simulated observers.

    Returns:
        A Matplotlib `Figure`, which a notebook displays and `savefig` saves.
    """
    # The panels are placed by hand, as Matplotlib's automatic layout would take most of the time.
    figure = new_figure(2.7, auto=False)
    if simulated:
        mark_simulated(figure)
    figure.text(0.075, 0.85, title[:75], weight="bold")
    axes = figure.add_axes((0.075, 0.15, 0.39, 0.6))
    draw_function(axes, fit)
    axes.xaxis.set_label_coords(0.5, -0.15)
    axes.yaxis.set_label_coords(-0.12, 0.5)
    if fit.curve is None:
        figure.text(0.55, 0.45, f"No function can be fitted: {fit.status}", color=_RED)
        return figure

    deviance = _test_label("deviance", fit.deviance, fit.p_deviance)
    axes.set_title(f"{deviance}; lapse {fit.lapse:.3f}", y=1)
    if fit.outliers.any():
        figure.text(0.99, 0.85, "× jackknife outlier", color=_RED, ha="right")
    data, residuals = fit.data, fit.residuals
    psi = fit.predict(data.level)
    reach = np.maximum(3, 1.15 * abs(residuals).max())
    for left, x, label, test in (
        (0.55, psi, "Predicted proportion", _test_label("r_pd", fit.r_pd, fit.p_r_pd)),
        (0.78, data.block + 1, "Block, in order", _test_label("r_kd", fit.r_kd, fit.p_r_kd)),
    ):
        axes = figure.add_axes((left, 0.15, 0.2, 0.6), xlabel=label, ylim=(-reach, reach))
        axes.axhline(0, color=_GREY, linewidth=0.6)
        axes.plot(x, residuals, "o", color=_BLUE, markersize=2.5)
        axes.plot(x[fit.outliers], residuals[fit.outliers], "x", color=_RED)
        axes.set_title(test, y=1)
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=x is not psi, min_n_ticks=1))
        axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
        # The labels are placed by hand, as Matplotlib is slow to measure the ticks and avoid them.
        axes.xaxis.set_label_coords(0.5, -0.15)
        axes.yaxis.set_label_coords(-0.17, 0.5)
    figure.axes[1].set_ylabel("Deviance residual")
    figure.axes[2].yaxis.set_visible(False)
    return figure


def _test_label(name: str, value: float, p: float) -> str:
    return "" if np.isnan(value) else f"{name} {value:.2f}, p = {max(p, 0.001):.3f}"


def draw_function(axes: Axes, fit: Fit) -> None:
    data, options = fit.data, fit.options
    axes.set(xlabel="Level", ylabel="Proportion yes" if options.yes_no else "Proportion correct")
    axes.axhline(options.chance, color=_GREY, linewidth=0.6, linestyle=":")
    x = to_axis(data.level, options)
    shown = np.isfinite(x)  # a log axis has no place for level 0
    if not shown.any():
        return
    level, k, n = data.level[shown], data.n_correct[shown], data.n_trials[shown]
    levels, of_row = np.unique(level, return_inverse=True)
    totals = np.bincount(of_row, n)
    if levels.size < level.size:
        axes.plot(level, k / n, "o", color=_GREY, markersize=2.5, markeredgewidth=0, zorder=0)
    axes.scatter(levels, np.bincount(of_row, k) / totals, 22 * totals / totals.max(), _BLUE)
    if fit.outliers.any():
        outliers = fit.outliers[shown]
        axes.plot(level[outliers], (k / n)[outliers], "x", color=_RED)
    smooth = to_level(np.linspace(x[shown][0], x[shown][-1], 200), options)
    axes.plot(smooth, fit.predict(smooth), "k", linewidth=1)

    notes = []
    for criterion, (value, low, high) in fit.thresholds.items():
        status = fit.status_at(criterion)
        found = f"{value:.3g} [{low:.3g}, {high:.3g}]" if status == "ok" else status
        notes.append(f"{100 * criterion:g}%: {found}")
        axes.plot([low, high], [criterion] * 2, "k|-", linewidth=1, markersize=4, scalex=False)
    if fit.curve is not None:
        x_text, side = (0.99, "right") if options.sign > 0 else (0.02, "left")
        text = axes.text(
            x_text, 0.03, "\n".join(notes), ha=side, va="bottom", transform=axes.transAxes
        )
        text.set_bbox({"facecolor": "white", "linewidth": 0, "pad": 1, "alpha": 0.8})
    axes.set_ylim(min((k / n).min(), options.chance) - 0.08, 1.03)
    if options.scale == "log":
        axes.set_xscale("log")
        decades = np.log10(levels[-1] / levels[0])
        label_log_axis(
            axes.xaxis, range(1, 10) if decades < 0.7 else (1, 2, 5)[: 3 if decades < 3 else 1]
        )
        axes.xaxis.set_minor_locator(NullLocator())
