"""The subjects' own decision images, beside those of Figure 1."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from analysis.figures.templates import on_face, template_strips
from analysis.search_axes import SearchAxes
from lab_common.plotting import mark_simulated, series_styles, styled
from stimuli.faces.tones import to_srgb
from stimuli.figures.strips import draw_strips, stretched
from stimuli.names import figure_name

MAX_IMAGES = 23
_COSINES_IN = 2.5


@styled
def search_axes_figure(found: SearchAxes) -> Figure:
    own = list(found.images.items())[:MAX_IMAGES]
    if found.group is not None:
        own.insert(0, ("The group", found.group))
    names, images = [name for name, _ in own], [image for _, image in own]
    per_line = 6 if len(own) > 5 else 5
    face = to_srgb(found.mean_face)
    machines = {"W of the\nclassifiers": list(map(stretched, found.classifiers.values()))}
    strips = template_strips(list(map(figure_name, found.classifiers)), machines, per_line)
    rows = {
        "W from\nthe search": list(map(stretched, images)),
        "On the\nmean picture": [on_face(face, image) for image in images],
    }
    strips += template_strips(names, rows, per_line)
    note = (
        f"Decision images, pointing from {found.classes[0]} to {found.classes[1]}. Mid grey is 0, "
        "and each image has its own scale."
    )
    if len(found.images) > MAX_IMAGES:
        note += f" These are the first {MAX_IMAGES} of {len(found.images)} subjects."
    figure = draw_strips(strips, note, below_in=_COSINES_IN)
    inch = 1 / figure.get_figheight()
    _draw_cosines(figure.add_axes((0.12, 0.35 * inch, 0.72, (_COSINES_IN - 0.45) * inch)), found)
    if found.simulated:
        mark_simulated(figure, found.model)
    return figure


def _draw_cosines(axes: Axes, found: SearchAxes) -> None:
    """Plot each subject's cosine with each classifier's axis, with the group's on their right."""
    tables = [rows for _, rows in found.cosines.groupby("subject", sort=False)]
    styles: list[dict[str, Any]] = [
        {"label": subject, "color": colour, "marker": marker, "markersize": 3, "linewidth": 0.8}
        for subject, (colour, marker) in series_styles(found.images).items()
    ]
    if len(tables) > 10:
        styles = [{"color": "grey", "marker": "o", "markersize": 2, "linewidth": 0.4}] * len(tables)
        styles[0] = {**styles[0], "label": "Subjects"}
    if found.group is not None:
        tables.append(found.group_cosines)
        styles.append({"label": "The group", "color": "black", "marker": "*", "markersize": 8})
    places = np.arange(len(found.classifiers))
    offsets = np.linspace(-0.35, 0.35, len(tables) + 2)[1:-1]
    for rows, style, offset in zip(tables, styles, offsets, strict=True):
        bars = [rows.cosine - rows.ci_low, rows.ci_high - rows.cosine]
        axes.errorbar(places + offset, rows.cosine, bars, linestyle="none", **style)
    axes.axhline(0, color="grey", linewidth=0.5)
    axes.set_xticks(places, [figure_name(name) for name in found.classifiers])
    axes.set_ylabel(f"Cosine with the template\n({found.confidence:.0%} interval)")
    axes.set_ylim(top=1.03)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
