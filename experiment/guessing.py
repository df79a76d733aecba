"""Is someone doing the 2AFC task at all? Their easiest trials tell."""

from collections.abc import Mapping, Sequence
from math import ceil, comb
from typing import Any

MIN_EASY_TRIALS = 48  # with fewer, a real learner could too often pass for a guesser
_EASY_SHARE = 0.25  # of each condition's levels
_P_ALL, _P_ANY_CONDITION, _P_REVERSED = 0.035, 0.01, 0.01


def doubt_on_easy_trials(blocks: Sequence[Sequence[Mapping[str, Any]]]) -> str:
    """Judges the latest block, with as many before it as give enough easy trials.

    Someone passes who beats chance over all conditions, or clearly in any one: a condition may
    be truly invisible to them.
    """
    easy: dict[str, list[bool]] = {}
    for block in reversed(blocks):
        for condition, answers in _easy_answers(block).items():
            easy.setdefault(condition, []).extend(answers)
        if (total := sum(map(len, easy.values()))) >= MIN_EASY_TRIALS:
            break
    else:
        return ""
    correct = sum(map(sum, easy.values()))
    best = min(_chance_of(sum(answers), len(answers)) for answers in easy.values())
    if _chance_of(correct, total) < _P_ALL or best * len(easy) < _P_ANY_CONDITION:
        return ""
    if _chance_of(total - correct, total) < _P_REVERSED:
        return f"seems to have the question reversed: {correct} of {total} easy trials were correct"
    return f"seems to be guessing: {correct} of {total} easy trials were correct"


def _easy_answers(block: Sequence[Mapping[str, Any]]) -> dict[str, list[bool]]:
    answers = {}
    for condition in {row["condition"] for row in block}:
        rows = [row for row in block if row["condition"] == condition]
        levels = sorted({row["level"] for row in rows})
        lowest = levels[-ceil(_EASY_SHARE * len(levels))]
        answers[condition] = [row["correct"] for row in rows if row["level"] >= lowest]
    return answers


def _chance_of(correct: int, trials: int) -> float:
    """That a guesser gets this many right, or more."""
    return sum(comb(trials, k) for k in range(correct, trials + 1)) / 2**trials
