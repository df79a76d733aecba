"""Reading and adding to the store, which is a study's stimulus_set folder.

Each file is named by its fingerprint, a hash of its content. Each run of the command `stimuli`, or
build, writes its files first and then a record that lists them. So an interrupted build leaves only
spare files, and two stores can be merged by copying one into the other.
"""

import json
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from lab_common.arrays import Floats
from lab_common.errors import InputError
from lab_common.files import atomic_writes, replacing, write_json, write_text
from lab_common.hashing import fingerprint, fingerprint_of_arrays
from lab_common.notices import warn
from stimuli.store.contents import (
    Arrays,
    BuildRecord,
    Files,
    Kind,
    StoredFaces,
    axis_fingerprint,
    read_arrays,
)
from stimuli.store.migration import migrated_provenance, migrated_set
from stimuli.store.provenance import FORMAT, Provenance

PROVENANCE_FILE = "provenance.json"
_BUILD_NAME = re.compile(r"(\d+)_[0-9a-f]{16}\.json")
# Pixels this close count as the same, as two computers may decode a JPEG a grey level apart.
_SAME_PIXEL = 0.01
# Two axes count as the same if the cosine between them is above this.
_SAME_AXIS = 0.9999


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._unsaved: Files = {}
        self._records: dict[Path, BuildRecord | None] = {}

    @property
    def exists(self) -> bool:
        return (self.folder / PROVENANCE_FILE).exists() or bool(self._build_paths())

    def builds(self) -> Iterator[BuildRecord]:
        """Yield the record of what each run of `stimuli` made, newest first.

        Each record's file is read only when it is reached.
        """
        for _, build in self.build_files():
            yield build
        if migrated := self._migrated[1]:
            yield migrated

    def build_files(self) -> Iterator[tuple[Path, BuildRecord]]:
        for path in self._build_paths():
            if path not in self._records:
                self._records[path] = _read_build(path)
            if build := self._records[path]:
                yield path, build

    @property
    def current(self) -> BuildRecord:
        for build in self.builds():
            return build
        if not self.exists:
            raise InputError(
                f"There is no stimulus set in {self.folder}. "
                "Build it with `decision-images stimuli`."
            )
        raise InputError(
            f"The stimulus set in {self.folder} is damaged or incomplete. Copy the whole folder "
            "again, or build it again with `decision-images stimuli`."
        )

    @property
    def provenance(self) -> Provenance | None:
        """How the set was last built. It may be known even if the set is incomplete."""
        for build in self.builds():
            return build.provenance
        with suppress(ValueError, KeyError):
            return migrated_provenance(self._provenance_view)
        return None

    def latest_with(self, names: Collection[str]) -> BuildRecord | None:
        """Find the run of `stimuli` that made the files with these hashes, if any run did.

        The run that made the most of them wins, and among equals the latest.
        """
        holding = [build for build in self.builds() if build.names.intersection(names)]
        return max(holding, key=lambda build: len(build.names.intersection(names)), default=None)

    def own_axes(self, ids: Collection[str], seed: int | None, mean_face: str) -> dict[str, str]:
        """The hashes that name the files of a person's own axes, by classifier.

        They come from the latest run of `stimuli` that had this mean face and this person's
        answers. That need not be the latest run of all, which another computer may have made
        without them.
        """
        for build in self.builds():
            if build.mean_face == mean_face and (known := build.id_of(ids, seed)):
                return {a.classifier: name for a, name in build.axes.items() if a.subject == known}
        return {}

    def axis(self, name: str) -> tuple[Floats, Floats]:
        """Load the decision image whose file is named by this hash. Returns (mean face, image)."""
        arrays = self.load("axes", name)
        return self.mean_face(str(arrays["mean_face"])), arrays["axis"]

    def mean_face(self, name: str) -> Floats:
        return self.load("mean_faces", name)["mean_face"]

    def faces(self, name: str) -> StoredFaces:
        return StoredFaces.of_arrays(self.load("faces", name))

    def load(self, kind: Kind, name: str) -> Arrays:
        key = kind, name
        if arrays := self._unsaved.get(key) or self._on_disk(*key) or self._migrated[0].get(key):
            return arrays
        raise InputError(
            f"{self.path(kind, name)} is missing or damaged. Restore it from a backup, or copy "
            f"{self.folder.name}/ over this one from the computer that made it. Failing those, "
            "`decision-images stimuli` may make it again, from the same pictures and settings."
        )

    def path(self, kind: Kind, name: str) -> Path:
        return self.folder / kind / f"{name}.npz"

    def are_alike(self, first: str, second: str) -> bool:
        """Whether two stored faces or axes differ only as much as two computers' rounding may."""
        if first == second:
            return True
        with suppress(InputError):
            (face, axis), (other_face, other_axis) = self.axis(first), self.axis(second)
            return are_same_images([face], [other_face]) and are_same_axis(axis, other_axis)
        with suppress(InputError):
            return are_same_images([self.mean_face(first)], [self.mean_face(second)])
        with suppress(InputError):
            one, other = self.faces(first), self.faces(second)
            is_labelled_alike = one.ids == other.ids and np.array_equal(one.labels, other.labels)
            return is_labelled_alike and are_same_images(one.images, other.images)
        return False

    def add(self, files: Files, build: BuildRecord) -> None:
        """Save a newly built stimulus set as the current one. Files already saved are skipped."""
        with atomic_writes():
            self._save(files)
            if build != next(self.builds(), None):
                numbers = map(build_number, self._build_paths())
                self.save_build(build, max(numbers, default=0) + 1)

    def save_build(self, build: BuildRecord, number: int) -> None:
        text = build.model_dump_json(indent=2) + "\n"
        write_text(self.folder / "builds" / f"{number:03d}_{fingerprint(text)}.json", text)

    def upgrade(self) -> None:
        """Save a stimulus set of an older format again in the present one.

        The old files have fixed names, so rebuilding the set or syncing the folder could overwrite
        them. The new files are named by their content, and so are safe from that.
        """
        files, build = self._migrated
        with atomic_writes():
            self._save(files)
            if build:
                self.save_build(build, 0)
                self.write_provenance(build)
        self._migrated = {}, None

    def write_provenance(self, build: BuildRecord) -> None:
        view = build.provenance.model_dump(mode="json") | {"subjects": build.group}
        write_json(self.folder / PROVENANCE_FILE, view)

    def _save(self, files: Files) -> None:
        if files and not (ignore := self.folder / ".gitignore").exists():
            write_text(ignore, "# Faces and participants' own axes stay out of git.\n*\n")
        for (kind, name), arrays in files.items():
            if not self._on_disk(kind, name):
                # The faces are the largest file by far, so they are saved without compression.
                save = np.savez if kind == "faces" else np.savez_compressed
                with replacing(self.path(kind, name)) as file:
                    save(file, allow_pickle=False, **arrays)
        # Keep the arrays in memory too, so that `load` finds them at once. Files written inside
        # `atomic_writes` appear on disk only when that block ends.
        self._unsaved |= files

    def _on_disk(self, kind: Kind, name: str) -> Arrays:
        """A saved file's arrays. Empty if it is missing, or does not match the hash in its name."""
        arrays = read_arrays(self.path(kind, name))
        try:
            if kind == "axes":
                found = axis_fingerprint(self.mean_face(str(arrays["mean_face"])), arrays["axis"])
            elif kind == "faces":
                found = StoredFaces.of_arrays(arrays).fingerprint
            else:
                found = fingerprint_of_arrays(arrays)
        except KeyError, InputError:
            return {}
        return arrays if found == name else {}

    def _build_paths(self) -> list[Path]:
        """The JSON files that list what each run of `stimuli` made, newest first.

        They are ordered by the numbers in their names, and not by date, as a clock may be set back.
        Ties go by name, so that every computer finds the same order.
        """
        paths = [p for p in self.folder.glob("builds/*.json") if _BUILD_NAME.fullmatch(p.name)]
        return sorted(paths, key=lambda path: (build_number(path), path.name), reverse=True)

    @cached_property
    def _provenance_view(self) -> dict[str, Any]:
        try:
            stored = dict(json.loads((self.folder / PROVENANCE_FILE).read_bytes()))
        except FileNotFoundError, ValueError, TypeError:
            return {}
        _refuse_newer(stored.get("format"), self.folder)
        return stored

    @cached_property
    def _migrated(self) -> tuple[Files, BuildRecord | None]:
        stored = self._provenance_view
        try:
            return migrated_set(self.folder, stored)
        except ValueError, KeyError, TypeError:
            return {}, None


def are_same_images(first: Collection[Floats], second: Collection[Floats]) -> bool:
    return all(abs(a - b).max() < _SAME_PIXEL for a, b in zip(first, second, strict=True))


def are_same_axis(first: Floats, second: Floats) -> bool:
    return bool(np.vdot(first, second) > _SAME_AXIS)


def build_number(path: Path) -> int:
    return int(path.name.partition("_")[0])


def _read_build(path: Path) -> BuildRecord | None:
    try:
        stored = json.loads(path.read_bytes())
        _refuse_newer(stored["provenance"]["format"], path)
        return BuildRecord.model_validate(stored)
    except InputError:
        raise
    except ValueError, KeyError, TypeError:
        warn(f"{path} is damaged, so that build is not used. Restore it, or delete it.")
        return None


def _refuse_newer(stored_format: object, path: Path) -> None:
    if isinstance(stored_format, int) and stored_format > FORMAT:
        raise InputError(f"{path} is from a newer decision-images. Upgrade to read it.")
