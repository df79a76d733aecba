"""Writing files so that a crash leaves the old one or the new one, never half of either."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from platform import platform, python_version
from typing import IO

_PACKAGES = ("decision-images", "numpy", "scipy", "scikit-learn", "pandas", "psychopy", "psignifit")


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
