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
    """A fitted psychometric function, as `fit_counts` and `fit_from_posterior` return it.

    `statuses`, `thresholds` and `slopes` are looked up by criterion: `fit.thresholds[0.75]` is the
    `Estimate` of the level that gives 75% correct. An estimate whose status is not `ok` is NaN.

    The goodness of the maximum-likelihood fit is in these attributes, whose p values come from the
    bootstrap:

    - `deviance`, `p_deviance`: how badly the function fits. A small p means a poor fit.
    - `r_pd`, `p_r_pd`: the residuals' correlation with the predictions, a sign of the wrong shape.
    - `r_kd`, `p_r_kd`: the residuals' correlation with the order of testing, a sign of learning.
    - `dispersion`: its `ratio` is the deviance as a multiple of what binomial noise would give.
    """

    data: Counts
    """The rows of counts, sorted by level: `level`, `n_correct`, `n_trials` and `block`."""
    options: Options
    """The options that the fit was made with."""
    statuses: Mapping[float, Status]
    """At each criterion, `ok` or the reason why there is no threshold, such as `above_range`."""
    thresholds: Mapping[float, Estimate]
    """The level at which the function reaches each criterion, with its interval."""
    slopes: Mapping[float, Estimate]
    """The slope dψ/dx at each threshold, where x is ln(level) on the log scale, else the level."""
    outliers: Bools
    """For each row of `data`, whether leaving it out lowers the deviance by more than 6.63."""
    curve: Curve | None = None
    """The function's `location`, `slope` and `lapse`. None if the data show no sigmoid at all."""
    replicates: Mapping[float, Replicates] = field(default_factory=dict, repr=False)
    """The bootstrap replicates or posterior draws of each valid threshold, on the fitted axis."""

    @property
    def status(self) -> Status:
        """`ok` if every threshold is valid, or else why the first invalid one is not."""
        return next((status for status in self.statuses.values() if status != "ok"), "ok")

    @property
    def misfit_rank(self) -> tuple[bool, float]:
        """A sort key that is highest for fits that lack a threshold, then for the poorest fits."""
        return self.status != "ok", -float(np.nan_to_num(self.p_deviance))

    def status_at(self, criterion: float) -> Status:
        """The status at `criterion`. Raises `InputError` if the fit lacks that criterion."""
        if criterion not in self.statuses:
            raise InputError(f"The fit has no criterion {criterion}. Add it to Options.criteria.")
        return self.statuses[criterion]

    @property
    def lapse(self) -> float:
        """The lapse rate, by which the upper asymptote falls short of 1. NaN without a curve."""
        return np.nan if self.curve is None else float(self.curve.lapse)

    @property
    def residuals(self) -> Floats:
        """The signed deviance residual of each row of `data`."""
        k, n, psi = self.data.n_correct, self.data.n_trials, self.predict(self.data.level)
        return np.copysign(np.sqrt(deviances(k, n, psi)), k - n * psi)

    def predict(self, levels: ArrayLike) -> Floats:
        """The fitted proportion correct at each of `levels`. All are NaN if there is no curve."""
        x = to_axis(levels, self.options)
        return np.full(x.shape, np.nan) if self.curve is None else self.curve.psi(x)

    def to_json(self) -> str:
        """The whole fit as JSON text, with its replicates, for `from_json` to read.

        JSON has no NaN or Infinity, so those are written as strings.
        """
        loose = json.dumps(asdict(self), default=lambda numbers: numbers.tolist())
        return json.dumps(json.loads(loose, parse_constant=str))

    @classmethod
    def from_json(cls, text: str) -> Fit:
        """The `Fit` that `to_json` wrote as `text`."""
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
    """How many times higher one threshold is than another.

    Args:
        fit: The fit whose threshold is the numerator.
        reference: The fit whose threshold is the denominator. It must come from other trials.
        criterion: The proportion correct at which both thresholds are read, such as 0.75.

    Returns:
        An `Estimate` of the ratio, with the interval of the resampled ratio at the confidence of
        `fit`. It is NaN unless both thresholds are positive and have the status `ok`.

    Raises:
        InputError: If a fit lacks the criterion, or if the two differ in `Options.bootstrap`.
    """
    if (elevation := log_elevation(fit, reference, criterion)) is None:
        return NO_ESTIMATE
    with np.errstate(over="ignore"):
        return Estimate(*np.exp(elevation.interval(fit.options.confidence)).tolist())


def p_elevation(fit: Fit, reference: Fit, criterion: float) -> float:
    """Test whether two thresholds differ, that is, whether their ratio differs from 1.

    Args:
        fit: One of the two fits.
        reference: The other fit, which must come from other trials.
        criterion: The proportion correct at which both thresholds are read, such as 0.75.

    Returns:
        The two-sided p value, which with B resamples is never below 2 / (B + 1). It is NaN, or
        `InputError` is raised, in the same cases as for `threshold_elevation`.
    """
    elevation = log_elevation(fit, reference, criterion)
    return np.nan if elevation is None else elevation.p_zero()


def log_elevation(fit: Fit, reference: Fit, criterion: float) -> Replicates | None:
    """The log of the ratio of two thresholds, with the plausible values that give its interval.

    It is None unless both thresholds are positive and have the status `ok`. The two fits must come
    from separate trials, as their errors are taken to be independent.
    """
    if fit.options.bootstrap != reference.options.bootstrap:
        raise InputError("To compare two fits, give both the same number of resamples.")
    logs = []
    for one in (fit, reference):
        if one.status_at(criterion) != "ok" or one.thresholds[criterion].value <= 0:
            return None
        threshold = one.replicates[criterion]
        logs.append(threshold if one.options.scale == "log" else threshold.log())
    return logs[0] - logs[1]
