"""A fitted psychometric function, and the comparison of two."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from analysis.psychometric.goodness import Goodness
from analysis.psychometric.intervals import UNSOUND, Estimate, Replicates
from analysis.psychometric.likelihood import Counts
from analysis.psychometric.status import Status
from experiment.curve import Curve, to_axis
from experiment.fit_options import Options
from lab_common.arrays import Bools, Floats
from lab_common.errors import InputError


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
    """Of each sound threshold, on the fitted axis."""

    @property
    def status(self) -> Status:
        """`ok` if every threshold is sound, or else why the first unsound one is not."""
        return next((status for status in self.statuses.values() if status != "ok"), "ok")

    def status_at(self, criterion: float) -> Status:
        if criterion not in self.statuses:
            raise InputError(f"The fit has no criterion {criterion}. Add it to Options.criteria.")
        return self.statuses[criterion]

    @property
    def lapse(self) -> float:
        return np.nan if self.curve is None else float(self.curve.lapse)

    def predict(self, levels: ArrayLike) -> Floats:
        """The fitted proportion correct; NaN if there is no curve."""
        x = to_axis(levels, self.options)
        return np.full(x.shape, np.nan) if self.curve is None else self.curve.psi(x)


def threshold_elevation(fit: Fit, reference: Fit, criterion: float) -> Estimate:
    """The ratio of the two thresholds, with the interval of the resampled ratio."""
    return as_ratio(log_elevation(fit, reference, criterion), fit.options.confidence)


def p_elevation(fit: Fit, reference: Fit, criterion: float) -> float:
    """The two-sided p value of "the elevation is 1"."""
    elevation = log_elevation(fit, reference, criterion)
    return np.nan if elevation is None else elevation.p_zero()


def log_elevation(fit: Fit, reference: Fit, criterion: float) -> Replicates | None:
    """None unless both thresholds are sound and positive. The fits must be of separate trials."""
    pair = _independent(fit, reference, criterion)
    if pair is None or min(one.thresholds[criterion].value for one in (fit, reference)) <= 0:
        return None
    own, standard = (
        threshold if one.options.scale == "log" else threshold.log()
        for one, threshold in zip((fit, reference), pair, strict=True)
    )
    return own + standard * -1


def axis_difference(fit: Fit, reference: Fit, criterion: float) -> Replicates | None:
    """On the linear scale the thresholds' difference, and on the log scale their log ratio."""
    pair = _independent(fit, reference, criterion)
    return None if pair is None else pair[0] + pair[1] * -1


def _independent(fit: Fit, other: Fit, criterion: float) -> tuple[Replicates, Replicates] | None:
    """Both thresholds, if they are sound. Equal data have equal resamples, which must not pair."""
    if fit.options.bootstrap != other.options.bootstrap:
        raise InputError("To compare two fits, give both the same number of resamples.")
    if fit.status_at(criterion) != "ok" or other.status_at(criterion) != "ok":
        return None
    first, second = fit.replicates[criterion], other.replicates[criterion]
    if np.array_equal(first.draws, second.draws):
        draws, influence = np.roll([second.draws, second.influence], 1, axis=1)
        second = replace(second, draws=draws, influence=influence)
    return first, second


def as_ratio(logarithm: Replicates | None, confidence: float) -> Estimate:
    if logarithm is None:
        return UNSOUND
    with np.errstate(over="ignore"):
        return Estimate(*np.exp(logarithm.interval(confidence)).tolist())
