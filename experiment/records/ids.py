"""Subject IDs: pseudonyms that are safe as file names, checked so a typo makes no new subject."""

import re
from collections.abc import Iterable

from lab_common.errors import InputError

NAMELESS_PILOT = "pilot"

_SAFE = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,31}")
_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|(com|lpt)\d", re.IGNORECASE)


def normalised_id(subject: str) -> str:
    """Normalise an ID, so that spellings such as "S01", "s-1" and "SO1" compare equal.

    It ignores what typing or a spreadsheet may change: case, separators, leading zeros, and O for
    0.
    """
    plain = re.sub(r"o(?=o*\d)|(?<=\d)o", "0", subject.casefold())
    return re.sub(r"[\s_-]", "", re.sub(r"(?<!\d)0+(?=\d)", "", plain))


def is_id(text: str) -> bool:
    return bool(_SAFE.fullmatch(text)) and not _WINDOWS_DEVICE.fullmatch(text)


def check_id(subject: str, known: Iterable[str]) -> None:
    if not is_id(subject):
        raise InputError(
            f"'{subject}' cannot be a subject ID. Use a pseudonym such as S01, never a name: up to "
            "32 letters A to Z, digits, - and _, and no name that Windows reserves, such as CON."
        )
    alike = [other for other in known if normalised_id(other) == normalised_id(subject)]
    if alike and subject not in alike:
        raise InputError(
            f"There is no subject '{subject}', but there is '{alike[0]}'. "
            f"Type {alike[0]} to go on with them, or give a new participant a different ID."
        )
