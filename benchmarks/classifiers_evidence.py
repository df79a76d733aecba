"""False alarms and power of the tests on decision images, with the London faces in ../shared.

    python benchmarks/classifiers_evidence.py [NULL_RUNS]

Takes about three minutes.
"""

import sys
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from stimuli.evidence.maps import Mapper, coarse, unexplained
from stimuli.evidence.observers import faults
from stimuli.evidence.prediction import predict, stand_in
from stimuli.evidence.statistics import Judged
from stimuli.faces.sources import load_faces
from stimuli.learners.pca import FaceSpace
from stimuli.learners.registry import LEARNERS
from stimuli.learners.validation import Dataset, LearningProblem, cross_validate
from stimuli.settings import StimulusSettings

LONDON = Path(__file__).parents[2] / "shared" / "faces" / "london"
NAMES = ("ridge", "svm", "rvm", "prot", "fld")

if not LONDON.is_dir():
    sys.exit("The London faces are not in ../shared/faces/london.")
threadpool_limits(1)
settings = StimulusSettings(faces=str(LONDON))
faces = load_faces(settings, Path())
persons, rng = np.arange(len(faces.ids)), np.random.default_rng(0)
space, cells = FaceSpace(faces.images, persons), coarse(faces.images)
estimators = {name: LEARNERS[name](settings) for name in NAMES}


def run(ratings):
    """Each learner's map, its difference from ridge's, and whether it beats chance."""
    means = ratings - np.median(ratings)
    labels = np.sign(means).astype(int)
    dataset = replace(Dataset.of_labels(labels), means=means)
    problem = LearningProblem(space, None, estimators, {"subject": dataset}, labels, persons)
    folds, judged = problem.folds(10), Judged.of(means, space, persons)
    mapper, found = Mapper.of(judged, cells), {}
    for (_, name), result in cross_validate(problem, folds).items():
        plane, penalty = result.fit.hyperplane, stand_in(result, judged, space)
        image = space.combine(plane.normal) if plane else 0 * space.mean_face
        if name == "ridge":
            ridge, ridge_penalty = image, penalty
        found[name] = (
            mapper.significant(image, penalty),
            mapper.significant(image - ridge, penalty, ridge_penalty),
            not predict(name, result, judged, space, folds, 0 * labels).score.is_chance,
        )
    return found


alarms, hits = defaultdict(list), defaultdict(list)
for _ in range(int(sys.argv[1]) if len(sys.argv) > 1 else 300):
    for name, (own, difference, predicts) in run(rng.normal(size=len(persons))).items():
        alarms[name].append([own.any(), difference.any(), predicts])

rows, columns = np.mgrid[:256, :256]
for row, column in [(108, 96), (145, 160), (178, 128), (75, 128)] * 5:  # eye, cheek, mouth, brow
    planted = np.exp(-((rows - row) ** 2 + (columns - column) ** 2) / (2 * 8**2))
    evidence = np.tensordot(faces.images, planted)
    ratings = evidence / evidence.std() + rng.normal(0, 0.5, len(persons))
    for name, (own, _, _) in run(ratings).items():
        hits[name].append((own[coarse(planted) > coarse(planted).max() / 2] > 0).any())

print("| Learner | Any region | Any difference from ridge | p ≤ 0.05 | Planted region found |")
print("|---" * 5 + "|")
for name in NAMES:
    shares = " | ".join(f"{share:.1%}" for share in np.mean(alarms[name], axis=0))
    print(f"| {name} | {shares} | {sum(hits[name])} of {len(hits[name])} |")

# Here the judgements follow the true class, and nothing else in the face.
differs, within = [], []
for _ in range(len(alarms["ridge"])):
    means = faces.labels + rng.normal(0, 0.5, len(persons))
    dataset = replace(Dataset.of_labels(faces.labels), means=means)
    problem = LearningProblem(
        space, None, {"ridge": estimators["ridge"]}, {"": dataset}, faces.labels, persons
    )
    folds, judged = problem.folds(2), Judged.of(means, space, persons)
    result = cross_validate(problem, folds)["", "ridge"]
    scores = predict("ridge", result, judged, space, folds, faces.labels).within
    within += [not score.is_chance for score in scores.values()]
    beyond, penalty = unexplained(means, faces.labels), stand_in(result, judged, space)
    image = space.combine(
        judged.ridges.vectors @ (beyond @ judged.ridges.vectors / (judged.ridges.squares + penalty))
    )
    differs.append(Mapper.of(judged, cells, beyond).significant(image, penalty).any())
print(f"\nClass alone: {np.mean(differs):.1%} differ, {np.mean(within):.1%} beat chance within")

print("\n| Faces judged | Guessers left out | 75% correct, left out | 90% correct, left out |")
print("|---" * 4 + "|")
for count in (20, 40, 102):
    accuracies, left_out = np.array([0.5, 0.75, 0.9, 0.9]), []
    for _ in range(500):
        right = rng.random((4, len(persons))) < accuracies[:, None]
        answers = np.where(right, 1.0, -1.0) * faces.labels
        answers[:, rng.permutation(len(persons))[count:]] = np.nan
        left_out.append([bool(why) for why in faults(answers, faces.labels, space, persons)])
    print(f"| {count} | " + " | ".join(f"{s:.1%}" for s in np.mean(left_out, axis=0)[:3]) + " |")
