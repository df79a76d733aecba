"""What people's judgements add to the CPU time and memory of a stimulus set.

    python benchmarks/classifiers_people.py [raters] [subjects]

`raters` takes the London ratings in ../shared, in about a minute. `subjects` takes 2,000 synthetic
faces, in about five. The memory figures need Linux.
"""

import os
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.linear_model import RidgeCV
from threadpoolctl import threadpool_limits

from stimuli.build import Training, build_stimuli
from stimuli.evidence import tables
from stimuli.faces.sources import load_faces
from stimuli.faces.synthetic import synthetic_faces
from stimuli.figures.results import write_results
from stimuli.learners.regression import PENALTIES, Ridge
from stimuli.learners.training_data import SubjectAnswers
from stimuli.learners.validation import cross_validate
from stimuli.settings import StimulusSettings

SHARED = Path(__file__).parents[2] / "shared"
LONDON, RATINGS = SHARED / "faces" / "london", SHARED / "judgements" / "london_faces_ratings.csv"


def cpu_s(function, *arguments):
    start = time.process_time()
    function(*arguments)
    return time.process_time() - start


def command(*options):
    main = [sys.executable, "-c", "from decision_images.cli.app import main; main()"]
    with TemporaryDirectory() as study:
        child = subprocess.Popen(
            [*main, "stimuli", "--study", study, "--faces", LONDON, *options],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        _, child.returncode, used = os.wait4(child.pid, 0)
    assert child.returncode == 0
    return f"{used.ru_utime + used.ru_stime:.1f} s, {used.ru_maxrss / 1024:.0f} MB"


def raters():
    print("stimuli, on the labels:", command())
    print("stimuli, on the ratings:", command("--judgements", RATINGS, "--trait", "attractive"))
    settings = StimulusSettings(faces=str(LONDON), judgements=str(RATINGS), trait="attractive")
    build = build_stimuli(Training(load_faces(settings, Path())), settings)
    pca, responses = build.problem.space.whole, build.group.responses
    codes = pca.codes / pca.radius
    ours = cpu_s(tables.observers, build, "ridge")
    loop = cpu_s(lambda: [RidgeCV(PENALTIES).fit(codes, row).coef_ for row in responses])
    print(f"{len(responses)} raters' images, and their leave-one-out predictions: {ours:.2f} s")
    print(f"The images alone, by RidgeCV on the same codes and penalties: {loop:.1f} s")
    print(tables.predictions(build).round(3).to_string(index=False))
    problem = replace(build.problem, estimators={"ridge": Ridge()})
    dealt = (
        cross_validate(problem, problem.folds(10, seed))["subject", "ridge"] for seed in range(10)
    )
    r2 = [np.corrcoef(result.cv_distances, build.group.ratings)[0, 1] ** 2 for result in dealt]
    print(f"Ridge's r² by 10 folds: {min(r2):.2f} to {max(r2):.2f}, mean {np.mean(r2):.2f}")
    print(tables.observers(build, "ridge")[0][["r_mean", "r_group", "r_own"]].median().round(3))


def subjects():
    faces, rng = synthetic_faces(2000, 0), np.random.default_rng(0)

    def answers():
        said = faces.labels * np.where(rng.random(2000) < 0.1, -1, 1)
        return {face: [label] for face, label in zip(faces.ids, said.tolist(), strict=True)}

    def build_and_draw(given):
        training = Training(faces, SubjectAnswers(given, True) if given else None)
        with TemporaryDirectory() as folder:
            write_results(build_stimuli(training, StimulusSettings()), Path(folder))

    for count in (0, 1, 4):
        given = {f"S{n}": answers() for n in range(count)}
        print(f"{count} subjects, 90% correct: {cpu_s(build_and_draw, given):.1f} s", flush=True)


threadpool_limits(1)
for name in sys.argv[1:] or ("raters", "subjects"):
    {"raters": raters, "subjects": subjects}[name]()
