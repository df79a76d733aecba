"""Simulated factorial studies whose true effects are known, and a classical ANOVA of them."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import product

import numpy as np
import pandas as pd
from scipy import stats

from analysis.psychometric import Options, fit
from analysis.psychometric.design import Design
from analysis.psychometric.effects import Effects, Function
from analysis.psychometric.evidence import Evidence
from lab_common.psychometric.curve import Weibull

LEVELS, TRIALS, CRITERION = np.geomspace(0.05, 2.5, 8), 48, 0.75
OPTIONS = Options(bootstrap=199, criteria=(CRITERION,))


@dataclass
class Group:
    """A population of observers. They differ in overall level, and in each cell by itself."""

    thresholds: list
    """The typical 75% threshold in each cell, with a dimension for each factor."""
    level_sd: float = 0.3
    cell_sd: float | list = 0.1

    def observers(self, count, rng):
        """True log thresholds (observers, cells), and n_correct (observers, cells, levels)."""
        typical = np.log(self.thresholds).ravel()
        logs = typical + rng.normal(0, self.level_sd, (count, 1))
        logs += np.ravel(self.cell_sd) * rng.normal(size=logs.shape)
        slope = rng.uniform(1.5, 3, (count, 1, 1)) * rng.lognormal(0, 0.1, (*logs.shape, 1))
        lapse = rng.uniform(0, 0.04, (count, 1, 1))
        scale = np.exp(logs)[..., None] / Weibull(1.0, slope, lapse).threshold(CRITERION)
        return logs, rng.binomial(TRIALS, Weibull(scale, slope, lapse).proportion_correct(LEVELS))

    @property
    def cells(self):
        return list(product(*map(range, np.shape(self.thresholds))))


def table_of(groups, sizes, rng, factors="ab"):
    """The counts of one study, as a user would give them to `fit`."""
    rows = []
    for (name, group), size in zip(groups.items(), sizes, strict=True):
        for number, own in enumerate(group.observers(size, rng)[1]):
            for cell, n_correct in zip(group.cells, own, strict=True):
                named = {f: f"{f}{level + 1}" for f, level in zip(factors, cell, strict=False)}
                counts = {"level": LEVELS, "n_correct": n_correct, "n_trials": TRIALS}
                who = {"subject": f"{name}{number}", "group": name}
                rows.append(pd.DataFrame(who | named | counts))
    return pd.concat(rows, ignore_index=True)


@dataclass
class Laboratory:
    """Many fitted observers of each group, from whom studies are drawn."""

    groups: list
    count: int
    rng: np.random.Generator
    truth: list = field(default_factory=list)
    evidence: list = field(default_factory=list)

    def __post_init__(self):
        for group in self.groups:
            logs, counts = group.observers(self.count, self.rng)
            self.truth.append(logs)
            fits = ([fit(LEVELS, k, [TRIALS] * 8, OPTIONS) for k in own] for own in counts)
            self.evidence.append([[Evidence.of(one) for one in own] for own in fits])

    @cached_property
    def design(self):
        shape = np.shape(self.groups[0].thresholds)
        levels = {name: list(range(size)) for name, size in zip("abc", shape, strict=False)}
        levels["group"] = list(range(len(self.groups)))
        return Design(levels, set(product(*levels.values())), ["group"])

    def study(self, sizes, missing=0.0):
        functions = [
            Function((group, number), (*cell, group), evidence)
            for group, size in enumerate(sizes)
            for number, row in enumerate(self.rng.integers(self.count, size=size))
            for cell, evidence in zip(self.groups[0].cells, self.evidence[group][row], strict=True)
            if number < 2 or self.rng.random() >= missing
        ]
        factors = [name for name, own in self.design.levels.items() if len(own) > 1]
        return Effects(self.design, factors, functions, OPTIONS)

    def true_means(self, effect):
        """Of the effect's cells, over the observers that studies are drawn from."""
        cells = self.groups[0].cells
        return np.array([self.truth[c[-1]][:, cells.index(c[:-1])].mean() for c in effect.cells])


def fitted_logs(study, clip=False):
    """A row for each observer and a column for each condition. Out of range is NaN, or the end."""

    def value(evidence):
        if evidence.replicates:
            return evidence.replicates.value
        return np.log(LEVELS[0 if evidence.side < 0 else -1]) if clip else np.nan

    rows = {(f.observer, f.cell[:-1]): value(f.evidence[CRITERION]) for f in study.functions}
    table = {}
    for (observer, condition), found in rows.items():
        table.setdefault(observer, {})[condition] = found
    conditions = sorted({condition for _, condition in rows})
    logs = np.array([[own.get(c, np.nan) for c in conditions] for own in table.values()])
    whole = np.isfinite(logs).all(axis=1)
    return logs[whole], np.array([group for group, _ in table])[whole]


def anova(study, effect, clip=False):
    """The estimate and p of a split-plot ANOVA with type III sums, which assumes sphericity."""
    logs, groups = fitted_logs(study, clip)
    sizes = np.bincount(groups, minlength=len(study.design.levels["group"]))
    if sizes.min() < 1 or len(np.unique(logs, axis=0)) <= len(sizes):
        return np.nan, np.nan
    means = np.array([logs[groups == group].mean(axis=0) for group in range(len(sizes))])

    def contrasts(factor):
        count = len(study.design.levels[factor])
        basis = np.linalg.qr(np.ones((count, 1)), mode="complete")[0].T
        return basis[1:] if factor in effect.levels else basis[:1]

    within = np.ones((1, 1))
    for factor in list(study.design.levels)[:-1]:
        within = np.kron(within, contrasts(factor))
    between = contrasts("group")
    sums = between @ means @ within.T
    explained = np.trace(sums.T @ np.linalg.solve(between / sizes @ between.T, sums)) / sums.size
    dof = (len(logs) - len(sizes)) * len(within)
    residual = np.sum(((logs - means[groups]) @ within.T) ** 2) / dof
    conditions = sorted({cell[:-1] for cell in effect.cells})
    cell_means = [means[cell[-1], conditions.index(cell[:-1])] for cell in effect.cells]
    return effect.weights(effect.steps[0]) @ cell_means, stats.f.sf(
        explained / residual, sums.size, dof
    )
