"""Reading text, and writing so that a crash leaves the old file or the new, never half of one."""

import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from importlib.metadata import version
from pathlib import Path
from platform import platform, python_version
from time import sleep
from typing import IO, Any
from zipfile import ZipFile

from bs4.dammit import UnicodeDammit

from lab_common.errors import InputError

MAX_BYTES = 100_000_000
_PACKAGES = ("decision-images", "numpy", "scipy", "scikit-learn", "pandas", "psychopy", "psignifit")
_ENCODINGS = ["utf-8", "cp1252"]
_WAITS_S = (0, 0.02, 0.1, 0.3, 0.6, 1)
_SYSTEM_FILES = {".ds_store", "._.ds_store", ".localized", ".directory", "thumbs.db", "desktop.ini"}

Changes = dict[Path, Path | None]
"""Changes that are waiting to be made: for each file, the temporary file that will replace it.

None means that the file is to be deleted.
"""
_changes: ContextVar[Changes | None] = ContextVar("changes", default=None)


def read_bytes(path: Path) -> bytes:
    if not path.is_file():
        raise InputError(f"There is no file {path}. Check its name and folder.")
    check_size(path, path.stat().st_size)
    try:
        return path.read_bytes()
    except PermissionError:
        raise InputError(f"{path} may not be read. Close it, or check its permissions.") from None


def check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_BYTES // 10**6} MB. Split it up.")


def decode(path: Path, content: bytes) -> str:
    """Decode a file's bytes: by their byte-order mark, or else as UTF-8, or else Windows-1252."""
    if not content:  # UnicodeDammit would complain about an empty file
        return ""
    text = UnicodeDammit(content, user_encodings=_ENCODINGS).unicode_markup
    if text is None or "\0" in text:
        raise InputError(f"{path} is not a text or .xlsx file. Save it as UTF-8 text.")
    return text


def encoded_like(content: bytes, text: str) -> bytes:
    """Encode new `text` for a user's file, whose old bytes are `content`.

    A file in Windows-1252 stays so, which leaves its unchanged parts as they were. Others get
    UTF-8.
    """
    if UnicodeDammit(content, user_encodings=_ENCODINGS).original_encoding == "cp1252":
        return text.encode("cp1252")
    # Excel recognises UTF-8 only by the byte-order mark, which "utf-8-sig" adds.
    return text.encode("utf-8" if text.isascii() else "utf-8-sig")


def sync(file: IO[Any]) -> None:
    """Return once all that was written to `file` would survive a power cut."""
    file.flush()
    os.fsync(file.fileno())
    # On macOS, fsync only gets the data as far as the drive's own cache, which a power cut erases.
    if sys.platform == "darwin":
        import fcntl

        # A network drive may refuse this stronger request. The fsync above then has to do.
        with suppress(OSError):
            fcntl.fcntl(file.fileno(), fcntl.F_FULLFSYNC)


@contextmanager
def atomic_writes() -> Iterator[None]:
    """Make the file changes within a `with` block take effect together at its end, or not at all.

    This covers files that are written or removed by this module's functions. Until the block ends,
    readers find the old files. If the block raises an error, the old files stay.
    """
    if _changes.get() is not None:  # an outer `atomic_writes` block will apply the changes
        yield
        return
    changes: Changes = {}
    token = _changes.set(changes)
    try:
        yield
        check_replaceable(changes)
        try:
            _apply(changes)
        # Ctrl+C came when some old files may already have been replaced, so replace the rest too.
        except KeyboardInterrupt:
            _apply(changes, resumed=True)
            raise
    finally:
        _changes.reset(token)
        for scratch in filter(None, changes.values()):
            with suppress(OSError):
                scratch.unlink()


def _apply(changes: Changes, *, resumed: bool = False) -> None:
    for path, scratch in changes.items():
        if scratch is None:
            _with_retries(partial(path.unlink, missing_ok=True), path)
        elif not resumed or scratch.exists():
            _with_retries(partial(scratch.replace, path), path)


def check_replaceable(paths: Iterable[Path]) -> None:
    """Raise `InputError` if any of these files is locked. The test is to rename each to itself.

    Windows can neither replace nor rename a file that is open in Excel or a PDF viewer.
    """
    for path in filter(Path.exists, paths):
        _with_retries(partial(path.replace, path), path)


def _with_retries(change: Callable[[], object], path: Path) -> None:
    """Make a change to a file, and try again for about two seconds if permission is refused.

    On Windows, a virus scanner or sync client holds each new file for a moment.
    """
    for wait_s in _WAITS_S:
        sleep(wait_s)
        with suppress(PermissionError):
            change()
            return
    raise InputError(
        f"{path} is open in another program, or is read-only. Close it, and try again."
    )


def is_writable(folder: Path) -> bool:
    """Whether files can be made in the folder, which need not exist yet."""
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    # Make a real file, because os.access ignores Windows's access rights.
    probe = existing / f".probe.{os.getpid()}.part"
    try:
        probe.touch()
    except OSError:
        return False
    with suppress(OSError):
        probe.unlink()
    return True


def is_empty(folder: Path) -> bool:
    """Whether the folder is absent, or holds only what a file manager leaves behind."""
    return all(path.name.casefold() in _SYSTEM_FILES for path in folder.glob("*"))


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Open a temporary file, which replaces `path` only once it is complete and safely on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{os.getpid()}.part")
    with atomic_writes():
        try:
            with scratch.open("wb") as file:
                yield file
                sync(file)
        except BaseException:
            scratch.unlink(missing_ok=True)
            raise
        _change(path, scratch)


def leftovers(folder: Path) -> list[Path]:
    """The half-written temporary files that a killed process left in this folder, or below it."""
    return list(folder.rglob(".*.part"))


def remove(*paths: Path) -> None:
    with atomic_writes():
        for path in paths:
            _change(path, None)


def _change(path: Path, scratch: Path | None) -> None:
    changes = _changes.get()
    assert changes is not None
    changes[path] = scratch


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_json(path: Path, content: object) -> None:
    write_text(path, json.dumps(content, indent=2, ensure_ascii=False) + "\n")


def versions() -> dict[str, str]:
    """The versions of Python, the system and the main packages, to be saved with a result."""
    return {"python": python_version(), "system": platform()} | {p: version(p) for p in _PACKAGES}


def write_arrays(path: Path, arrays: Iterable[tuple[str, Any]]) -> None:
    """Write named arrays to an .npz file, one at a time. Unlike np.savez, this allows any name."""
    import numpy as np

    with replacing(path) as file, ZipFile(file, "w") as archive:
        for name, array in arrays:
            with archive.open(f"{name}.npy", "w") as member:
                np.save(member, array)
