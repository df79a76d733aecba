"""A model in a participant's place. It is shown the images that a person would be."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from math import exp
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, ValidationError

from experiment.simulation.observer import confidence_rating
from experiment.tasks.person import OTHER_SIDE, Answer, Side
from lab_common.arrays import Bools, Floats
from lab_common.files import write_json
from lab_common.psychometric.curve import Weibull
from stimuli.added.models import BATCH, Model, scores

MODEL_FILE = "simulated_model.json"
_NOISE = Weibull(1.0, slope=2.0, lapse=0.01)
"""How likely a model is to choose as its scores say, given how much they differ.

This randomness, called decision noise, makes it err on hard trials as a person does.
"""
# When checking whether two models are the same, their scores count as equal if they differ by at
# most this share of the scores' range. Rounding on different processors changes them by less.
_SAME_SCORE = 1e-3


class Scorer:
    """A model with a cache of its scores, so that each distinct image is scored only once."""

    def __init__(self, model: Model, name: str) -> None:
        self._model, self.name = model, name
        self._scores: dict[int, float] = {}

    def __call__(self, images: Iterable[Floats]) -> Floats:
        pixels = [np.asarray(image, dtype=float) for image in images]
        keys = [hash(image.tobytes()) for image in pixels]
        new = [
            pair
            for pair in dict(zip(keys, pixels, strict=True)).items()
            if pair[0] not in self._scores
        ]
        for start in range(0, len(new), BATCH):
            own, batch = zip(*new[start : start + BATCH], strict=True)
            self._scores.update(
                zip(own, scores(self._model, self.name, np.array(batch)), strict=True)
            )
        return np.array([self._scores[key] for key in keys])

    def differences(self, image_at: Callable[[float], Floats], levels: Sequence[float]) -> Floats:
        """(levels,) the score of the mean face plus the axis, less that of the face minus it."""
        found = self(image_at(sign * level) for level in levels for sign in (1, -1))
        return found[::2] - found[1::2]


class ModelTraits(BaseModel, frozen=True):
    """What is saved about a model in its subject's folder."""

    name: str
    threshold: float
    """How far apart two faces' scores must be for the model to follow them on 75% of trials."""
    scores: dict[str, float]
    """The model's scores for a few stimuli, keyed by their hashes, to tell it from other models."""

    def is_of(self, scores: Mapping[str, float]) -> bool:
        """Whether a model that gives these scores is this one."""
        both = np.array([(own, scores[key]) for key, own in self.scores.items() if key in scores])
        return len(both) > 1 and bool(np.ptp(both, axis=1).max() <= _SAME_SCORE * np.ptp(both))

    def save(self, folder: Path) -> None:
        write_json(folder / MODEL_FILE, self.model_dump())


def load_model_traits(folder: Path) -> ModelTraits | None:
    try:
        return ModelTraits.model_validate_json((folder / MODEL_FILE).read_bytes())
    except FileNotFoundError, ValidationError:
        return None


class Instructions(NamedTuple):
    """What a person would learn from the instructions, and from seeing the faces."""

    picks_second: bool = True
    """Whether to pick, of two faces, the one that looks more like the second class."""
    second_label: str = ""
    """The label on the second class's button, in the classification task."""
    boundary: float = 0.0
    """The score that divides single faces into the two classes."""
    spread: float = 1.0
    """The SD of the single faces' scores."""


class ModelObserver:
    """A model that answers in a person's place, by its scores but with random errors."""

    record = None

    def __init__(
        self,
        scorer: Scorer,
        traits: ModelTraits,
        instructions: Instructions,
        rng: np.random.Generator,
    ) -> None:
        self.scorer, self._instructions, self._rng = scorer, instructions, rng
        self._unit = traits.threshold / _NOISE.threshold(0.75)
        self._confidence = 0.0

    def choose_side(self, images: Mapping[Side, Floats], plateau_s: float | None = None) -> Answer:
        """Choose one of two faces by their scores. The time for which they are shown is ignored."""
        left, right = self.scorer([images["left"], images["right"]])
        return self._decide("right" if self._instructions.picks_second else "left", right - left)

    def choose_label(self, image: Floats, labels: Mapping[Side, str]) -> Answer:
        evidence = float(self.scorer([image])[0] - self._instructions.boundary)
        self._confidence = abs(evidence) / self._instructions.spread
        is_on_right = labels["right"] == self._instructions.second_label
        return self._decide("right" if is_on_right else "left", evidence)

    def rate_confidence(self) -> int:
        return confidence_rating(self._confidence)

    def thresholds(
        self, differences: Floats, levels: Sequence[float], criteria: Sequence[float]
    ) -> list[float]:
        """The level at which the model first reaches each proportion correct in `criteria`.

        `differences` has the difference in score at each of the `levels`. A threshold outside the
        range of the levels is NaN.
        """
        rising = np.maximum.accumulate(np.maximum(differences / self._unit, 1e-9))
        wanted = np.log([_NOISE.threshold(criterion) for criterion in criteria])
        return np.exp(np.interp(wanted, np.log(rising), np.log(levels), np.nan, np.nan)).tolist()

    def is_wrong(self, differences: Floats) -> Bools:
        """At which levels the model would pick the wrong face on over 55% of trials."""
        return differences < -self._unit * _NOISE.threshold(0.55)

    def _decide(self, side: Side, evidence: float) -> Answer:
        """Answer with some randomness.

        `evidence` is a difference in score. A positive one favours `side`, and a negative one the
        other side. The larger it is, the more often the answer follows it.
        """
        p = float(_NOISE.proportion_correct(abs(evidence) / self._unit))
        follows = self._rng.random() < p
        return Answer(side if follows == (evidence > 0) else OTHER_SIDE[side], 0.5 + exp(1 - 2 * p))

    def check(self, name: str, image: Floats, *, single: bool = False) -> None:
        """Do nothing: a model has no screen that could clip an image."""

    def read(self, text: str, progress: float | None = None) -> None:
        """Do nothing: a model needs neither instructions nor rest."""

    def feedback(self, text: str) -> None:
        """Do nothing: a model does not learn from feedback."""
