"""The linear observer that the search assumes, and what is believed of one before any answer.

An observer has weights w: their template over their threshold. The evidence of a pair is w·d,
with d in units of the longest, so ‖w‖ is how many thresholds long the longest d is.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import bdtrc

from experiment.tasks.search.space import SearchSpace
from lab_common.arrays import Bools, Floats, Ints

Kind = Literal["probe", "catch", "repeat"]

ALPHA = 0.01
"""The share of guessers who pass the held-out test."""
TYPICAL_SLOPE, TYPICAL_LAPSE = 1.8, 0.02
_ON_AXES = 0.5  # the share of the prior's variance


@dataclass(frozen=True)
class Choices:
    """An observer's answers, in order."""

    kinds: Sequence[Kind]
    coordinates: Ints
    """(trials, dimensions) of d."""
    plus_on_right: Bools
    chose_plus: Bools
    """Whether the mean face + d was taken for the second class (male)."""

    def expected(self, kind: Kind) -> tuple[int, int]:
        """How many answers of this kind were as those before them predicted, and of how many."""
        answers = self.chose_plus[np.array(self.kinds, dtype=str) == kind]
        return int(answers.sum()), len(answers)

    def consistent(self) -> tuple[int, int]:
        """How many repeated pairs got the same answer again, and of how many."""
        first: dict[bytes, bool] = {}
        same = []
        for kind, d, answer in zip(self.kinds, self.coordinates, self.chose_plus, strict=True):
            if kind == "repeat" and d.tobytes() in first:
                same.append(answer == first[d.tobytes()])
            first.setdefault(d.tobytes(), answer)
        return int(sum(same)), len(same)


def p_guessing(predicted: int, probes: int) -> float:
    """The held-out test: the chance that a guesser gives this many predicted answers, or more.

    Each prediction is made before its answer, and its side is a coin's toss. So the count is
    binomial for anyone who ignores the faces, whatever habits they have.
    """
    return float(bdtrc(predicted - 1, probes, 0.5)) if probes else 1.0


def prior_sds(space: SearchSpace) -> Floats:
    """(dimensions,) of a unit-length w. Its mean is 0, so the answers give it its sign too."""
    elsewhere = np.concatenate([np.ones(len(space.axis_shares)), relative_sds(space)])
    variances = (1 - _ON_AXES) * elsewhere / elsewhere.sum()
    variances[: len(space.axis_shares)] += _ON_AXES * space.axis_shares
    return np.sqrt(variances)


def relative_sds(space: SearchSpace) -> Floats:
    """The faces' SDs over their geometric mean."""
    logs = np.log(space.face_sds)
    return np.exp(logs - logs.sum() / max(len(logs), 1))


def p_choice(
    evidence: Floats, power: Floats, lapse: Floats | float, guess: Floats | float
) -> Floats:
    """The chance of choosing a face, given the evidence for it and `power` = |evidence|^slope.

    The difference is seen as in a Weibull function. If it is not, or attention lapses, the face
    is chosen with probability `guess`, which is where a side bias shows.
    """
    seen = (1 - 2 * lapse) * (1 - np.exp(-power))
    return guess + seen * ((evidence > 0) - guess)
