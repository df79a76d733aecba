"""Results as text, for the terminal and the report."""

import numpy as np
import pandas as pd


def with_interval(table: pd.DataFrame, value: str, interval: str, form: str = ".4g") -> list[str]:
    """Each row as "value [low, high]", from the columns `interval`_low and `interval`_high."""
    rows = table[[value, f"{interval}_low", f"{interval}_high"]].to_numpy(float)
    return [
        "-" if np.isnan(row).any() else "{} [{}, {}]".format(*(format(x, form) for x in row))
        for row in rows
    ]
