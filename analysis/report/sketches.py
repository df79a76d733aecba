"""Each fit as three small panels of SVG. Matplotlib would take longer than the fit itself."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from analysis.psychometric import Fit

_SIDE = 1000  # of a panel, in the units of its paths
_LOWEST = 0.25  # proportion correct, unless a level's is lower
_Span = tuple[float, float]


@dataclass(frozen=True)
class Panel:
    label: str
    x_ends: tuple[str, str]
    y_ends: tuple[str, str]
    paths: dict[str, str]
    """SVG path data, by the CSS class that styles it."""


def sketch(fit: Fit) -> list[Panel]:
    """Data and function, then the residuals against prediction and against order of testing."""
    if fit.curve is None:
        return [_function(fit)]
    data, psi, residuals = fit.data, fit.predict(fit.data.level), fit.residuals
    reach = max(3, int(np.ceil(abs(residuals).max())))
    panels = [_function(fit)]
    for label, x, span in (
        ("predicted", psi, (0.5, 1)),
        ("block", data.block + 1, (1, max(2, data.block.max() + 1))),
    ):
        box = span, (-reach, reach)
        paths = {
            "guide": _line(span, (0, 0), *box),
            "rows": _dots(x, residuals, *box),
            "outliers": _dots(x[fit.outliers], residuals[fit.outliers], *box),
        }
        panels.append(Panel(label, _ends(span), _ends(box[1]), paths))
    return panels


def _function(fit: Fit) -> Panel:
    levels, of_row = np.unique(fit.data.level, return_inverse=True)
    correct = np.bincount(of_row, fit.data.n_correct) / np.bincount(of_row, fit.data.n_trials)
    low, high = levels[0], max(levels[-1], 1.1 * levels[0])
    box = (np.log(low), np.log(high)), (_LOWEST if correct.min() >= _LOWEST else 0, 1)
    paths = {
        "guide": _line(box[0], [fit.options.chance] * 2, *box),
        "levels": _dots(np.log(levels), correct, *box),
    }
    if fit.curve is not None:
        smooth = np.geomspace(low, high, 40)
        paths["curve"] = _line(np.log(smooth), fit.predict(smooth), *box) + "".join(
            _line(np.log(np.clip(ends, low, high)), [criterion] * 2, *box)
            for criterion, (_, *ends) in fit.thresholds.items()
            if fit.status_at(criterion) == "ok"
        )
    return Panel("λ", _ends((low, high)), _ends(box[1]), paths)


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
