"""Summarises participants.csv for the report, which may be shared and so must identify nobody."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from experiment.study.folder import StudyFolder
from experiment.study.participants import read_participants
from lab_common.errors import InputError
from lab_common.notices import warn
from lab_common.phrases import listed, series, span
from lab_common.tables.vocabulary import as_number

_PERSONAL = re.compile(
    r"name|initials|mail|phone|address|post_?code|zip|birth|dob|date|note|comment|(^|_)id$"
)
_CUSTOMARY = re.compile(r"sex|gender|hand(edness)?")
"""The columns whose every value is reported, even if only one person has it.

In other columns of words, such a value could identify that person, and so becomes "other".
"""
_MOST_LEVELS, _LONGEST_LEVEL, _GREATEST_NUMBER = 6, 24, 1000


def participant_sentences(study: StudyFolder, subjects: Sequence[str]) -> list[str]:
    """A sentence that describes the participants, or one for each group if they are in groups."""
    if not study.participants_file.exists():
        return []
    try:
        participants = read_participants(study.participants_file)
        columns = {name: participants.values(name, subjects) for name in participants.columns}
    except InputError as error:
        warn(f"The methods cannot describe the participants. {error}")
        return []
    if absent := [subject for subject in subjects if subject not in participants]:
        warn(f"{study.participants_file.name} has no row for {listed(absent)}.")
    between = [name for name in study.settings.analysis.between if name in columns]
    included = {
        name: own for name, own in columns.items() if name in between or _is_safe(name, own)
    }
    if private := [name for name, own in columns.items() if len(own) and name not in included]:
        warn(f"The methods leave out {series(private)}, which could identify someone.", kind="Note")

    for name in included.keys() - set(between):
        own = included[name]
        if not (_is_numeric(own) or _CUSTOMARY.fullmatch(name)):
            included[name] = own.where(own.duplicated(keep=False), "other")
    groups = {"The observers": list(subjects)}
    if between:
        levels = included.pop(between[0])
        groups = {
            f"The {len(own)} with {between[0]} “{level}”": list(own.index)
            for level, own in levels.groupby(levels, sort=False)
        }
    sentences = []
    for who, members in groups.items():
        parts = (
            _summary(name, own.reindex(members), name in between) for name, own in included.items()
        )
        if described := "; ".join(filter(None, parts)):
            sentences.append(f"{who}: {described}.")
    return sentences


def _is_safe(name: str, values: pd.Series) -> bool:
    """Whether a column can be summarised without identifying anyone.

    Its name must not suggest personal data, and it must hold small numbers or a few short words
    that people share.
    """
    if _PERSONAL.search(name) or values.empty:
        return False
    if _is_numeric(values):
        return bool(values.map(as_number).abs().max() < _GREATEST_NUMBER)
    is_short = values.str.len().max() <= _LONGEST_LEVEL
    return is_short and values.nunique() <= _MOST_LEVELS and values.duplicated().any()


def _is_numeric(values: pd.Series) -> bool:
    return bool(np.isfinite(values.map(as_number).to_numpy(float)).all())


def _summary(name: str, values: pd.Series, is_factor: bool) -> str:
    known, title = values.dropna(), name.replace("_", " ")
    if known.empty:
        return ""
    unknown = f", {len(values) - len(known)} unknown" if len(known) < len(values) else ""
    if is_factor or not _is_numeric(known):
        counts = (f"{count} {level}" for level, count in known.value_counts(sort=False).items())
        return f"{title} {', '.join(counts)}{unknown}"
    numbers = known.map(as_number)
    spread = (
        f" (mean {numbers.mean():.3g}, SD {numbers.std():.2g})" if numbers.nunique() > 1 else ""
    )
    return f"{title} {span(numbers)}{spread}{unknown}"
