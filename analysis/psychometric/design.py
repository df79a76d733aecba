"""A factorial design, and the weights by which each of its effects compares the cells."""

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
"""One cell of the design: a level of each factor."""
Steps = tuple[tuple[Any, Any], ...]
"""For each factor of an effect, a level and the level that it is set against."""


@dataclass(frozen=True)
class Effect:
    """A main effect, or an interaction."""

    levels: Mapping[str, Sequence[Any]]
    """The levels of each factor that the effect is about."""
    cells: Sequence[Cell]
    """For each combination of those levels in turn, the cells that are averaged."""
    among: Mapping[str, Sequence[Any]]
    """The other factors' levels that are averaged over, where missing cells rule out some."""

    @property
    def name(self) -> str:
        return ":".join(self.levels)

    @property
    def steps(self) -> list[Steps]:
        """The comparisons that make up the effect: ratios, or for an interaction ratios of ratios.

        If every factor has two levels, there is only one.
        """
        pairs = (
            [(later, earlier) for earlier, later in combinations(own, 2)]
            for own in self.levels.values()
        )
        return list(product(*pairs))

    def weights(self, steps: Steps) -> Floats:
        """(cells,) the weights by which the cells' log thresholds sum to the log of one ratio."""
        differences = [
            np.array([(level == top) - (level == bottom) for level in own], dtype=float)
            for own, (top, bottom) in zip(self.levels.values(), steps, strict=True)
        ]
        return self._averaged(differences)

    @property
    def contrasts(self) -> Floats:
        """(degrees of freedom, cells) weights that are orthogonal and of equal length."""
        return self._averaged([helmert(len(own)) for own in self.levels.values()])

    def _averaged(self, by_factor: Sequence[Floats]) -> Floats:
        """Combine each factor's weights into weights of cells, averaging over the other factors."""
        count = len(self.cells) // prod(map(len, self.levels.values()))
        return reduce(np.kron, [*by_factor, np.full(count, 1 / count)])


@dataclass(frozen=True)
class Design:
    levels: Mapping[str, Sequence[Any]]
    """The levels of each factor, in order. A ratio divides a later level by an earlier one."""
    cells: Collection[Cell]
    """The cells that were run, which need not be every combination of levels."""
    between: Sequence[str] = ()
    """The factors of which each observer has only one level."""

    def __post_init__(self) -> None:
        conditions = len({self.condition_of(cell) for cell in self.cells})
        if len(self.levels) > MAX_FACTORS or conditions > MAX_CONDITIONS:
            raise InputError(
                f"Effects take at most {MAX_FACTORS} factors and {MAX_CONDITIONS} conditions, and "
                f"here are {len(self.levels)} and {conditions}. Analyse a part of the design."
            )

    def group_of(self, cell: Cell) -> Cell:
        """The cell's levels of the between-observer factors."""
        return tuple(own for f, own in zip(self.levels, cell, strict=True) if f in self.between)

    def condition_of(self, cell: Cell) -> Cell:
        """The cell's levels of the within-observer factors."""
        return tuple(own for f, own in zip(self.levels, cell, strict=True) if f not in self.between)

    def effects(self, factors: Iterable[str]) -> dict[str, Effect | None]:
        """The main effects and then the interactions, by name. One is None if it lacks cells."""
        return {":".join(some): self._effect(some) for some in _subsets(list(factors))}

    def _effect(self, factors: Sequence[str]) -> Effect | None:
        """The effect of these factors, or None if too few cells were run.

        It is averaged over those levels of the other factors at which all its cells were run.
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
    """The factors of which no observer has more than one level."""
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
