"""What to fit, and how. The `fit` command and study.toml take their defaults and limits here."""

from dataclasses import dataclass
from math import inf, log
from typing import Literal, get_args

from lab_common.errors import InputError, suggest

SigmoidName = Literal["weibull", "logistic", "normal"]
Scale = Literal["log", "linear"]
Direction = Literal["rising", "falling"]
Method = Literal["robust", "paper", "bayes"]

CRITERIA = (0.75, 0.9)
YES_NO_CRITERIA = (0.5, 0.75)
CAREFUL_LAPSE = 0.05  # Wichmann and Hill's bound
CARELESS_LAPSE = 0.2  # how far the data may raise it
GREATEST_LAPSE = 0.25  # that a user may set

_CHOICES = {"sigmoid": SigmoidName, "scale": Scale, "direction": Direction, "method": Method}
_LIMITS = {
    "alternatives": (2, 1000),
    "guess": (0, 0.7),
    "lapse": (0, GREATEST_LAPSE),
    "max_lapse": (0, GREATEST_LAPSE),
    "confidence": (0.5, 0.99),
    "bootstrap": (199, 100_000),
    "seed": (0, 2**64),
}


@dataclass(frozen=True, kw_only=True)
class Options:
    sigmoid: SigmoidName = "weibull"
    scale: Scale | None = None
    """The axis that the sigmoid lies on. By default log for the Weibull, linear for the others."""
    alternatives: int = 2
    yes_no: bool = False
    """The function rises from the lapse rate, not from 1 / alternatives."""
    guess: float | None = None
    """A fixed lower asymptote, in place of either."""
    lapse: float | None = None
    """A fixed lapse rate, in place of one fitted up to `max_lapse`."""
    max_lapse: float | None = None
    """If None, 0.05, which the data may raise to 0.2 unless the method is `paper`."""
    direction: Direction = "rising"
    criteria: tuple[float, ...] = ()
    """The proportions, lapses included, at which thresholds are read. By default the task's."""
    method: Method = "robust"
    confidence: float = 0.68
    bootstrap: int = 1999
    seed: int = 0
    equivalence: float = 0.0
    """The least ratio of thresholds that matters, or on the linear scale the least difference.

    Comparisons are then also tested for being smaller than that. 0 makes no such test.
    """

    def __post_init__(self) -> None:
        if self.scale is None:
            object.__setattr__(self, "scale", "log" if self.sigmoid == "weibull" else "linear")
        criteria = tuple(dict.fromkeys(map(float, self.criteria)))
        usual = YES_NO_CRITERIA if self.yes_no else CRITERIA
        object.__setattr__(self, "criteria", criteria or usual)
        for name, kind in _CHOICES.items():
            if (word := getattr(self, name)) not in get_args(kind):
                raise InputError(f"There is no {name} '{word}'. {suggest(word, get_args(kind))}")
        for name, (low, high) in _LIMITS.items():
            if (value := getattr(self, name)) is not None and not low <= value <= high:
                raise InputError(f"{name} is {value}. Choose a value from {low} to {high}.")
        if self.equivalence and not 0 < self.margin < inf:
            wanted = "a ratio such as 1.2" if self.scale == "log" else "a difference above 0"
            raise InputError(f"equivalence is {self.equivalence}. Give {wanted}.")
        if self.alternatives != 2 and (self.yes_no or self.guess is not None):
            raise InputError("alternatives sets the guess rate. Leave it out with yes_no or guess.")
        if not all(self.chance < criterion < 1 for criterion in self.criteria):
            raise InputError(
                f"Each criterion must be a proportion above chance ({self.chance:.3g}) and below 1."
            )

    @property
    def margin(self) -> float:
        """`equivalence` on the fitted axis."""
        is_ratio = self.scale == "log" and self.equivalence > 0
        return abs(log(self.equivalence)) if is_ratio else self.equivalence

    @property
    def chance(self) -> float:
        """The lower asymptote of an observer who never lapses."""
        if self.guess is not None:
            return self.guess
        return 0.0 if self.yes_no else 1 / self.alternatives

    @property
    def floor_per_lapse(self) -> float:
        """1 if lapses raise the lower asymptote as far as they lower the upper one, else 0."""
        return 1.0 if self.yes_no and self.guess is None else 0.0

    @property
    def lapse_limits(self) -> tuple[float, ...]:
        """The least lapse rate, its bound and, if the data may raise that, how far."""
        if self.lapse is not None:
            return self.lapse, self.lapse
        if self.max_lapse is not None:
            return 0.0, self.max_lapse
        return (0.0, CAREFUL_LAPSE, CARELESS_LAPSE)[: 2 if self.method == "paper" else 3]

    @property
    def lapse_bounds(self) -> tuple[float, float]:
        """The least and the greatest lapse rate that a fit may have."""
        return self.lapse_limits[0], self.lapse_limits[-1]

    @property
    def sign(self) -> int:
        return 1 if self.direction == "rising" else -1


DEFAULTS = Options()
