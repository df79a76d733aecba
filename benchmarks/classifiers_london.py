"""Every learner's cross-validated accuracy on the London faces in ../shared.

    python benchmarks/classifiers_london.py

Takes about a minute and a half.
"""

import sys
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from stimuli.build import Training, build_stimuli
from stimuli.evidence.tables import SPLITS
from stimuli.faces.sources import load_faces
from stimuli.learners.validation import cosine, cross_validate, split_half_cosines
from stimuli.names import figure_name
from stimuli.settings import StimulusSettings

LONDON = Path(__file__).parents[2] / "shared" / "faces" / "london"

if not LONDON.is_dir():
    sys.exit("The London faces are not in ../shared/faces/london.")
threadpool_limits(1)
settings = StimulusSettings(faces=str(LONDON), classifiers=("all",))
faces = load_faces(settings, Path())
build = build_stimuli(Training(faces), settings)
problem, planes = build.problem, build.hyperplanes("true")
others = [cross_validate(problem, problem.folds(10, seed)) for seed in range(1, 6)]
singly = cross_validate(problem, problem.folds(len(faces.ids)))
halves = split_half_cosines(problem, range(SPLITS))

print("\n| Learner | Training | 10-fold | Five other deals | Leave-one-out | Stability | cos SVM |")
print("|---" * 7 + "|")
for key, result in build.results.items():
    dealt = [results[key].cv_accuracy for results in others]
    axis = "– | –"
    if plane := planes.get(key[1]):
        axis = f"{np.mean(halves[key]):.2f} | {cosine(plane, planes['svm'], problem.space):.2f}"
    print(
        f"| {figure_name(key[1])} | {result.training_accuracy:.3f} | {result.cv_accuracy:.3f} "
        f"| {min(dealt):.3f} to {max(dealt):.3f} | {singly[key].cv_accuracy:.3f} | {axis} |"
    )

print("\n| Setting | Learner | 10-fold | Stability | Cosine with Prot |\n" + "|---" * 5 + "|")
for name, setting, values in (
    ("svm", "svm_c", (0.1, 1, 1000)),
    ("fld", "fld_shrinkage", (0, 0.1, 0.5)),
):
    for value in values:
        build = build_stimuli(
            Training(faces), StimulusSettings(classifiers=(name,), **{setting: value})
        )
        stability = np.mean(split_half_cosines(build.problem, range(SPLITS))["true", name])
        to_prot = cosine(build.hyperplanes("true")[name], planes["prot"], problem.space)
        print(
            f"| `{setting} = {value}` | {figure_name(name)} "
            f"| {build.results['true', name].cv_accuracy:.3f} | {stability:.2f} | {to_prot:.2f} |"
        )
