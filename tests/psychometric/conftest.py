import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def levels():
    return np.geomspace(0.05, 2.5, 8)


@pytest.fixture
def weibull():
    def psi(level, alpha, beta=2.0, lapse=0.02):
        return 0.5 + (0.5 - lapse) * (1 - np.exp(-((level / alpha) ** beta)))

    return psi


@pytest.fixture
def study(levels, weibull):
    """Counts of three simulated subjects in six blocks. `prot` needs twice the level of `svm`."""
    rng = np.random.default_rng(1)
    rows = [
        (subject, classifier, block, level, rng.binomial(8, weibull(level, alpha * factor)), 8)
        for subject, alpha in (("S1", 0.3), ("S2", 0.4), ("S3", 0.35))
        for classifier, factor in (("prot", 2), ("svm", 1))
        for block in range(1, 7)
        for level in levels
    ]
    columns = ["subject", "classifier", "block", "level", "n_correct", "n_trials"]
    return pd.DataFrame(rows, columns=columns)
