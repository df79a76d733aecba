"""Numbers and lists, as sentences spell them."""

from collections.abc import Iterable


def counted(number: int, noun: str, one: str = "1") -> str:
    """A number with its noun, as in "1 trial" or "1,200 trials". `one` is the word for 1."""
    return f"{one} {noun}" if number == 1 else f"{number:,} {noun}s"


def span(values: Iterable[float], decimals: int = 2) -> str:
    """The range of the values, as in "0.5 to 2", or one number if both ends round to it."""
    ordered = sorted(values)
    return " to ".join(dict.fromkeys(f"{round(v, decimals):g}" for v in (ordered[0], ordered[-1])))


def either(words: Iterable[str]) -> str:
    return " or ".join(dict.fromkeys(words))


def listed(names: Iterable[str], most: int = 20) -> str:
    """The names joined by commas. Beyond the first `most`, they are only counted."""
    names = [name[:100] for name in names]
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def series(words: Iterable[str]) -> str:
    """Join the words as in "a, b and c"."""
    *first, last = words
    return f"{', '.join(first)} and {last}" if first else last
