"""Is someone doing the 2AFC task at all? Their easiest trials tell."""

from collections.abc import Mapping, Sequence
from math import hypot
from typing import Any

# The fewest easy trials on which to judge whether someone is guessing. With fewer, a person who is
# really learning the task would too often be taken for a guesser.
MIN_EASY_TRIALS = 96
# The z-scores that count as better than chance: over all conditions, and in any one. A guesser
# exceeds the first in 3.6% of blocks, and the second in about 0.1% for each condition.
_Z_ALL, Z_ANY_CONDITION = 1.8, 3.0
Z_REVERSED = -2.33


def warning_from_easy_trials(blocks: Sequence[Sequence[Mapping[str, Any]]]) -> str:
    """A message if the subject seems to be guessing or to have the question reversed, or else "".

    It judges the latest block, with as many before it as give enough easy trials. A subject passes
    by beating chance over all conditions, or clearly in any one, as a condition may be truly
    invisible to them.
    """
    by_condition: dict[str, list[float]] = {}
    for block in reversed(blocks):
        for condition in {row["condition"] for row in block}:
            rows = [row for row in block if row["condition"] == condition]
            by_condition.setdefault(condition, []).extend(_easy_scores(rows))
        scores = [score for own in by_condition.values() for score in own]
        if len(scores) >= MIN_EASY_TRIALS:
            break
    else:
        return ""
    if _z(scores) > _Z_ALL or max(map(_z, by_condition.values())) > Z_ANY_CONDITION:
        return ""
    fault = "to have the question reversed" if _z(scores) < Z_REVERSED else "to be guessing"
    return f"seems {fault}: {sum(s > 0 for s in scores)} of {len(scores)} easy trials were correct"


def _easy_scores(rows: Sequence[Mapping[str, Any]]) -> list[float]:
    """A score for each trial in the upper half of the levels.

    The score is the trial's level divided by the highest level, and is negative for an error.
    """
    levels = sorted({row["level"] for row in rows})
    easy = (row for row in rows if row["level"] >= levels[len(levels) // 2])
    return [row["level"] / levels[-1] * (1 if row["correct"] else -1) for row in easy]


def _z(scores: Sequence[float]) -> float:
    """The sum of the scores, divided by the standard deviation that it has for a guesser."""
    return sum(scores) / hypot(*scores)
