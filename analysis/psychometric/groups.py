"""Fitting a curve to each group of rows in a table, and tabulating and comparing the thresholds."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations, product
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from analysis.psychometric.evidence import OUT_OF_RANGE, Evidence, is_beyond_throughout
from analysis.psychometric.fitting import fit, fit_adaptive, sensitivity
from analysis.psychometric.intervals import Estimate
from analysis.psychometric.pooling import (
    COUNTS,
    DIFFERENCE,
    Comparison,
    compare,
    holm,
    of_one_observer,
    warn_of_not_pooled,
)
from analysis.psychometric.result import Fit
from analysis.psychometric.status import MEANINGS
from lab_common.errors import InputError, suggest
from lab_common.notices import track, warn
from lab_common.psychometric.curve import to_level
from lab_common.psychometric.options import DEFAULTS, Options

GOODNESS = ("r_pd", "p_r_pd", "r_kd", "p_r_kd")


@dataclass(frozen=True)
class Group:
    """One group of rows in a table of counts, with the function that was fitted to them."""

    name: Mapping[str, Any]
    """Which group this is, such as {"subject": "S01", "condition": "svm"}."""
    fit: Fit
    reference: Fit | None = None
    """The same observer's fit in the reference condition. For the reference itself, it is `fit`."""
    reference_value: Any = None
    """The name of the reference condition, which is given even if this observer did not run it."""

    @property
    def title(self) -> str:
        return ", ".join(f"{column} {value}" for column, value in self.name.items())


_Condition = tuple[Any, ...]
"""A tuple that names a condition, such as ("patients", "svm").

Its last item is from the column whose values are compared. Any earlier items are from the columns
whose values are analysed separately, which `tabulate` calls `apart`.
"""


@dataclass
class _Comparisons:
    """Collects each observer's results in every condition, and compares conditions on request."""

    options: Options = DEFAULTS
    evidence: dict[_Condition, dict[tuple, dict[float, Evidence]]] = field(default_factory=dict)
    """What each fit says about a threshold, looked up by condition, observer and then criterion."""
    reference_values: dict[_Condition, _Condition] = field(default_factory=dict)
    """For each condition, the reference condition that its thresholds are compared with."""
    left_out: list[str] = field(default_factory=list)
    _found: dict[tuple, Comparison] = field(default_factory=dict)

    def add(
        self, group: Group, condition: _Condition, observer: tuple, own: dict[float, Evidence]
    ) -> None:
        """Store one observer's results in one condition, and note any reason to leave them out."""
        reasons = [
            f"{e.status} at {c:.0%}" for c, e in own.items() if not e.is_usable(self.options)
        ]
        if group.reference is None and group.reference_value is not None:
            reasons = [f"no trials of {group.reference_value}"]
        for other, observers in self.evidence.items():
            if any(
                is_beyond_throughout([own[c], e]) for c, e in observers.get(observer, {}).items()
            ):
                reasons.append(f"against {other[-1]}, as both lie far beyond the levels")
        if reasons:
            self.left_out.append(f"{group.title} ({', '.join(reasons)})")
        self.evidence.setdefault(condition, {})[observer] = own
        self.reference_values[condition] = (*condition[:-1], group.reference_value)

    def compare(self, first: _Condition, second: _Condition, criterion: float) -> Comparison:
        key = first, second, criterion
        if key not in self._found:
            own, other = self.evidence[first], self.evidence.get(second, {})
            both = sorted(own.keys() & other.keys(), key=str)
            pairs = [(own[observer][criterion], other[observer][criterion]) for observer in both]
            self._found[key] = compare(pairs, criterion, self.options)
        return self._found[key]

    def with_reference(
        self, condition: _Condition, observer: tuple, criterion: float
    ) -> Comparison:
        """Compare one observer's threshold in a condition with their own in its reference."""
        own = self.evidence[condition][observer][criterion]
        reference_value = self.reference_values[condition]
        if reference_value == condition:
            return Comparison(Estimate(0.0, 0.0, 0.0)) if own.status == "ok" else Comparison()
        if reference := self.evidence.get(reference_value, {}).get(observer):
            return of_one_observer([own, reference[criterion]], DIFFERENCE, self.options.confidence)
        return Comparison()

    def warn_once(self) -> None:
        if self.left_out:
            warn_of_not_pooled(self.left_out)
        self.left_out = []


@dataclass(frozen=True)
class Tables:
    """The tables of thresholds and of comparisons between conditions, as `tabulate` returns them.

    Conditions are compared by the ratio of their thresholds on the log scale, and otherwise by the
    difference. Sometimes a result is known only to lie above or below some number, as when a
    threshold is beyond the tested levels. It then has no value, and one end of its interval is
    infinite (or 0, for a ratio or a level on the log scale).

    `pooled` and `contrasts` are computed when first asked for. In both, `ci_low` and `ci_high` are
    the interval for people in general, which takes at least two observers. `within_ci_low` and
    `within_ci_high` are the interval for just the observers who were tested.
    """

    thresholds: pd.DataFrame
    """The thresholds, with a row for each fitted curve and criterion, such as 75% correct."""
    _condition_columns: list[str]
    _comparisons: _Comparisons = field(repr=False)
    _is_contrasted: Callable[[Any, Any], bool] | None = None
    evidence: Sequence[tuple[Mapping[str, Any], dict[float, Evidence]]] = field(
        default=(), repr=False
    )
    """For each fitted curve, whose it is, and how plausible it makes each possible threshold.

    This is needed to combine observers. It is empty unless `keep_evidence` was set.
    """

    @cached_property
    def pooled(self) -> pd.DataFrame:
        """Each condition against its reference, over all observers, in one row per criterion."""
        reference_values = self._comparisons.reference_values.items()
        measure = _measure(self._comparisons.options)
        pairs = [
            (own, other) for own, other in reference_values if other[-1] not in (own[-1], None)
        ]
        table = self._compared(pairs, "reference", measure).drop(columns="p_equivalence")
        return table.rename(columns={"p": "p_between", "p_within": f"p_{measure}"})

    @cached_property
    def contrasts(self) -> pd.DataFrame:
        """Each pair of conditions compared over all observers, with a row for each criterion.

        Testing many pairs makes a false alarm more likely. The columns that end in `_holm` correct
        the p values for that by Holm's method, separately for each criterion.
        """
        reference_values, options = self._comparisons.reference_values, self._comparisons.options
        references_first = sorted(reference_values, key=lambda own: reference_values[own] != own)
        pairs = [(b, a) for a, b in combinations(references_first, 2) if a[:-1] == b[:-1]]
        if self._is_contrasted:
            pairs = [(a, b) for a, b in pairs if self._is_contrasted(a[-1], b[-1])]
        table = self._compared(pairs, "versus", _measure(options, "ratio"))
        for p in ("p", "p_within"):
            families = table[p].astype(float).groupby(table.criterion)
            corrected = families.transform(lambda family: holm(family.to_numpy()))
            table.insert(table.columns.get_loc(p) + 1, f"{p}_holm", corrected)
        return table if options.equivalence else table.drop(columns="p_equivalence")

    def _compared(
        self, pairs: Sequence[tuple[_Condition, _Condition]], other: str, measure: str
    ) -> pd.DataFrame:
        self._comparisons.warn_once()
        rows, options = [], self._comparisons.options
        for (first, second), criterion in track([*product(pairs, options.criteria)], "Pooling"):
            found = self._comparisons.compare(first, second, criterion)
            if found.status == "not_converged":
                what = f"{first[-1]} against {second[-1]} at {criterion:.0%}"
                warn(f"{what}: {MEANINGS[found.status]}.", kind="Not pooled")
            value, *within = to_level(found.own, options)
            row = [*first, second[-1], criterion, value, *to_level(found.population[1:], options)]
            row += [found.p_population, found.p_equivalence, *within, found.p_own]
            rows.append([*row, *(getattr(found, name) for name in COUNTS)])
        names = [*self._condition_columns, other, "criterion", measure, "ci_low", "ci_high"]
        names += ["p", "p_equivalence", "within_ci_low", "within_ci_high", "p_within"]
        return pd.DataFrame(rows, columns=[*names, *COUNTS])


def fit_groups(
    counts: pd.DataFrame,
    by: Sequence[str],
    options: Options = DEFAULTS,
    reference: tuple[str, Any] | None = None,
) -> Iterator[Group]:
    """Fit a psychometric function to each group of rows in a table of counts.

    Args:
        counts: A table with the columns `level`, `n_correct`, `n_trials` and those of `by`. An
            optional column `block` says which rows were run together, as for `fit_counts`. If an
            optional column `adaptive` is true in any of a group's rows, the group is fitted by the
            posterior that adaptive placement uses.
        by: The names of the grouping columns, such as `["subject", "condition"]`. Rows that agree
            in all of them form a group.
        options: How to fit every group. See `Options`.
        reference: `(column, value)`, such as `("condition", "control")`. Each group is then paired
            with the group that has this value in this column, and agrees with it in the other
            columns of `by`. `value` may also be a mapping that gives each of the column's values
            its own reference, or None for no reference.

    Yields:
        A `Group` for each group of rows, ready for `tabulate`. Its `name` maps the grouping columns
        to their values, `fit` is its `Fit`, and `reference` is its reference's `Fit` or None.
        Groups come in order of appearance, except that those of one observer come together. Nothing
        is checked or fitted until the first group is asked for.
    """
    level, k, n = (counts[column].to_numpy() for column in ("level", "n_correct", "n_trials"))
    blocks = counts["block"].to_numpy() if "block" in counts else None
    adaptive = counts["adaptive"].to_numpy(bool) if "adaptive" in counts else np.zeros(len(counts))
    compared, wanted = reference or (None, None)
    if compared is not None and compared not in by:
        raise InputError(f"The reference's column '{compared}' must be a grouping column.")

    rows_of: dict[tuple, list[int]] = defaultdict(list)
    for row, (_, *values) in enumerate(counts[list(by)].itertuples(name=None)):
        rows_of[tuple(map(_key, values))].append(row)
    observers: dict[tuple, dict[Any, dict[str, Any]]] = defaultdict(dict)
    for name in (dict(zip(by, key, strict=True)) for key in rows_of):
        observers[_observer(name, compared)][name[compared] if compared else None] = name
    reference_values = _reference_values(observers.values(), compared, wanted) if compared else {}

    def fitted(name: Mapping[str, Any]) -> Fit:
        rows = rows_of[tuple(name.values())]
        block = None if blocks is None else blocks[rows]
        fitter = fit_adaptive if adaptive[rows].any() else fit
        try:
            return fitter(level[rows], k[rows], n[rows], options, block=block)
        except InputError as error:
            key = "/".join(map(str, name.values()))
            raise InputError(f"{key}: {error}" if key else str(error)) from None

    for names in observers.values():
        shared = {value: fitted(names[value]) for value in names.keys() & reference_values.values()}
        for value, name in names.items():
            reference_value = reference_values.get(value)
            yield Group(
                name,
                shared.get(value) or fitted(name),
                shared.get(reference_value),
                reference_value,
            )


def tabulate(
    groups: Iterable[Group],
    compared: str | None = None,
    *,
    apart: Sequence[str] = (),
    worst_case: bool = False,
    is_contrasted: Callable[[Any, Any], bool] | None = None,
    keep_evidence: bool = False,
) -> Tables:
    """Make tables of the groups' thresholds, and compare conditions over observers.

    Args:
        groups: The fitted groups, as `fit_groups` yields them. They are read once and no fit is
            kept, so they need not all be in memory.
        compared: The column that names the conditions, which is the column of the `reference` given
            to `fit_groups`. Without it, nothing is compared.
        apart: Grouping columns whose values are pooled separately, such as patients and controls.
            The remaining grouping columns identify an observer.
        worst_case: Whether to add the limits of `sensitivity`, as `worst_ci_low` and
            `worst_ci_high`.
        is_contrasted: A function that takes two values of the compared column, and says whether
            `contrasts` should hold that pair. By default it holds every pair.
        keep_evidence: Whether to keep each group's likelihood in `Tables.evidence`, from which the
            effects of a factorial design are computed.

    Returns:
        A `Tables` with three DataFrames. `thresholds` has a row for each group and criterion.
        `pooled` compares each condition with its reference, over observers. `contrasts` compares
        pairs of conditions, with Holm's correction.
    """
    condition_columns = [*apart, compared or "group"]
    rows, pending, kept = [], [], []
    comparisons = _Comparisons()
    for group in groups:
        comparisons.options = options = group.fit.options
        worst = sensitivity(group.fit) if worst_case else {}
        beyond = any(status in OUT_OF_RANGE for status in group.fit.statuses.values())
        evidence = Evidence.of(group.fit) if compared or beyond or keep_evidence else {}
        if keep_evidence:
            kept.append((group.name, evidence))
        if compared:
            condition = tuple(group.name[column] for column in condition_columns)
            observer = _observer(group.name, compared)
            comparisons.add(group, condition, observer, evidence)
        for criterion in options.criteria:
            row = _threshold_row(group.fit, criterion, evidence.get(criterion))
            # The comparison with the reference condition is left blank for now. It is filled in
            # after the loop, because the reference's fit may not have been read yet.
            if compared:
                row |= _comparison_row(Comparison(), options)
                pending.append((condition, observer, criterion))
            row |= _details(group.fit, criterion)
            if worst:
                _, row["worst_ci_low"], row["worst_ci_high"] = worst[criterion]
            if clash := set(row) & set(group.name):
                raise InputError(f"The results have a column '{min(clash)}'. Rename yours.")
            rows.append({**group.name, **row})
    for row, place in zip(rows, pending, strict=False):
        row |= _comparison_row(comparisons.with_reference(*place), comparisons.options)
    return Tables(pd.DataFrame(rows), condition_columns, comparisons, is_contrasted, kept)


def _key(value: Any) -> Any:
    """Standardise a group's label, such as a subject's name, so that equal labels compare equal.

    A missing label becomes None. Text is put in Unicode's form NFC, because computers differ in
    whether they store an accent apart from its letter.
    """
    if isinstance(value, str):
        return normalize("NFC", value)
    return None if pd.isna(value) else value


def _observer(name: Mapping[str, Any], compared: str | None) -> tuple:
    return tuple(value for column, value in name.items() if column != compared)


def _reference_values(
    observers: Iterable[Iterable[Any]], compared: str, wanted: Any
) -> dict[Any, Any]:
    """Map each condition's name to the name of the reference that it is to be compared with.

    `wanted` is one reference for all conditions, or already such a mapping. A reference that no
    observer ran is refused.
    """
    values = dict.fromkeys(value for own in observers for value in own)
    if not isinstance(wanted, Mapping):
        wanted = dict.fromkeys(values, wanted)
    reference_values = {
        _key(value): _key(reference_value) for value, reference_value in wanted.items()
    }
    for reference_value in reference_values.values():
        if reference_value is not None and reference_value not in values:
            hint = suggest(str(reference_value), map(str, values))
            raise InputError(f"No row has the reference {compared} '{reference_value}'. {hint}")
    return reference_values


def _measure(options: Options, ratio: str = "elevation") -> str:
    """The name of the column that compares two thresholds.

    On the log scale they are divided, and the name is the word given as `ratio`. On the linear
    scale they are subtracted, and it is "difference".
    """
    return ratio if options.scale == "log" else "difference"


def _threshold_row(fit: Fit, criterion: float, evidence: Evidence | None) -> dict[str, Any]:
    threshold, low, high = fit.thresholds[criterion]
    if evidence and evidence.status in OUT_OF_RANGE:
        low, high = to_level(evidence.limits(fit.options.confidence), fit.options)
    row = {"criterion": criterion, "threshold": threshold, "ci_low": low, "ci_high": high}
    row |= {name: getattr(fit, name) for name in ("lapse", "deviance", "p_deviance")}
    return row | {"status": fit.status_at(criterion)}


def _comparison_row(found: Comparison, options: Options) -> dict[str, float]:
    name = _measure(options)
    return _limits(name, Estimate(*to_level(found.own, options))) | {f"p_{name}": found.p_own}


def _details(fit: Fit, criterion: float) -> dict[str, Any]:
    row = _limits("slope", fit.slopes[criterion]) | {name: getattr(fit, name) for name in GOODNESS}
    return row | {"n_outliers": int(fit.outliers.sum()), "n_trials": int(fit.data.n_trials.sum())}


def _limits(name: str, estimate: Estimate) -> dict[str, float]:
    return dict(zip((name, f"{name}_ci_low", f"{name}_ci_high"), estimate, strict=True))
