"""Figures of how well the axes predict judgements, where in the face, and how people differ."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

from lab_common.arrays import Floats, Ints
from lab_common.plotting import COLOURS, MARKERS, new_figure, styled
from stimuli.evidence.statistics import ALPHA
from stimuli.faces.tones import to_srgb
from stimuli.figures.strips import Strip, draw_strips, stretched
from stimuli.names import figure_name, network_name

# The colours of a significance map: the first for significantly negative weights, and the last for
# significantly positive ones. The middle one is never seen, as other places are left untinted.
_TINTS = np.array([to_rgb(COLOURS[1]), (0, 0, 0), to_rgb(COLOURS[5])])
_PLOT_IN = 2.7


@styled
def prediction_figure(
    scores: pd.DataFrame, faces: pd.DataFrame, measure: str, networks: pd.DataFrame
) -> Figure:
    """Plot judgements against their predictions, beside each learner's held-out R².

    `scores` and `networks` have one dataset's rows of prediction.csv and networks.csv.

    `faces` has the columns `judged`, `predicted` (by the first learner) and `within`, a class.
    """
    figure = new_figure(max(3.1, 1 + 0.15 * len(scores) + 0.3 * len(networks)))
    left, right = figure.subplots(1, 2)
    styles = {name: (COLOURS[i], MARKERS[i]) for i, name in enumerate(_classes(scores), start=1)}
    for name, rows in faces.groupby("within"):
        colour, marker = styles.get(name, (COLOURS[0], MARKERS[0]))
        left.plot(rows.predicted, rows.judged, marker, color=colour, ms=3, alpha=0.8)
    left.axline((faces.judged.mean(),) * 2, slope=1, color="0.7", linewidth=0.8, zorder=0)
    first = scores.iloc[0]
    left.set(xlabel="Predicted while the picture was held out", ylabel=measure)
    left.set_title(f"{figure_name(first.classifier)}: r = {first.r:.2f}, R² = {first.r2:.2f}")

    _scores(right, scores.r2, scores.p_permutation, COLOURS[0], MARKERS[0], "all pictures", 0)
    for (name, style), shift in zip(styles.items(), (-0.22, 0.22), strict=False):
        r2, p = scores[f"r2_within_{name}"], scores[f"p_within_{name}"]
        _scores(right, r2, p, *style, f"{name} pictures", shift)
    if "ceiling" in scores:
        right.axvline(first.ceiling, color="0.4", linestyle="--", label="ceiling (reliability)")
    right.axvline(0, color="0.7", linewidth=0.8, zorder=0)
    names = scores.classifier.map(figure_name).tolist()
    if len(networks):
        right.axhline(len(names) - 0.5, color="0.85", linewidth=0.6)
        places = len(names) + np.arange(len(networks))
        right.plot(
            networks.r2, places, "*", color=COLOURS[4], ms=8, label="a network, not its axis"
        )
        names += [f"{network_name(row.network)},\n{row.input}" for row in networks.itertuples()]
    right.set_yticks(range(len(names)), names)
    right.set(ylim=(len(names) - 0.5, -0.5), xlabel="R² for held-out pictures")
    right.set_xlim(right=1.03)
    right.set_title("Open symbols are no better than chance")
    figure.legend(*right.get_legend_handles_labels(), loc="outside lower center", ncols=5)
    return figure


def _classes(scores: pd.DataFrame) -> list[str]:
    return [c.removeprefix("p_within_") for c in scores.columns if c.startswith("p_within_")]


def _scores(
    axes: Axes, r2: pd.Series, p: pd.Series, colour: str, marker: str, label: str, shift: float
) -> None:
    places = np.arange(len(r2)) + shift
    fill = colour if p.min() <= ALPHA else "white"
    axes.plot(r2, places, marker, color=colour, ms=4, markerfacecolor=fill, label=label)


def significance_figure(maps: Mapping[str, Ints], mean_face: Floats, second_class: str) -> Figure:
    """Draw each significance map in colour on the mean face. `maps` is keyed by caption."""
    images = [tinted(to_srgb(mean_face), signs) for signs in maps.values()]
    note = (
        f"Orange: lighter here counts as more {second_class}. Blue: darker does. In coloured "
        "regions, a ridge regression has more weight than when the judgements are shuffled among "
        f"the pictures. If judgements were unrelated to pictures, {ALPHA:.0%} of maps would show "
        "any region. The other learners' images are not tested."
    )
    return draw_strips([Strip("Ridge", images, list(maps), encoded=True)], note, below_in=0.15)


def tinted(face: Floats, signs: Ints) -> Floats:
    """A picture of a face, coloured where a map is +1 or -1."""
    signs = np.kron(signs, np.ones((len(face) // len(signs),) * 2, dtype=int))
    share = 0.7 * abs(signs)[..., None]
    return (1 - share) * face[..., None] + share * _TINTS[signs + 1]


@styled
def observers_figure(people: pd.DataFrame, images: Sequence[Floats], classifier: str) -> Figure:
    """Draw people's own decision images, and plot whether they beat the group's image.

    Each point is a person: how well their own image predicts their answers, against how well the
    group's does. `images` holds the group's image, and then those of the first rows of `people`.
    """
    captions = ["group", *(f"r = {r:.2f}" for r in people.r_own[: len(images) - 1])]
    strip = Strip(figure_name(classifier), [*map(stretched, images)], captions, encoded=True)
    note = "The group's image, and the own images of those who gain most from having one."
    figure = draw_strips([strip], note, below_in=_PLOT_IN)
    top = (_PLOT_IN - 0.1) / figure.get_figheight()
    axes = figure.subplots(gridspec_kw={"left": 0.33, "right": 0.7, "bottom": 0.11, "top": top})
    size = 4 if len(people) < 100 else 1.2
    axes.plot(people.r_group, people.r_own, "o", color=COLOURS[1], ms=size, mew=0, rasterized=True)
    axes.axline((people.r_group.mean(),) * 2, slope=1, color="0.4", linewidth=0.8)
    axes.set(xlabel="r with the group's image", ylabel="r with their own image")
    own, group = people.r_own.median(), people.r_group.median()
    axes.set_title(f"Each person's held-out responses: median r {own:.2f} own, {group:.2f} group")
    return figure
