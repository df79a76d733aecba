"""How the search assumes that people choose, and which templates it expects (the prior).

A trial shows the mean face plus and minus a difference image, d. An observer has weights, w: their
template divided by their threshold. The dot product w·d, called the evidence, says how visible the
difference is to them, and which face it favours. d is scaled so that the longest has length 1. So
the length of w is that of the longest d, counted in thresholds.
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
# How much of a template is expected, before any answer, to lie along the classifiers' axes. This
# share of the prior's variance is set aside for them.
_ON_AXES = 0.5


@dataclass(frozen=True)
class Choices:
    """An observer's answers, in order."""

    kinds: Sequence[Kind]
    coordinates: Ints
    """(trials, dimensions) the image that each trial added to and took from the mean face.

    It is given as coordinates in the search's basis images.
    """
    plus_on_right: Bools
    chose_plus: Bools
    """Whether the face to which that image was added was taken for the second class (male)."""

    def expected(self, kind: Kind) -> tuple[int, int]:
        """How many trials of this kind were answered as predicted, and how many there were."""
        answers = self.chose_plus[np.array(self.kinds, dtype=str) == kind]
        return int(answers.sum()), len(answers)

    @property
    def p_guessing(self) -> float:
        """The p-value of the hypothesis that the observer was guessing.

        Before each ordinary trial (a probe), the search predicts from earlier answers alone which
        face will be chosen. A guesser picks that face half of the time, so this tests whether the
        observer picked it more often.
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
    """Which templates are expected before any answer: a Gaussian prior, scaled for length 1.

    A template is taken to be a sum of fixed images, the `parts`, each multiplied by a normal random
    number with mean 0. So a template and its negative are equally likely, and only the answers
    decide between them.
    """

    parts: Floats
    """(parts, dimensions) the images that a template is a sum of, as coordinates in the basis.

    First come the basis images for the classifiers' axes and for the faces' principal components,
    and then the smooth blobs.
    """
    sds: Floats
    """(parts,) how much of each image to expect: the prior standard deviation of its multiplier."""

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
    """How much the faces vary along each principal component: SDs over their geometric mean."""
    logs = np.log(space.face_sds)
    return np.exp(logs - logs.sum() / max(len(logs), 1))


def p_choice(
    evidence: Floats, power: Floats, lapse: Floats | float, guess: Floats | float
) -> Floats:
    """The chance that the observer chooses a given face of a pair.

    `evidence` is the difference between the faces along the observer's template, in thresholds, and
    is positive if it favours this face. `power` is |evidence|^slope. The chance of seeing the
    difference is a Weibull function of it. If the difference is not seen, or attention lapses, the
    face is chosen with probability `guess`, which is 0.5 unless the observer favours one side.
    """
    seen = (1 - 2 * lapse) * (1 - np.exp(-power))
    return guess + seen * ((evidence > 0) - guess)
