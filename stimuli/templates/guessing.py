"""Testing whether a person's choices follow any template, or are guesses.

The test is needed because, with the prior, even coin flips give an estimate that looks like a face.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc

ALPHA = 0.01
"""The significance level of `p_guessing`: the share of guessers who pass the test."""
FAST_S = 0.4
"""An answer that comes sooner than this, in seconds, is hardly better than a guess."""
MANY_FAST = 0.1
"""A person is reported if more than this share of their answers are faster than FAST_S."""


def p_guessing(margins: ArrayLike) -> float:
    """The held-out test: the chance that a guesser's answers follow the predictions this well.

    Each margin is positive if an answer went as predicted, and its size is how much it counts. Each
    prediction must come from earlier stimuli alone. As a stimulus is as likely as its inverse, the
    sign is then a coin's toss for anyone who ignores the faces, whatever habits they have. With
    equal sizes this is the exact binomial test, and otherwise the binomial of the same variance.
    """
    signed = np.asarray(margins, dtype=float)
    if not (signed > 0).any():
        return 1.0
    total = abs(signed).sum()
    count = total**2 / np.sum(signed**2)
    right = count * signed[signed > 0].sum() / total
    return float(betainc(right, count - right + 1, 0.5))
