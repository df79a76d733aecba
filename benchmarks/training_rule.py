"""How often the stability rule ends training too early, and whom the check for guessing stops."""

import numpy as np

from experiment.sessions.progress import is_trained
from experiment.study.conditions import PAPER_LEVELS, PAPER_REPETITIONS
from experiment.study.settings import TrainingSettings
from experiment.tasks.discrimination.guessing import warning_from_easy_trials
from lab_common.psychometric.curve import Weibull

LEARNERS = 2000
ELEVATIONS = np.array([1, 1.2, 1.7, 1.7])


def excess(trials: np.ndarray, time_constant: float) -> np.ndarray:
    """A threshold over its final value. It starts at 2, and its logarithm decays exponentially."""
    return 2 ** np.exp(-trials / time_constant)


def is_doubted(observer: Weibull, levels: np.ndarray, rng: np.random.Generator) -> bool:
    """In one block. `levels` is (conditions, levels)."""
    correct = rng.random((PAPER_REPETITIONS, *levels.shape)) < observer.proportion_correct(levels)
    rows = [
        {"condition": c, "level": levels[c, i], "correct": answer}
        for (_, c, i), answer in np.ndenumerate(correct)
    ]
    return bool(warning_from_easy_trials([rows]))


def guessing() -> None:
    rng, paper = np.random.default_rng(0), np.tile(PAPER_LEVELS, (len(ELEVATIONS), 1))
    caught = [is_doubted(Weibull(1e9, 2, 0), paper, rng) for _ in range(2 * LEARNERS)]
    print(f"Guessers caught in their first block: {np.mean(caught):.1%}")
    for name, scales in (("paper's", (0.2, 0.5)), ("paper's", (0.5, 1)), ("own", (0.2, 0.5))):
        stopped = []
        for _ in range(LEARNERS // 2):
            scale, slope, lapse = (rng.uniform(*span) for span in (scales, (1.5, 3), (0, 0.04)))
            final = Weibull(scale * ELEVATIONS[:, None], slope, lapse)
            own = np.geomspace(final.threshold(0.55), final.threshold(0.94), 8).squeeze().T
            learning = excess(256 * (np.arange(14) + 0.5), rng.uniform(250, 1000))
            blocks = (Weibull(final.scale * factor, slope, lapse) for factor in learning)
            stopped.append(any(is_doubted(b, own if name == "own" else paper, rng) for b in blocks))
        print(f"Learners ever stopped, {name} levels, scales {scales}: {np.mean(stopped):.1%}")


def stability() -> None:
    rng, rule = np.random.default_rng(0), TrainingSettings()
    print("| Time constant (trials) | Rule | Mean blocks | Over 10% left | Over 20% left |")
    print("|---|---|---|---|---|")
    for time_constant in (250, 500, 750, 1000, 1500):
        scale, slope, lapse = (
            rng.uniform(*span, (LEARNERS, 1, 1, 1)) for span in ((0.2, 0.5), (1.5, 3), (0, 0.04))
        )
        learning = excess(256 * (np.arange(rule.max_blocks) + 0.5), time_constant)
        observers = Weibull(scale * learning[:, None, None] * ELEVATIONS[:, None], slope, lapse)
        correct = rng.binomial(PAPER_REPETITIONS, observers.proportion_correct(PAPER_LEVELS))
        curves = (correct.sum(axis=(2, 3)) / 256).tolist()
        stops = [next(n for n in range(len(c) + 1) if is_trained(c[:n], rule)) for c in curves]
        for name, blocks in (("default", np.array(stops)), ("always 8 blocks", np.array([8]))):
            left = excess(256 * blocks, time_constant) - 1
            shares = f"{np.mean(left > 0.1):.0%} | {np.mean(left > 0.2):.0%}"
            print(f"| {time_constant} | {name} | {blocks.mean():.1f} | {shares} |")


if __name__ == "__main__":
    stability()
    guessing()
