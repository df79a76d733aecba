"""Erasing a person from the stimulus_set folder. Nothing else ever removes a file from it."""

import io
from collections.abc import Collection

import pandas as pd

from lab_common.files import atomic_writes, leftovers, remove
from lab_common.tables import table_text
from stimuli.store.contents import Axis, BuildRecord
from stimuli.store.migration import ANSWERS_FILE
from stimuli.store.store import Store, build_number
from stimuli.store.views import write_views


def erase_person(
    store: Store, ids: Collection[str], seed: int | None, seen_by_others: Collection[str]
) -> set[Axis]:
    """Delete a person's ID, and each axis learnt from their answers that nobody else has seen.

    `ids` and the random `seed` identify the person. `seen_by_others` holds the hashes of the images
    that other subjects were shown. Returns the group's axes that have to stay because others saw
    them.
    """
    store.upgrade()
    builds = dict(store.build_files())
    known_as = {path: build.id_of(ids, seed) for path, build in builds.items()}
    shaped = []
    independent = set()
    for path, build in builds.items():
        for axis, name in build.axes.items():
            added = build.provenance.added.get(axis.key)
            if axis.dataset == "true" or (added and not added.learnt_from):
                # This axis was not learnt from anyone's answers, so it is kept. That holds even if
                # the person always answered correctly, and so has an identical axis that shares its
                # file.
                independent.add(name)
            elif axis.subject == known_as[path] or known_as[path] in build.group:
                shaped.append((axis, name, axis.subject == known_as[path]))
    to_delete = {name for _, name, _ in shaped} - independent - set(seen_by_others)

    erased = {path: _without(build, known_as[path], to_delete) for path, build in builds.items()}
    kept = {name for build in erased.values() for name in build.fingerprints.values()}
    kept.update(seen_by_others)
    remove(*leftovers(store.folder))
    with atomic_writes():
        for path, build in erased.items():
            if build != builds[path]:
                store.save_build(build, build_number(path))
        # Delete every axis file that is no longer needed. That includes files left by an
        # interrupted run of `stimuli`, as any of them may be the person's.
        axes = store.folder.glob("axes/*.npz")
        remove(*(path for path in axes if path.stem not in kept))
        remove(store.folder / ANSWERS_FILE, store.folder / "other_axes.npz")
        remove(*(path for path in builds if erased[path] != builds[path]))
    if erased:
        write_views(store, store.current)
    return {
        axis for axis, name, is_own in shaped if name not in to_delete | independent and not is_own
    }


def _without(build: BuildRecord, person: str | None, to_delete: Collection[str]) -> BuildRecord:
    """Copy a stimulus set's record, without this person, their own axes or those in `to_delete`."""
    axes = {
        a: name for a, name in build.axes.items() if name not in to_delete and a.subject != person
    }
    tables = build.tables
    if person in build.group:
        tables = {name: _of_true_dataset(text) for name, text in tables.items()}
    changes = {
        "fingerprints": {axis.key: name for axis, name in axes.items()},
        "seeds": {name: seed for name, seed in build.seeds.items() if name != person},
        "group": tuple(name for name in build.group if name != person),
        "tables": tables,
    }
    return build.model_copy(update=changes)


def _of_true_dataset(text: str) -> str:
    """The text of a CSV table, without the rows and columns that came from subjects' answers."""
    table = pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False)
    if "dataset" in table:
        table = table[table.dataset == "true"]
    return table_text(table.filter(regex="^(?!subject_)"))
