"""Figures that are rows of images."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure

from lab_common.arrays import Floats
from lab_common.plotting import PAGE_WIDTH_IN, new_figure, styled
from stimuli.faces.face_set import SIZE_PX
from stimuli.faces.tones import to_srgb

_LEFT_IN, _RIGHT_IN, _TOP_IN, _CAPTION_IN, _GAP_IN = 0.85, 0.05, 0.25, 0.2, 0.03
_LARGEST_IN = 1.6
_GAP_PX = 6
# The most letters in one line of the note under a figure.
_NOTE_LETTERS = 112


@dataclass(frozen=True)
class Strip:
    label: str
    images: Sequence[Floats | None]
    """The row's images, as relative luminances. None leaves a gap."""
    captions: Sequence[str] = ()
    encoded: bool = False
    """Whether the images, grey or colour, are ready to display without conversion to sRGB."""


def stretched(image: Floats) -> Floats:
    """A decision image as a picture: 0 is mid grey, and the largest weight black or white."""
    return 0.5 + 0.5 * image / abs(image).max()


@styled
def draw_strips(strips: Sequence[Strip], note: str, *, below_in: float = 0) -> Figure:
    """Draw labelled rows of images above a note, and leave `below_in` inches free at the bottom."""
    columns = max(len(strip.images) for strip in strips)
    cell_in = min((PAGE_WIDTH_IN - _LEFT_IN - _RIGHT_IN) / columns, _LARGEST_IN)
    heights_in = [cell_in + (_CAPTION_IN if strip.captions else _GAP_IN) for strip in strips]
    bottoms_in = _TOP_IN + np.cumsum(heights_in)
    height_in = bottoms_in[-1] + 0.4 + below_in
    figure = new_figure(height_in, auto=False)
    for strip, bottom_in in zip(strips, bottoms_in, strict=True):
        count = len(strip.images)
        corner = (_LEFT_IN / PAGE_WIDTH_IN, 1 - bottom_in / height_in)
        axes = figure.add_axes((*corner, count * cell_in / PAGE_WIDTH_IN, cell_in / height_in))
        axes.set_axis_off()
        pixels = _side_by_side(strip)
        axes.imshow(
            pixels, cmap="gray", vmin=0, vmax=1, extent=(0, count, 0, 1), interpolation_stage="data"
        )
        axes.text(-0.06 / cell_in, 0.5, strip.label, ha="right", va="center")
        for column, caption in enumerate(strip.captions):
            size = np.clip(120 * cell_in / max(len(caption), 1), 4, 8)  # so that a long name fits
            axes.text(column + 0.5, 1, caption, ha="center", va="bottom", size=size)
    where = (_LEFT_IN / PAGE_WIDTH_IN, 1 - (bottoms_in[-1] + 0.06) / height_in)
    # The note is broken into lines here, because Matplotlib's own wrapping would read a $ in a
    # user's class name as the start of a formula.
    figure.text(*where, textwrap.fill(note, _NOTE_LETTERS), va="top", size=7)
    return figure


def _side_by_side(strip: Strip) -> Floats:
    shape = next((image.shape for image in strip.images if image is not None), (SIZE_PX, SIZE_PX))
    gaps = [(_GAP_PX // 2, _GAP_PX // 2)] * 2 + [(0, 0)] * (len(shape) - 2)
    framed = []
    for image in strip.images:
        if image is not None and not strip.encoded:
            image = to_srgb(image)
        framed.append(np.pad(np.ones(shape) if image is None else image, gaps, constant_values=1))
    return np.hstack(framed, dtype=np.float32)
