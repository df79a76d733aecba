"""A figure of the face's measurements, such as nose width, and how much HyperBF relies on each."""

from pathlib import Path

import numpy as np
from matplotlib.patheffects import withStroke

from lab_common.arrays import Floats
from lab_common.plotting import COLOURS, new_figure, save_figure, styled
from stimuli.faces.face_set import SIZE_PX, FaceSet
from stimuli.faces.tones import to_srgb
from stimuli.lecture.hyperbf import HyperBF
from stimuli.lecture.hyperbf_features import FEATURE_LINES, FEATURE_NAMES, geometric_features


@styled
def draw_hyperbf(faces: FaceSet, network: HyperBF, stem: Path) -> None:
    """Draw each measurement as a line on the mean face, beside a bar for its weight in `network`.

    `network` was fitted to these faces. `stem` is the path to save at, without a suffix.
    """
    assert faces.landmarks is not None
    weights, features = network.feature_weights_, geometric_features(faces.landmarks)
    larger_in_second = features[faces.labels > 0].mean(0) > features[faces.labels < 0].mean(0)
    order = np.argsort(-weights, kind="stable")
    figure = new_figure(3.9)
    picture, bars = figure.subplots(1, 2)

    mean_face, points = faces.images.mean(axis=0), faces.landmarks.mean(axis=0)
    picture.imshow(to_srgb(mean_face), cmap="gray", vmin=0, vmax=1, extent=(0, SIZE_PX, SIZE_PX, 0))
    for rank, i in enumerate(order, start=1):
        lines = points[np.array(FEATURE_LINES[FEATURE_NAMES[i]])]  # (lines, ends, xy)
        width_pt = 0.4 + 1.8 * weights[i] / (weights.max() or 1)
        picture.plot(*lines.T, color="white", lw=width_pt, solid_capstyle="butt")
        picture.text(
            *_label_place(lines[0]),
            str(rank),
            size=7,
            ha="right",
            va="center",
            path_effects=[withStroke(linewidth=1.8, foreground="white")],
        )
    picture.set(xlim=(40, 216), ylim=(240, 36), title="Features on the mean face")
    picture.set_axis_off()

    for second, name in enumerate(faces.classes):
        rows = np.flatnonzero(larger_in_second[order] == second)
        colour = COLOURS[2 - second]
        bars.barh(rows, weights[order[rows]], color=colour, label=f"larger in {name}")
    bars.set_yticks(
        range(len(order)), [f"{FEATURE_NAMES[i]}  {r + 1}" for r, i in enumerate(order)]
    )
    bars.set(ylim=(len(order) - 0.4, -0.6), title="HyperBF feature weights")
    bars.set_xlabel("Weight, per standard deviation of the feature")
    bars.legend(loc="lower right")
    save_figure(figure, stem)


def _label_place(line: Floats) -> Floats:
    """Where a line's label goes: left of a horizontal line's end, or of a vertical one's middle."""
    across, down = abs(line[1] - line[0])
    return (line[line[:, 0].argmin()] if across > down else line.mean(axis=0)) - (1.5, 0)
