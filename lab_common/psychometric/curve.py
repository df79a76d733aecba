"""The psychometric function ψ(x) = γ + (1 - γ - lapse) F(slope (x - location)).

ψ is the proportion correct. x is ln(level) on the log scale, and otherwise the level itself; this
is called the fitted axis. F is a sigmoid, an S-shaped function that rises from 0 to 1, and its
argument is called z. γ is the curve's floor: the rate of correct guesses, or in a yes/no task the
lapse rate.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from lab_common.arrays import Floats, Ints
from lab_common.psychometric.options import DEFAULTS, Options

# Every S-shaped function here is flat once its argument is this far from 0.
MAX_Z = 30.0
# Predicted proportions are kept this far from 0 and 1, so that the chances of a right and of a
# wrong answer both have a finite logarithm.
TINY = 1e-12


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
    """Convert levels to the scale on which curves are fitted: ln(level), or the level itself.

    On the log scale, level 0 (no stimulus) becomes -inf.
    """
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
        """The curve's lowest proportion correct, reached when the observer can only guess."""
        return self.options.chance + self.options.floor_per_lapse * self.lapse

    @cached_property
    def span(self) -> Floats:
        """How far the proportion correct rises, from the curve's floor to its ceiling."""
        return 1 - self.floor - self.lapse

    def psi(self, x: Floats) -> Floats:
        """The proportion correct at `x`, which is ln(level) on the log scale and else the level.

        For many curves at once, give `x` the shape (levels, 1).
        """
        return _clip(self.floor + self.span * self.sigmoid.cdf(self._z(x)), TINY, 1 - TINY)

    def threshold(self, criterion: float) -> Floats:
        """Where the proportion correct reaches `criterion`, as ln(level) if the scale is log.

        Errors due to lapses count too. The result is infinite if the curve never gets there.
        """
        share = self._share(criterion)
        z = np.where(abs(share - 0.5) < 0.5, self._z_at(criterion), np.copysign(np.inf, share))
        return self.location + z / self.slope

    def steepness(self, criterion: float) -> Floats:
        """How fast the proportion correct changes at the threshold, without its sign: |dψ/dx|."""
        return self.span * abs(self.slope) * self.sigmoid.density(self._z_at(criterion))

    def gradient(self, x: Floats) -> Floats:
        """How the proportion correct at `x` changes with location, slope and lapse rate.

        These are the three derivatives for a single curve, as (3, levels).
        """
        z = self._z(x)
        rise = self.span * self.sigmoid.density(z)
        return np.array(
            [-self.slope * rise, z / self.slope * rise, self._per_lapse(self.sigmoid.cdf(z))]
        )

    def threshold_gradient(self, criterion: float) -> Floats:
        """The derivatives of a single curve's threshold by its location, slope and lapse rate."""
        per_lapse = -self._per_lapse(self._share(criterion)) / self.steepness(criterion)
        per_slope = -self._z_at(criterion) / self.slope**2
        return np.array([1, per_slope, per_lapse * self.options.sign])

    def log_steepness_gradient(self, criterion: float) -> Floats:
        """The derivatives of ln(`steepness`) by a single curve's location, slope and lapse rate."""
        nudged = replace(self, lapse=self.lapse - 1e-6)
        per_lapse = np.log(self.steepness(criterion) / nudged.steepness(criterion)) / 1e-6
        return np.array([0, 1 / self.slope, per_lapse])

    def _z(self, x: Floats) -> Floats:
        return _clip(self.slope * (x - self.location), -MAX_Z, MAX_Z)

    def _share(self, criterion: float) -> Floats:
        """How far up the curve `criterion` lies, from 0 at its floor to 1 at its ceiling."""
        return (criterion - self.floor) / self.span

    def _z_at(self, criterion: float) -> Floats:
        """The input to the S-shaped function at which the proportion correct equals `criterion`."""
        if criterion not in self._known_z:
            share = _clip(self._share(criterion), TINY, 1 - TINY)
            self._known_z[criterion] = self.sigmoid.quantile(share)
        return self._known_z[criterion]

    @cached_property
    def _known_z(self) -> dict[float, Floats]:
        """A cache of `_z_at` by criterion, as thresholds, slopes and derivatives all call it."""
        return {}

    def _per_lapse(self, f: Floats) -> Floats:
        """The derivative of the proportion correct by the lapse rate, at one point of the curve.

        `f` says how far up the curve that point lies, from 0 at its floor to 1 at its ceiling.
        """
        return self.options.floor_per_lapse * (1 - f) - f


def _clip(values: Floats, low: float, high: float) -> Floats:
    """np.clip, at a third of its cost for small arrays."""
    return np.minimum(np.maximum(values, low), high)


@dataclass(frozen=True)
class Weibull:
    """The usual curve for a two-alternative forced choice, a Weibull function of the level.

    The proportion correct is 0.5 + (0.5 - lapse)·(1 - exp(-(level/scale)^slope)).
    """

    scale: Floats | float
    slope: Floats | float
    lapse: Floats | float

    @property
    def curve(self) -> Curve:
        return Curve(np.log(self.scale), np.asarray(self.slope), np.asarray(self.lapse), DEFAULTS)

    def proportion_correct(self, level: ArrayLike) -> Floats:
        return self.curve.psi(to_axis(level, DEFAULTS))

    def threshold(self, criterion: float) -> Floats:
        """The level at which the proportion correct, counting lapses, reaches `criterion`."""
        return np.exp(self.curve.threshold(criterion))
