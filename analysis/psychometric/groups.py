"""Many functions from one table of counts, and the tables of their thresholds and elevations."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from analysis.psychometric.fitting import DEFAULTS, fit, sensitivity
from analysis.psychometric.intervals import UNSOUND, Estimate, Replicates
from analysis.psychometric.result import Fit, as_ratio, log_elevation
from experiment.fit_options import Options
from lab_common.errors import InputError, suggest

GOODNESS = ("r_pd", "p_r_pd", "r_kd", "p_r_kd")
POOLED = (
    *("criterion", "elevation", "ci_low", "ci_high", "p_elevation"),
    *("between_ci_low", "between_ci_high", "p_between", "n_observers"),
)


@dataclass(frozen=True)
class Group:
    name: Mapping[str, Any]
    """The value of each grouping column."""
    fit: Fit
    reference: Fit | None = None
    """What the thresholds are divided by: `fit` itself in a reference group."""

    @property
    def title(self) -> str:
        return ", ".join(f"{column} {value}" for column, value in self.name.items())


@dataclass(frozen=True)
class Tables:
    thresholds: pd.DataFrame
    """A row for each group and criterion."""
    pooled: pd.DataFrame
    """A row for each compared condition and criterion: its name, then the columns `POOLED`.

    `elevation` is the geometric mean of the `n_observers` sound elevations. Its interval and p
    speak for these observers. The `between` ones, from a t test of their log elevations, speak
    for the population, and need two observers or more.
    """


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
    and agrees in the other columns of `by`. Groups come one at a time, in order of appearance,
    except that those that share a reference come together. `fitter` is called as `fit` is.
    """
    columns = [counts[column].to_numpy() for column in ("level", "n_correct", "n_trials")]
    blocks = counts["block"].to_numpy() if "block" in counts else None
    compared, standard = reference or (None, None)
    if compared is not None and compared not in by:
        raise InputError(f"The reference's column '{compared}' must be a grouping column.")

    rows_of: dict[tuple, list[int]] = defaultdict(list)
    for row, (_, *values) in enumerate(counts[list(by)].itertuples(name=None)):
        rows_of[tuple(None if pd.isna(value) else value for value in values)].append(row)
    families: dict[tuple, dict[Any, dict[str, Any]]] = defaultdict(dict)
    for name in (dict(zip(by, key, strict=True)) for key in rows_of):
        others = tuple(value for column, value in name.items() if column != compared)
        families[others][name[compared] if compared else None] = name
    if compared and not any(standard in family for family in families.values()):
        hint = suggest(str(standard), map(str, counts[compared].unique()))
        raise InputError(f"No row has the reference {compared} '{standard}'. {hint}")

    def fitted(name: Mapping[str, Any]) -> Fit:
        rows = rows_of[tuple(name.values())]
        key = "/".join(str(name[column]) for column in sorted(name))
        block = None if blocks is None else blocks[rows]
        try:
            return fitter(*(column[rows] for column in columns), options, block=block, key=key)
        except InputError as error:
            raise InputError(f"{key}: {error}" if key else str(error)) from None

    for family in families.values():
        shared = fitted(family[standard]) if compared and standard in family else None
        for value, name in family.items():
            yield Group(name, shared if shared and value == standard else fitted(name), shared)


def tabulate(
    groups: Iterable[Group], compared: str | None = None, *, worst_case: bool = False
) -> Tables:
    """Both tables, in one pass that keeps no fit.

    `compared` is the reference's column, if any. `worst_case` adds the limits of `sensitivity`.
    """
    rows = []
    pools: dict[tuple[Any, float], _Pool] = {}
    for group in groups:
        worst = sensitivity(group.fit) if worst_case else {}
        for criterion in group.fit.options.criteria:
            row = _threshold_row(group.fit, criterion)
            if compared:
                elevation, p = UNSOUND, np.nan
                logarithm = group.reference and log_elevation(group.fit, group.reference, criterion)
                confidence = group.fit.options.confidence
                if group.reference is not group.fit:
                    pool = pools.setdefault((group.name[compared], criterion), _Pool(confidence))
                    if logarithm:
                        pool.add(logarithm)
                        elevation, p = as_ratio(logarithm, confidence), logarithm.p_zero()
                elif logarithm:
                    elevation = Estimate(1.0, 1.0, 1.0)
                row |= _limits("elevation", elevation) | {"p_elevation": p}
            row |= _details(group.fit, criterion)
            if worst:
                row |= {
                    "worst_ci_low": worst[criterion].low,
                    "worst_ci_high": worst[criterion].high,
                }
            if clash := set(row) & set(group.name):
                raise InputError(f"The results have a column '{min(clash)}'. Rename yours.")
            rows.append({**group.name, **row})
    pooled = [(*name, *pool.summary()) for name, pool in pools.items()]
    return Tables(pd.DataFrame(rows), pd.DataFrame(pooled, columns=[compared or "group", *POOLED]))


@dataclass
class _Pool:
    """Observers' log elevations. Only the running sum of their replicates is kept."""

    confidence: float
    values: list[float] = field(default_factory=list)
    total: Replicates | None = None

    def add(self, elevation: Replicates) -> None:
        self.values.append(elevation.value)
        self.total = elevation if self.total is None else self.total + elevation

    def summary(self) -> tuple[float, ...]:
        if self.total is None:
            return (*UNSOUND, np.nan, *UNSOUND, 0)
        count = len(self.values)
        mean = self.total * (1 / count)
        between = (np.nan, np.nan, np.nan)
        if count > 1 and (error := np.std(self.values, ddof=1) / np.sqrt(count)):
            reach = error * stdtrit(count - 1, 0.5 + self.confidence / 2)
            p = 2 * stdtr(count - 1, -abs(mean.value) / error)
            between = (np.exp(mean.value - reach), np.exp(mean.value + reach), p)
        return (*as_ratio(mean, self.confidence), mean.p_zero(), *between, count)


def _threshold_row(fit: Fit, criterion: float) -> dict[str, Any]:
    threshold, low, high = fit.thresholds[criterion]
    row = {"criterion": criterion, "threshold": threshold, "ci_low": low, "ci_high": high}
    row |= {name: getattr(fit, name) for name in ("lapse", "deviance", "p_deviance")}
    return row | {"status": fit.status_at(criterion)}


def _details(fit: Fit, criterion: float) -> dict[str, Any]:
    row = _limits("slope", fit.slopes[criterion]) | {name: getattr(fit, name) for name in GOODNESS}
    return row | {"n_outliers": int(fit.outliers.sum()), "n_trials": int(fit.data.n_trials.sum())}


def _limits(name: str, estimate: Estimate) -> dict[str, float]:
    return dict(zip((name, f"{name}_ci_low", f"{name}_ci_high"), estimate, strict=True))
