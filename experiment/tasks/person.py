"""What passes between a task and the person at the screen."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from lab_common.arrays import Floats
from lab_common.errors import InputError

Side = Literal["left", "right"]
Phase = Literal["pilot", "practice", "training", "test"]

OTHER_SIDE: dict[Side, Side] = {"left": "right", "right": "left"}


class SessionStopped(Exception):
    """Escape was pressed or the window was closed. No answer is pending."""


@dataclass(frozen=True)
class Answer:
    side: Side
    rt_s: float
    """The reaction time, from stimulus onset."""
    duration_s: float | None = None
    """How long the stimulus was really up. Simulated observers have none."""
    dropped_frames: int | None = None
    confidence: int | None = None
    """From 1 (a guess) to 3 (sure), in the classification task."""


class Person(Protocol):
    """What a task can ask of whoever answers: a person at the screen, or a model.

    Images are (256, 256) relative luminance, row 0 on top. Each call returns with the stimulus
    gone, or raises `SessionStopped`.
    """

    @property
    def record(self) -> dict[str, Any] | None:
        """Facts about the screen, to be saved in the *_session.json file. None for a model."""

    def check(self, name: str, image: Floats, *, single: bool = False) -> None:
        """Refuse an image with pixels too dark or too bright for the screen.

        `single` says that it will be shown alone, and not as one of a pair.
        """

    def choose_side(self, images: Mapping[Side, Floats], plateau_s: float | None = None) -> Answer:
        """Show two images, left and right, and wait until one is chosen."""

    def choose_label(self, image: Floats, labels: Mapping[Side, str]) -> Answer:
        """Show one image between two labelled buttons, and wait until a button is chosen."""

    def rate_confidence(self) -> int: ...

    def feedback(self, text: str) -> None:
        """Show a word, such as "Right" or "Wrong", for a moment."""

    def read(self, text: str, progress: float | None = None) -> None:
        """Show instructions or a break until a touch. `progress` is the share of trials done."""


def can_show(person: Person, images: Iterable[Floats]) -> bool:
    """Whether the person's screen can show all these images, as faces of a pair, unclipped."""
    try:
        for image in images:
            person.check("a pair", image)
    except InputError:
        return False
    return True
