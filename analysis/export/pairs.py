"""Face-like pairs as picture files, for reverse correlation in an online study."""

from pathlib import Path

import numpy as np
import pandas as pd

from analysis.export.pictures import as_picture, fidelity_of, require_empty_folder, write_png
from analysis.reverse_correlation.noise import MAX_PAIRS, PAIRS_FILE
from experiment.tasks.search.model import Prior
from experiment.tasks.search.space import STEPS, search_space
from lab_common.arrays import Floats
from lab_common.errors import InputError
from lab_common.files import atomic_writes
from lab_common.notices import track, working
from lab_common.tables import write_table
from stimuli.store.contents import StoredFaces
from stimuli.store.store import Store

_FACES_PER_COMPOSITE = 4


def export_pairs(store: Store, folder: Path, pairs: int, seed: int) -> pd.DataFrame:
    """Write pairs of pictures, and return the table that lists them.

    Each pair is the mean face plus and minus a random image. That image is drawn from the range of
    templates that the search thinks plausible (its prior), and is made as strong as it can be
    without any pixel going beyond black or white.
    """
    if not 1 <= pairs <= MAX_PAIRS:
        raise InputError(f"Export from 1 to {MAX_PAIRS:,} pairs.")
    require_empty_folder(folder)
    with working("Finding the faces' components"):
        build = store.current
        faces, mean_face = store.faces(build.faces), store.mean_face(build.mean_face)
        space = search_space(_composites(faces, mean_face), mean_face, ())
    prior = Prior.of(space)
    rng = np.random.default_rng(seed)
    rows = []
    with atomic_writes():
        for number in track(range(1, pairs + 1), "Writing the pairs"):
            draw = rng.normal(0, prior.sds) @ prior.parts
            coordinates = space.within_range(space.longest(draw, STEPS))
            original, inverse = map(as_picture, space.pair(coordinates))
            names = f"pair_{number:05d}_ori.png", f"pair_{number:05d}_inv.png"
            write_png(original, folder / names[0])
            write_png(inverse, folder / names[1])
            fidelity = fidelity_of(inverse, original, space.difference(coordinates))
            rows.append((number, *names, fidelity))
        table = pd.DataFrame(rows, columns=["stimulus", "original", "inverse", "fidelity"])
        write_table(table, folder / PAIRS_FILE)
    return table


def _composites(faces: StoredFaces, mean_face: Floats) -> Floats:
    """Averages of a few faces each, exaggerated so that they vary as much as single faces do.

    The pairs are made from these averages, because the pairs go online. If they were mixtures of
    the faces themselves, anyone could work out every face exactly from a few hundred pairs. This
    way, they can work out only the averages.
    """
    # The seed is fixed, so that every export averages the same faces. From differently grouped
    # averages, someone could work out single faces.
    shuffled = np.random.default_rng(0).permutation(len(faces.ids))
    by_class = shuffled[np.argsort(faces.labels[shuffled], kind="stable")]
    groups = np.array_split(by_class, len(by_class) // _FACES_PER_COMPOSITE)
    averages = np.array([faces.images[group].mean(axis=0) for group in groups])
    return mean_face + (averages - mean_face) * np.sqrt(_FACES_PER_COMPOSITE)
