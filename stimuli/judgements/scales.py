"""What the responses mean: two classes, or ratings on some scale."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from lab_common.arrays import Floats
from lab_common.errors import InputError
from lab_common.notices import warn
from lab_common.phrases import listed
from lab_common.tables import Table, word
from lab_common.tables.vocabulary import MISSING
from stimuli.faces.class_names import spellings
from stimuli.faces.settings import FaceSettings
from stimuli.judgements.responses import UNNAMED

_NO_AND_YES = (("no", "yes"), ("n", "y"), ("false", "true"), ("-1", "1"))
_ANCHOR = re.compile(r"^([+-]?\d+)\s*[-–=:(]\s*[^\W\d_].*")  # as in "7 - very much"
_LIST_THEM = (
    "List the responses that count, lowest first, as `answers` under [stimuli] in study.toml. "
    "Any others are then left out."
)


class Scale(NamedTuple):
    values: Floats
    """(rows,) each response as a number, NaN if missing. Two classes count as -1 and +1."""
    kind: Literal["ratings", "binary"]
    classes: tuple[str, str]


def read_scale(table: Table, column: str, settings: FaceSettings) -> Scale:
    text = table.text(column)
    words = text.map({cell: _word(cell) for cell in text.unique()})
    plain = replace(table, cells=table.cells.assign(**{column: words}))
    given = table.given(column)
    used = set(words[given])
    if settings.answers:
        return _in_order(table, words, [_word(a) for a in settings.answers], settings)
    if len(used) < 2:
        raise InputError(f"{table.path}: the responses do not vary. Check `response_column`.")
    for no, yes in _NO_AND_YES:
        if used == {no, yes}:
            return _in_order(table, words, [no, yes], settings)
    numeric = plain.are_numbers(column)
    if 2 * numeric.sum() < given.sum():
        return _two_classes(table, words, used, settings)
    table.refuse(given & ~numeric, column, f"Write a number, or leave it empty. Or: {_LIST_THEM}")
    if len(used) == 2:
        low, high = sorted(used)
        raise InputError(
            f"{table.path}: the responses are {low} and {high}, and either could mean yes. Under "
            f"[stimuli] in study.toml, write answers = [{low}, {high}] if {high} does, or "
            f"answers = [{high}, {low}] if {low} does. jsPsych's first button is 0."
        )
    values = plain.numbers_in(column, given)
    _refuse_codes(table, column, values)
    return Scale(values, "ratings", _trait_classes(table, settings))


def _word(cell: str) -> str:
    return word(_ANCHOR.sub(r"\1", cell))


def _two_classes(table: Table, words: pd.Series, used: set[str], settings: FaceSettings) -> Scale:
    """Turn responses that name one of two classes, such as "female" or "male", into -1 and +1.

    If the setting `trait` is given, it must name one of the two, which then counts as +1.
    """
    names: Sequence[str] = settings.classes
    if not used <= {spelling for name in names for spelling in spellings(name)}:
        names = sorted(used)
    if len(names) > 2:
        raise InputError(f"{table.path} has the responses {listed(names, 10)}. {_LIST_THEM}")
    if settings.trait and word(settings.trait) in spellings(names[0]):
        names = names[::-1]
    if settings.trait and word(settings.trait) not in spellings(names[1]):
        raise InputError(
            f"{table.path}: either of the responses {' and '.join(sorted(used))} could mean "
            f"{settings.trait}. {_LIST_THEM}"
        )
    if not settings.trait and names != settings.classes:
        warn(
            f'Participants will be asked which picture looks more "{names[1]}". To ask otherwise, '
            "give --trait, and `answers` under [stimuli] in study.toml if those are keys."
        )
    meanings = dict.fromkeys(spellings(names[0]), -1.0)
    meanings |= dict.fromkeys(spellings(names[1]), 1.0)
    return Scale(_values(words, meanings), "binary", (names[0], names[1]))


def _in_order(
    table: Table, words: pd.Series, order: Sequence[str], settings: FaceSettings
) -> Scale:
    """Turn responses into numbers, given the possible responses in `order`, lowest first.

    Two responses count as -1 and +1. With more, whole numbers keep their range, and words count as
    1, 2, 3 and so on.
    """
    steps: Sequence[float] = range(1, len(order) + 1)
    if len(order) == 2:
        steps = (-1, 1)
    elif all(re.fullmatch(r"-?\d+", answer) for answer in order):
        steps = sorted(map(int, order))
    values = _values(words, dict(zip(order, steps, strict=True)))
    if len(others := words[~words.isin(MISSING) & np.isnan(values)]):
        warn(
            f"{len(others):,} responses in {table.path.name} that are not among `answers`: "
            f"{listed(others.unique(), 10)}.",
            kind="Left out",
        )
    if len(np.unique(values[~np.isnan(values)])) < 2:
        raise InputError(f"{table.path} has under two of the `answers` in study.toml. Check them.")
    return Scale(
        values, "binary" if len(order) == 2 else "ratings", _trait_classes(table, settings)
    )


def _values(words: pd.Series, meanings: Mapping[str, float]) -> Floats:
    return words.map(meanings).to_numpy(dtype=float)


def _refuse_codes(table: Table, column: str, values: Floats) -> None:
    """Refuse values such as 99 or -999 that seem to mean "no answer", as they would skew means."""
    distinct = np.unique(values[~np.isnan(values)])
    is_code = np.isin(abs(distinct), (9, 99, 999, 9999))
    if (scale := distinct[~is_code]).size < 2:
        return
    margin = max(2, np.ptp(scale) / 2)
    codes = distinct[is_code & ((distinct < scale[0] - margin) | (distinct > scale[-1] + margin))]
    remedy = (
        f"The ratings run from {scale[0]:g} to {scale[-1]:g}. If this is a code for no answer, "
        f"leave such cells empty. Or: {_LIST_THEM}"
    )
    table.refuse(np.isin(values, codes), column, remedy)


def _trait_classes(table: Table, settings: FaceSettings) -> tuple[str, str]:
    if settings.trait:
        return f"not {settings.trait}", settings.trait
    warn(
        f"{table.path.name} does not say what was judged, so figures say '{UNNAMED[1]}'. "
        "Before you test people, name it, as in --trait attractive."
    )
    return UNNAMED
