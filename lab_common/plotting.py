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
    "pdf.fonttype": 42,  # journals refuse the default, Type 3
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
    """A figure that needs no screen. `auto=False` skips the layout engine, slow for many axes."""
    return Page(figsize=(width_in, height_in), layout="constrained" if auto else None)


@styled
def mark_simulated(figure: Figure, model: str = "") -> None:
    """Label the figure as showing simulated data. The label takes the top 0.25 inch."""
    mark = figure.suptitle(simulation_mark(model), color=_WARNING, weight="bold")
    mark.set_y(1 - 0.06 / figure.get_figheight())


def as_panel(
    draw: Callable[[Axes], object], axes: Axes | None, *, simulated: bool, model: str = ""
) -> Figure:
    """Draw on the caller's axes in the caller's style, or else in a figure one column wide."""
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
    """Label a log axis in plain decimals. Every log axis needs this, as math text is off."""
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
        figure.set_layout_engine("none")  # the first format's layout serves the rest
