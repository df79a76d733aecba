"""Time and peak memory for 200 and 1,000 faces, beside scikit-learn's PCA in the same folds.

    python benchmarks/classifiers_scale.py [FACES ...]

Takes about four minutes, most of it in scikit-learn's PCA. The memory figures need Linux.
"""

import pickle
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.decomposition import PCA

from stimuli.build import Training, build_stimuli
from stimuli.faces.synthetic import synthetic_faces
from stimuli.figures.results import write_results
from stimuli.learners.registry import LEARNERS
from stimuli.learners.validation import assign_folds
from stimuli.names import PAPER_CLASSIFIERS
from stimuli.settings import StimulusSettings

SETTINGS = StimulusSettings()


def ours(faces, folder):
    return [
        result.cv_accuracy for result in build_stimuli(Training(faces), SETTINGS).results.values()
    ]


def ours_with_figures(faces, folder):
    build = build_stimuli(Training(faces), SETTINGS)
    write_results(build, folder)
    return [result.cv_accuracy for result in build.results.values()]


def plain(faces, folder):
    """One PCA per fold and one of all faces, each shared by the same four classifiers."""
    pixels, labels = faces.images.reshape(len(faces.ids), -1), faces.labels
    right = np.zeros(len(PAPER_CLASSIFIERS))
    for held_out in [*assign_folds(labels, SETTINGS.folds), np.zeros(len(labels), dtype=bool)]:
        pca = PCA(np.sum(~held_out) - 1, svd_solver="full", copy=False)
        codes = pca.fit_transform(pixels[~held_out]).astype(float)
        radius = np.sqrt(np.sum(codes**2) / len(codes))
        models = [
            LEARNERS[name](SETTINGS).fit(codes / radius, labels[~held_out])
            for name in PAPER_CLASSIFIERS
        ]
        if held_out.any():
            unseen = pca.transform(pixels[held_out]) / radius
            right += [np.sum(model.predict(unseen) == labels[held_out]) for model in models]
        else:
            np.array([model.coef_ for model in models], dtype=np.float32) @ pca.components_
    return right / len(labels)


def store_faces(count, folder):
    with (folder / "faces").open("wb") as file:
        pickle.dump(synthetic_faces(count, 0), file, protocol=5)


def measure(method, folder):
    with (folder / "faces").open("rb") as file:
        faces = pickle.load(file)
    wall, cpu = time.perf_counter(), time.process_time()
    accuracies = method(faces, folder)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
    memory = f"{faces.images.nbytes / 1e6:.0f} | {peak_mb:.0f}"
    return f"{wall:.1f} | {cpu:.1f} | {memory} | {', '.join(f'{a:.3f}' for a in accuracies)}"


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


if __name__ == "__main__":
    methods = {"ours": ours, "ours, with figures": ours_with_figures, "scikit-learn PCA": plain}
    print("| Faces | Method | Wall (s) | CPU (s) | Data (MB) | Peak (MB) | SVM, RVM, Prot, FLD |")
    print("|---" * 7 + "|")
    for count in map(int, sys.argv[1:] or (200, 1000)):
        with TemporaryDirectory() as scratch:
            in_new_process(store_faces, count, Path(scratch))
            for name, method in methods.items():
                row = in_new_process(measure, method, Path(scratch))
                print(f"| {count} | {name} | {row} |", flush=True)
