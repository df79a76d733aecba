"""The power that `plan` predicts, beside that of the analysis itself. Takes about 3 minutes."""

import numpy as np
from fitting_common import print_table

from analysis.planning.power import STUDIES, Scenario, planned_test, power, simulated_groups
from analysis.psychometric import Options
from analysis.psychometric.evidence import Evidence
from analysis.psychometric.pooling import compare
from experiment.study.conditions import PAPER_LEVELS, Condition, crossed

OPTIONS, ROWS = Options(bootstrap=199), crossed({Condition("svm"): PAPER_LEVELS})
ELEVATION, ALPHA, SIZES = 1.3, 0.05, (4, 8, 12)
PLANS, PLANNED_OBSERVERS, OBSERVERS, REAL_STUDIES = 10, 250, 2000, 800
CASES = [("fixed", 6, 0.35), ("fixed", 2, 0.35), ("fixed", 6, 1.2), ("adaptive", 3, 0.35)]


def planned(scenario, blocks, rng):
    """The population's power, (criteria, sizes)."""
    groups = simulated_groups(scenario, PLANNED_OBSERVERS, blocks, rng)
    studies = rng.integers(PLANNED_OBSERVERS, size=(STUDIES, max(SIZES)))
    tests = [planned_test(groups, scenario, c, OPTIONS) for c in OPTIONS.criteria]
    return [[power(test, studies[:, :n], scenario, ALPHA)[1] for n in SIZES] for test in tests]


def analysed(scenario, blocks, rng):
    (pair,) = simulated_groups(scenario, OBSERVERS, blocks, rng)
    evidence = [[Evidence.of(fit) for fit in condition.fits(OPTIONS)] for condition in pair]

    def finds(chosen, criterion):
        pairs = [tuple(condition[i][criterion] for condition in evidence) for i in chosen]
        found = compare(pairs, criterion, OPTIONS)
        return found.p_population < ALPHA and found.population.low > 0

    studies = rng.integers(OBSERVERS, size=(REAL_STUDIES, max(SIZES)))
    return [
        [np.mean([finds(chosen[:n], criterion) for chosen in studies]) for n in SIZES]
        for criterion in OPTIONS.criteria
    ]


def main():
    rng, rows = np.random.default_rng(0), []
    for placement, blocks, threshold in CASES:
        scenario = Scenario([ROWS, ROWS], placement, threshold, ELEVATION, 0.15)
        plans = np.array([planned(scenario, blocks, rng) for _ in range(PLANS)])
        cells = np.stack([plans.mean(0), plans.std(0, ddof=1), analysed(scenario, blocks, rng)], -1)
        for criterion, own in zip(OPTIONS.criteria, cells, strict=True):
            case = f"{placement}, {blocks} blocks, threshold {threshold}"
            rows.append([case, criterion, *("{:.2f} ± {:.2f}, {:.2f}".format(*c) for c in own)])
    print("Each cell gives the plans' mean and SD, then the analysis's power.\n")
    print_table(["Design", "Criterion", *(f"{n} observers" for n in SIZES)], rows)


if __name__ == "__main__":
    main()
