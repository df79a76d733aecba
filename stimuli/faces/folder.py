"""A folder of photographs and its labels table, as a face set."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from lab_common.errors import InputError
from lab_common.notices import say, track, warn
from stimuli.faces.face_set import LANDMARKS, SIZE_PX, FaceSet, Unusable
from stimuli.faces.labels import IMAGE_SUFFIXES, Entry, label_files
from stimuli.faces.photographs import Face, read_face
from stimuli.faces.prepare import likeness
from stimuli.faces.settings import FaceSettings

MAX_IMAGES = 10_000
MIN_PER_CLASS = 3
MIN_LIKENESS = 0.45
"""For the median face, as a correlation; for each face, as a fraction of that median."""
_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")


def load_folder(folder: Path, table: Path | None, settings: FaceSettings) -> FaceSet:
    files = _image_files(folder)
    entries, left_out = label_files(folder, files, table or _only_table(folder), settings)
    by_eyes = settings.alignment == "eyes"
    images = np.empty((len(entries), SIZE_PX, SIZE_PX), dtype=np.float32)
    faces: dict[int, Face] = {}
    faults: dict[int, str] = {}
    for i, face in enumerate(_read_all(entries, settings)):
        if isinstance(face, str):
            faults[i] = face
        else:
            images[i] = face.image
            faces[i] = replace(face, image=images[i])
    faults |= _duplicates(entries, faces)
    if by_eyes:
        faults |= _misaligned({i: face for i, face in faces.items() if i not in faults})
    left_out = sorted(left_out + [(entries[i].id, fault) for i, fault in faults.items()])
    for name, fault in left_out:
        warn(f"{name}: {fault}.", kind="Left out")

    keep = [i for i in faces if i not in faults]
    labels = np.array([entries[i].label for i in keep], dtype=int)
    _check_classes(folder, [int((labels == label).sum()) for label in (-1, 1)], settings)
    if by_eyes:
        counts = Counter(faces[i].aligned_by for i in keep)
        say("Aligned " + ", ".join(f"{n} faces by {method}" for method, n in counts.items()) + ".")
    for place, i in enumerate(keep):  # in place, as indexing would copy the whole data matrix
        images[place] = images[i]
    points = [p for i in keep if (p := faces[i].landmarks) is not None and len(p) == LANDMARKS]
    return FaceSet(
        ids=tuple(entries[i].id for i in keep),
        images=images[: len(keep)],
        labels=labels,
        source=folder.resolve().name,
        landmarks=np.array(points) if len(points) == len(keep) else None,
        attributes={
            name: np.array([entries[i].attributes[name] for i in keep])
            for name in entries[0].attributes
        },
        left_out=tuple(left_out),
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


def _read_all(entries: Sequence[Entry], settings: FaceSettings) -> Iterator[Face | str]:
    """Each face, or why it is unusable."""
    by_eyes = settings.alignment == "eyes"

    def read(entry: Entry) -> Face | str:
        try:
            return read_face(entry.path, entry.pupils, by_eyes=by_eyes, contrast=settings.contrast)
        except Unusable as fault:
            return str(fault)

    # Few threads, as each holds a whole photograph.
    pool = ThreadPoolExecutor(min(4, os.cpu_count() or 1))
    try:
        yield from track(pool.map(read, entries), "Preparing faces", len(entries))
    finally:
        pool.shutdown(cancel_futures=True)


def _duplicates(entries: Sequence[Entry], faces: Mapping[int, Face]) -> dict[int, str]:
    """A copy would be on both sides of a cross-validation. With two labels, neither is safe."""
    copies: dict[bytes, list[int]] = {}
    for i, face in faces.items():
        group = next((copies[digest] for digest in face.digests if digest in copies), [])
        group.append(i)
        copies |= dict.fromkeys(face.digests, group)
    faults: dict[int, str] = {}
    for first, *others in copies.values():
        clash = any(entries[i].label != entries[first].label for i in others)
        fault = "it is the same image as {}" + (", but the labels differ" if clash else "")
        faults |= dict.fromkeys(others, fault.format(entries[first].id))
        if clash:
            faults[first] = fault.format(entries[others[0]].id)
    return faults


def _misaligned(faces: Mapping[int, Face]) -> dict[int, str]:
    """Stale coordinates, or a false detection, give a picture that is unlike all the others."""
    if len(faces) < 2 * MIN_PER_CLASS:
        return {}
    scores = likeness([face.image for face in faces.values()])
    if (usual := np.median(scores)) < MIN_LIKENESS:
        warn("The faces do not line up. Look at the contact sheet, and check the eye coordinates.")
        return {}
    return {
        i: f"aligned by {face.aligned_by}, it does not line up with the others; "
        "check that it is upright, and give its eye coordinates in the table"
        for (i, face), score in zip(faces.items(), scores, strict=True)
        if score < MIN_LIKENESS * usual
    }


def _check_classes(folder: Path, counts: Sequence[int], settings: FaceSettings) -> None:
    if min(counts) < MIN_PER_CLASS:
        first, second = settings.classes
        raise InputError(
            f"{folder} gives {counts[0]} {first} and {counts[1]} {second} faces, and each class "
            f"needs at least {MIN_PER_CLASS}. Mend any faults named above. In study.toml, under "
            '[stimuli], `classes` names other classes, and alignment = "none" takes images that '
            "are aligned already."
        )
