"""A folder of photographs and the tables about them, as a face set."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from lab_common.errors import InputError
from lab_common.notices import say, track, warn, working
from lab_common.phrases import listed
from stimuli.faces.face_set import LANDMARKS, MIN_PER_CLASS, SIZE_PX, FaceSet, Unusable
from stimuli.faces.groups import group_faces
from stimuli.faces.labels import Entry, LeftOut, is_labels_table, label_files
from stimuli.faces.matching import IMAGE_SUFFIXES, Files
from stimuli.faces.photographs import Face, read_face
from stimuli.faces.prepare import correlations_with_mean
from stimuli.faces.settings import FaceSettings
from stimuli.judgements.reading import read_judgements
from stimuli.judgements.responses import Judgements

MAX_IMAGES = 10_000
MIN_LIKENESS = 0.45
"""How well an aligned face must correlate with the mean of the others.

The median face must reach this correlation, and each face this fraction of the median's.
"""
_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")


def load_folder(
    folder: Path, labels: Path | None, judged: Path | None, settings: FaceSettings
) -> FaceSet:
    """Read, align and equalise a folder's photographs, leaving out those that cannot be used.

    `labels` is the path of the labels table, and `judged` that of the table of judgements.
    """
    paths = _image_files(folder)
    files = Files(path.relative_to(folder).as_posix() for path in paths)
    judgements = read_judgements(judged, files, settings) if judged else None
    labels = labels or _labels_table(folder, judged, settings)
    entries, left_out = _entries(files, labels, judgements, settings)
    entries.sort(key=lambda entry: entry.id)
    images = np.empty((len(entries), SIZE_PX, SIZE_PX), dtype=np.float32)
    faces: dict[int, Face] = {}
    faults: dict[int, str] = {}
    for i, face in enumerate(_read_all(entries, paths, settings)):
        if isinstance(face, str):
            faults[i] = face
        else:
            images[i] = face.image
            faces[i] = replace(face, image=images[i])
    # Duplicate pictures are left out, unless people have judged them, as those judgements would be
    # lost. `group_faces` then keeps the duplicates in one fold instead.
    if not judgements:
        faults |= _duplicates(entries, faces)
    if settings.alignment == "eyes":
        faults |= _misaligned({i: face for i, face in faces.items() if i not in faults})
    left_out = sorted(left_out + [(entries[i].id, fault) for i, fault in faults.items()])
    _warn_of_left_out(left_out)

    keep = [i for i in faces if i not in faults]
    entries = [entries[i] for i in keep]
    _check_count(folder, entries, settings)
    if settings.alignment == "eyes":
        counts = Counter(faces[i].aligned_by for i in keep)
        say("Aligned " + ", ".join(f"{n} faces by {method}" for method, n in counts.items()) + ".")
    # Close the gaps left by unusable faces in place, as `images[keep]` would copy all the images.
    for place, i in enumerate(keep):
        images[place] = images[i]
    points = [p for i in keep if (p := faces[i].landmarks) is not None and len(p) == LANDMARKS]
    if judgements:
        judgements = judgements.of_faces(np.array([entry.file for entry in entries]))
    return FaceSet(
        ids=tuple(entry.id for entry in entries),
        images=images[: len(keep)],
        labels=np.array([entry.label for entry in entries]),
        source=folder.resolve().name,
        landmarks=np.array(points) if len(points) == len(keep) else None,
        attributes={
            name: np.array([entry.attributes.get(name, np.nan) for entry in entries])
            for name in sorted({name for entry in entries for name in entry.attributes})
        },
        left_out=tuple(left_out),
        classes=settings.classes,
        groups=group_faces(entries, images[: len(keep)], files, settings),
        judgements=judgements,
        files=tuple(paths[entry.file] for entry in entries),
    )


def _warn_of_left_out(left_out: LeftOut) -> None:
    """Warn of the pictures left out, once for each reason. provenance.json lists them all."""
    by_reason: dict[str, list[str]] = {}
    for name, reason in left_out:
        by_reason.setdefault(reason, []).append(name)
    for reason, names in by_reason.items():
        because = ", each because" if len(names) > 1 else ":"
        warn(f"{listed(names, 10)}{because} {reason}.", kind="Left out")


def _entries(
    files: Files, labels: Path | None, judgements: Judgements | None, settings: FaceSettings
) -> tuple[list[Entry], LeftOut]:
    """The faces to use, and those left out with the reason.

    A face is used if someone judged it or, when there are no judgements, if it has a label.
    """
    entries, faults, left_out = label_files(files, labels, settings) if labels else ({}, {}, [])
    if not judgements:
        return [entry for entry in entries.values() if entry.label], [*faults.values(), *left_out]
    judged = judgements.counts.sum(axis=0) > 0
    if any(entry.label for entry in entries.values()):
        unlabelled = [f"{name} ({why})" for file, (name, why) in faults.items() if judged[file]]
        if unlabelled:
            warn(f"These pictures are used, but belong to no class: {listed(unlabelled)}.")
    unjudged = f"it has no response in {judgements.source}"
    left_out += [(files.names[file], unjudged) for file in np.flatnonzero(~judged).tolist()]
    used = np.flatnonzero(judged).tolist()
    return [entries.get(file) or Entry(files.own_id(file), file) for file in used], left_out


def _listing(folder: Path, pattern: str, suffixes: Sequence[str]) -> Iterator[Path]:
    """The files with these suffixes, without the hidden ones that macOS and Excel leave behind."""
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


def _labels_table(folder: Path, judged: Path | None, settings: FaceSettings) -> Path | None:
    """Find the labels table, which must be the only table in the folder.

    With judgements, labels are optional, and tables that hold no labels are ignored.
    """
    tables = sorted(_listing(folder, "*", _TABLE_SUFFIXES))
    if judged:
        tables = [table for table in tables if not table.samefile(judged)]
        if others := [table for table in tables if not is_labels_table(table, settings)]:
            say(f"Not read, as they hold no labels: {listed(table.name for table in others)}.")
        tables = [table for table in tables if table not in others]
        names_columns = settings.label_column or settings.persons not in ("", "folder", "none")
        if not tables and not names_columns:
            return None
    if len(tables) != 1:
        found = f"several tables ({listed(t.name for t in tables)})" if tables else "no table"
        raise InputError(
            f"{folder} has {found}. Name the labels table with --labels: a CSV or .xlsx file "
            "with the columns id and label. Or give people's answers with --judgements."
        )
    return tables[0]


def _read_all(
    entries: Sequence[Entry], paths: Sequence[Path], settings: FaceSettings
) -> Iterator[Face | str]:
    """Each face, or why it is unusable."""
    by_eyes = settings.alignment == "eyes"

    def read(entry: Entry) -> Face | str:
        try:
            return read_face(
                paths[entry.file], entry.pupils, by_eyes=by_eyes, contrast=settings.contrast
            )
        except Unusable as fault:
            return str(fault)

    # Use at most four threads, as each holds a whole photograph in memory.
    pool = ThreadPoolExecutor(min(4, os.cpu_count() or 1))
    try:
        yield from track(pool.map(read, entries), "Preparing pictures", len(entries))
    finally:
        pool.shutdown(cancel_futures=True)


def _duplicates(entries: Sequence[Entry], faces: Mapping[int, Face]) -> dict[int, str]:
    """The faces to leave out as copies of another, by index, each with the reason.

    A copy could be tested in cross-validation while its original is trained on. If the two have
    different labels, both are left out.
    """
    copies: dict[str, list[int]] = {}
    for i, face in faces.items():
        group = next((copies[digest] for digest in face.digests if digest in copies), [])
        group.append(i)
        copies |= dict.fromkeys(face.digests, group)
    faults: dict[int, str] = {}
    for first, *others in copies.values():
        clash = any(entries[i].label != entries[first].label for i in others)
        fault = "it is the same image as {}"
        if clash:
            fault += ", but the labels differ"
            faults[first] = fault.format(entries[others[0]].id)
        faults |= dict.fromkeys(others, fault.format(entries[first].id))
    return faults


def _misaligned(faces: Mapping[int, Face]) -> dict[int, str]:
    """The faces to leave out for being unlike all the others, by index, each with the reason.

    Outdated eye coordinates, or a false detection of the eyes, give such a picture.
    """
    if len(faces) < MIN_PER_CLASS:
        return {}
    with working("Checking the alignment"):
        scores = correlations_with_mean([face.image for face in faces.values()])
    if (usual := np.median(scores)) < MIN_LIKENESS:
        warn("The faces do not line up. Look at the contact sheet, and check the eye coordinates.")
        return {}
    return {
        i: f"aligned by {face.aligned_by}, it does not line up with the others; "
        "check that it is upright, and give its eye coordinates in the table"
        for (i, face), score in zip(faces.items(), scores, strict=True)
        if score < MIN_LIKENESS * usual
    }


def _check_count(folder: Path, entries: Sequence[Entry], settings: FaceSettings) -> None:
    remedy = (
        'Mend any faults named above. In study.toml, under [stimuli], alignment = "none" takes '
        "images that are aligned already"
    )
    if settings.judgements:
        if len(entries) < 2 * MIN_PER_CLASS:
            raise InputError(
                f"{folder} gives {len(entries)} judged pictures, and at least {2 * MIN_PER_CLASS} "
                f"are needed. {remedy}."
            )
        return
    counts = Counter(entry.label for entry in entries)
    if min(counts[-1], counts[1]) < MIN_PER_CLASS:
        first, second = settings.classes
        raise InputError(
            f"{folder} gives {counts[-1]} {first} and {counts[1]} {second} pictures, and each "
            f"class needs at least {MIN_PER_CLASS}. {remedy}, and `classes` names other classes."
        )
