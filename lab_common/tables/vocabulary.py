"""Common words in users' tables: for missing values, for yes and no, and for column names."""

import re
from unicodedata import normalize

import numpy as np

MISSING = (
    "",
    "na",
    "n/a",
    "#n/a",
    "<na>",
    "nan",
    "null",
    "none",
    "undefined",
    "-",
    "--",
    ".",
    "[]",
)
YES_NO = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}

PEOPLE = (
    r"(n?sub|subs|subj|subjects?|sbj|participants?|ppt|pp|vp|observers?|obs|person|listener|patient"
    r"|rater|judge|respondent|animal|monkey|mouse|rat|user|worker)"
    r"[_.]?(id|no|nr|num|number|name|code|initials)?",
    r"prolific_p?id|[ps]_?id|run_id|participant_(private|public)_id|initials",
    r"id",
)
"""Patterns for the name of a column that identifies people, with the most reliable first."""

OF_TRIALS = re.compile(
    r"(.*[._])?(trials?|block|session|order|row|index|rt|time|date|expstart|keys?|corr|correct|acc"
    r"|corrans|c?resp|response|target|side|started|stopped|onsetdelay|frames|confidence|this\w*)"
    r"([._]?(n|nr|no|num|number|index|id|s|ms))?|duration_s|placement|simulated|counted|excluded"
)
"""A pattern for the names of columns that only order the trials, or say how each one went.

Examples are `trial_number` and `rt`. Such columns do not tell apart people or conditions.
"""


def column_name(text: object) -> str:
    """The spelling under which a column is known: 'N Correct ' is `n_correct`."""
    return re.sub(r"[\s_-]+", "_", str(text).strip().casefold())


def word(cell: object) -> str:
    """Simplify a cell for comparison: 'Left' and ['left'] become left, and '+1.0' becomes 1."""
    plain = normalize("NFKC", str(cell)).strip().casefold().replace("−", "-")
    return re.sub(r"^\['(.*)'\]$|^\+?(-?\d+)([.,]0+)?$", r"\1\2", plain)


def as_number(cell: str) -> float:
    """The cell as a number, with a decimal point or comma, or NaN if it is not a number."""
    try:
        return float(cell.replace(",", ".").replace("−", "-").replace("_", "?"))
    except ValueError:
        return np.nan
