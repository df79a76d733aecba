"""The words that stand for a class."""

from lab_common.tables import word

GENDERS = (("female", "f", "woman", "women", "w"), ("male", "m", "man", "men"))


def spellings(name: str) -> tuple[str, ...]:
    """The words that a table may use for this class, such as "f" or "woman" for "female"."""
    return next((gender for gender in GENDERS if word(name) in gender), (word(name),))
