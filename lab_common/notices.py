"""Messages, warnings and progress for the user.

Library code calls these functions and never prints. The current `Listener` decides what is shown.
"""

import logging
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

SIMULATED = "SIMULATED observers: no evidence about people"


def simulation_mark(model: str = "") -> str:
    """The label for results that come from a simulated observer, or from the named model."""
    return f"SIMULATED by the model {model}: no evidence about people" if model else SIMULATED


class Listener:
    """Receives notices. This default, for Python callers, passes messages to `logging`.

    Unless logging is set up, only warnings are shown.
    """

    def say(self, message: str) -> None:
        logging.getLogger("decision_images").info(message)

    def warn(self, message: str, kind: str) -> None:
        logging.getLogger("decision_images").warning("%s: %s", kind, message)

    def confirm(self, question: str) -> bool:
        return input(f"{question} [y/N] ").strip().casefold() in ("y", "yes")

    def track[T](self, items: Iterable[T], description: str, total: int | None) -> Iterable[T]:
        return items

    def working(self, description: str) -> AbstractContextManager[object]:
        return nullcontext()


class Silence(Listener):
    """A listener that drops warnings."""

    def warn(self, message: str, kind: str) -> None:
        return


_listeners = [Listener()]


@contextmanager
def notices_sent_to(listener: Listener) -> Iterator[None]:
    """Send all notices to `listener` for the length of the `with` block."""
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.pop()


def say(message: str) -> None:
    _listeners[-1].say(message)


def warn(message: str, *, kind: str = "Warning") -> None:
    """Tell the user something that they must not miss, such as that input was left out."""
    _listeners[-1].warn(message, kind)


def confirm(question: str) -> bool:
    return _listeners[-1].confirm(question)


def track[T](items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Yield the items under a progress bar."""
    yield from _listeners[-1].track(items, description, total)


def working(description: str) -> AbstractContextManager[object]:
    """A spinner, for one long step that cannot be counted."""
    return _listeners[-1].working(description)
