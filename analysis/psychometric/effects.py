"""Tests of how thresholds depend on a study's factors, singly and in combination.

A factor may vary within each observer, as orientation does, or between groups of observers.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations, product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from analysis.psychometric.design import Cell, Design, Effect, Steps
from analysis.psychometric.evidence import Evidence, is_beyond_throughout
from analysis.psychometric.pooling import (
    COUNTS,
    Comparison,
    Pool,
    Term,
    beyond_last_level,
    compare,
    f_test,
    holm,
    uses_likelihoods,
    warn_of_not_pooled,
    weighted_sum,
    with_counts,
)
from lab_common.arrays import Floats
from lab_common.notices import track, warn
from lab_common.phrases import listed
from lab_common.psychometric.curve import to_level
from lab_common.psychometric.options import Options


class Function(NamedTuple):
    """One observer's psychometric function for one combination of the factors' values (`cell`)."""

    observer: str
    cell: Cell
    evidence: Mapping[float, Evidence]
    """What is needed to combine this fit with other observers', at each criterion, such as 0.75."""


@dataclass(frozen=True)
class Effects:
    """The tests and tables of a factorial design, from its observers' psychometric functions.

    Each group of observers is pooled by itself, so that groups may differ in size and spread.
    Groups count equally in a main effect, whatever their sizes.
    """

    design: Design
    factors: Sequence[str]
    """The factors whose effects are wanted. The design's other factors are averaged over."""
    functions: Sequence[Function]
    options: Options
    contrasted: Collection[str] = ()
    """Factors whose pairs of conditions are already compared, in contrasts.csv.

    The table follow_ups.csv, which compares a factor's values two at a time, leaves those out.
    """
    _pools: dict[tuple, Pool] = field(default_factory=dict, repr=False)
    _ratios: dict[tuple, dict[Steps, Comparison]] = field(default_factory=dict, repr=False)

    @cached_property
    def effects(self) -> list[Effect]:
        return [effect for effect in self.design.effects(self.factors).values() if effect]

    @property
    def measure(self) -> str:
        return "ratio" if self.options.scale == "log" else "difference"

    def group_sizes(self, criterion: float) -> dict[Cell, int]:
        """For each group, how many observers have at least one fit that can enter the results."""
        groups = dict.fromkeys(map(self.design.group_of, self.design.ordered_cells))
        return {
            group: sum(
                any(evidence[criterion].is_usable(self.options) for evidence in own.values())
                for own in self._observers[group].values()
            )
            for group in groups
        }

    def warn_of_left_out(self) -> None:
        """Warn of what the tests leave out.

        That is any fit that cannot be combined with other observers', and any observer for whom
        every condition was far too hard, or every condition far too easy.
        """
        left_out = []
        for observers in self._observers.values():
            for observer, own in observers.items():
                for cell, by_criterion in own.items():
                    unfit = [
                        (c, e) for c, e in by_criterion.items() if not e.is_usable(self.options)
                    ]
                    if reasons := ", ".join(f"{e.status} at {c:.0%}" for c, e in unfit):
                        left_out.append(f"{', '.join(map(str, (observer, *cell)))} ({reasons})")
                if is_beyond_throughout([e[self.options.criteria[0]] for e in own.values()]):
                    left_out.append(f"{observer} (within observers, as all lies beyond the levels)")
        if left_out:
            warn_of_not_pooled(left_out)

    @cached_property
    def table(self) -> pd.DataFrame:
        """The table of tests, with the size and p value of each effect at each criterion."""
        if absent := [name for name, own in self.design.effects(self.factors).items() if not own]:
            warn(f"{listed(absent, 4)}, as not every combination was run.", kind="Not estimated")
        rows = []
        for effect, criterion in track([*product(self.effects, self.options.criteria)], "Effects"):
            found, steps = self.test(effect, criterion), effect.steps
            _, low, high = to_level(found.population, self.options)
            row = [effect.name, criterion, to_level(found.own, self.options)[0], low, high]
            row += [found.p_population, found.p_equivalence, *found.f]
            row.append(_comparison(steps[0]) if len(steps) == 1 else "")
            rows.append([*row, *(getattr(found, name) for name in COUNTS)])
        names = ["effect", "criterion", self.measure, "ci_low", "ci_high", "p", "p_equivalence"]
        table = pd.DataFrame(rows, columns=[*names, "f", "df1", "df2", "comparison", *COUNTS])
        return table if self.options.equivalence else table.drop(columns="p_equivalence")

    @cached_property
    def means(self) -> pd.DataFrame:
        """A table of the typical threshold for each combination of factors, at each criterion."""
        rows, cells = [], self.design.ordered_cells
        for cell, criterion in track([*product(cells, self.options.criteria)], "Means"):
            found = self.mean(cell, criterion)
            estimate = to_level([found.own.value, *found.population[1:]], self.options)
            rows.append([*cell, criterion, *estimate, *(getattr(found, name) for name in COUNTS)])
        names = [*self.design.levels, "criterion", "threshold", "ci_low", "ci_high", *COUNTS]
        return pd.DataFrame(rows, columns=names)

    @cached_property
    def follow_ups(self) -> pd.DataFrame:
        """A table that compares a factor's values two at a time, to show which of them differ.

        Each pair, such as RVM and SVM, is compared on average over the other factors, and also at
        each value of those factors, such as for inverted faces only (a "simple effect"). The p
        values get Holm's correction for making many tests. It is made separately for each of these
        two kinds of comparison, each factor and each criterion.
        """
        rows = []
        mains = [effect for effect in self.effects if len(effect.levels) == 1]
        for effect, criterion in track([*product(mains, self.options.criteria)], "Following up"):
            averaged = self.ratios(effect, criterion) if len(effect.steps) > 1 else {}
            families = [[(steps, "", found) for steps, found in averaged.items()]]
            if len(self.design.levels) > 1 and effect.name not in self.contrasted:
                families.append(list(self._simple_effects(effect, criterion)))
            for family in families:
                corrected = holm(np.array([found.p_population for _, _, found in family]))
                for (steps, at, found), p in zip(family, corrected, strict=True):
                    estimate = to_level([found.own.value, *found.population[1:]], self.options)
                    row = [effect.name, _comparison(steps), at, criterion, *estimate, p]
                    rows.append([*row, *(getattr(found, name) for name in COUNTS)])
        names = ["effect", "comparison", "at", "criterion", self.measure, "ci_low", "ci_high"]
        return pd.DataFrame(rows, columns=[*names, "p_holm", *COUNTS])

    def _simple_effects(
        self, effect: Effect, criterion: float
    ) -> Iterator[tuple[Steps, str, Comparison]]:
        """Compare this factor's values two at a time, while the other factors are held fixed.

        Yields the two values, the other factors' values as text, and the result.
        """
        place = list(self.design.levels).index(effect.name)
        for bottom, top in combinations(self.design.ordered_cells, 2):
            rest = top[:place] + top[place + 1 :]
            if rest == bottom[:place] + bottom[place + 1 :]:
                found = self._ratio([bottom, top], np.array([-1.0, 1.0]), criterion)
                yield ((top[place], bottom[place]),), ", ".join(map(str, rest)), found

    def ratios(self, effect: Effect, criterion: float) -> dict[Steps, Comparison]:
        """Estimate each ratio of thresholds in the effect, such as RVM / SVM and Prot / SVM.

        Each estimate uses only the data of the conditions that are in its ratio.
        """
        if found := self._ratios.setdefault((effect.name, criterion), {}):
            return found
        for steps in effect.steps:
            weights = effect.weights(steps)
            cells = [cell for cell, weight in zip(effect.cells, weights, strict=True) if weight]
            found[steps] = self._ratio(cells, weights[weights != 0], criterion)
        return found

    def _ratio(self, cells: Sequence[Cell], weights: Floats, criterion: float) -> Comparison:
        terms = self._terms(cells, weights, criterion)
        if len(terms) > 1 or len(cells) > 2:
            return weighted_sum(terms)
        # This is a plain comparison of two conditions in one group of observers. The table of
        # contrasts makes those with `compare`, so use it here too, to give the same numbers.
        pairs = [(top, bottom) for bottom, top in terms[0].pool.observers if top and bottom]
        return compare(pairs, criterion, self.options)

    def test(self, effect: Effect, criterion: float) -> Comparison:
        """Test whether the effect is there. If it is just one ratio, also estimate its size."""
        if len(effect.steps) == 1:
            return self.ratios(effect, criterion)[effect.steps[0]]
        found = f_test(self._terms(effect.cells, effect.contrasts, criterion))
        # If the effect cannot be tested as a whole, test each of its ratios instead. The smallest p
        # is then multiplied by the number of tests (Bonferroni's correction).
        if np.isnan(found.p_population):
            ratios = self.ratios(effect, criterion).values()
            p_own = _bonferroni([ratio.p_own for ratio in ratios])
            found = replace(
                found,
                p_own=p_own if np.isnan(found.p_own) else found.p_own,
                p_population=_bonferroni([ratio.p_population for ratio in ratios]),
            )
        if not self.options.equivalence:
            return found
        each = [ratio.p_equivalence for ratio in self.ratios(effect, criterion).values()]
        return replace(found, p_equivalence=np.max(each))

    def mean(self, cell: Cell, criterion: float) -> Comparison:
        """The observers' mean threshold for one combination of the factors' values.

        Where possible, the same observers' other conditions are fitted along with it. A person's
        thresholds are correlated, so the others help to locate one that lies beyond the tested
        levels.
        """
        group = self.design.group_of(cell)
        cells = [one for one in self.design.cells if self.design.group_of(one) == group]
        (alone,) = self._terms([cell], np.ones(1), criterion)
        together = self._terms(cells, np.array([float(one == cell) for one in cells]), criterion)
        found = weighted_sum(together if uses_likelihoods(together) else [alone])
        if found.status == "unbounded" and uses_likelihoods([alone]):
            found = beyond_last_level(alone.pool)
        return with_counts(found, [alone])

    @cached_property
    def _observers(self) -> dict[Cell, dict[str, dict[Cell, Mapping[float, Evidence]]]]:
        """The fitted functions, as [group of observers][observer][combination of factors]."""
        groups: dict[Cell, dict[str, dict[Cell, Any]]] = {}
        for observer, cell, evidence in sorted(self.functions, key=lambda one: one.observer):
            group = groups.setdefault(self.design.group_of(cell), {})
            group.setdefault(observer, {})[cell] = evidence
        return groups

    def _terms(self, cells: Sequence[Cell], weights: Floats, criterion: float) -> list[Term]:
        """Split a comparison by group of observers, as each group's means are estimated apart.

        Each `Term` holds one group's data, and the weights of that group's mean thresholds.
        """
        order = {cell: place for place, cell in enumerate(self.design.ordered_cells)}
        places: dict[Cell, list[int]] = {}
        for place in sorted(range(len(cells)), key=lambda place: order[cells[place]]):
            places.setdefault(self.design.group_of(cells[place]), []).append(place)
        terms = []
        for own in places.values():
            is_within = np.allclose(weights[..., own].sum(axis=-1), 0)
            pool = self._pool(tuple(cells[place] for place in own), criterion, is_within)
            terms.append(Term(pool, weights[..., own]))
        return terms

    def _pool(self, cells: tuple[Cell, ...], criterion: float, is_within: bool) -> Pool:
        """Gather the usable fits in these conditions (`cells`), which are all of one group.

        `is_within` says that each observer's thresholds are to be compared with each other. Someone
        for whom every condition was far too hard, or every one far too easy, is then left out, as
        their answers do not show which threshold is higher.
        """
        observers = []
        for own in self._observers[self.design.group_of(cells[0])].values():
            functions = [own[cell][criterion] if cell in own else None for cell in cells]
            functions = [one if one and one.is_usable(self.options) else None for one in functions]
            counted = [one for one in functions if one]
            if counted and not (is_within and is_beyond_throughout(counted)):
                observers.append(functions)
        key = cells, criterion, len(observers)
        return self._pools.setdefault(key, Pool(observers, criterion, self.options))


def _comparison(steps: Steps) -> str:
    return " : ".join(f"{top} / {bottom}" for top, bottom in steps)


def _bonferroni(p: Collection[float]) -> float:
    tested = [one for one in p if not np.isnan(one)]
    return min(1.0, min(tested) * len(tested)) if tested else np.nan
