"""Reading text, and writing so that a crash leaves the old file or the new, never half of one."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from platform import platform, python_version
from typing import IO

from bs4.dammit import UnicodeDammit

from lab_common.errors import InputError

MAX_BYTES = 100_000_000
_PACKAGES = ("decision-images", "numpy", "scipy", "scikit-learn", "pandas", "psychopy", "psignifit")


def read_bytes(path: Path) -> bytes:
    if not path.is_file():
        raise InputError(f"There is no file {path}. Check its name and folder.")
    check_size(path, path.stat().st_size)
    return path.read_bytes()


def check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_BYTES // 10**6} MB. Split it up.")


def decode(path: Path, content: bytes) -> str:
    """By the byte-order mark, or else as UTF-8, or else as Windows-1252."""
    text = UnicodeDammit(content, user_encodings=["utf-8", "cp1252"]).unicode_markup
    if text is None or "\0" in text:
        raise InputError(f"{path} is not a text or .xlsx file. Save it as UTF-8 text.")
    return text


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Open a scratch file that takes the place of `path` once it is whole and on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        with scratch.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode())


def write_json(path: Path, content: object) -> None:
    write_text(path, json.dumps(content, indent=2, ensure_ascii=False) + "\n")


def versions() -> dict[str, str]:
    """What a result was made with, for its record."""
    return {"python": python_version(), "system": platform()} | {p: version(p) for p in _PACKAGES}
