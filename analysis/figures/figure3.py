"""Figure 3: one observer's functions, the threshold elevations, and any interaction plot.

Panels are placed by hand, in inches from the top, because matplotlib's automatic layout would take
longer than the analysis.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from math import ceil
from string import ascii_lowercase

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from analysis.figures.interaction import draw_interaction
from analysis.figures.panels import Panels
from analysis.psychometric.effects import Effects
from analysis.thresholds import Discriminations
from lab_common.plotting import PAGE_WIDTH_IN, new_figure, styled

# The most rows of observers' own panels. Further observers appear only in the pooled panel.
_MOST_ROWS = 12
_LEFT_IN, _WIDTH_IN, _GAP_IN = 0.75, PAGE_WIDTH_IN - 0.9, 0.12


class _Sheet:
    """Panels laid out from the top down, on a page whose height is known at the end."""

    def __init__(self) -> None:
        self.figure = new_figure(1, auto=False)
        self.top_in = 0.3
        self._numbers = count()

    @contextmanager
    def panel(self, title: str, height_in: float, column: int = 0, of: int = 1) -> Iterator[Axes]:
        """Add a panel at the current height, in column `column` out of `of` columns.

        The page's height is not known yet. Until `finish` sets it, the page is one inch high and
        the panels extend below it.
        """
        step_in = (_WIDTH_IN + _GAP_IN) / of
        left_in, width_in = _LEFT_IN + column * step_in, step_in - _GAP_IN
        bottom = 1 - self.top_in - 0.2 - height_in
        box = (left_in / PAGE_WIDTH_IN, bottom, width_in / PAGE_WIDTH_IN, height_in)
        size = 8 if of <= 2 else 6.5
        with rc_context({"font.size": size}):
            axes = self.figure.add_axes(box)
            axes.tick_params(labelsize=size, labelleft=column == 0)
            axes.set_title(title, loc="left", weight="bold", y=1, pad=4, size=max(size, 7))
            yield axes
        if column:
            axes.set_ylabel("")

    def letter(self) -> str:
        """The next panel's letter: a to z, then aa, bb and so on."""
        laps, place = divmod(next(self._numbers), 26)
        return ascii_lowercase[place] * (laps + 1)

    def finish(self) -> Figure:
        page_in = self.top_in + 0.05
        self.figure.set_figheight(page_in)
        for axes in self.figure.axes:
            left, bottom, width, height_in = axes.get_position().bounds
            axes.set_position((left, 1 + (bottom - 1) / page_in, width, height_in / page_in))
        return self.figure


@styled
def figure3(found: Discriminations, example: str, confidence: float) -> Figure:
    """Draw Figure 3. `example` is the subject whose psychometric functions fill panel a."""
    sheet, panels = _Sheet(), Panels(found, confidence)
    _example_panels(sheet, panels, example)
    if len(found.pooled):
        _observer_panels(sheet, panels)
        sheet.top_in += 0.1
        with sheet.panel(f"{sheet.letter()}. pooled", 1.5) as axes:
            panels.pooled(axes)
            sheet.top_in += 1.7 + panels.pooled_bars.label_height_in(_WIDTH_IN)
    if effects := factorial_effects(found):
        sheet.top_in += 0.1
        with sheet.panel(f"{sheet.letter()}. mean thresholds", 2) as axes:
            draw_interaction(axes, effects, quantity="threshold λ")
        names_in = max(label.get_window_extent().height for label in axes.get_xticklabels())
        sheet.top_in += 2.5 + names_in / sheet.figure.dpi
    return sheet.finish()


def factorial_effects(found: Discriminations) -> Effects | None:
    """The effects to show in an interaction plot, or None if no such plot is needed.

    If the conditions differ only in their classifier, the elevations already show everything.
    """
    return found.effects if found.effects and set(found.effects.factors) - {"classifier"} else None


def caption(found: Discriminations, confidence: float) -> str:
    parts = ["one observer's data and fitted functions"]
    if len(found.pooled):
        parts += ["each observer's threshold elevations", "the pooled elevations"]
    if factorial_effects(found):
        parts.append("the mean threshold in each cell of the design")
    return f"Figure 3. From the top: {'; '.join(parts)}. Lines are {confidence:.0%} intervals."


def _example_panels(sheet: _Sheet, panels: Panels, subject: str) -> None:
    """Draw one subject's functions, in a panel for each way of showing faces, such as inverted."""
    ways, letter = panels.presentations_shown(subject), sheet.letter()
    columns = 2 if len(ways) == 4 else min(len(ways), 3)
    height_in = 2.25 if len(ways) <= 2 else 1.6
    for i, showing in enumerate(ways):
        title = ", ".join(filter(None, [f"{letter}. {subject}" if i == 0 else subject, showing]))
        with sheet.panel(title, height_in, i % columns, columns) as axes:
            panels.functions(axes, subject, showing)
        if i + columns < len(ways):
            axes.set_xlabel("")
        if (i + 1) % columns == 0 or i + 1 == len(ways):
            sheet.top_in += height_in + 0.45
    sheet.top_in += 0.3


def _observer_panels(sheet: _Sheet, panels: Panels) -> None:
    subjects = panels.observers.subject.unique()
    wanted = 2 if len(subjects) <= 4 else ceil(len(subjects) / 3)
    columns = max(1, min(len(subjects), wanted, 5, 20 // panels.observers.condition.nunique()))
    subjects = subjects[: _MOST_ROWS * columns]
    lines = ceil(len(subjects) / columns)
    line_in = 1.45 if lines <= 2 else max(0.8, 4.4 / lines)
    for i, subject in enumerate(subjects):
        with sheet.panel(
            f"{sheet.letter()}. {subject}", line_in - 0.27, i % columns, columns
        ) as axes:
            panels.elevations(axes, subject)
            names_in = panels.bars.label_height_in((_WIDTH_IN + _GAP_IN) / columns - _GAP_IN)
        # Names under a panel that is not in the last line would run into the next title.
        axes.tick_params(labelbottom=i + columns >= len(subjects))
        if i != (lines - 1) // 2 * columns:
            axes.set_ylabel("")
        if (i + 1) % columns == 0 or i + 1 == len(subjects):
            sheet.top_in += line_in
    sheet.top_in += names_in
