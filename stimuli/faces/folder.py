"""A folder of photographs and its labels table, as a face set."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

import numpy as np

from stimuli.common.console import say, track, warn
from stimuli.common.errors import InputError
from stimuli.faces.face_set import LANDMARKS, SIZE_PX, FaceSet
from stimuli.faces.labels import IMAGE_SUFFIXES, Entry, label_files
from stimuli.faces.photographs import Face, read_face
from stimuli.faces.prepare import Unusable
from stimuli.faces.settings import FaceSettings

MAX_IMAGES = 10_000
MIN_PER_CLASS = 3
_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")


def load_folder(folder: Path, table: Path | None, settings: FaceSettings) -> FaceSet:
    files = _image_files(folder)
    entries, left_out = label_files(folder, files, table or _only_table(folder), settings)
    images = np.empty((len(entries), SIZE_PX, SIZE_PX), dtype=np.float32)
    landmarks = np.full((len(entries), LANDMARKS, 2), np.nan)
    copies: dict[bytes, list[int]] = {}
    methods: dict[int, str] = {}
    for i, face in enumerate(_read_all(entries, by_eyes=settings.alignment == "eyes")):
        if isinstance(face, Unusable):
            left_out.append((entries[i].id, str(face)))
            continue
        images[i], methods[i] = face.image, face.aligned_by
        if face.landmarks is not None and len(face.landmarks) == LANDMARKS:
            landmarks[i] = face.landmarks
        group = next((copies[digest] for digest in face.digests if digest in copies), [])
        group.append(i)
        copies |= dict.fromkeys(face.digests, group)

    faults = _duplicates(entries, list(copies.values()))
    left_out += [(entries[i].id, fault) for i, fault in faults.items()]
    keep = [i for i in methods if i not in faults]
    for name, fault in sorted(left_out):
        warn(f"{name}: {fault}.", kind="Left out")
    kept = [entries[i] for i in keep]
    labels = np.array([entry.label for entry in kept], dtype=int)
    _check_classes(folder, [int((labels == label).sum()) for label in (-1, 1)], settings)
    if settings.alignment == "eyes":
        counts = Counter(methods[i] for i in keep)
        say("Aligned " + ", ".join(f"{n} faces by {method}" for method, n in counts.items()) + ".")
    for place, i in enumerate(keep):  # in place, as indexing would copy the whole data matrix
        images[place] = images[i]
    return FaceSet(
        ids=tuple(entry.id for entry in kept),
        images=images[: len(keep)],
        labels=labels,
        source=folder.resolve().name,
        landmarks=None if np.isnan(landmarks[keep]).any() else landmarks[keep],
        attributes={a: np.array([e.attributes[a] for e in kept]) for a in kept[0].attributes},
        left_out=tuple(sorted(left_out)),
        classes=settings.classes,
    )


def _listing(folder: Path, pattern: str, suffixes: Sequence[str]) -> Iterator[Path]:
    """Files of these kinds, without those that macOS and Excel leave beside them."""
    for path in folder.glob(pattern):
        hidden = any(part.startswith((".", "~$")) for part in path.relative_to(folder).parts)
        if path.suffix.lower() in suffixes and not hidden and path.is_file():
            yield path


def _image_files(folder: Path) -> list[Path]:
    files = sorted(islice(_listing(folder, "**/*", IMAGE_SUFFIXES), MAX_IMAGES + 1))
    if not files:
        raise InputError(f"{folder} has no JPEG, PNG, TIFF or PGM images. Check the folder.")
    if len(files) > MAX_IMAGES:
        raise InputError(f"{folder} is over the limit of {MAX_IMAGES:,} images. Use fewer.")
    return files


def _only_table(folder: Path) -> Path:
    tables = sorted(_listing(folder, "*", _TABLE_SUFFIXES))
    if len(tables) != 1:
        found = f"several tables ({', '.join(t.name for t in tables)})" if tables else "no table"
        raise InputError(
            f"{folder} has {found}. Name the labels table with --labels: "
            "a CSV or .xlsx file with the columns id and label."
        )
    return tables[0]


def _read_all(entries: Sequence[Entry], *, by_eyes: bool) -> Iterator[Face | Unusable]:
    def read(entry: Entry) -> Face | Unusable:
        try:
            return read_face(entry.path, entry.pupils, by_eyes=by_eyes)
        except Unusable as fault:
            return fault

    # Few threads, as each holds a whole photograph.
    pool = ThreadPoolExecutor(min(4, os.cpu_count() or 1))
    try:
        yield from track(pool.map(read, entries), "Preparing faces", len(entries))
    finally:
        pool.shutdown(cancel_futures=True)


def _duplicates(entries: Sequence[Entry], groups: Sequence[list[int]]) -> dict[int, str]:
    """A copy would be on both sides of a cross-validation. With two labels, neither is safe."""
    faults = {}
    for first, *others in groups:
        clash = any(entries[i].label != entries[first].label for i in others)
        fault = "it is the same image as {}" + (", but the labels differ" if clash else "")
        faults |= dict.fromkeys(others, fault.format(entries[first].id))
        if clash:
            faults[first] = fault.format(entries[others[0]].id)
    return faults


def _check_classes(folder: Path, counts: Sequence[int], settings: FaceSettings) -> None:
    if min(counts) < MIN_PER_CLASS:
        first, second = settings.classes
        raise InputError(
            f"{folder} gives {counts[0]} {first} and {counts[1]} {second} faces, and each class "
            f"needs at least {MIN_PER_CLASS}. Mend any faults named above. In study.toml, under "
            '[stimuli], `classes` names other classes, and alignment = "none" takes images that '
            "are aligned already."
        )
