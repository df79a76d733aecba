"""Copying the current stimulus set to a few files with fixed names, for users' own scripts.

The application itself works from the files that are named by their content.
"""

import numpy as np

from lab_common.files import atomic_writes, replacing, write_text
from stimuli.stimulus_set import stimulus_set_of
from stimuli.store.contents import Arrays, BuildRecord
from stimuli.store.store import Store


def write_views(store: Store, build: BuildRecord) -> None:
    stimuli = stimulus_set_of(store, build)
    views: dict[str, Arrays] = {
        "decision_images.npz": {"mean_face": stimuli.mean_face, **stimuli.decision_images},
        "other_axes.npz": {axis.key: image for axis, image in stimuli.other_axes.items()},
        "faces.npz": store.load("faces", build.faces),
    }
    with atomic_writes():
        # Write provenance.json first, as it states the folder's format. Otherwise a crash could
        # leave new files beside an old provenance.json, and they would be read as the old format.
        store.write_provenance(build)
        for name, arrays in views.items():
            with replacing(store.folder / name) as file:
                np.savez(file, allow_pickle=False, **arrays)
        for name in "classifiers.csv", "distances.csv":
            write_text(store.folder / name, build.tables.get(name, ""))
