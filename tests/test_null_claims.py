"""No finding from noise. These runs are few; benchmarks/null_rates.py measures the rates."""

import pytest
from scipy.stats import binom

from tests.null_claims import SIMULATIONS, rates


@pytest.mark.parametrize("name", SIMULATIONS)
def test_data_with_no_effect_seldom_yield_a_claim(name):
    runs = 15 if "observers" in name else 6 if "search" in name or "Choices" in name else 50
    most = binom.ppf(0.995, runs, 0.05) / runs
    assert rates(SIMULATIONS[name], runs).max() <= most
