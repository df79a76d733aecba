"""Choosing the search's next pair: the mean face plus and minus a difference image, d.

The choice rests on a running estimate of w, the observer's template divided by their threshold. The
estimate and its uncertainty are kept as a Gaussian, which is updated after each answer.
"""

import numpy as np

from experiment.tasks.search.model import (
    TYPICAL_LAPSE,
    TYPICAL_SLOPE,
    Choices,
    Kind,
    Prior,
    p_choice,
)
from experiment.tasks.search.space import STEPS, SearchSpace
from lab_common.arrays import Floats, Ints

_NORMS = np.array([4.0, 8, 16, 32])
_NODES = np.linspace(-5, 5, 200)
_WEIGHTS = np.exp(-(_NODES**2) / 2)
# How far an ordinary trial (a probe) moves the faces along the estimated template, in thresholds.
_STEP = 0.8
# The most that a probe moves along the template, and how far an easy (catch) trial does. Both are
# shares of the largest change to the mean face that the search allows.
_LONGEST_STEP, _EASY = 0.3, 0.5
# A repeat shows an earlier probe again: this many back, among those that are not yet repeated.
_LAG = 16


class ProbeChooser:
    """Chooses the image that each trial adds to the mean face and takes from it.

    It uses the answers so far and nothing else, so a later session can carry on exactly by feeding
    it the logged answers.

    Observers differ tenfold in sensitivity, and one Gaussian prior suits only one sensitivity. So
    it keeps an estimate of the template for each of several sensitivities, and uses the one that
    has best predicted the answers.
    """

    def __init__(self, space: SearchSpace) -> None:
        self._space = space
        self._means = np.zeros((len(_NORMS), len(space.basis)))
        self._covariances = _NORMS[:, None, None] ** 2 * Prior.of(space).covariance
        self._log_evidence = np.zeros(len(_NORMS))
        self._unrepeated: list[Ints] = []

    def replay(self, choices: Choices) -> None:
        for trial in zip(choices.kinds, choices.coordinates, choices.chose_plus, strict=True):
            self.update(*trial)

    @property
    def belief(self) -> tuple[Floats, Floats, float]:
        """The running estimate of the template that has predicted the answers best so far.

        Returns its mean, its covariance and the sensitivity that it assumes. The template is
        divided by the observer's threshold, so a longer one means a more sensitive observer.
        """
        best = self._log_evidence.argmax()
        return self._means[best], self._covariances[best], float(_NORMS[best])

    def choose(self, kind: Kind, rng: np.random.Generator) -> Ints:
        """The coordinates of the next image to add to the mean face and take from it.

        The face to which it is added is the one that the observer is predicted to choose.
        """
        # Easy (catch) trials and repeats both need earlier ordinary trials (probes). If there are
        # too few, which happens only if a session's log was lost, show another probe.
        if kind == "probe" or len(self._unrepeated) < _LAG:
            return self._probe(rng)
        return self._catch() if kind == "catch" else self._unrepeated[-_LAG]

    def _probe(self, rng: np.random.Generator) -> Ints:
        """Choose a change to the mean face whose answer will tell much about the template.

        The change goes about one threshold along the estimated template. The rest of its length
        goes at right angles to that, mostly in the directions where the template is least certain.
        """
        mean, covariance, _ = self.belief
        norm = max(float(np.linalg.norm(mean)), 1e-9)
        along, step = mean / norm, min(_STEP / norm, _LONGEST_STEP)
        across: Floats = covariance @ rng.standard_normal(len(mean))
        across -= along * (along @ across)
        across = self._space.longest(across, STEPS * np.sqrt(1 - step**2))
        return self._space.within_range(across + along * (step * STEPS - along @ across))

    def _catch(self) -> Ints:
        """An easy trial for this observer: a large change along their estimated template."""
        mean = self.belief[0]
        return self._space.within_range(
            self._space.without_clipping(mean * _EASY * STEPS / np.linalg.norm(mean))
        )

    def update(self, kind: Kind, coordinates: Ints, chose_plus: bool) -> None:
        """Update each running estimate of the template with one answer.

        The answer tells only how the template responds to this trial's difference image. So the
        Gaussian is given the mean and variance that this response has once the answer is known.
        This is called assumed-density filtering.
        """
        if kind == "probe":
            self._unrepeated.append(coordinates)
        elif kind == "repeat" and len(self._unrepeated) >= _LAG:
            del self._unrepeated[-_LAG]
        d = coordinates / (STEPS if chose_plus else -STEPS)
        spreads = self._covariances @ d
        sds = np.sqrt(spreads @ d)[:, None]
        evidence = (self._means @ d)[:, None] + sds * _NODES
        weights = _WEIGHTS * p_choice(evidence, abs(evidence) ** TYPICAL_SLOPE, TYPICAL_LAPSE, 0.5)
        totals = weights.sum(axis=1)
        shifts = weights @ _NODES / totals
        narrowing = 1 - (weights @ _NODES**2 / totals - shifts**2)
        gains = spreads / sds
        self._log_evidence += np.log(totals)
        self._means += gains * shifts[:, None]
        self._covariances -= (narrowing[:, None] * gains)[:, :, None] * gains[:, None]
