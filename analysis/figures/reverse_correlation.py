"""The figure of reverse correlation.

It shows the classification images on the face that the noise was added to, where they differ from
chance, and how well each of the study's axes predicts the choices.
"""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from analysis.figures.templates import on_face, template_strips
from analysis.reverse_correlation.results import NOT_INDEPENDENT, ClassificationImages, Images
from lab_common.arrays import Floats
from lab_common.plotting import COLOURS, MARKERS, styled
from stimuli.evidence.statistics import ALPHA
from stimuli.figures.evidence import tinted
from stimuli.figures.strips import Strip, draw_strips
from stimuli.names import figure_name

_MOST_PEOPLE, _PER_LINE = 12, 6
_SCORES_IN = 2.4


@styled
def images_figure(found: ClassificationImages) -> Figure:
    """Draw the classification images, and below them how well each axis predicts the choices.

    A person or group is drawn only if their image predicts held-out choices better than chance.
    """
    base, people = found.noise.base, found.of_people
    compared = {f"{a} − {b}": tinted(base, signs) for (a, b), signs in found.differences.items()}
    overview = {"landmarks": _with_landmarks(base, found.landmarks), **compared}
    strips = template_strips(list(overview), {"Base face": list(overview.values())}, _PER_LINE)
    if len(people.names) > 1:
        strips += _strips(found, found.of_groups, found.of_groups.passing, "group ")
    surest = sorted(sorted(people.passing, key=lambda row: people.p_guessing[row])[:_MOST_PEOPLE])
    strips += _strips(found, people, surest, "")
    which = (
        f", and these are the {_MOST_PEOPLE} surest" if len(surest) < len(people.passing) else ""
    )
    note = (
        f"{len(people.passing)} of {len(people.names)} people pass the held-out test{which}. "
        "Nobody else is drawn, as the prior makes a face even of coin flips. Each image has its "
        "own scale. Orange: lighter here was chosen more often. Blue: darker was. By chance, at "
        f"most {ALPHA:.0%} of maps would show any region. {NOT_INDEPENDENT}"
    )
    figure = draw_strips(strips, note, below_in=_SCORES_IN)
    inch = 1 / figure.get_figheight()
    _draw_scores(figure.add_axes((0.12, 0.35 * inch, 0.6, (_SCORES_IN - 0.8) * inch)), found)
    return figure


def _strips(
    found: ClassificationImages, images: Images, rows: list[int], prefix: str
) -> list[Strip]:
    if not rows:
        return []
    base = found.noise.base
    pictures = {
        "Classical": [on_face(base, image) for image in found.noise.sums(images.classical[rows])],
        "New": [on_face(base, image) for image in found.new_images(images.templates[rows])],
        "Beyond\nchance": [
            tinted(base, found.maps.of_image(images.responses[row])) for row in rows
        ],
    }
    return template_strips([prefix + images.names[row] for row in rows], pictures, _PER_LINE)


def _with_landmarks(base: Floats, landmarks: Floats) -> Floats:
    y, x = np.indices(base.shape) + 0.5
    marks = [np.hypot(x - point[0], y - point[1]) < len(base) / 50 for point in landmarks]
    return tinted(base, np.any(marks, axis=0).astype(int))


def _draw_scores(axes: Axes, found: ClassificationImages) -> None:
    by_group, places = found.scores(), np.arange(len(found.axes))
    for number, (group, scores) in enumerate(by_group.items()):
        x = places + 0.5 * ((number + 0.5) / len(by_group) - 0.5)
        colour, marker = COLOURS[number % len(COLOURS)], MARKERS[number % len(MARKERS)]
        axes.vlines(x, scores.ci_low, scores.ci_high, colour, linewidth=1)
        axes.plot(x, scores.auc, marker, color=colour, markersize=4, label=group)
    if len(by_group) > 1:
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    axes.axhline(0.5, color="0.6", linestyle=":", linewidth=0.8)
    axes.set_xticks(places, found.axes.classifier.map(figure_name))
    axes.set_xlim(-0.5, max(len(places), 1) - 0.5)
    axes.set_ylabel(f"AUC for the choices\n({found.confidence:.0%} interval)")
