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
# The usual upper limit on a fitted lapse rate, which is Wichmann and Hill's.
CAREFUL_LAPSE = 0.05
# The higher limit that is used instead if the observer clearly lapses more often than that.
CARELESS_LAPSE = 0.2
# The most that a user may set as a fixed lapse rate, or as the limit on a fitted one.
GREATEST_LAPSE = 0.25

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
    """The shape of a psychometric function, and how it is fitted.

    Give every argument by name, as in `Options(sigmoid="logistic", confidence=0.95)`. The defaults
    suit a two-alternative forced choice. A value that is not allowed raises `InputError`.
    """

    sigmoid: SigmoidName = "weibull"
    """The function's shape: `weibull`, `logistic` or `normal` (the cumulative Gaussian)."""
    scale: Scale | None = None
    """Whether the sigmoid is a function of ln(level), `log`, or of the level itself, `linear`.

    The default is `log` for the Weibull, and `linear` for the others.
    """
    alternatives: int = 2
    """The number of choices on each trial. The guess rate is 1 / alternatives."""
    yes_no: bool = False
    """Whether the task is yes/no. The function then rises from the lapse rate, not from chance."""
    guess: float | None = None
    """A fixed lower asymptote, from 0 to 0.7, in place of 1 / alternatives or the lapse rate."""
    lapse: float | None = None
    """A fixed lapse rate, from 0 to 0.25. By default the lapse rate is fitted."""
    max_lapse: float | None = None
    """The highest lapse rate that may be fitted, from 0 to 0.25.

    By default it is 0.05, which the data may raise to 0.2 unless the method is `paper`.
    """
    direction: Direction = "rising"
    """Whether the proportion correct is `rising` or `falling` as the level increases."""
    criteria: tuple[float, ...] = ()
    """The proportions correct, lapses included, at which thresholds are read.

    The default is 0.75 and 0.9, or in a yes/no task 0.5 and 0.75.
    """
    method: Method = "robust"
    """How estimates and intervals are found. docs/methods/fitting.md has the details.

    `paper` is Wichmann and Hill's bootstrap. `robust` widens its intervals for an unsteady
    observer, and uses a posterior where the data say little about the slope. `bayes` is the
    posterior of the psignifit package.
    """
    confidence: float = 0.68
    """The coverage of every interval, from 0.5 to 0.99. 0.68 is about ±1 standard error."""
    bootstrap: int = 1999
    """The number of bootstrap resamples or posterior draws, from 199 to 100,000."""
    seed: int = 0
    """The seed of the random resamples. The same seed and data always give the same results."""
    equivalence: float = 0.0
    """The least ratio of thresholds that matters, or on the linear scale the least difference.

    Comparisons are then also tested for being smaller than that. With 0, no such test is made.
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
        """The lowest lapse rate, its upper bound and, if the data may raise that, the new bound."""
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
        """1 for a rising function, and -1 for a falling one."""
        return 1 if self.direction == "rising" else -1


DEFAULTS = Options()
