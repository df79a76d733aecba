"""A simulated observer. It checks the pipeline and plans studies; it says nothing about people."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import exp
from pathlib import Path

import numpy as np

from experiment.study.conditions import Condition
from experiment.tasks.person import OTHER_SIDE, Answer, Side
from lab_common.arrays import Floats
from lab_common.files import replacing
from lab_common.psychometric.curve import Weibull
from stimuli.names import REFERENCE

TRAITS_FILE = "simulated_observer.npz"
INVERSION_COST = 1.5


@dataclass(frozen=True)
class Traits:
    template: Floats
    """(256, 256), unit length: the observer's own axis, towards the second class."""
    scale: float
    """The scale of the Weibull psychometric function along the template, after training."""
    slope: float
    lapse: float
    learning_trials: float
    """Thresholds start twice as high, and have settled after this many trials."""
    side_bias: float = 0.0
    """The probability that a guess is "left", minus 0.5."""


def confidence_rating(evidence: float) -> int:
    """A simulated rating of confidence, from 1 to 3.

    `evidence` is how far the face seems to lie from the boundary between the classes, in SDs of
    all the faces' distances.
    """
    return 1 + (abs(evidence) > 0.5) + (abs(evidence) > 1.2)


def draw_traits(
    axes: Mapping[str, Floats], rng: np.random.Generator, template: Floats | None
) -> Traits:
    """Draw a simulated observer's traits at random.

    Unless a `template` is given, theirs is the SVM's axis plus small random amounts of every axis.
    """
    nearest = REFERENCE if REFERENCE in axes else min(axes)
    drawn = axes[nearest] + sum(rng.uniform(0, 1.2 / len(axes)) * axes[n] for n in sorted(axes))
    traits = Traits(
        template=drawn / np.linalg.norm(drawn),
        scale=rng.uniform(0.2, 0.35),
        slope=rng.uniform(1.5, 3),
        lapse=rng.uniform(0.005, 0.03),
        learning_trials=rng.uniform(1000, 1500),
        side_bias=rng.uniform(-0.05, 0.05),
    )
    return traits if template is None else replace(traits, template=template)


def save_traits(traits: Traits, folder: Path) -> None:
    with replacing(folder / TRAITS_FILE) as file:
        np.savez(file, **vars(traits))


def load_traits(folder: Path) -> Traits | None:
    if not (folder / TRAITS_FILE).exists():
        return None
    with np.load(folder / TRAITS_FILE) as stored:
        return Traits(**{name: stored[name][()] for name in stored})


class SimulatedObserver:
    def __init__(self, traits: Traits, rng: np.random.Generator) -> None:
        self.traits, self.rng = traits, rng
        self.function = Weibull(traits.scale, traits.slope, traits.lapse)
        self._gains: dict[Condition, float] = {}
        self._trials_done = 0

    def gain(self, condition: Condition, axis: Floats) -> float:
        """The share of a stimulus's level that the observer can make use of in this condition.

        It is the cosine between the axis and their template, as they see only the part of the axis
        that lies along the template. Inverted faces and shorter showings lower it.
        """
        if condition not in self._gains:
            gain = float(np.vdot(self.traits.template, axis))
            if condition.orientation == "inverted":
                gain /= INVERSION_COST
            if condition.plateau_s is not None:
                gain *= ((condition.plateau_s + 0.5) / 1.5) ** 0.25
            self._gains[condition] = gain
        return self._gains[condition]

    def choose_side(self, side: Side, evidence: float) -> Answer:
        """Answer a 2AFC trial: either see the difference between the two faces, or guess.

        `evidence` is the size of that difference along the observer's template, in the unit of the
        level. It is positive if it favours `side`.
        """
        threshold_factor = 2 ** (max(0, 1 - self._trials_done / self.traits.learning_trials) ** 2)
        self._trials_done += 1
        seen = 2 * float(self.function.proportion_correct(abs(evidence) / threshold_factor)) - 1
        if self.rng.random() < seen:
            chosen = side if evidence > 0 else OTHER_SIDE[side]
        else:
            chosen = "left" if self.rng.random() < 0.5 + self.traits.side_bias else "right"
        return Answer(chosen, self.rt_s(ease=2 * seen))

    def rt_s(self, ease: float) -> float:
        return 0.5 + exp(self.rng.normal(-0.5 * ease, 0.25))

    def read(self, text: str, progress: float | None = None) -> None:
        """Do nothing: a simulated observer needs neither instructions nor rest."""

    def feedback(self, text: str) -> None:
        """Do nothing: a simulated observer improves with practice, whatever the feedback."""
