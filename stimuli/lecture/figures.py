"""Figures of two demonstrations: recalling faces from a memory, and recognising a turned object."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lab_common.arrays import Floats
from lab_common.plotting import COLOURS, label_log_axis, new_figure, styled
from stimuli.faces.face_set import BACKGROUND
from stimuli.figures.strips import Strip, draw_strips
from stimuli.lecture.memory import Recall
from stimuli.lecture.views import (
    CRITERION,
    STORED_DEG,
    Rotation,
    radial_unit,
    sigmoid_unit,
)

_BLACK, _BLUE, _ORANGE = COLOURS[:3]
_GREY = "#999999"
_PICTURED_DEG = range(-120, 121, 30)
_CURVE_IN = 2.2


@styled
def draw_memory(found: Recall) -> Figure:
    def shown(image: Floats) -> Floats:
        return np.clip(BACKGROUND + image * found.pattern.std() / image.std(), 0, 1)

    table, examples = found.table, found.examples
    captions = ["the key", *(f"{load} stored" for load in table.stored)]
    strips = [
        Strip("Convolution", [shown(i) for i in (found.key, *examples["convolution"])], captions),
        Strip("Pseudo-\ninverse", [shown(i) for i in (found.key, *examples["pseudo_inverse"])]),
    ]
    note = "One synthetic face, recalled from its key. All pictures have the face's RMS contrast."
    figure = draw_strips(strips, note, below_in=_CURVE_IN)

    height_in = figure.get_figheight()
    axes = figure.add_axes((0.25, 0.45 / height_in, 0.5, (_CURVE_IN - 0.4) / height_in))
    axes.plot(table.stored, table.pseudo_inverse, "s-", color=_ORANGE, label="pseudo-inverse")
    axes.plot(table.stored, table.convolution, "o", color=_BLUE, label="convolution")
    axes.plot(table.stored, table.theory, color=_BLACK, lw=1, label="theory, 1/√N")
    axes.set(xscale="log", ylim=(0, 1.05), xlabel="Faces stored, N")
    axes.set_ylabel("Cosine with the stored face")
    label_log_axis(axes.xaxis)
    axes.legend(loc="lower left")
    return figure


@styled
def draw_views(found: Rotation) -> Figure:
    figure = new_figure(7)
    panels = figure.subplot_mosaic("AAAAAA;BBBCCC;DDEEFF", height_ratios=(1.25, 1, 0.9))
    _wires(panels["A"], found)
    _tuning(panels["B"], found.table)
    _look_up(panels["C"], found.table)
    _between_and_beyond(panels["D"], found.table)
    _analysis(panels["E"], found.table)
    _sigmoid(panels["F"], found)
    return figure


def _wires(axes: Axes, found: Rotation) -> None:
    at = np.flatnonzero(found.table.angle_deg.isin(_PICTURED_DEG))
    rows = {
        "The object\n(stored in blue)": found.views[at],
        "Drawn from\nthe angle alone": found.drawn[at],
        "Distractors": found.distractors[: len(at), 0],
    }
    cell = 2.1 * max(abs(views).max() for views in rows.values())
    for row, views in enumerate(rows.values()):
        for column, (angle, view) in enumerate(zip(_PICTURED_DEG, views, strict=True)):
            x, y = view.reshape(-1, 2).T / cell
            colour = _BLUE if row == 0 and angle in STORED_DEG else _BLACK
            axes.plot(column + x, y - row, ".-", color=colour, lw=1.2, ms=3)
    axes.set_xticks(range(len(at)), [f"{angle}°" for angle in _PICTURED_DEG])
    axes.set_yticks([0, -1, -2], list(rows))
    axes.set(aspect="equal", frame_on=False, xlim=(-0.5, len(at) - 0.5), ylim=(-2.5, 0.5))
    axes.tick_params(length=0, labeltop=True, labelbottom=False)


def _tuning(axes: Axes, table: pd.DataFrame) -> None:
    units = axes.plot(table.angle_deg, table.filter(like="unit_"), color=_BLUE, lw=0.8)
    units[0].set_label("units")
    axes.plot(table.angle_deg, table.response, color=_BLACK, label="sum")
    axes.plot(table.angle_deg, table.best_distractor, color=_ORANGE, label="best distractor")
    _over_angles(axes, "Gaussian units on three stored views")
    axes.legend(loc="upper center", ncols=3, handlelength=1, columnspacing=1, borderaxespad=0)


def _look_up(axes: Axes, table: pd.DataFrame) -> None:
    axes.plot(table.angle_deg, table.narrow_response, color=_BLACK)
    _over_angles(axes, "Narrow Gaussians: a look-up table")


def _over_angles(axes: Axes, title: str) -> None:
    axes.axhline(CRITERION, color=_GREY, lw=0.8, ls=":")
    axes.text(-175, CRITERION + 0.02, "criterion", color="#555555", size=7)
    axes.set(title=title, xlabel="View angle (°)", ylabel="Response")
    axes.set(xlim=(-180, 180), xticks=range(-180, 181, 60), ylim=(-0.03, 1.2))


def _between_and_beyond(axes: Axes, table: pd.DataFrame) -> None:
    near = table[table.from_stored_deg <= np.diff(STORED_DEG).min() / 2]
    for view, style in ("between", "-"), ("beyond", "--"):
        means = near[near.view.isin([view, "stored"])].groupby("from_stored_deg").response.mean()
        axes.plot(means, style, color=_BLACK, label=view)
    axes.set(title="Between beats beyond", ylim=(0, 1.2), ylabel="Mean response")
    axes.set_xlabel("From a stored view (°)")
    axes.legend(loc="lower left")


def _analysis(axes: Axes, table: pd.DataFrame) -> None:
    stored = table[table.view == "stored"]
    axes.axline((0, 0), slope=1, color=_GREY, lw=0.8, ls=":")
    axes.plot(table.angle_deg, table.estimated_angle_deg, color=_BLACK)
    axes.plot(stored.angle_deg, stored.estimated_angle_deg, "o", color=_BLUE, ms=4)
    axes.set(title="From a picture to its angle", xlabel="View angle (°)", ylabel="Estimate (°)")
    ticks = range(-120, 121, 60)
    axes.set(xlim=(-120, 120), ylim=(-120, 120), xticks=ticks, yticks=ticks)


def _sigmoid(axes: Axes, found: Rotation) -> None:
    """Show that a model neuron which sums its inputs can act as a detector of one view.

    Its response is plotted against the distance between the input and its weights. For inputs of
    length 1, the points fall on one curve. The weights are the object's front view, scaled up, and
    the inputs are views of every object.
    """
    views = np.vstack([found.views[::6], *found.distractors[:, ::60]])
    normalised = views / np.linalg.norm(views, axis=1, keepdims=True)
    front = found.views[len(found.views) // 2]
    weights, threshold = 3 * front / np.linalg.norm(front), 0.5
    scaled = normalised * np.resize([0.2, 1.5, 1.8, 2.1], (len(views), 1))
    for inputs, colour, label in (scaled, _GREY, "other x"), (normalised, _BLUE, "‖x‖ = 1"):
        distances = np.linalg.norm(inputs - weights, axis=1)
        responses = sigmoid_unit(inputs, weights, threshold)
        axes.plot(distances, responses, ".", color=colour, ms=3, label=label)
    span = np.linspace(*axes.get_xlim())
    axes.plot(span, radial_unit(span, weights, threshold), color=_BLACK, lw=0.7, label="radial")
    axes.set(title="A sigmoid unit is radial", xlabel="Distance from its weights")
    axes.set(ylabel="Response", ylim=(-0.03, 1.45), yticks=(0, 0.5, 1))
    axes.legend(loc="upper right", ncols=2, handlelength=1, columnspacing=1, borderaxespad=0)
