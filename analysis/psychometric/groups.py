"""Many functions from one table of counts, and the tables of their thresholds and comparisons."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations, product
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from analysis.psychometric.adaptive import fit_adaptive
from analysis.psychometric.fitting import fit, sensitivity
from analysis.psychometric.intervals import Estimate
from analysis.psychometric.pooling import (
    OUT_OF_RANGE,
    Comparison,
    Evidence,
    compare,
    compare_one,
    holm,
)
from analysis.psychometric.result import Fit
from experiment.curve import to_level
from experiment.fit_options import DEFAULTS, Options
from lab_common.errors import InputError, suggest
from lab_common.notices import track, warn

GOODNESS = ("r_pd", "p_r_pd", "r_kd", "p_r_kd")
_COUNTS = ("n_observers", "n_out_of_range", "status")
_MOST_NAMED = 10


@dataclass(frozen=True)
class Group:
    name: Mapping[str, Any]
    """The value of each grouping column."""
    fit: Fit
    reference: Fit | None = None
    """What the thresholds are compared with: `fit` itself in a reference group."""
    standard: Any = None
    """The reference's value in the compared column, even if this observer lacks it."""

    @property
    def title(self) -> str:
        return ", ".join(f"{column} {value}" for column, value in self.name.items())


@dataclass
class _Pool:
    """Each condition's evidence, by observer and criterion."""

    options: Options = DEFAULTS
    evidence: dict[Any, dict[tuple, dict[float, Evidence]]] = field(default_factory=dict)
    standards: dict[Any, Any] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)

    def compare(self, first: Any, second: Any, criterion: float) -> Comparison:
        own, other = self.evidence[first], self.evidence.get(second, {})
        both = sorted(own.keys() & other.keys(), key=str)
        pairs = [(own[observer][criterion], other[observer][criterion]) for observer in both]
        return compare(pairs, criterion, self.options)


@dataclass(frozen=True)
class Tables:
    """Conditions are compared by their ratio on the log scale, and else by their difference.

    A bound has no value, and one limit at infinity (or at 0, for a ratio or a level on the log
    scale). `pooled` and `contrasts` are computed when first asked for.
    """

    thresholds: pd.DataFrame
    """A row for each group and criterion."""
    compared: str
    _pool: _Pool = field(repr=False)

    @property
    def measure(self) -> str:
        """The name of the comparison with the reference."""
        return _measure(self._pool.options)

    @cached_property
    def pooled(self) -> pd.DataFrame:
        """A row for each compared condition and criterion.

        The first interval and p speak for these observers. The `between` ones speak for the
        population, and need two observers or more.
        """
        if left_out := self._pool.left_out:
            more = [f"{len(left_out) - _MOST_NAMED} more"] if len(left_out) > _MOST_NAMED else []
            warn("; ".join(left_out[:_MOST_NAMED] + more) + ".", kind="Not pooled")
        standards = self._pool.standards.items()
        pairs = [(own, other) for own, other in standards if other not in (own, None)]
        names = [self.compared, "reference", "criterion", self.measure]
        names += ["ci_low", "ci_high", f"p_{self.measure}"]
        names += ["between_ci_low", "between_ci_high", "p_between", *_COUNTS]
        return pd.DataFrame(self._rows(pairs, "Pooling"), columns=names)

    @cached_property
    def contrasts(self) -> pd.DataFrame:
        """A row for each pair of conditions and criterion, with Holm's p within the criterion.

        The first interval and p speak for the population, and the `within` ones for these
        observers.
        """
        standards = self._pool.standards
        references_first = sorted(standards, key=lambda own: standards[own] != own)
        pairs = [(second, first) for first, second in combinations(references_first, 2)]
        names = [self.compared, "versus", "criterion"]
        names.append("ratio" if self.measure == "elevation" else self.measure)
        within, between = (
            ["within_ci_low", "within_ci_high", "p_within"],
            ["ci_low", "ci_high", "p"],
        )
        rows = self._rows(pairs, "Contrasting")
        table = pd.DataFrame(rows, columns=[*names, *within, *between, *_COUNTS])
        for p in ("p", "p_within"):
            families = table[p].astype(float).groupby(table.criterion)
            table[f"{p}_holm"] = families.transform(lambda family: holm(family.to_numpy()))
        return table[[*names, *between, "p_holm", *within, "p_within_holm", *_COUNTS]]

    def _rows(self, pairs: Sequence[tuple[Any, Any]], doing: str) -> list[tuple]:
        rows, options = [], self._pool.options
        for (first, second), criterion in track([*product(pairs, options.criteria)], doing):
            found = self._pool.compare(first, second, criterion)
            own = (*to_level(found.own, options), found.p_own)
            between = (*to_level(found.population[1:], options), found.p_population)
            counts = (getattr(found, name) for name in _COUNTS)
            rows.append((first, second, criterion, *own, *between, *counts))
        return rows


def fit_groups(
    counts: pd.DataFrame,
    by: Sequence[str],
    options: Options = DEFAULTS,
    reference: tuple[str, Any] | None = None,
    *,
    fitter: Callable[..., Fit] = fit,
) -> Iterator[Group]:
    """Fit each group of the columns `*by, level, n_correct, n_trials` and, if present, `block`.

    With `reference=(column, value)`, each group is paired with the one that has this value there
    and agrees in the other columns of `by`. The value may also be a mapping that gives each of
    the column's values its own reference, or None. Groups come one at a time, in order of
    appearance, except that an observer's come together. `fitter` is called as `fit` is, but a
    group that is true in a column `adaptive` gets the posterior that placed its trials.
    """
    columns = [counts[column].to_numpy() for column in ("level", "n_correct", "n_trials")]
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
    standards = _standards(observers.values(), compared, wanted) if compared else {}

    def fitted(name: Mapping[str, Any]) -> Fit:
        rows = rows_of[tuple(name.values())]
        block = None if blocks is None else blocks[rows]
        chosen: Callable[..., Fit] = fit_adaptive if adaptive[rows].any() else fitter
        try:
            return chosen(*(column[rows] for column in columns), options, block=block)
        except InputError as error:
            key = "/".join(map(str, name.values()))
            raise InputError(f"{key}: {error}" if key else str(error)) from None

    for names in observers.values():
        shared = {value: fitted(names[value]) for value in names.keys() & standards.values()}
        for value, name in names.items():
            standard = standards.get(value)
            yield Group(name, shared.get(value) or fitted(name), shared.get(standard), standard)


def tabulate(
    groups: Iterable[Group], compared: str | None = None, *, worst_case: bool = False
) -> Tables:
    """The tables, in one pass that keeps no fit.

    `compared` is the reference's column, if any. `worst_case` adds the limits of `sensitivity`.
    """
    rows, pending, pool = [], [], _Pool()
    for group in groups:
        pool.options = options = group.fit.options
        worst = sensitivity(group.fit) if worst_case else {}
        beyond = any(status in OUT_OF_RANGE for status in group.fit.statuses.values())
        evidence = Evidence.of(group.fit) if compared or beyond else {}
        if compared:
            observer, condition = _observer(group.name, compared), group.name[compared]
            pool.evidence.setdefault(condition, {})[observer] = evidence
            pool.standards[condition] = group.standard
            pool.left_out += _left_out(group, evidence)
        for criterion in options.criteria:
            row = _threshold_row(group.fit, criterion, evidence.get(criterion))
            if compared:  # its reference may be yet to come
                row |= _comparison_row(Comparison(), options)
                pending.append((observer, condition, criterion))
            row |= _details(group.fit, criterion)
            if worst:
                _, row["worst_ci_low"], row["worst_ci_high"] = worst[criterion]
            if clash := set(row) & set(group.name):
                raise InputError(f"The results have a column '{min(clash)}'. Rename yours.")
            rows.append({**group.name, **row})
    for row, place in zip(rows, pending, strict=False):
        row |= _comparison_row(_with_reference(pool, *place), pool.options)
    return Tables(pd.DataFrame(rows), compared or "group", pool)


def _key(value: Any) -> Any:
    """Computers differ in whether they store an accent apart from its letter."""
    if isinstance(value, str):
        return normalize("NFC", value)
    return None if pd.isna(value) else value


def _observer(name: Mapping[str, Any], compared: str | None) -> tuple:
    return tuple(value for column, value in name.items() if column != compared)


def _standards(observers: Iterable[Iterable[Any]], compared: str, wanted: Any) -> dict[Any, Any]:
    """The reference of each value in the compared column."""
    values = dict.fromkeys(value for own in observers for value in own)
    if not isinstance(wanted, Mapping):
        wanted = dict.fromkeys(values, wanted)
    standards = {_key(value): _key(standard) for value, standard in wanted.items()}
    for standard in standards.values():
        if standard is not None and standard not in values:
            hint = suggest(str(standard), map(str, values))
            raise InputError(f"No row has the reference {compared} '{standard}'. {hint}")
    return standards


def _left_out(group: Group, evidence: Mapping[float, Evidence]) -> list[str]:
    if group.reference is None and group.standard is not None:
        return [f"{group.title} (no trials of {group.standard})"]
    reasons = [
        f"{own.status} at {criterion:.0%}"
        for criterion, own in evidence.items()
        if not own.counts(group.fit.options)
    ]
    return [f"{group.title} ({', '.join(reasons)})"] if reasons else []


def _with_reference(pool: _Pool, observer: tuple, condition: Any, criterion: float) -> Comparison:
    own, standard = pool.evidence[condition][observer][criterion], pool.standards[condition]
    if standard == condition:
        return Comparison(Estimate(0.0, 0.0, 0.0)) if own.status == "ok" else Comparison()
    if reference := pool.evidence.get(standard, {}).get(observer):
        return compare_one(own, reference[criterion], pool.options.confidence)
    return Comparison()


def _measure(options: Options) -> str:
    return "elevation" if options.scale == "log" else "difference"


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
