"""The one kind of error that users are meant to see."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A problem that the user can fix. The message names the cause and the remedy."""


def suggest(word: str, valid: Iterable[str]) -> str:
    """A sentence that offers the nearest valid name, or all of them if none is near."""
    names = [name for name in valid if name]
    if nearest := get_close_matches(word.casefold(), names, n=1):
        return f"Did you mean '{nearest[0]}'?"
    return f"Choose from: {', '.join(names)}."
