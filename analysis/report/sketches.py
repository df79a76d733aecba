"""Each fit as three small panels of SVG. Matplotlib would take longer than the fit itself."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from analysis.psychometric import Fit
from analysis.report import TEMPLATES
from lab_common.psychometric.curve import to_axis, to_level

_SIDE = 1000  # of a panel, in the units of its paths
_LOWEST = 0.25  # proportion correct, unless chance or a level's is lower
_Span = tuple[float, float]


@dataclass(frozen=True)
class SketchPanel:
    label: str
    x_ends: tuple[str, str]
    y_ends: tuple[str, str]
    paths: dict[str, str]
    """SVG path data, by the CSS class that styles it."""


def page_of_sketches(fits: Iterable[tuple[str, Fit]], *, simulated: bool) -> str:
    """HTML with these fits, each under its title."""
    sketches = [(title, fit, sketch(fit, "level")) for title, fit in fits]
    page = '{% from "sketches.html.jinja" import page %}{{ page(sketches, simulated) }}'
    return TEMPLATES.from_string(page).render(sketches=sketches, simulated=simulated)


def sketch(fit: Fit, level_name: str = "λ") -> list[SketchPanel]:
    """Data and function, then the residuals against prediction and against order of testing."""
    if fit.curve is None:
        return [_function(fit, level_name)]
    data, psi, residuals = fit.data, fit.predict(fit.data.level), fit.residuals
    reach = max(3, int(np.ceil(abs(residuals).max())))
    panels = [_function(fit, level_name)]
    for label, x, span in (
        ("predicted", psi, (fit.options.chance, 1)),
        ("block", data.block + 1, (1, max(2, data.block.max() + 1))),
    ):
        box = span, (-reach, reach)
        paths = {
            "guide": _line(span, (0, 0), *box),
            "rows": _dots(x, residuals, *box),
            "outliers": _dots(x[fit.outliers], residuals[fit.outliers], *box),
        }
        panels.append(SketchPanel(label, _ends(span), _ends(box[1]), paths))
    return panels


def _function(fit: Fit, level_name: str) -> SketchPanel:
    options, (levels, k, n) = fit.options, fit.data.by_level()
    shown = np.isfinite(x := to_axis(levels, options))  # a log axis has no place for a blank
    x, correct = x[shown], (k / n)[shown]
    span = (x[0], x[-1]) if x.size > 1 else (x.sum(), x.sum() + 0.1)
    box = span, (_LOWEST if correct.min(initial=options.chance) >= _LOWEST else 0, 1)
    paths = {"guide": _line(span, [options.chance] * 2, *box), "levels": _dots(x, correct, *box)}
    if fit.curve is not None:
        smooth = np.linspace(*span, 40)
        paths["curve"] = _line(smooth, fit.curve.psi(smooth), *box) + "".join(
            _line(to_axis(ends, options), [criterion] * 2, *box)
            for criterion, (_, *ends) in fit.thresholds.items()
            if fit.status_at(criterion) == "ok"
        )
    return SketchPanel(level_name, _ends(tuple(to_level(span, options))), _ends(box[1]), paths)


def _ends(span: _Span) -> tuple[str, str]:
    return f"{span[0]:.3g}", f"{span[1]:.3g}"


def _line(x: ArrayLike, y: ArrayLike, x_span: _Span, y_span: _Span) -> str:
    return "M" + " ".join(_points(x, y, x_span, y_span))


def _dots(x: ArrayLike, y: ArrayLike, x_span: _Span, y_span: _Span) -> str:
    """Lines of no length, which round caps turn into dots."""
    return "".join(f"M{point}h0" for point in dict.fromkeys(_points(x, y, x_span, y_span)))


def _points(x: ArrayLike, y: ArrayLike, x_span: _Span, y_span: _Span) -> list[str]:
    across = np.interp(np.asarray(x), x_span, (0, _SIDE))
    down = np.interp(np.asarray(y), y_span, (_SIDE, 0))
    return [f"{a:.0f},{d:.0f}" for a, d in zip(across, down, strict=True)]
