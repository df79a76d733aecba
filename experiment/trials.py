"""What passes between the trial loop and an observer, who may be a person or a simulation."""

from dataclasses import dataclass
from typing import Literal, Protocol

from lab_common.arrays import Floats

Side = Literal["left", "right"]
Phase = Literal["pilot", "training", "test"]
Task = Literal["discrimination", "classification"]


class SessionStopped(Exception):
    """Escape was pressed or the window was closed. No answer is pending."""


@dataclass(frozen=True)
class PairTrial:
    """I(λ) on `male_side` and I(-λ) on the other. `question` is the class to pick."""

    classifier: str
    level: float
    male_side: Side
    question: str


@dataclass(frozen=True)
class FaceTrial:
    """One face, (256, 256), with a button for each class. `male_side` has the second class's."""

    face: str
    image: Floats
    male_side: Side


@dataclass(frozen=True)
class Answer:
    side: Side
    rt_s: float
    """From stimulus onset."""
    duration_s: float | None = None
    """How long the stimulus was really up. Simulated observers have none."""
    dropped_frames: int | None = None
    confidence: int | None = None
    """From 1 (a guess) to 3 (sure), in the classification task."""


class Observer(Protocol):
    """Each call returns with the stimulus gone, or raises `SessionStopped`."""

    def discriminate(self, trial: PairTrial) -> Answer: ...

    def classify(self, trial: FaceTrial) -> Answer: ...

    def read(self, text: str, progress: float | None = None) -> None:
        """Show instructions or a break, with the share of the session done, until a touch."""
