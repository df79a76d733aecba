"""The seeded order of trials. A block depends on nothing but its subject's seed and its name."""

from collections.abc import Sequence
from random import Random
from typing import TypeVar

from experiment.conditions import Condition
from experiment.trials import FaceTrial, PairTrial, Phase, Side
from stimuli.stimulus_set import StoredFaces

T = TypeVar("T")


def pair_block(
    conditions: Sequence[Condition], question: str, seed: int, phase: Phase, block: int
) -> list[PairTrial]:
    rng = Random(f"{seed}/pairs/{phase}/{block}")
    repeated = [condition for condition in conditions for _ in range(condition.repetitions)]
    return [
        PairTrial(c.classifier, c.level, _side(rng), question) for c in _shuffled(repeated, rng)
    ]


def face_block(faces: StoredFaces, seed: int, phase: Phase, block: int) -> list[FaceTrial]:
    """Every face once. A subject's buttons never swap, as that would slow the responses."""
    male_side = _side(Random(f"{seed}/buttons"))
    order = _shuffled(range(len(faces.ids)), Random(f"{seed}/faces/{phase}/{block}"))
    return [FaceTrial(faces.ids[i], faces.images[i], male_side) for i in order]


def _side(rng: Random) -> Side:
    return "left" if rng.random() < 0.5 else "right"


def _shuffled(items: Sequence[T], rng: Random) -> list[T]:
    # Python promises the same stream in every version for random() alone, not for shuffle().
    return sorted(items, key=lambda _: rng.random())
