"""The paper's Figures 1 and 2, and the contact sheet of the 2AFC pairs."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from lab_common.arrays import Floats
from stimuli.figures.strips import Strip, draw_strips, stretched
from stimuli.learners.hyperplane import Hyperplane
from stimuli.learners.pca import FaceSpace
from stimuli.names import figure_name

_PAIRS_PER_ROW = 8
_MAX_STRIPS = 80
_CUT = "The sheet is full: `export-stimuli` writes the rest."


class Pairs(NamedTuple):
    """One condition's part of the contact sheet."""

    title: str
    image_at: Callable[[float], Floats]
    levels: Sequence[float]
    max_level: float


def figure1(
    images: Mapping[str, Mapping[str, Floats]],
    classes: tuple[str, str],
    chance: Collection[tuple[str, str]] = (),
    given: Collection[str] = (),
) -> Figure:
    """The paper's Figure 1: a row of decision images for each dataset.

    `images` maps dataset -> classifier -> decision image. `chance` lists the (dataset, classifier)
    pairs that predict no better than chance. `given` names the axes that the user added and that
    were not learnt from their row's dataset.
    """
    names = _classifiers(images)
    strips = []
    for dataset, row in images.items():
        pictures = [stretched(row[name]) if name in row else None for name in names]
        marks = [" †" * ((dataset, n) in chance) + " ‡" * (n in given) for n in names]
        captions = [
            (figure_name(n) + mark) * (n in row) for n, mark in zip(names, marks, strict=True)
        ]
        strips.append(Strip(f"W\n{dataset} data", pictures, captions, encoded=True))
    note = (
        f"Decision images, pointing from {classes[0]} to {classes[1]}. "
        "Mid grey is 0, and each image has its own scale."
    )
    if chance:
        note += "\n† No better than chance for held-out pictures: this image may be noise."
    if given:
        note += "\n‡ Added by the experimenter, and not learnt from these data."
    return draw_strips(strips, note)


def figure2(
    planes: Mapping[str, Mapping[str, Hyperplane]], space: FaceSpace, classes: tuple[str, str]
) -> Figure:
    """The paper's Figure 2: the face that stands for each class, according to each classifier.

    These "generalised portraits" are weighted means of the faces. `planes` maps dataset ->
    classifier -> the boundary that it draws between the classes.
    """
    names = _classifiers(planes)
    tangents = {name for row in planes.values() for name in row if row[name].is_tangent}
    captions = [figure_name(name) + ("*" if name in tangents else "") for name in names]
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
        note += "\n* Non-linear: the portraits of its tangent plane at the mean picture."
    return draw_strips(strips, note)


def pairs(shown: Sequence[Pairs], classes: tuple[str, str]) -> Figure:
    strips = []
    for title, image_at, levels, limit in shown:
        rising = sorted(levels)
        label = title.replace(", ", "\n")
        for start in range(0, len(rising), _PAIRS_PER_ROW):
            row = rising[start : start + _PAIRS_PER_ROW]
            captions = [f"λ = {level:.3g}" + (" clips" if level > limit else "") for level in row]
            strips.append(Strip(f"{label}\nI(−λ)", [image_at(-level) for level in row], captions))
            strips.append(Strip(f"{label}\nI(λ)", [image_at(level) for level in row]))
    note = f"Every pair, as a monitor shows it: I(−λ) is {classes[0]} and I(λ) is {classes[1]}."
    return draw_strips(
        strips[:_MAX_STRIPS], note if len(strips) <= _MAX_STRIPS else f"{note} {_CUT}"
    )


def _classifiers(datasets: Mapping[str, Mapping[str, object]]) -> list[str]:
    return list(dict.fromkeys(name for row in datasets.values() for name in row))
