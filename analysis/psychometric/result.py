"""A fitted psychometric function, and the comparison of two."""

import json
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from analysis.psychometric.goodness import Goodness
from analysis.psychometric.intervals import NO_ESTIMATE, Dispersion, Estimate, Replicates
from analysis.psychometric.likelihood import Counts, deviances
from analysis.psychometric.status import Status
from lab_common.arrays import Bools, Floats
from lab_common.errors import InputError
from lab_common.psychometric.curve import Curve, to_axis
from lab_common.psychometric.options import Options

_STATISTICS = ("deviance", "p_deviance", "r_pd", "p_r_pd", "r_kd", "p_r_kd")


@dataclass(frozen=True, kw_only=True)
class Fit(Goodness):
    """The mappings go by criterion. An estimate whose status is not `ok` is NaN."""

    data: Counts
    options: Options
    statuses: Mapping[float, Status]
    thresholds: Mapping[float, Estimate]
    """In the unit of the levels."""
    slopes: Mapping[float, Estimate]
    """dψ/dx at each threshold, where x is ln(level) on the log scale."""
    outliers: Bools
    """For each row of `data`."""
    curve: Curve | None = None
    """None if the data show no sigmoid at all."""
    replicates: Mapping[float, Replicates] = field(default_factory=dict, repr=False)
    """Of each valid threshold, on the fitted axis."""

    @property
    def status(self) -> Status:
        """`ok` if every threshold is valid, or else why the first invalid one is not."""
        return next((status for status in self.statuses.values() if status != "ok"), "ok")

    @property
    def need_of_a_look(self) -> tuple[bool, float]:
        """Greatest for a fit that lacks a threshold, and then for the poorest fit."""
        return self.status != "ok", -float(np.nan_to_num(self.p_deviance))

    def status_at(self, criterion: float) -> Status:
        if criterion not in self.statuses:
            raise InputError(f"The fit has no criterion {criterion}. Add it to Options.criteria.")
        return self.statuses[criterion]

    @property
    def lapse(self) -> float:
        return np.nan if self.curve is None else float(self.curve.lapse)

    @property
    def residuals(self) -> Floats:
        """The signed deviance residual of each row of `data`."""
        k, n, psi = self.data.n_correct, self.data.n_trials, self.predict(self.data.level)
        return np.copysign(np.sqrt(deviances(k, n, psi)), k - n * psi)

    def predict(self, levels: ArrayLike) -> Floats:
        """The fitted proportion correct; NaN if there is no curve."""
        x = to_axis(levels, self.options)
        return np.full(x.shape, np.nan) if self.curve is None else self.curve.psi(x)

    def to_json(self) -> str:
        """Everything, replicates included. JSON has no NaN or Infinity, so those become text."""
        loose = json.dumps(asdict(self), default=lambda numbers: numbers.tolist())
        return json.dumps(json.loads(loose, parse_constant=str))

    @classmethod
    def from_json(cls, text: str) -> Fit:
        stored = json.loads(text)
        options = Options(**stored["options"])

        def by_criterion(name: str, build: Callable[[Any], Any]) -> dict[float, Any]:
            return {float(criterion): build(value) for criterion, value in stored[name].items()}

        return cls(
            **{name: float(stored[name]) for name in _STATISTICS},
            dispersion=Dispersion(*stored["dispersion"]),
            data=Counts(**{name: np.array(rows) for name, rows in stored["data"].items()}),
            options=options,
            statuses=by_criterion("statuses", str),
            thresholds=by_criterion("thresholds", _estimate),
            slopes=by_criterion("slopes", _estimate),
            outliers=np.array(stored["outliers"], dtype=bool),
            curve=_curve(stored["curve"]),
            replicates=by_criterion("replicates", _replicates),
        )


def _curve(stored: dict[str, Any] | None) -> Curve | None:
    if stored is None:
        return None
    location, slope, lapse = np.array([stored["location"], stored["slope"], stored["lapse"]])
    return Curve(location, slope, lapse, Options(**stored["options"]))


def _estimate(stored: list[float | str]) -> Estimate:
    return Estimate(*map(float, stored))


def _replicates(stored: dict[str, Any]) -> Replicates:
    draws, influence = np.array([stored["draws"], stored["influence"]])
    dispersions = tuple(Dispersion(*pair) for pair in stored["dispersions"])
    return Replicates(
        stored["value"], draws, stored["origin"], influence, stored["variance"], dispersions
    )


def threshold_elevation(fit: Fit, reference: Fit, criterion: float) -> Estimate:
    """The ratio of the two thresholds, with the interval of the resampled ratio."""
    if (elevation := log_elevation(fit, reference, criterion)) is None:
        return NO_ESTIMATE
    with np.errstate(over="ignore"):
        return Estimate(*np.exp(elevation.interval(fit.options.confidence)).tolist())


def p_elevation(fit: Fit, reference: Fit, criterion: float) -> float:
    """The two-sided p value of "the elevation is 1"."""
    elevation = log_elevation(fit, reference, criterion)
    return np.nan if elevation is None else elevation.p_zero()


def log_elevation(fit: Fit, reference: Fit, criterion: float) -> Replicates | None:
    """None unless both thresholds are valid and positive. The fits must be of separate trials."""
    if fit.options.bootstrap != reference.options.bootstrap:
        raise InputError("To compare two fits, give both the same number of resamples.")
    logs = []
    for one in (fit, reference):
        if one.status_at(criterion) != "ok" or one.thresholds[criterion].value <= 0:
            return None
        threshold = one.replicates[criterion]
        logs.append(threshold if one.options.scale == "log" else threshold.log())
    return logs[0] - logs[1]
