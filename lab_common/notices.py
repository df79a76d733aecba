"""What the lower layers tell the user. They never print: the commands choose how it is shown."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

SIMULATED = "SIMULATED observers: no evidence about people"


def simulation_mark(model: str = "") -> str:
    """For results of our own simulated observers, or of a model in a participant's place."""
    return f"SIMULATED by the model {model}: no evidence about people" if model else SIMULATED


class Listener:
    """The default, for Python callers. Unless logging is set up, only warnings are shown."""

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
    def warn(self, message: str, kind: str) -> None:
        return


_listeners = [Listener()]


@contextmanager
def heard_by(listener: Listener) -> Iterator[None]:
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.pop()


def say(message: str) -> None:
    _listeners[-1].say(message)


def warn(message: str, *, kind: str = "Warning") -> None:
    """For whatever must not pass in silence, such as input that was left out."""
    _listeners[-1].warn(message, kind)


def confirm(question: str) -> bool:
    return _listeners[-1].confirm(question)


def track[T](items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Yield the items under a progress bar."""
    yield from _listeners[-1].track(items, description, total)


def working(description: str) -> AbstractContextManager[object]:
    """A spinner, for one long step that cannot be counted."""
    return _listeners[-1].working(description)
