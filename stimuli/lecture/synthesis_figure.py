"""A figure of how faces change with an attribute such as age, beside how they change on an axis.

The first is a curved path, learnt by an RBF network. The second is a straight line.
"""

from collections.abc import Iterable

import numpy as np
from matplotlib.figure import Figure

from lab_common.arrays import Bools, Floats
from lab_common.plotting import COLOURS, styled
from stimuli.figures.strips import Strip, draw_strips
from stimuli.learners.pca import FaceSpace
from stimuli.lecture.synthesis import Attribute, analyse, synthesise

# How many faces are shown in a row, and how many steps of the plotted curve lie between two of
# them.
_SHOWN, _STRIDE = 7, 10
_PLOTS_IN = 2.7


@styled
def synthesis_figure(
    space: FaceSpace, attribute: Attribute, normal: Floats, axis: str, folds: Iterable[Bools]
) -> Figure:
    """Draw the RBF network's faces for a range of the attribute, above those along an axis.

    `normal` is the straight axis, as one weight per face, and `axis` is its name.
    """
    known, name = attribute.values[attribute.known], attribute.name
    wanted = _spanning(known, (_SHOWN - 1) * _STRIDE + 1)
    decimals = max(0, 1 - int(np.floor(np.log10(known.std()))))
    path = synthesise(space, attribute, wanted)
    faces = space.gram @ np.transpose([normal, _widest_departure(path, normal, space)])
    curve = path @ faces
    levels = _spanning(faces[:, 0], _SHOWN)
    curved, straight = space.mean_face + space.combine(
        np.array([path[::_STRIDE], np.outer(levels, normal)])
    )
    captions = [f"{value:.{decimals}f}" for value in wanted[::_STRIDE]]
    strips = [
        Strip("RBF\nsynthesis", list(curved), captions),
        Strip(f"{axis}\naxis", list(straight), [f"λ = {level:.2f}" for level in levels]),
    ]
    note = f"Above, the network's face for each value of {name}. Each row spans 95% of the faces."
    figure = draw_strips(strips, note, below_in=_PLOTS_IN)
    top = (_PLOTS_IN - 0.1) / figure.get_figheight()
    box = {"left": 0.12, "right": 0.98, "bottom": 0.09, "top": top, "wspace": 0.3}
    left, right = figure.subplots(1, 2, gridspec_kw=box)

    estimates = analyse(space, attribute, folds)[attribute.known]
    explained = 1 - np.mean((estimates - known) ** 2) / known.var()
    left.axline((known.mean(), known.mean()), slope=1, color="0.7", linewidth=0.8)
    left.plot(known, estimates, ".", color=COLOURS[1], markersize=4, rasterized=True)
    left.set(xlabel=name, ylabel=f"{name}, estimated for a held-out face")
    left.set_title(f"Analysis: cross-validated R² = {explained:.2f}")

    right.plot(*faces.T, ".", color="0.75", markersize=3, label="faces", rasterized=True)
    right.plot(levels, 0 * levels, "s-", color=COLOURS[0], markersize=3, label=f"{axis} axis")
    right.plot(*curve.T, "o-", color=COLOURS[1], markersize=3, markevery=_STRIDE, label="path")
    for at in (0, -1):
        right.annotate(captions[at], curve[at], (5, -7), textcoords="offset points", c=COLOURS[1])
    right.set(xlabel="λ", ylabel="The path's main direction off the axis", title="Synthesis")
    right.legend(ncols=3, loc="upper center", columnspacing=1, handlelength=1.5)
    right.margins(0.08, 0.2)
    return figure


def _spanning(values: Floats, count: int) -> Floats:
    """Even steps across the central 95% of the values."""
    low, high = np.percentile(values, [2.5, 97.5])
    return np.linspace(low, high, count)


def _widest_departure(path: Floats, normal: Floats, space: FaceSpace) -> Floats:
    """The direction in which a curved series of faces strays most from the straight axis `normal`.

    It has length 1, is at right angles to that axis, and is given as one weight per face.
    """
    off_axis = path - np.outer(path @ space.gram @ normal, normal)
    squares, mixtures = np.linalg.eigh(off_axis @ space.gram @ off_axis.T)
    return mixtures[:, -1] @ off_axis / np.sqrt(squares[-1])
