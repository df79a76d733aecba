"""False alarms and power of the tests on decision images, with the London faces in ../shared.

    python benchmarks/classifiers_evidence.py [NULL_RUNS]

Takes about three minutes.
"""

import sys
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from stimuli.evidence.maps import coarse, significance_map, unexplained
from stimuli.evidence.observers import MAY_HAVE_GUESSED, faults
from stimuli.evidence.prediction import predict_by_ridge
from stimuli.evidence.statistics import ALPHA, MeanJudgements
from stimuli.faces.sources import load_faces
from stimuli.learners.pca import FaceSpace
from stimuli.settings import StimulusSettings

LONDON = Path(__file__).parents[2] / "shared" / "faces" / "london"
RUNS = int(sys.argv[1]) if len(sys.argv) > 1 else 1000

if not LONDON.is_dir():
    sys.exit("The London faces are not in ../shared/faces/london.")
threadpool_limits(1)
faces = load_faces(StimulusSettings(faces=str(LONDON)), Path())
persons, rng = np.arange(len(faces.ids)), np.random.default_rng(0)
space, cells = FaceSpace(faces.images, persons), coarse(faces.images)

alarms = []
for _ in range(RUNS):
    judged = MeanJudgements.of(rng.normal(size=len(persons)), space, persons)
    predicts = predict_by_ridge(judged, 0 * persons).score.p <= ALPHA
    alarms.append([significance_map(judged, cells, judged.means).any(), predicts])
print("Random ratings: {:.1%} show a region, {:.1%} beat chance".format(*np.mean(alarms, axis=0)))

hits, (rows, columns) = [], np.mgrid[:256, :256]
for row, column in [(108, 96), (145, 160), (178, 128), (75, 128)] * 5:  # eye, cheek, mouth, brow
    planted = np.exp(-((rows - row) ** 2 + (columns - column) ** 2) / (2 * 8**2))
    evidence = np.tensordot(faces.images, planted)
    ratings = evidence / evidence.std() + rng.normal(0, 0.5, len(persons))
    found = significance_map(MeanJudgements.of(ratings, space, persons), cells, ratings)
    hits.append((found[coarse(planted) > coarse(planted).max() / 2] > 0).any())
print(f"Planted regions found: {sum(hits)} of {len(hits)}")

# Here the judgements follow the true class, and nothing else in the face.
differs, within = [], []
for _ in range(RUNS):
    judged = MeanJudgements.of(faces.labels + rng.normal(0, 0.5, len(persons)), space, persons)
    within += [s.p <= ALPHA for s in predict_by_ridge(judged, faces.labels).within.values()]
    differs.append(significance_map(judged, cells, unexplained(judged.means, faces.labels)).any())
print(f"Class alone: {np.mean(differs):.1%} differ, {np.mean(within):.1%} beat chance within")

print("\n| Faces judged | Guessers left out | 75% correct | 90% correct | With no own axis |")
print("|---" * 5 + "|")
for count in (20, 40, 102):
    accuracies, reasons = np.array([0.5, 0.75, 0.9, 0.9]), []
    for _ in range(500):
        right = rng.random((4, len(persons))) < accuracies[:, None]
        answers = np.where(right, 1.0, -1.0) * faces.labels
        answers[:, rng.permutation(len(persons))[count:]] = np.nan
        reasons.append(faults(answers, faces.labels, space, persons)[:3])
    left_out = " | ".join(
        f"{s:.1%}" for s in 1 - np.isin(reasons, ["", MAY_HAVE_GUESSED]).mean(axis=0)
    )
    no_axis = ", ".join(f"{s:.1%}" for s in 1 - np.isin(reasons, [""]).mean(axis=0))
    print(f"| {count} | {left_out} | {no_axis} |")
