import numpy as np
import pandas as pd

from analysis.formatting import p_value, with_interval


def test_estimates_bounds_and_gaps_read_differently():
    nan, inf = np.nan, np.inf
    rows = {
        "1.5 [1.25, 2]": (1.5, 1.25, 2),
        "> 2.1": (nan, 2.1, inf),
        "< 0.05": (nan, 0, 0.05),
        "< -3": (nan, -inf, -3),
        "-": (nan, 0, inf),
    }
    table = pd.DataFrame(rows.values(), columns=["x", "ci_low", "ci_high"])
    assert with_interval(table, "x", "ci") == list(rows)


def test_no_p_reads_as_zero():
    assert [p_value(p) for p in (1e-9, 0.0204, np.nan)] == ["≤ 0.001", "0.020", "-"]
