"""A simulated observer. It checks the pipeline and plans studies; it says nothing about people."""

from dataclasses import dataclass
from math import exp
from statistics import NormalDist

import numpy as np

from experiment.trials import Answer, FaceTrial, PairTrial, Side
from experiment.weibull import Weibull
from lab_common.arrays import Floats
from stimuli.names import REFERENCE
from stimuli.stimulus_set import StimulusSet

_OTHER: dict[Side, Side] = {"left": "right", "right": "left"}


@dataclass(frozen=True)
class Traits:
    template: Floats
    """(256, 256), unit length: the observer's own female-to-male axis."""
    scale: float
    """Of the Weibull function along the template, once trained."""
    slope: float
    lapse: float
    learning_trials: float
    """Thresholds start twice as high, and have settled after this many trials."""

    def along(self, axis: Floats) -> Weibull:
        """Only the part of an axis that lies along the template is seen."""
        cosine = float(np.vdot(self.template, axis))
        return Weibull(self.scale / max(cosine, 1e-9), self.slope, self.lapse)


def draw_traits(stimuli: StimulusSet, rng: np.random.Generator) -> Traits:
    """A template near the SVM's axis, pulled by chance towards each of the others."""
    axes = stimuli.decision_images
    nearest = REFERENCE if REFERENCE in axes else min(axes)
    template = axes[nearest] + sum(rng.uniform(0, 1.2 / len(axes)) * axes[n] for n in sorted(axes))
    return Traits(
        template=template / np.linalg.norm(template),
        scale=rng.uniform(0.2, 0.35),
        slope=rng.uniform(1.5, 3),
        lapse=rng.uniform(0.005, 0.03),
        learning_trials=rng.uniform(1000, 1500),
    )


class SimulatedObserver:
    """`faces` is (faces, 256, 256), for the classification task; they set its internal noise."""

    def __init__(
        self,
        traits: Traits,
        stimuli: StimulusSet,
        male: str,
        rng: np.random.Generator,
        faces: Floats | None = None,
    ) -> None:
        self._traits, self._male, self._rng = traits, male, rng
        self._functions = {n: traits.along(axis) for n, axis in stimuli.decision_images.items()}
        self._practice = 0
        if faces is not None:
            evidence = [np.vdot(face, traits.template) for face in faces]
            self._faces = NormalDist(float(np.mean(evidence)), float(np.std(evidence)))

    def discriminate(self, trial: PairTrial) -> Answer:
        handicap = 2 ** (max(0, 1 - self._practice / self._traits.learning_trials) ** 2)
        self._practice += 1
        p = float(self._functions[trial.classifier].proportion_correct(trial.level / handicap))
        picks_male = (self._rng.random() < p) == (trial.question == self._male)
        side = trial.male_side if picks_male else _OTHER[trial.male_side]
        return Answer(side, self._rt_s(ease=4 * (p - 0.5)))

    def classify(self, trial: FaceTrial) -> Answer:
        evidence = self._faces.zscore(float(np.vdot(trial.image, self._traits.template)))
        felt = evidence + self._rng.normal(0, 0.6)
        says_male = (felt > 0) != (self._rng.random() < self._traits.lapse)
        side = trial.male_side if says_male else _OTHER[trial.male_side]
        return Answer(
            side, self._rt_s(abs(felt)), confidence=1 + (abs(felt) > 0.5) + (abs(felt) > 1.2)
        )

    def read(self, text: str, progress: float | None = None) -> None:
        """It needs neither instructions nor rest."""

    def _rt_s(self, ease: float) -> float:
        return 0.5 + exp(self._rng.normal(-0.5 * ease, 0.25))
