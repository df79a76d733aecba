"""The psychometric function ψ(x) = γ + (1 - γ - lapse) F(slope (x - location)).

x is a level's place on the fitted axis: ln(level) on the log scale, else the level itself. F is a
sigmoid that rises from 0 to 1, and its argument is called z. γ is the lower asymptote: the chance
rate, or in a yes/no task the lapse rate.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from lab_common.arrays import Floats, Ints
from lab_common.psychometric.options import DEFAULTS, Options

MAX_Z = 30.0  # every F is flat beyond this
TINY = 1e-12  # keeps ψ off 0 and 1, where the likelihood has no logarithm


@dataclass(frozen=True)
class Sigmoid:
    cdf: Callable[[Floats], Floats]
    density: Callable[[Floats], Floats]
    quantile: Callable[[Floats], Floats]


SIGMOIDS = {
    "weibull": Sigmoid(
        lambda z: 1 - np.exp(-np.exp(np.minimum(z, 4))),
        lambda z: np.exp(z - np.exp(z)),
        lambda f: np.log(-np.log1p(-f)),
    ),
    "logistic": Sigmoid(special.expit, lambda z: 0.25 / np.cosh(z / 2) ** 2, special.logit),
    "normal": Sigmoid(
        special.ndtr, lambda z: np.exp(-z * z / 2) / np.sqrt(2 * np.pi), special.ndtri
    ),
}


def to_axis(level: ArrayLike, options: Options) -> Floats:
    """Convert levels to the fitted axis. On the log scale, level 0 (a blank) becomes -inf."""
    level = np.asarray(level, dtype=float)
    with np.errstate(divide="ignore"):
        return np.log(level) if options.scale == "log" else level


def to_level(x: ArrayLike, options: Options) -> Floats:
    with np.errstate(over="ignore"):
        return np.exp(x) if options.scale == "log" else np.asarray(x)


@dataclass(frozen=True)
class Curve:
    """One psychometric function, or many if the parameters are arrays.

    A function that falls as the level rises has a negative slope.
    """

    location: Floats
    slope: Floats
    lapse: Floats
    options: Options

    def __getitem__(self, index: int | Ints) -> Curve:
        return Curve(self.location[index], self.slope[index], self.lapse[index], self.options)

    @property
    def sigmoid(self) -> Sigmoid:
        return SIGMOIDS[self.options.sigmoid]

    @cached_property
    def floor(self) -> Floats:
        """γ, the lower asymptote."""
        return self.options.chance + self.options.floor_per_lapse * self.lapse

    @cached_property
    def span(self) -> Floats:
        """The distance from the lower asymptote to the upper one."""
        return 1 - self.floor - self.lapse

    def psi(self, x: Floats) -> Floats:
        """The proportion correct at x. For many functions at once, give x the shape (levels, 1)."""
        return _clip(self.floor + self.span * self.sigmoid.cdf(self._z(x)), TINY, 1 - TINY)

    def threshold(self, criterion: float) -> Floats:
        """The x at which ψ, lapses included, reaches the criterion. Infinite if it never does."""
        share = self._share(criterion)
        z = np.where(abs(share - 0.5) < 0.5, self._z_at(criterion), np.copysign(np.inf, share))
        return self.location + z / self.slope

    def steepness(self, criterion: float) -> Floats:
        """|dψ/dx| at the threshold."""
        return self.span * abs(self.slope) * self.sigmoid.density(self._z_at(criterion))

    def gradient(self, x: Floats) -> Floats:
        """dψ/d(location, slope, lapse) of one function, (3, levels)."""
        z = self._z(x)
        rise = self.span * self.sigmoid.density(z)
        return np.array(
            [-self.slope * rise, z / self.slope * rise, self._per_lapse(self.sigmoid.cdf(z))]
        )

    def threshold_gradient(self, criterion: float) -> Floats:
        """d(threshold)/d(location, slope, lapse) of one function."""
        per_lapse = -self._per_lapse(self._share(criterion)) / self.steepness(criterion)
        per_slope = -self._z_at(criterion) / self.slope**2
        return np.array([1, per_slope, per_lapse * self.options.sign])

    def log_steepness_gradient(self, criterion: float) -> Floats:
        """d(ln steepness)/d(location, slope, lapse) of one function."""
        nudged = replace(self, lapse=self.lapse - 1e-6)
        per_lapse = np.log(self.steepness(criterion) / nudged.steepness(criterion)) / 1e-6
        return np.array([0, 1 / self.slope, per_lapse])

    def _z(self, x: Floats) -> Floats:
        return _clip(self.slope * (x - self.location), -MAX_Z, MAX_Z)

    def _share(self, criterion: float) -> Floats:
        """The value of the sigmoid F at which ψ equals the criterion."""
        return (criterion - self.floor) / self.span

    def _z_at(self, criterion: float) -> Floats:
        """The sigmoid's argument z at which ψ equals the criterion."""
        if criterion not in self._known_z:
            share = _clip(self._share(criterion), TINY, 1 - TINY)
            self._known_z[criterion] = self.sigmoid.quantile(share)
        return self._known_z[criterion]

    @cached_property
    def _known_z(self) -> dict[float, Floats]:
        """The results of `_z_at` so far. Thresholds, slopes and their gradients all need them."""
        return {}

    def _per_lapse(self, f: Floats) -> Floats:
        """dψ/d(lapse) at a point where the sigmoid F has the value `f`."""
        return self.options.floor_per_lapse * (1 - f) - f


def _clip(values: Floats, low: float, high: float) -> Floats:
    """np.clip, at a third of its cost for small arrays."""
    return np.minimum(np.maximum(values, low), high)


@dataclass(frozen=True)
class Weibull:
    """The usual 2AFC Weibull: ψ = 0.5 + (0.5 - lapse)·(1 - exp(-(level/scale)^slope))."""

    scale: Floats | float
    slope: Floats | float
    lapse: Floats | float

    @property
    def curve(self) -> Curve:
        return Curve(np.log(self.scale), np.asarray(self.slope), np.asarray(self.lapse), DEFAULTS)

    def proportion_correct(self, level: ArrayLike) -> Floats:
        return self.curve.psi(to_axis(level, DEFAULTS))

    def threshold(self, criterion: float) -> Floats:
        """The level at which ψ, lapses included, reaches the criterion."""
        return np.exp(self.curve.threshold(criterion))
