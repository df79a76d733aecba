"""What the fitting benchmarks share: simulated observers, the real data, and psignifit 2.5.6."""

import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import brentq

LEVELS = np.geomspace(0.05, 2.5, 8)
CRITERIA = (0.75, 0.9)
REAL = Path(__file__).parents[2] / "shared" / "psychometric"
PEER = shutil.which("psignifit")
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(21)


@dataclass(frozen=True)
class Observer:
    """A simulated Weibull observer, written without the fitter's own model."""

    alpha: float
    beta: float
    lapse: float
    eta: float = 0.0
    """Each row's proportion correct is beta distributed, with variance η² ψ (1 - ψ)."""
    drift: float = 0.0
    """The SD of ln α between blocks."""

    @classmethod
    def draw(cls, rng, beta=None, lapse=None, **unsteadiness):
        beta = rng.uniform(1.5, 3) if beta is None else beta
        lapse = rng.uniform(0, 0.04) if lapse is None else lapse
        midpoint = np.exp(rng.uniform(np.log(0.2), np.log(0.9)))
        return cls(midpoint / np.log(2) ** (1 / beta), beta, lapse, **unsteadiness)

    def psi(self, level):
        return 0.5 - (0.5 - self.lapse) * np.expm1(-((level / self.alpha) ** self.beta))

    def threshold(self, criterion):
        """Where the long-run proportion correct reaches the criterion."""
        shifts, weights = np.exp(self.drift * _NODES), _WEIGHTS / _WEIGHTS.sum()
        return brentq(lambda level: self.psi(level * shifts) @ weights - criterion, 1e-3, 100)

    def counts(self, rng, states, by_block):
        """Level, n_correct, n_trials and block, for blocks in these standard normal states."""
        if by_block:
            block = np.repeat(np.arange(len(states)), 8)
            level, n = np.tile(LEVELS, len(states)), np.full(block.size, 8)
            p = self.psi(level * np.exp(self.drift * states[block]))
        else:
            block, level, n, p = np.arange(8), LEVELS, np.full(8, 8 * len(states)), self.psi(LEVELS)
        if self.eta:
            size, p = 1 / self.eta**2 - 1, np.minimum(p, 1 - 1e-12)
            p = rng.beta(p * size, (1 - p) * size)
        return level, rng.binomial(n, p), n, block

    def staircase(self, rng, down, step_db, trials=60):
        """Level, n_correct and n_trials of a `down`-down, 1-up track that starts well above."""
        start, place, run, found = self.alpha * rng.uniform(2, 4), 0, 0, []
        for _ in range(trials):
            level = start * 10 ** (place * step_db / 20)
            correct = rng.random() < self.psi(level)
            found.append((level, correct))
            run = run + 1 if correct else 0
            if not correct:
                place += 1
            elif run == down:
                place, run = place - 1, 0
        level, correct = np.transpose(found)
        levels, level_of = np.unique(level, return_inverse=True)
        return levels, np.bincount(level_of, correct), np.bincount(level_of)


def simulated_sets(count, by_block=False, seed=0):
    """Stationary observers with 48 trials a level."""
    rng = np.random.default_rng(seed)
    return [Observer.draw(rng).counts(rng, np.zeros(6), by_block) for _ in range(count)]


def real_sets():
    """The 30 functions of Wiebel and Wichmann's plaid experiment, or none if they are absent."""
    if not REAL.is_dir():
        print(f"The real data are left out, as {REAL} is absent.\n")
        return []
    table = pd.read_csv(REAL / "wiebel_wichmann2007_plaid.csv")
    return [
        tuple(rows[column].to_numpy() for column in ("level", "n_correct", "n_trials", "block"))
        for _, rows in table.groupby(["observer", "condition"])
    ]


def run_peer(level, n_correct, n_trials, *requests, runs=1999):
    """The tables that psignifit 2.5.6 prints on request, as lists of rows. None if it crashes."""
    lines = [f"{x} {k} {n}" for x, k, n in zip(level, n_correct, n_trials, strict=True)]
    lines += ["#shape Weibull", "#n_intervals 2", "#matrix_format xrn", f"#runs {runs}"]
    lines += ["#cuts 0.5 0.8", "#conf 0.025 0.16 0.84 0.975", "#random_seed 1", "#verbose false"]
    lines += [f"#write_{request} -t -" for request in requests]
    done = subprocess.run([PEER], input="\n".join(lines) + "\n", capture_output=True, text=True)
    if done.returncode:
        return None
    tables = {}
    for line in filter(str.strip, done.stdout.splitlines()):
        if line.startswith("#"):
            rows = tables[line[1:].strip().casefold()] = []
        else:
            rows.append([float(cell) for cell in line.replace(",", " ").split()])
    return tables


def print_table(header, rows):
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |")
    print(flush=True)
