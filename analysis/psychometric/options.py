"""What to fit, and how."""

from dataclasses import dataclass
from typing import Literal, get_args

from lab_common.errors import InputError, suggest

SigmoidName = Literal["weibull", "logistic", "normal"]
Scale = Literal["log", "linear"]
Direction = Literal["rising", "falling"]
Method = Literal["robust", "paper", "bayes"]


@dataclass(frozen=True, kw_only=True)
class Options:
    sigmoid: SigmoidName = "weibull"
    scale: Scale | None = None
    """The axis that the sigmoid lies on. By default log for the Weibull, linear for the others."""
    alternatives: int = 2
    direction: Direction = "rising"
    criteria: tuple[float, ...] = (0.75, 0.9)
    """The proportions correct, lapses included, at which thresholds are read."""
    method: Method = "robust"
    confidence: float = 0.68
    bootstrap: int = 1999
    seed: int = 0
    max_lapse: float = 0.05

    def __post_init__(self) -> None:
        if self.scale is None:
            object.__setattr__(self, "scale", "log" if self.sigmoid == "weibull" else "linear")
        choices = {"sigmoid": SigmoidName, "scale": Scale, "direction": Direction, "method": Method}
        for name, kind in choices.items():
            if (word := getattr(self, name)) not in get_args(kind):
                raise InputError(f"There is no {name} '{word}'. {suggest(word, get_args(kind))}")
        for name, low, high in (
            ("alternatives", 2, 1000),
            ("confidence", 0.5, 0.99),
            ("bootstrap", 199, 100_000),
            ("max_lapse", 0, 0.25),
        ):
            if not low <= (value := getattr(self, name)) <= high:
                raise InputError(f"{name} is {value}. Choose a value from {low} to {high}.")
        ceiling = 1 - self.max_lapse
        if not self.criteria or not all(self.guess < c < ceiling for c in self.criteria):
            raise InputError(
                f"Each criterion must be a proportion above chance ({self.guess:.3g}) "
                f"and below 1 - max_lapse ({ceiling:.3g})."
            )

    @property
    def guess(self) -> float:
        """γ, the proportion correct at chance."""
        return 1 / self.alternatives

    @property
    def sign(self) -> int:
        return 1 if self.direction == "rising" else -1
