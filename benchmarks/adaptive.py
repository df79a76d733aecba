"""Adaptive placement against the fixed levels and PsychoPy's QUEST+. Takes about 2 minutes."""

import warnings
from collections.abc import Callable
from time import perf_counter

import numpy as np
from psychopy.data import QuestPlusHandler
from scipy import special

from analysis.planning.power import simulated_blocks
from analysis.psychometric import Options, threshold_elevation
from experiment.study.conditions import PAPER_LEVELS, Condition, block_size, crossed
from experiment.tasks.discrimination.placement import Placer
from lab_common.psychometric.curve import Weibull
from lab_common.psychometric.options import CRITERIA
from lab_common.psychometric.prior import placement_prior

OBSERVERS = 1000
CONDITIONS = crossed({Condition("svm"): PAPER_LEVELS})
TRIALS_A_BLOCK = block_size(CONDITIONS)


class Logistic(Weibull):
    """Not the assumed shape: a logistic of log level, as steep at its middle as the Weibull."""

    def proportion_correct(self, level):
        seen = special.expit(1.39 * self.slope * np.log(level / self.scale))
        return 0.5 + (0.5 - self.lapse) * seen

    def threshold(self, criterion):
        seen = (criterion - 0.5) / (0.5 - self.lapse)
        return self.scale * np.exp(special.logit(seen) / (1.39 * self.slope))


class Drifting(Weibull):
    """In each block, the log scale is off by a normal deviate with SD 0.2."""

    def proportion_correct(self, level):
        own = vars(self)  # the dataclass is frozen, but the drift has a state
        calls = own["calls"] = own.get("calls", -1) + 1
        rng = np.random.default_rng([calls // TRIALS_A_BLOCK, *self.scale[:1].view(np.uint32)])
        return super().proportion_correct(level * rng.lognormal(0, 0.2, OBSERVERS))


class QuestPlus(Placer):
    """QUEST+'s least-entropy rule on our grid and prior, for many observers at once.

    The real handler would take hours for as many trials. `time_choices` checks that both agree.
    """

    def choose(self):
        mean = self._posterior @ self._likelihood[1].T
        noise = self._posterior @ special.entr(self._likelihood).sum(axis=0).T
        return self.levels[(special.entr(mean) + special.entr(1 - mean) - noise).argmax(axis=1)]

    def estimate(self) -> Weibull:
        """Its parameters' posterior means, as the handler gives them on a log scale."""
        curves = self.grid.curves
        cells = np.broadcast_arrays(curves.location, curves.slope, curves.lapse)
        log_scale, slope, lapse = (self._posterior @ values.ravel() for values in cells)
        return Weibull(np.exp(log_scale), slope, np.minimum(lapse, 0.09))  # or 90% is out of reach


def ours(pair, placement: str, blocks: int, rng) -> np.ndarray:
    """Log elevations and log thresholds, (2, observers, criteria, [value, low, high])."""
    options, found = Options(bootstrap=999), []
    fits = (simulated_blocks(one, CONDITIONS, placement, blocks, rng).fits(options) for one in pair)
    for reference, other in zip(*fits, strict=True):
        elevations = [threshold_elevation(other, reference, c) for c in CRITERIA]
        found.append([elevations, [other.thresholds[c] for c in CRITERIA]])
    return np.log(found).swapaxes(0, 1)


def quest_plus(pair, blocks: int, rng) -> np.ndarray:
    logs = []
    for observers in pair:
        placer = QuestPlus(PAPER_LEVELS, Options(), OBSERVERS)
        placer.simulate_trials(observers.proportion_correct, blocks * TRIALS_A_BLOCK, rng)
        logs.append(log_thresholds(placer.estimate()))
    return np.stack([logs[1] - logs[0], logs[1]])[..., None] * [1, np.nan, np.nan]


def log_thresholds(observers: Weibull) -> np.ndarray:
    return np.log([observers.threshold(criterion) for criterion in CRITERIA]).T


def row(name: str, found: np.ndarray, pair) -> None:
    first, second = map(log_thresholds, pair)
    error = found - np.stack([second - first, second])[..., None]
    value, covered = error[..., 0], (error[..., 1] <= 0) & (error[..., 2] >= 0)
    sound = np.isfinite(value).sum(axis=1)

    def both(values: np.ndarray, form: str) -> str:
        return ", ".join(format(value, form) for value in values)

    has_intervals = np.isfinite(error[..., 1]).any()
    cells = [name, both(np.sqrt(np.nanmean(value[0] ** 2, axis=0)), ".3f")]
    for part in (0, 1):
        cells.append(both(np.expm1(np.nanmean(value[part], axis=0)), "+.1%"))
        cells.append(both(covered[part].sum(axis=0) / sound[part], ".1%") if has_intervals else "-")
    print("|", " | ".join(cells), f"| {both(1 - sound[0] / OBSERVERS, '.1%')} |", flush=True)


def time_choices(rng) -> None:
    """One observer through the real handler, with its choices replayed in our two placers."""
    placer, twin = Placer(PAPER_LEVELS, Options()), QuestPlus(PAPER_LEVELS, Options())
    curves = placer.grid.curves
    weights = np.exp(placement_prior(0, 1).log_density(placer.grid))
    weights /= weights.sum()
    handler = QuestPlusHandler(
        nTrials=3 * TRIALS_A_BLOCK,
        intensityVals=np.log10(placer.levels),
        thresholdVals=curves.location.ravel() / np.log(10),
        slopeVals=curves.slope.ravel(),
        lowerAsymptoteVals=0.5,
        lapseRateVals=curves.lapse.ravel(),
        prior={"slope": weights.sum(axis=1), "lapseRate": weights.sum(axis=0)},
    )

    def timed(name: str, action: Callable, *arguments):
        began = perf_counter()
        result = action(*arguments)
        times[name][-1] += 1000 * (perf_counter() - began)
        return result

    times, agreed = {"QuestPlusHandler": [], "ours": []}, 0
    for _ in range(3 * TRIALS_A_BLOCK):
        for own in times.values():
            own.append(0)
        level = 10 ** timed("QuestPlusHandler", next, handler)
        timed("ours", placer.choose)
        agreed += np.isclose(twin.choose().item(), level)
        correct = rng.random() < Weibull(0.4, 2, 0.02).proportion_correct(level)
        timed("QuestPlusHandler", handler.addResponse, "Yes" if correct else "No")
        timed("ours", placer.update, level, correct)
        twin.update(level, correct)
    print("\n| Choice and update | Median (ms) | Longest (ms) |\n|---|---|---|")
    for name, own in times.items():
        print(f"| {name} | {np.median(own):.2f} | {max(own):.2f} |")
    print(f"\nThe batched QUEST+ made the handler's choice in {agreed} of {len(own)} trials.")


def main() -> None:
    warnings.simplefilter("ignore", RuntimeWarning)  # careless observers have no 90% threshold
    rng = np.random.default_rng(0)
    cases = {
        "Weibull, slopes 1.5 to 3": (Weibull, (1.5, 3), (0, 0.04)),
        "Logistic of log level": (Logistic, (1.5, 3), (0, 0.04)),
        "Weibull, slopes 1 to 1.5, lapses 0.04 to 0.07": (Weibull, (1, 1.5), (0.04, 0.07)),
        "Weibull, drifting between blocks": (Drifting, (1.5, 3), (0, 0.04)),
        "Weibull, lapses 0.15": (Weibull, (1.5, 3), (0.15, 0.15)),
    }
    for i, (case, (shape, slopes, lapses)) in enumerate(cases.items()):
        # Both scales and slopes differ between an observer's two functions.
        lapse = rng.uniform(*lapses, OBSERVERS)
        pair = [
            shape(
                np.exp(rng.uniform(*np.log(scales), OBSERVERS)),
                rng.uniform(*slopes, OBSERVERS),
                lapse,
            )
            for scales in ((0.12, 0.6), (0.2, 1.2))
        ]
        print(f"\n**{case}**\n")
        print(
            "| Design | RMS error of log elevation | Its bias | Its coverage | Threshold's bias "
            "| Threshold's coverage | Unsound |\n|---|---|---|---|---|---|---|"
        )
        if shape is not Drifting:  # fixed blocks are drawn all at once, so they would not drift
            row("Fixed, 6 blocks", ours(pair, "fixed", 6, rng), pair)
        for blocks in (3, 2) if i == 0 else (3,):
            row(f"Adaptive, {blocks} blocks", ours(pair, "adaptive", blocks, rng), pair)
            row(f"QUEST+, {blocks} blocks", quest_plus(pair, blocks, rng), pair)
    time_choices(rng)


if __name__ == "__main__":
    main()
