"""Checksums. Saved files contain them, so the way that they are computed must never change."""

import hashlib
from collections.abc import Mapping

import numpy as np

Hashable = bytes | str | np.ndarray


def checksum(*parts: Hashable) -> str:
    """The SHA-256 of the parts' bytes, one after another, in hexadecimal."""
    found = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            found.update(np.ascontiguousarray(part).data)
        else:
            found.update(part.encode() if isinstance(part, str) else part)
    return found.hexdigest()


def fingerprint(*parts: Hashable) -> str:
    """A checksum that is short enough for a file's name."""
    return checksum(*parts)[:16]


def fingerprint_of_arrays(arrays: Mapping[str, np.ndarray]) -> str:
    return fingerprint(*(part for name, array in arrays.items() for part in (name, array)))
