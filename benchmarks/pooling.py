"""Bias, error and coverage of pooled elevations, beside the mean of the sound thresholds.

Takes about 7 minutes. Name cases by number to run only those.
"""

import sys
from dataclasses import dataclass

import numpy as np
from fitting_common import CRITERIA, LEVELS, Observer, print_table
from scipy import stats

from analysis.psychometric import Options, fit
from analysis.psychometric.evidence import Evidence
from analysis.psychometric.fitting import fit_adaptive
from analysis.psychometric.pooling import compare
from experiment.tasks.discrimination.placement import Placer

OPTIONS = Options(bootstrap=199)
OBSERVERS = 1500
STUDIES = {4: 1000, 12: 1000, 40: 1000}


@dataclass(frozen=True)
class Case:
    placement: str
    scale: float
    """The reference's typical Weibull scale. Its log varies between observers with SD 0.3."""
    spread: float = 0.15
    eta: float = 0.0
    drift: float = 0.0
    flatter: float = 1.0
    """The elevated condition's slope is the reference's over this."""
    elevation: float = 1.94

    def __str__(self):
        odd = [f"{name} {getattr(self, name)}" for name in ("eta", "drift") if getattr(self, name)]
        odd += [f"slope ÷ {self.flatter}"] if self.flatter != 1 else []
        return ", ".join([self.placement, f"scale {self.scale}", f"SD {self.spread}", *odd])


CASES = [
    Case("fixed", 0.3, spread=0),
    Case("fixed", 0.3),
    Case("fixed", 0.9),
    Case("fixed", 1.35, spread=0.3),
    Case("fixed", 0.75, flatter=1.4),
    Case("fixed", 0.6, eta=0.2),
    Case("fixed", 0.6, drift=0.3),
    Case("adaptive", 0.3),
    Case("adaptive", 0.9),
    Case("adaptive", 1.35, spread=0.3),
    Case("adaptive", 0.6, drift=0.3),
    Case("adaptive", 0.3, flatter=1.4),
]


def fixed_fits(observers, rng):
    for observer in observers:
        *counts, block = observer.counts(rng, rng.normal(size=6), by_block=not observer.eta)
        yield fit(*counts, OPTIONS, block=block)


def adaptive_fits(observers, rng):
    placer, runs = Placer(LEVELS.tolist(), OPTIONS, len(observers)), []
    alpha, beta, lapse, drift = np.transpose(
        [(o.alpha, o.beta, o.lapse, o.drift) for o in observers]
    )
    for _ in range(3):
        today = Observer(alpha * rng.lognormal(0, drift), beta, lapse)
        runs.append(placer.simulate_trials(today.psi, 64, rng))
    level, block = np.tile(placer.levels, 3), np.repeat(range(3), placer.levels.size)
    for k, n in zip(*np.concatenate(runs, axis=-1), strict=True):
        yield fit_adaptive(level[n > 0], k[n > 0], n[n > 0], OPTIONS, block=block[n > 0])


def simulate(case, rng):
    """Both conditions' evidence, and their true log thresholds (2, observers, criteria)."""
    scale = case.scale * rng.lognormal(0, 0.3, OBSERVERS)
    elevation = case.elevation * rng.lognormal(0, case.spread, OBSERVERS)
    beta, lapse = rng.uniform(1.5, 3, OBSERVERS), rng.uniform(0, 0.04, OBSERVERS)
    evidence, truth = [], []
    for traits in ((scale * elevation, beta / case.flatter, lapse), (scale, beta, lapse)):
        observers = [Observer(*own, case.eta, case.drift) for own in zip(*traits, strict=True)]
        fits = (fixed_fits if case.placement == "fixed" else adaptive_fits)(observers, rng)
        evidence.append([Evidence.of(one) for one in fits])
        truth.append([[o.threshold(criterion) for criterion in CRITERIA] for o in observers])
    return evidence, np.log(truth)


def measure(pairs, truths, criterion, size, rng):
    """Of studies drawn from the simulated observers, who are the population."""
    values = [[one.replicates.value if one.replicates else np.nan for one in p] for p in pairs]
    sound = -np.diff(values)[:, 0] - truths.mean()
    ours, own, means = [], [], []
    for chosen in rng.integers(OBSERVERS, size=(STUDIES[size], size)):
        found = compare([pairs[i] for i in chosen], criterion, OPTIONS)
        assert not found.population.low > found.own.low
        assert not found.population.high < found.own.high
        ours.append(np.subtract(found.population, truths.mean()))
        own.append(np.subtract(found.own, truths[chosen].mean()))
        if (kept := sound[chosen][np.isfinite(sound[chosen])]).size > 1:
            means.append((kept.mean(), kept.std(ddof=1) / np.sqrt(kept.size), kept.size - 1))
    (error, low, high), (_, own_low, own_high) = np.transpose(ours), np.transpose(own)
    mean, standard_error, dof = np.transpose(means)
    return [
        f"{np.expm1(np.nanmean(error)):+.1%}",
        f"{np.sqrt(np.nanmean(error**2)):.3f}",
        f"{np.mean((low < 0) & (high > 0)):.0%}",
        f"{np.mean((own_low < 0) & (own_high > 0)):.0%}",
        f"{np.isnan(error).mean():.1%}",
        f"{np.expm1(mean.mean()):+.1%}",
        f"{np.sqrt(np.mean(mean**2)):.3f}",
        f"{np.mean(abs(mean) < standard_error * stats.t.ppf(0.84, dof)):.0%}",
    ]


def main(numbers):
    header = ["Criterion", "Out of range", "Threshold covered", "Observers"]
    header += ["Bias", "RMS", "Population covered", "Own mean covered", "No estimate"]
    header += ["Sound mean: bias", "RMS", "covered"]
    for number in numbers:
        rng, rows = np.random.default_rng(number), []
        evidence, truth = simulate(CASES[number], rng)
        for i, criterion in enumerate(CRITERIA):
            pairs = [(a[criterion], b[criterion]) for a, b in zip(*evidence, strict=True)]
            covered = [
                low < true < high
                for pair, true_pair in zip(pairs, truth[:, :, i].T, strict=True)
                for one, true in zip(pair, true_pair, strict=True)
                if one.status == "ok"
                for low, high in [one.limits(0.68)]
            ]
            beyond = np.mean(truth[0, :, i] > np.log(LEVELS[-1]))
            first = [f"{criterion:.0%}", f"{beyond:.0%}", f"{np.mean(covered):.0%}"]
            for size in STUDIES:
                found = measure(pairs, truth[0, :, i] - truth[1, :, i], criterion, size, rng)
                rows.append([*first, size, *found])
        print(f"**{number}. {CASES[number]}**\n")
        print_table(header, rows)


if __name__ == "__main__":
    main([int(word) for word in sys.argv[1:]] or range(len(CASES)))
