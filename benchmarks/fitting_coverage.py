"""How often the intervals hold the truth, for simulated observers. About 7 minutes.

    python benchmarks/fitting_coverage.py [SHARE]

SHARE, such as 0.1, runs that share of the studies.
"""

import sys
from collections import defaultdict
from dataclasses import replace

import numpy as np
from fitting_common import CRITERIA, PEER, Observer, print_table, run_peer
from scipy.stats import norm

from analysis.psychometric import Options, fit
from analysis.psychometric.result import log_elevation

CONFIDENCES = (0.68, 0.95)
COLUMNS = [f"{c:.0%}, {k}" for c in CONFIDENCES for k in ("first", "second")]
# Name, studies, rows by block, and the observers. The first two also get binomial intervals.
CASES = [
    ("Stationary", 2000, False, {}),
    ("Beta-binomial", 2000, False, {"eta": 0.2}),
    ("Stationary, by block", 1000, True, {}),
    ("Drifting, by block", 1000, True, {"drift": 0.3}),
    ("Drifting together, by block", 1000, True, {"drift": 0.3}),
    ("Slope 1.5, lapse 0.04", 1000, False, {"beta": 1.5, "lapse": 0.04}),
    ("Slope 3, lapse 0", 1000, False, {"beta": 3, "lapse": 0}),
]
STAIRCASES = [(2, 1), (2, 2), (3, 2), (3, 4)]  # correct answers for a step down, and its dB
YES_NO_LEVELS = np.linspace(-3, 3, 7)


def studies(name, count, by_block, traits):
    """Each is two functions of one observer, with 5 or 6 blocks: 40 or 48 trials a level."""
    rng = np.random.default_rng(list(name.encode()))
    for _ in range(count):
        states = rng.normal(size=(2, rng.integers(5, 7)))
        if "together" in name:
            states[1] = states[0]
        observers = [Observer.draw(rng, **traits) for _ in states]
        yield [(o, o.counts(rng, s, by_block)) for o, s in zip(observers, states, strict=True)]


def ours(case, method):
    """Lists of hits, by what was estimated."""
    hits = defaultdict(list)

    def record(kind, criterion, replicates, truth):
        for confidence in CONFIDENCES:
            _, low, high = replicates.interval(confidence)
            hits[kind, confidence, criterion].append(low <= truth <= high)

    for study in studies(*case):
        fits = [fit(*rows[:3], Options(method=method), block=rows[3]) for _, rows in study]
        hits["unsound"] += [one.status != "ok" for one in fits]
        hits["rejected"] += [one.p_deviance <= 0.05 for one in fits if one.curve]
        for criterion in CRITERIA:
            truths = [np.log(observer.threshold(criterion)) for observer, _ in study]
            for (observer, _), one, truth in zip(study, fits, truths, strict=True):
                if one.status_at(criterion) == "ok":
                    record("threshold", criterion, one.replicates[criterion], truth)
                    if not observer.drift:
                        slope = (observer.psi(np.exp(truth + 1e-6)) - criterion) / 1e-6
                        _, low, high = one.slopes[criterion]
                        hits["slope", criterion].append(low <= slope <= high)
            if elevation := log_elevation(*fits, criterion):
                record("elevation", criterion, elevation, truths[0] - truths[1])
    return hits


def peer(case):
    """Its thresholds leave lapses out, so they are held to the truth of that definition."""
    hits = defaultdict(list)
    for (observer, rows), _ in studies(*case):
        tables = run_peer(*rows[:3], "th_lims")
        hits["unsound"].append(tables is None or np.isnan(tables["th_lims"]).any())
        if hits["unsound"][-1]:
            continue
        for criterion, cut, limits in zip(
            CRITERIA, (0.5, 0.8), np.transpose(tables["th_lims"]), strict=True
        ):
            truth = observer.threshold(0.5 + (0.5 - observer.lapse) * cut)
            hits["threshold", 0.68, criterion].append(limits[1] <= truth <= limits[2])
            hits["threshold", 0.95, criterion].append(limits[0] <= truth <= limits[3])
    return hits


def staircases(count, down, step_db):
    rng = np.random.default_rng([down, step_db])
    for observer in (Observer.draw(rng) for _ in range(count)):
        truths = [observer.threshold(criterion) for criterion in CRITERIA]
        yield observer.staircase(rng, down, step_db), truths


def yes_no(count, trials, guess):
    """Cumulative normal observers. Without `guess`, they lapse alike at both ends."""
    rng = np.random.default_rng([trials, guess is None])
    for _ in range(count):
        mean, sd, lapse = rng.uniform(-1, 1), rng.uniform(0.6, 1.5), rng.uniform(0, 0.04)
        floor = lapse if guess is None else guess
        span = 1 - floor - lapse
        n_yes = rng.binomial(trials, floor + span * norm.cdf(YES_NO_LEVELS, mean, sd))
        truths = norm.ppf((np.array([0.5, 0.75]) - floor) / span, mean, sd)
        yield (YES_NO_LEVELS, n_yes, np.full(n_yes.size, trials)), truths


def single_functions(cases, options):
    """Coverage, then the share that got a threshold at each criterion."""
    hits = defaultdict(list)
    for rows, truths in cases:
        for confidence in CONFIDENCES:
            found = fit(*rows, replace(options, confidence=confidence)).thresholds
            for (criterion, (value, low, high)), truth in zip(found.items(), truths, strict=True):
                hits["sound", criterion].append(np.isfinite(value))
                if np.isfinite(value):
                    hits["threshold", confidence, criterion].append(low <= truth <= high)
    sound = [percent(hits["sound", criterion]) for criterion in options.criteria]
    return *coverage(hits, "threshold", options.criteria), " / ".join(sound)


def careless(count, lapse, options):
    """The 75% threshold's bias and the RMS error of its log, its coverage, and how many get one."""
    rng, errors = np.random.default_rng(round(100 * lapse)), []
    for observer in (Observer.draw(rng, lapse=lapse) for _ in range(count)):
        found = fit(*observer.counts(rng, np.zeros(6), True)[:3], options).thresholds[0.75]
        errors.append(np.log(found) - np.log(observer.threshold(0.75)))
    error, low, high = np.transpose([row for row in errors if np.isfinite(row[0])])
    covered, rms = np.mean((low < 0) & (high > 0)), np.sqrt(np.mean(error**2))
    return (
        f"{np.expm1(error.mean()):+.1%}",
        f"{rms:.3f}",
        f"{covered:.0%}",
        f"{error.size / count:.1%}",
    )


def percent(hits):
    return f"{100 * np.mean(hits):.1f}" if hits else "-"


def coverage(hits, kind, criteria=CRITERIA):
    return [percent(hits[kind, c, criterion]) for c in CONFIDENCES for criterion in criteria]


def main(share):
    cases = [(name, round(count * share), *rest) for name, count, *rest in CASES]
    robust = {case[0]: ours(case, "robust") for case in cases}
    print("Coverage (%) at the first and second criterion: thresholds, method robust\n")
    kinds = ("unsound", "rejected", ("slope", 0.75))
    rows = [
        (name, *coverage(hits, "threshold"), *(percent(hits[kind]) for kind in kinds))
        for name, hits in robust.items()
    ]
    print_table(["Observers", *COLUMNS, "Not ok", "Deviance p ≤ 0.05", "68% of slope"], rows)

    print("Elevations\n")
    rows = [(name, *coverage(hits, "elevation")) for name, hits in robust.items()]
    print_table(["Observers", *COLUMNS], rows)

    print("Staircases of 60 trials, and yes/no functions\n")
    count = round(1000 * share)
    rows = [
        (f"{down} down, {step} dB", *single_functions(staircases(count, down, step), Options()))
        for down, step in STAIRCASES
    ]
    for trials, guess in (10, None), (40, None), (40, 0.1):
        options = Options(sigmoid="normal", yes_no=True, guess=guess)
        name = f"Yes/no, {trials} a level" + (f", guess {guess}" if guess else "")
        rows.append((name, *single_functions(yes_no(count, trials, guess), options)))
    print_table(["Design", *COLUMNS, "With a threshold"], rows)

    print("Careless observers\n")
    bounds = {"default": Options(bootstrap=399), "0.05": Options(bootstrap=399, max_lapse=0.05)}
    rows = [
        (lapse, name, *careless(2 * count, lapse, options))
        for lapse in (0.02, 0.1, 0.15)
        for name, options in bounds.items()
    ]
    print_table(["Lapse rate", "Bound", "Bias", "RMS", "68% covers", "With a threshold"], rows)

    print("Thresholds by binomial intervals\n")
    rows = []
    for name, _, by_block, traits in cases[:2]:
        case = (name, round(500 * share), by_block, traits)
        found = {"method paper": ours(case, "paper")}
        found |= {"psignifit 2.5.6": peer(case)} if PEER else {}
        rows += [
            (name, tool, *coverage(hits, "threshold"), percent(hits["unsound"]))
            for tool, hits in found.items()
        ]
    print_table(["Observers", "Fitter", *COLUMNS, "No interval"], rows)


if __name__ == "__main__":
    main(float(sys.argv[1]) if sys.argv[1:] else 1)
