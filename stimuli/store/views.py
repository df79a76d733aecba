"""The current build as a few plain files, for users' own scripts. The product never reads them."""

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
        # The provenance goes first. Otherwise a crash could leave the new files beside a provenance
        # of an older format.
        store.write_provenance(build)
        for name, arrays in views.items():
            with replacing(store.folder / name) as file:
                np.savez(file, allow_pickle=False, **arrays)
        for name in "classifiers.csv", "distances.csv":
            write_text(store.folder / name, build.tables.get(name, ""))
