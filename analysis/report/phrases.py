"""Numbers and lists, as the sentences of the methods spell them."""

from collections.abc import Iterable


def counted(number: int, noun: str) -> str:
    return f"One {noun}" if number == 1 else f"{number} {noun}s"


def span(values: Iterable[float], decimals: int = 2) -> str:
    ordered = sorted(values)
    return " to ".join(dict.fromkeys(f"{round(v, decimals):g}" for v in (ordered[0], ordered[-1])))


def either(words: Iterable[str]) -> str:
    return " or ".join(dict.fromkeys(words))
