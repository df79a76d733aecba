"""Drawing words, buttons and bars as grey images, which are then shown just as the faces are.

Matplotlib lays the text out, as it handles every writing system and can mix fonts, in the same way
on all computers.
"""

import re
from functools import cache

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontManager, FontProperties, fontManager, get_font

from experiment.calibration.palette import Greys
from experiment.display.geometry import Box
from lab_common.errors import InputError, suggest
from lab_common.notices import warn

_LINE_SPACING = 1.4
_CJK = "\u2e80-\u9fff\uf900-\ufaff\uff00-\uffef"
# A line may break at a space, or after a Chinese or Japanese character and its punctuation.
_WORD = re.compile(rf"[{_CJK}][、。，！？：；）」ー]*\s*|[^\s{_CJK}]+\s*")  # noqa: RUF001


@cache
def _rescan_fonts() -> None:
    """List the installed fonts again, as Matplotlib's cached list misses newly installed ones."""
    fontManager.ttflist = FontManager().ttflist


@cache
def _characters(family: str) -> frozenset[str]:
    font = get_font(fontManager.findfont(FontProperties(family=[family])))
    return frozenset(map(chr, font.get_charmap()))


def check_font(family: str) -> None:
    if family not in fontManager.get_font_names():
        _rescan_fonts()
    if family not in (names := sorted(fontManager.get_font_names())):
        raise InputError(f"The font '{family}' is not installed. {suggest(family, names)}")


def _with_fallback_fonts(text: str, family: str) -> tuple[str, list[str]]:
    """The text, with "?" for characters that no font has, and the font families it needs."""
    families, missing = [family], set("".join(text.split())) - _characters(family)
    if missing:
        _rescan_fonts()
        regular = {f.name for f in fontManager.ttflist if f.weight == 400 and f.style == "normal"}
        others = sorted(name for name in regular if not name.startswith("Last Resort"))
        for other in sorted(others, key=lambda name: -len(missing & _characters(name))):
            if missing & _characters(other):
                families.append(other)
                missing -= _characters(other)
    if missing:
        warn(f"No installed font has {' '.join(sorted(missing))}. Install one, such as Noto.")
    return text.translate(dict.fromkeys(map(ord, missing), "?")), families


def draw_text(text: str, box: Box, *, size_px: float, paper: int, family: str) -> Greys:
    """Black text, wrapped and centred, and made smaller if that is what it takes to fit."""
    text, families = _with_fallback_fonts(text, family)
    figure = Figure((box.width / 64, box.height / 64), dpi=64, facecolor=str(paper / 255))
    canvas = FigureCanvasAgg(figure)
    font = FontProperties(family=families)

    def width_px(line: str) -> float:
        return canvas.get_renderer().get_text_width_height_descent(line.strip(), font, False)[0]

    while True:
        font.set_size(size_px * 72 / 64)
        lines = []
        for paragraph in text.splitlines():
            lines.append("")
            for word in _WORD.findall(re.sub(r"\s", " ", paragraph)):
                if lines[-1] and width_px(lines[-1] + word) > 0.92 * box.width:
                    lines.append("")
                lines[-1] += word
        too_wide = any(width_px(line) > 0.92 * box.width for line in lines)
        if size_px < 6 or not (too_wide or len(lines) * size_px * _LINE_SPACING > box.height):
            break
        size_px *= 0.85
    for row, line in enumerate(lines):
        below_px = (row - (len(lines) - 1) / 2) * size_px * _LINE_SPACING + 0.35 * size_px
        y = 0.5 - below_px / box.height
        figure.text(0.5, y, line.strip(), font=font, color="black", ha="center", parse_math=False)
    canvas.draw()
    return np.array(canvas.buffer_rgba())[..., 0].copy()


def outlined(image: Greys, filled: float = 0) -> Greys:
    """The image with a black outline, for a button or a progress bar.

    The share `filled` of its width is painted black, from the left.
    """
    framed = np.pad(image[2:-2, 2:-2], 2)
    framed[:, : round(filled * image.shape[1])] = 0
    return framed
