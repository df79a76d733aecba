"""The contact sheet of aligned faces."""

import math
from pathlib import Path

import numpy as np
from matplotlib.font_manager import findfont
from PIL import Image, ImageDraw, ImageFont

from lab_common.arrays import Floats, Ints
from lab_common.files import replacing
from stimuli.faces.face_set import SIZE_PX, FaceSet
from stimuli.faces.tones import to_srgb
from stimuli.judgements.responses import Judgements

_MARGIN_PX = 12
_LINE_PX = 14


def draw_faces(faces: FaceSet, stem: Path) -> None:
    """Write `stem`.png, which shows every face above its ID and its label or mean judgement.

    The faces are sorted by that label or judgement.
    """
    count = len(faces.ids)
    tile_px = SIZE_PX // (2 if count <= 600 else 4)
    columns = max(math.ceil(math.sqrt(1.5 * count)), 8)
    row_px = tile_px + 2 * _LINE_PX + 4
    top_px = 2 * _MARGIN_PX + 2 * _LINE_PX
    size = (2 * _MARGIN_PX + columns * tile_px, top_px + math.ceil(count / columns) * row_px)
    sheet = Image.new("L", size, "white")
    pen = ImageDraw.Draw(sheet)
    pen.font = ImageFont.truetype(findfont("DejaVu Sans"), 11, layout_engine=ImageFont.Layout.BASIC)
    order, captions, counts = (
        _by_judgement(faces.judgements) if faces.judgements else _by_label(faces)
    )
    heading = f"{faces.source}: {counts}, {len(faces.left_out)} left out\n{faces.credit}"
    pen.text((_MARGIN_PX, _MARGIN_PX), heading)
    for place, i in enumerate(np.argsort(order, kind="stable")):
        row, column = divmod(place, columns)
        x, y = _MARGIN_PX + column * tile_px, top_px + row * row_px
        tile = Image.fromarray(np.rint(255 * to_srgb(faces.images[i])).astype(np.uint8))
        sheet.paste(tile.reduce(SIZE_PX // tile_px), (x, y))
        for line, text in enumerate((faces.ids[i], captions[i])):
            place_px = (x + tile_px / 2, y + tile_px + line * _LINE_PX)
            pen.text(place_px, _shortened(" ".join(text.split()), tile_px // 7), anchor="ma")
    with replacing(stem.with_name(f"{stem.name}.png")) as file:
        sheet.save(file, "PNG", compress_level=1)


def _by_label(faces: FaceSet) -> tuple[Ints | Floats, list[str], str]:
    names = dict(zip((-1, 1), faces.classes, strict=True))
    counts = ", ".join(f"{(faces.labels == label).sum()} {name}" for label, name in names.items())
    return faces.labels, [names[label] for label in faces.labels], counts


def _by_judgement(judgements: Judgements) -> tuple[Ints | Floats, list[str], str]:
    means, (low, high) = judgements.means, judgements.classes
    captions = [f"{mean:.3g}" for mean in means]
    if judgements.kind == "binary":
        captions = [f"{(mean + 1) / 2:.0%}" for mean in means]
    return means, captions, f"{len(means)} pictures, from {low} to {high}"


def _shortened(text: str, letters: int) -> str:
    """Cut the middle out of a text that is too long, as long IDs mostly differ at their ends."""
    half = (letters - 1) // 2
    return text if len(text) <= letters else f"{text[:half]}…{text[-half:]}"
