"""What passes between a task and the person at the screen."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from lab_common.arrays import Floats

Side = Literal["left", "right"]
Phase = Literal["pilot", "practice", "training", "test"]

OTHER_SIDE: dict[Side, Side] = {"left": "right", "right": "left"}


class SessionStopped(Exception):
    """Escape was pressed or the window was closed. No answer is pending."""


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


class Person(Protocol):
    """Images are (256, 256) relative luminance, row 0 on top.

    Each call returns with the stimulus gone, or raises `SessionStopped`.
    """

    @property
    def record(self) -> dict[str, Any] | None:
        """The display, for the session's record. A model has none."""

    def check(self, name: str, image: Floats, *, single: bool = False) -> None:
        """Refuse an image that the screen would clip, as one of a pair or as a single face."""

    def choose_side(self, images: Mapping[Side, Floats], plateau_s: float | None = None) -> Answer:
        """Two images, left and right."""

    def choose_label(self, image: Floats, labels: Mapping[Side, str]) -> Answer:
        """One image, between two buttons."""

    def rate_confidence(self) -> int: ...

    def feedback(self, text: str) -> None:
        """A word, for a moment."""

    def read(self, text: str, progress: float | None = None) -> None:
        """Instructions or a break, with the share of the session done, until a touch."""
