"""Testing whether a person's choices follow any template, or are guesses.

The test is needed because a template's estimate is drawn towards face-like images by its prior. So
even coin flips give an estimate that looks like a face.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc

ALPHA = 0.01
"""A person beats guessing if their p-value is below this. This share of guessers do so by luck."""
FAST_S = 0.4
"""An answer that comes sooner than this, in seconds, is hardly better than a guess."""
MANY_FAST = 0.1
"""A person is reported if more than this share of their answers are faster than FAST_S."""


def p_guessing(margins: ArrayLike) -> float:
    """The p-value of guessing: the chance that a guesser's answers are predicted this well.

    `margins` has a number for each answer. It is positive if the answer went as predicted, and its
    size is how much the answer counts. Each prediction must come from earlier stimuli alone. A
    stimulus is as likely as its inverse, so for anyone who ignores the faces the sign is a coin's
    toss, whatever habits they have. With equal sizes this is the exact binomial test. Otherwise it
    uses the binomial distribution that has the same variance.
    """
    signed = np.asarray(margins, dtype=float)
    if not (signed > 0).any():
        return 1.0
    total = abs(signed).sum()
    count = total**2 / np.sum(signed**2)
    right = count * signed[signed > 0].sum() / total
    return float(betainc(right, count - right + 1, 0.5))
