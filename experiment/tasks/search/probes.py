"""Choosing the search's next pair of faces, which is the mean face ± a difference image d.

The choice rests on a Gaussian approximation to the posterior of the observer's weights w, which is
updated after each answer.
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
_STEP = 0.8  # how far a probe goes along the estimated template, in thresholds
# The limit of that step, and the length of a catch trial's d, as shares of the longest d.
_LONGEST_STEP, _EASY = 0.3, 0.5
_LAG = 16  # probes between a pair and its repeat


class ProbeChooser:
    """Chooses d, the image by which each trial's two faces differ from the mean face.

    It uses the answers so far and nothing else, so a log replays it exactly.

    Observers differ tenfold in sensitivity, ‖w‖, and one Gaussian prior suits only one sensitivity.
    So it keeps a posterior for each of several, and uses the one that has best predicted the
    answers.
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
        """The mean and covariance of w in the best-predicting posterior, and its prior's ‖w‖."""
        best = self._log_evidence.argmax()
        return self._means[best], self._covariances[best], float(_NORMS[best])

    def choose(self, kind: Kind, rng: np.random.Generator) -> Ints:
        """The next d's coordinates, signed so that the mean face + d is the predicted choice."""
        # Only the loss of a session's log can leave too few probes for the other kinds.
        if kind == "probe" or len(self._unrepeated) < _LAG:
            return self._probe(rng)
        return self._catch() if kind == "catch" else self._unrepeated[-_LAG]

    def _probe(self, rng: np.random.Generator) -> Ints:
        """A d that goes about one threshold along the estimated template.

        The rest of its length goes at right angles to that, mostly where w is least certain.
        """
        mean, covariance, _ = self.belief
        norm = max(float(np.linalg.norm(mean)), 1e-9)
        along, step = mean / norm, min(_STEP / norm, _LONGEST_STEP)
        across: Floats = covariance @ rng.standard_normal(len(mean))
        across -= along * (along @ across)
        across = self._space.longest(across, STEPS * np.sqrt(1 - step**2))
        return self._space.within_range(across + along * (step * STEPS - along @ across))

    def _catch(self) -> Ints:
        """A pair that is easy for this observer, whatever their template."""
        mean = self.belief[0]
        return self._space.within_range(
            self._space.without_clipping(mean * _EASY * STEPS / np.linalg.norm(mean))
        )

    def update(self, kind: Kind, coordinates: Ints, chose_plus: bool) -> None:
        """Update each posterior with one answer, by assumed-density filtering.

        The new Gaussian is given the mean and variance that w·d has once the answer is known.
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
