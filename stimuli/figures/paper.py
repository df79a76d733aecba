"""The paper's Figures 1 and 2, and the contact sheet of the 2AFC pairs."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from lab_common.arrays import Floats
from stimuli.figures.strips import Strip, draw_strips
from stimuli.learners.hyperplane import Hyperplane
from stimuli.learners.pca import FaceSpace
from stimuli.names import figure_name
from stimuli.stimulus_set import StimulusSet

_PAIRS_PER_ROW = 8


def figure1(images: Mapping[str, Mapping[str, Floats]], classes: tuple[str, str]) -> Figure:
    """`images` is dataset -> classifier -> W."""
    names = _classifiers(images)
    strips = [
        Strip(
            f"W\n{dataset} data",
            [_stretched(row[name]) if name in row else None for name in names],
            [figure_name(name) for name in names] if dataset == "true" else (),
        )
        for dataset, row in images.items()
    ]
    note = (
        f"Decision images, pointing from {classes[0]} to {classes[1]}. "
        "Mid grey is 0, and each image has its own scale."
    )
    return draw_strips(strips, note)


def figure2(
    planes: Mapping[str, Mapping[str, Hyperplane]], space: FaceSpace, classes: tuple[str, str]
) -> Figure:
    """`planes` is dataset -> classifier -> hyperplane."""
    names = _classifiers(planes)
    tangents = {name for row in planes.values() for name in row if row[name].is_tangent}
    captions = [figure_name(name) + "*" * (name in tangents) for name in names]
    strips: list[Strip] = []
    for dataset, row in planes.items():
        expansions = np.reshape([p.portraits for p in row.values()], (-1, 2, len(space.gram)))
        portraits = dict(zip(row, space.mean_face + space.combine(expansions), strict=True))
        for side, symbol in ((1, "W+"), (0, "W−")):
            images = [portraits[name][side] if name in row else None for name in names]
            strips.append(Strip(f"{symbol}\n{dataset} data", images, () if strips else captions))
    note = (
        f"Generalised portraits, all on one grey scale: W+ is {classes[1]} and W− is {classes[0]}."
    )
    if tangents:
        note += "\n* Non-linear: the portraits of its tangent plane at the mean face."
    return draw_strips(strips, note)


def pairs(
    stimuli: StimulusSet, levels: Mapping[str, Sequence[float]], classes: tuple[str, str]
) -> Figure:
    strips = []
    for name in levels:
        rising, limit = sorted(set(levels[name])), stimuli.max_level(stimuli.axis(name))
        for start in range(0, len(rising), _PAIRS_PER_ROW):
            row = rising[start : start + _PAIRS_PER_ROW]
            captions = [f"λ = {level:.3g}" + (" clips" if level > limit else "") for level in row]
            first, second = ([stimuli.stimulus(name, s * level) for level in row] for s in (-1, 1))
            strips.append(Strip(f"{figure_name(name)}\nI(−λ)", first, captions))
            strips.append(Strip(f"{figure_name(name)}\nI(λ)", second))
    note = f"Every pair, with no rescaling: I(−λ) is {classes[0]} and I(λ) is {classes[1]}."
    return draw_strips(strips, note)


def _classifiers(datasets: Mapping[str, Mapping[str, object]]) -> list[str]:
    return list(dict.fromkeys(name for row in datasets.values() for name in row))


def _stretched(image: Floats) -> Floats:
    return 0.5 + 0.5 * image / abs(image).max()
