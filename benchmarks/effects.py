"""False effects, bias, error and power of the effects, beside an ANOVA of fitted log thresholds.

    python -m benchmarks.effects [NUMBER ...]

Takes about 20 minutes. Name cases by number to run only those.
"""

import sys

import numpy as np

from benchmarks.fitting_common import print_table
from tests.factorial_studies import CRITERION, Group, Laboratory, anova

OBSERVERS, STUDIES = 4000, 1500
FLAT = [[0.35, 0.35], [0.35, 0.35]]
THIRD_OUT = [[0.54, 1.08], [1.08, 2.18]]  # no interaction, and a third of the last cell is too high
SIZES, UNEQUAL = [(8,), (16,), (40,)], [(4, 4), (5, 11), (11, 5), (14, 26)]

# Each has its groups, the sizes of its studies, and the share of cells that observers lack.
CASES = {
    "2 × 2, no effect": ([Group(FLAT)], SIZES, 0),
    "2 × 2, small effects": ([Group([[0.33, 0.33], [0.33, 0.42]])], SIZES, 0),
    "2 × 2, a third of a cell out of range": ([Group(THIRD_OUT)], SIZES, 0),
    "2 × 2, most of a cell out of range": ([Group([[0.6, 1.0], [1.2, 3.2]])], SIZES, 0),
    "2 × 2, no effect, 15% of cells missing": ([Group(FLAT)], SIZES, 0.15),
    "4 × 2, no effect, unequal spread": (
        [Group([[0.35] * 2] * 4, cell_sd=[0.03] * 6 + [0.3] * 2)],
        SIZES,
        0,
    ),
    "3 × 2, small effects": ([Group([[0.33, 0.33], [0.33, 0.35], [0.33, 0.44]])], SIZES, 0),
    "3 × 2, a third of a cell out of range": ([Group([[0.4, 0.8], *THIRD_OUT])], SIZES, 0),
    "2 × 2 × 2 groups, no effect, unequal spread": (
        [Group(FLAT), Group(FLAT, 0.6, 0.2)],
        UNEQUAL,
        0,
    ),
    "2 × 2 groups, small effects": ([Group([0.3, 0.3]), Group([0.37, 0.46])], UNEQUAL, 0),
    "2 × 2 groups, a third of a cell out of range": (
        [Group(THIRD_OUT[0]), Group(THIRD_OUT[1], 0.4)],
        UNEQUAL,
        0,
    ),
    "3 × 3 groups, no effect, unequal spread": (
        [Group([0.35] * 3), Group([0.35] * 3), Group([0.35] * 3, 0.6, 0.2)],
        [(3, 3, 3), (8, 8, 4), (10, 14, 16)],
        0,
    ),
}


def measure(laboratory, sizes, missing):
    """A row for each effect. Bias and error are of its first ratio."""
    found = {}
    for _ in range(STUDIES):
        study = laboratory.study(sizes, missing)
        for effect in study.effects:
            ours = study.test(effect, CRITERION)
            dropping, clipping = anova(study, effect), anova(study, effect, clip=True)
            row = ours.own.value, dropping[0], clipping[0], ours.p_population, dropping[1]
            found.setdefault(effect.name, []).append(row)
    for effect in study.effects:
        *values, p, p_anova = np.transpose(found[effect.name])
        row = [" + ".join(map(str, sizes)), effect.name]
        row += [f"{np.mean(p <= 0.05):.1%}", f"{np.mean(p_anova <= 0.05):.1%}"]
        row.append(f"{np.isnan(p).mean():.1%}")
        if len(effect.steps) > 1:
            yield [*row, *[""] * 6]
            continue
        truth = effect.weights(effect.steps[0]) @ laboratory.true_means(effect)
        errors = np.array(values) - truth
        row += [f"{np.exp(truth):.2f}", f"{np.expm1(np.nanmean(errors[0])):+.1%}"]
        row += [f"{rms:.3f}" for rms in np.sqrt(np.nanmean(errors**2, axis=1))]
        yield [*row, f"{np.nanmean(abs(errors[0] - errors[1])):.3f}"]


def main(numbers):
    header = ["Observers", "Effect", "p ≤ 0.05", "ANOVA's", "No test", "True ratio", "Bias"]
    header += ["RMS", "Dropping", "Clipping", "From the ANOVA's"]
    for number in numbers:
        title, (groups, all_sizes, missing) = list(CASES.items())[number]
        laboratory = Laboratory(groups, OBSERVERS, np.random.default_rng(number))
        print(f"**{number}. {title}**\n")
        print_table(header, [r for sizes in all_sizes for r in measure(laboratory, sizes, missing)])
        sys.stdout.flush()


if __name__ == "__main__":
    main([int(word) for word in sys.argv[1:]] or range(len(CASES)))
