"""How often the intervals hold the truth, for simulated observers. About 12 minutes.

    python benchmarks/fitting_coverage.py [SHARE]

SHARE, such as 0.1, runs that share of the studies.
"""

import sys
from collections import defaultdict

import numpy as np
from fitting_common import CRITERIA, PEER, Observer, print_table, run_peer

from analysis.psychometric import Options, fit
from analysis.psychometric.result import log_elevation

CONFIDENCES = (0.68, 0.95)
COLUMNS = [f"{c:.0%} interval at {k:.0%}" for c in CONFIDENCES for k in CRITERIA]
# Name, studies, rows by block, and the observers. The first three also get binomial intervals.
CASES = [
    ("Stationary", 3000, False, {}),
    ("Beta-binomial", 3000, False, {"eta": 0.2}),
    ("Drifting, by block", 2000, True, {"drift": 0.3}),
    ("Stationary, by block", 2000, True, {}),
    ("Beta-binomial, by block", 1000, True, {"eta": 0.2}),
    ("Drifting together, by block", 1000, True, {"drift": 0.3}),
    *(
        (f"Stationary, slope {beta}, lapse {lapse}", 1500, False, {"beta": beta, "lapse": lapse})
        for beta in (1.5, 3)
        for lapse in (0, 0.04)
    ),
    *((f"Beta-binomial, slope {b}", 1500, False, {"beta": b, "eta": 0.2}) for b in (1.5, 3)),
]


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
    hits, elevations = defaultdict(list), defaultdict(list)

    def record(kind, criterion, replicates, truth):
        for confidence in CONFIDENCES:
            _, low, high = replicates.interval(confidence)
            hits[kind, confidence, criterion].append(low <= truth <= high)

    for study in studies(*case):
        fits = [fit(*rows[:3], Options(method=method), block=rows[3]) for _, rows in study]
        hits["unsound"] += [one.status != "ok" for one in fits]
        hits["unsound study"].append(any(one.status != "ok" for one in fits))
        hits["rejected"] += [one.p_deviance <= 0.05 for one in fits if one.curve]
        for criterion in CRITERIA:
            truths = [np.log(observer.threshold(criterion)) for observer, _ in study]
            for (observer, _), one, truth in zip(study, fits, truths, strict=True):
                if one.status_at(criterion) == "ok":
                    record("threshold", criterion, one.replicates[criterion], truth)
                    slope = (observer.psi(np.exp(truth + 1e-6)) - criterion) / 1e-6
                    _, low, high = one.slopes[criterion]
                    hits["slope", criterion] += [] if observer.drift else [low <= slope <= high]
            if elevation := log_elevation(*fits, criterion):
                record("elevation", criterion, elevation, truths[0] - truths[1])
                elevations[criterion].append((elevation, truths[0] - truths[1]))
            if len(elevations[criterion]) == 4:
                (first, *rest), true = zip(*elevations.pop(criterion), strict=True)
                record("pooled", criterion, sum(rest, first) * 0.25, np.mean(true))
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


def percent(hits):
    return f"{100 * np.mean(hits):.1f}" if hits else "-"


def coverage(hits, kind):
    return [percent(hits[kind, c, criterion]) for c in CONFIDENCES for criterion in CRITERIA]


def main(share):
    cases = [(name, round(count * share), *rest) for name, count, *rest in CASES]
    robust = {case[:2]: ours(case, "robust") for case in cases}
    for kind in ("threshold", "elevation"):
        print(f"Coverage (%) of {kind}s, method robust\n")
        rows = [(*case, *coverage(hits, kind)) for case, hits in robust.items()]
        print_table(["Observers", "Studies", *COLUMNS], rows)

    print("Coverage (%) of the pooled elevation of four observers, method robust\n")
    rows = [
        (name, len(hits["pooled", 0.68, 0.75]), *coverage(hits, "pooled"))
        for (name, _), hits in list(robust.items())[:6]
    ]
    print_table(["Observers", "Pools", *COLUMNS], rows)

    print("Statuses, the deviance test and slopes (%), method robust\n")
    kinds = ("unsound", "unsound study", "rejected", ("slope", 0.75), ("slope", 0.9))
    header = ["Observers", "Fits not ok", "Studies with one", "Deviance p ≤ 0.05"]
    rows = [(name, *(percent(hits[k]) for k in kinds)) for (name, _), hits in robust.items()]
    print_table([*header, "Slope covered at 75%", "Slope covered at 90%"], rows)

    print(f"Coverage (%) of thresholds by binomial intervals, {round(1000 * share)} studies\n")
    rows = []
    for name, _, by_block, traits in cases[:3]:
        case = (name, round(1000 * share), by_block, traits)
        found = {"method paper": ours(case, "paper")}
        found |= {"psignifit 2.5.6": peer(case)} if PEER and not by_block else {}
        rows += [
            (name, tool, *coverage(hits, "threshold"), percent(hits["unsound"]))
            for tool, hits in found.items()
        ]
    print_table(["Observers", "Fitter", *COLUMNS, "No interval"], rows)


if __name__ == "__main__":
    main(float(sys.argv[1]) if sys.argv[1:] else 1)
