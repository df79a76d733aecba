"""The look of every figure: print sizes, colour-blind-safe colours, and the simulation mark."""

import io
from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from itertools import cycle
from pathlib import Path
from typing import Any

from matplotlib import rc_context, rcParams
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from lab_common.files import replacing
from lab_common.notices import simulation_mark

PAGE_WIDTH_IN, COLUMN_WIDTH_IN = 7.0, 3.4
# Okabe and Ito's palette, with yellow last as it is faint on paper, and two of Paul Tol's colours.
COLOURS = (
    *("#000000", "#0072B2", "#E69F00", "#CC79A7", "#009E73"),
    *("#D55E00", "#56B4E9", "#882255", "#999999", "#F0E442"),
)
MARKERS = "osD^vP<>Xh"
_WARNING = "#D55E00"

_STYLE: Any = {
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    # Embed TrueType fonts in PDFs, as journals refuse Matplotlib's default, Type 3 fonts.
    "pdf.fonttype": 42,
    "text.parse_math": False,  # a $ in a user's label stays a $
}


def styled[**P, T](draw: Callable[P, T]) -> Callable[P, T]:
    """Decorate a function that builds a figure, so that it draws in this project's style.

    The caller's own Matplotlib settings are restored afterwards.
    """

    @wraps(draw)
    def in_style(*arguments: P.args, **options: P.kwargs) -> T:
        with rc_context(_STYLE):
            return draw(*arguments, **options)

    return in_style


class Page(Figure):
    """A figure that applies this project's style whenever it is drawn or saved.

    Matplotlib makes ticks as late as it can, so styling the figure while it is built is not enough.
    """

    draw = styled(Figure.draw)
    savefig = styled(Figure.savefig)

    def _repr_png_(self) -> bytes:
        """The image that a notebook shows for this figure, with or without pyplot."""
        return as_png(self, dpi=120)


def as_png(figure: Figure, dpi: int = 150) -> bytes:
    figure.savefig(png := io.BytesIO(), format="png", dpi=dpi)
    return png.getvalue()


def new_figure(height_in: float, width_in: float = PAGE_WIDTH_IN, *, auto: bool = True) -> Page:
    """Make a figure that can be drawn and saved without a screen. Its size is in inches.

    `auto=False` turns off the automatic spacing of panels, which is slow if there are many.
    """
    return Page(figsize=(width_in, height_in), layout="constrained" if auto else None)


@styled
def mark_simulated(figure: Figure, model: str = "") -> None:
    """Label the figure as showing simulated data. The label takes the top 0.25 inch."""
    mark = figure.suptitle(simulation_mark(model), color=_WARNING, weight="bold")
    mark.set_y(1 - 0.06 / figure.get_figheight())


def as_panel(
    draw: Callable[[Axes], object], axes: Axes | None, *, simulated: bool, model: str = ""
) -> Figure:
    """Call `draw` to make one plot, mark it if its data are simulated, and return its figure.

    If `axes` is given, the plot goes there, in the caller's style. Otherwise it gets a new figure
    in this project's style, as wide as one column of a journal page.
    """
    with rc_context(_STYLE if axes is None else {}):
        if axes is None:
            axes = new_figure(2.9, COLUMN_WIDTH_IN).add_subplot()
        draw(axes)
        if simulated:
            mark = f"SIMULATED: {model}" if model else "SIMULATED"
            axes.set_title(mark, loc="right", color=_WARNING, weight="bold", size="medium")
    for text in axes.findobj(Text):
        if "$" in text.get_text():
            text.set_parse_math(False)
    figure = axes.get_figure(root=True)
    assert figure
    return figure


def size_in(axes: Axes) -> tuple[float, float]:
    return axes.bbox.width / axes.figure.dpi, axes.bbox.height / axes.figure.dpi


def text_width_in(texts: Iterable[str]) -> float:
    """The rough width of the longest text, in inches at the present font size.

    It is estimated from the number of characters, because to measure it would be slow.
    """
    return max(map(len, texts)) * rcParams["font.size"] / 125


def series_styles(names: Iterable[str]) -> dict[str, tuple[str, str]]:
    """A colour and a marker for each name, so that series also differ in grey print."""
    return dict(zip(names, cycle(zip(COLOURS, MARKERS, strict=True))))


def label_log_axis(axis: Axis, subs: Sequence[float] = (1, 2, 5)) -> None:
    """Label a logarithmic axis with plain numbers, such as 0.1, 0.2 and 0.5.

    Every log axis needs this. Matplotlib's own labels are formulas, which our style would print as
    raw code, because it turns off the parsing of text between $ signs.
    """
    axis.set_major_locator(LogLocator(subs=subs))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())


def save_figure(
    figure: Figure,
    stem: Path,
    *,
    simulated: bool = False,
    model: str = "",
    formats: Sequence[str] = ("png", "pdf"),
    dpi: int = 200,
) -> None:
    """Save the figure as `stem`.png and `stem`.pdf, or in the other `formats` that are given."""
    if simulated:
        mark_simulated(figure, model)
    for suffix in formats:
        with replacing(stem.with_name(f"{stem.name}.{suffix}")) as file:
            figure.savefig(file, format=suffix, dpi=dpi)
        # Keep the panels where the first save put them, so that they are not laid out again.
        figure.set_layout_engine("none")
