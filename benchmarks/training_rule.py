"""How often the stability rule ends training too early, in simulated learners. Takes 5 s."""

import numpy as np

from experiment.conditions import PAPER_LEVELS, PAPER_REPETITIONS
from experiment.sessions.progress import is_trained
from experiment.settings import TrainingSettings
from experiment.weibull import Weibull

LEARNERS = 2000
ELEVATIONS = np.array([1, 1.2, 1.7, 1.7])


def excess(trials: np.ndarray, time_constant: float) -> np.ndarray:
    """A threshold over its final value. It starts at 2, and its logarithm decays exponentially."""
    return 2 ** np.exp(-trials / time_constant)


def main() -> None:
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
    main()
