"""The linear observer that the search assumes, and the prior over such observers.

A trial shows the mean face ± d, where d is a difference image. An observer has weights w: their
template divided by their threshold. The evidence in a trial is w·d, with d scaled so that the
longest has length 1. So ‖w‖ is the length of the longest d, counted in thresholds.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from experiment.tasks.search.space import SearchSpace
from lab_common.arrays import Bools, Floats, Ints
from stimuli.templates.guessing import p_guessing
from stimuli.templates.prior import SMOOTH_SHARE

Kind = Literal["probe", "catch", "repeat"]

TYPICAL_SLOPE, TYPICAL_LAPSE = 1.8, 0.02
_ON_AXES = 0.5  # the share of the prior's variance that is set aside for the classifiers' axes


@dataclass(frozen=True)
class Choices:
    """An observer's answers, in order."""

    kinds: Sequence[Kind]
    coordinates: Ints
    """(trials, dimensions) the coordinates of each trial's difference image d."""
    plus_on_right: Bools
    chose_plus: Bools
    """Whether the mean face + d was taken for the second class (male)."""

    def expected(self, kind: Kind) -> tuple[int, int]:
        """How many trials of this kind were answered as predicted, and how many there were."""
        answers = self.chose_plus[np.array(self.kinds, dtype=str) == kind]
        return int(answers.sum()), len(answers)

    @property
    def p_guessing(self) -> float:
        """The p-value of the hypothesis that the observer was guessing.

        Each probe's sign was set, from earlier answers alone, so that the mean face + d was the
        predicted choice. A guesser picks that face half of the time.
        """
        return p_guessing(
            np.where(self.chose_plus, 1, -1)[np.array(self.kinds, dtype=str) == "probe"]
        )

    def consistent(self) -> tuple[int, int]:
        """How many repeated pairs got the same answer again, and how many were repeated."""
        first: dict[bytes, bool] = {}
        same = []
        for kind, d, answer in zip(self.kinds, self.coordinates, self.chose_plus, strict=True):
            if kind == "repeat" and d.tobytes() in first:
                same.append(answer == first[d.tobytes()])
            first.setdefault(d.tobytes(), answer)
        return int(sum(same)), len(same)


@dataclass(frozen=True)
class Prior:
    """The Gaussian prior over an observer's weights w, scaled for weights of length 1.

    w is a sum of `parts`, each multiplied by a normal random number with mean 0. So the prior
    favours neither w nor -w, and only the answers decide the sign.
    """

    parts: Floats
    """(parts, dimensions) the coordinates of each part.

    First comes a unit vector for each dimension of the axes and of the faces, then the smooth
    images.
    """
    sds: Floats
    """(parts,) the prior standard deviation of each part's weight."""

    @classmethod
    def of(cls, space: SearchSpace) -> Self:
        axes, dimensions = len(space.axis_shares), len(space.basis)
        smooth = space.smooth.reshape(-1, dimensions)
        on_smooth = (1 - _ON_AXES) * SMOOTH_SHARE if len(smooth) else 0
        spread = np.concatenate([np.ones(axes), relative_sds(space)])
        variances = (1 - _ON_AXES - on_smooth) * spread / spread.sum()
        variances[:axes] += _ON_AXES * space.axis_shares
        return cls(
            parts=np.vstack([np.eye(len(variances), dimensions), smooth]),
            sds=np.sqrt(np.append(variances, np.full(len(smooth), on_smooth))),
        )

    @property
    def covariance(self) -> Floats:
        return self.parts.T * self.sds**2 @ self.parts


def relative_sds(space: SearchSpace) -> Floats:
    """The faces' SD in each of their dimensions, divided by the geometric mean of those SDs."""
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
