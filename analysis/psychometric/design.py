"""The factors of a study, and the comparisons of thresholds that show each factor's effect.

Here a *level* is one value of a factor, such as "inverted" for orientation, and not a stimulus
strength. A *cell* is one combination of the factors' levels, such as "SVM, inverted".
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import combinations, product
from math import prod
from typing import Any

import numpy as np
from scipy.linalg import helmert

from lab_common.arrays import Floats
from lab_common.errors import InputError

MAX_FACTORS, MAX_CONDITIONS = 6, 100

Cell = tuple[Any, ...]
"""One combination of the factors' values, such as ("svm", "inverted")."""
Steps = tuple[tuple[Any, Any], ...]
"""One comparison, as a pair of values for each factor: (("inverted", "upright"),), say.

The threshold at the first value of a pair is divided by the threshold at the second.
"""


@dataclass(frozen=True)
class Effect:
    """How thresholds depend on one factor (a main effect) or on several (an interaction)."""

    levels: Mapping[str, Sequence[Any]]
    """The values of each factor that the effect is about, such as upright and inverted."""
    cells: Sequence[Cell]
    """The conditions whose thresholds enter the effect, each as a combination of all factors.

    For the effect of orientation, say, all the upright conditions come first, and then all the
    inverted ones. The test compares the mean of the upright ones with that of the inverted ones.
    """
    among: Mapping[str, Sequence[Any]]
    """For another factor, the values that the effect is averaged over, if that is not all of them.

    A value is left out if some of the combinations that the effect needs were not run with it.
    """

    @property
    def name(self) -> str:
        return ":".join(self.levels)

    @property
    def steps(self) -> list[Steps]:
        """Every comparison of thresholds that makes up the effect.

        For one factor, each is a ratio such as inverted / upright. For an interaction, each is a
        ratio of such ratios. If every factor has just two values, there is only one comparison.
        """
        pairs = (
            [(later, earlier) for earlier, later in combinations(own, 2)]
            for own in self.levels.values()
        )
        return list(product(*pairs))

    def weights(self, steps: Steps) -> Floats:
        """A weight for each combination of factors, with which to make one comparison.

        `steps` names the comparison, such as inverted over upright. Multiplying each log threshold
        by its weight, and adding up, gives the log of that ratio. Here, if there is no other
        factor, inverted gets 1 and upright gets -1.
        """
        differences = [
            np.array([(level == top) - (level == bottom) for level in own], dtype=float)
            for own, (top, bottom) in zip(self.levels.values(), steps, strict=True)
        ]
        return self._averaged(differences)

    @property
    def contrasts(self) -> Floats:
        """(degrees of freedom, cells) the weights for testing the whole effect at once.

        Each row compares log thresholds, and all rows give 0 if there is no effect. The rows are
        orthogonal and of equal length, as the F test needs.
        """
        return self._averaged([helmert(len(own)) for own in self.levels.values()])

    def _averaged(self, by_factor: Sequence[Floats]) -> Floats:
        """Turn weights for each factor's values into a weight for each combination of values.

        The factors' weights are multiplied. Factors that the effect is not about get equal weights,
        and so are averaged over.
        """
        count = len(self.cells) // prod(map(len, self.levels.values()))
        return reduce(np.kron, [*by_factor, np.full(count, 1 / count)])


@dataclass(frozen=True)
class Design:
    levels: Mapping[str, Sequence[Any]]
    """The values of each factor, in order. Ratios have the later value's threshold on top."""
    cells: Collection[Cell]
    """The combinations of the factors' values that were run, which need not be all of them."""
    between: Sequence[str] = ()
    """The factors that divide the observers into groups, such as age: the "between" factors."""

    def __post_init__(self) -> None:
        conditions = len({self.condition_of(cell) for cell in self.cells})
        if len(self.levels) > MAX_FACTORS or conditions > MAX_CONDITIONS:
            raise InputError(
                f"Effects take at most {MAX_FACTORS} factors and {MAX_CONDITIONS} conditions, and "
                f"here are {len(self.levels)} and {conditions}. Analyse a part of the design."
            )

    def group_of(self, cell: Cell) -> Cell:
        """The group of observers that `cell` is about, as its values of the `between` factors."""
        return tuple(own for f, own in zip(self.levels, cell, strict=True) if f in self.between)

    def condition_of(self, cell: Cell) -> Cell:
        """What was shown in `cell`: its values of the factors that vary within an observer."""
        return tuple(own for f, own in zip(self.levels, cell, strict=True) if f not in self.between)

    def effects(self, factors: Iterable[str]) -> dict[str, Effect | None]:
        """The effect of each factor, and then each interaction, by a name such as "a" or "a:b".

        An effect is None if some of the combinations that it compares were not run.
        """
        return {":".join(some): self._effect(some) for some in _subsets(list(factors))}

    def _effect(self, factors: Sequence[str]) -> Effect | None:
        """The effect of these factors, or None if too few of their combinations were run.

        The effect is averaged over the other factors, but only over those of their values with
        which every combination of `factors` was run.
        """
        others = [factor for factor in self.levels if factor not in factors]

        def cell(own: Cell, rest: Cell) -> Cell:
            named = dict(zip([*factors, *others], own + rest, strict=True))
            return tuple(named[factor] for factor in self.levels)

        levels = {factor: self.levels[factor] for factor in factors}
        if prod(map(len, levels.values())) > len(self.cells):
            return None
        crossed = list(product(*levels.values()))
        places = list(map(list(self.levels).index, others))
        run = dict.fromkeys(tuple(one[place] for place in places) for one in self.ordered_cells)
        whole = [rest for rest in run if all(cell(own, rest) in self.cells for own in crossed)]
        if not whole:
            return None
        used = {f: list(dict.fromkeys(rest[i] for rest in whole)) for i, f in enumerate(others)}
        among = {factor: own for factor, own in used.items() if len(own) < len(self.levels[factor])}
        return Effect(levels, [cell(own, rest) for own in crossed for rest in whole], among)

    @cached_property
    def ordered_cells(self) -> list[Cell]:
        def places(cell: Cell) -> list[int]:
            return [own.index(at) for own, at in zip(self.levels.values(), cell, strict=True)]

        return sorted(self.cells, key=places)


def constant_for_each(
    observers: Iterable[str], cells: Iterable[Cell], factors: Iterable[str]
) -> list[str]:
    """Find the between-observer factors: those of which no observer had more than one value."""
    pairs = list(zip(observers, cells, strict=True))
    count = len({observer for observer, _ in pairs})
    return [
        factor
        for place, factor in enumerate(factors)
        if len({(observer, cell[place]) for observer, cell in pairs}) == count
    ]


def _subsets(factors: Sequence[str]) -> Iterator[tuple[str, ...]]:
    for size in range(1, len(factors) + 1):
        yield from combinations(factors, size)
