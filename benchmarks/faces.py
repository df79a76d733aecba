"""Alignment, accuracy, time and memory of the face sources. About three minutes.

Run it from the repository's root. The London Set is read from ../shared/faces/london.
Any folders named as arguments are searched for further portraits to try the eye detector on.
"""

import io
import shutil
import sys
import time
import tracemalloc
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image, ImageOps
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import LeaveOneOut, RepeatedStratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from experiment.study.conditions import Condition
from experiment.tasks.discrimination.images import ConditionImages
from lab_common.arrays import Floats, Ints
from stimuli.build import Training, build_stimuli
from stimuli.faces.eyes import detect_pupils
from stimuli.faces.face_set import BACKGROUND, FaceSet, Unusable
from stimuli.faces.groups import near_copies
from stimuli.faces.matching import IMAGE_SUFFIXES
from stimuli.faces.photographs import read_face, read_picture, read_template
from stimuli.faces.prepare import OVAL, PUPIL_DISTANCE_PX, align_points
from stimuli.faces.settings import FaceSettings
from stimuli.faces.sheet import draw_faces
from stimuli.faces.sources import load_faces
from stimuli.faces.synthetic import synthetic_faces
from stimuli.lecture.hyperbf import HyperBF
from stimuli.lecture.hyperbf_features import geometric_features
from stimuli.settings import StimulusSettings

LONDON = Path(__file__).parents[2] / "shared/faces/london"


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*names: str) -> None:
    print()
    row(*names)
    row(*["---"] * len(names))


def load(folder: Path, **settings: str) -> FaceSet:
    with redirect_stdout(io.StringIO()):
        return load_faces(FaceSettings.model_validate({"faces": ".", **settings}), folder)


def accuracies(learner: BaseEstimator, data: Floats, labels: Ints) -> list[str]:
    schemes = LeaveOneOut(), RepeatedStratifiedKFold(n_splits=10, n_repeats=10, random_state=0)
    return [f"{cross_val_score(learner, data, labels, cv=cv).mean():.3f}" for cv in schemes]


def report_accuracy(sets: dict[str, FaceSet]) -> None:
    header("Faces", "Used", "Classifier", "Leave-one-out", "10 × 10-fold")
    for name, faces in sets.items():
        pixels = faces.images.reshape(len(faces.ids), -1) - BACKGROUND
        learners = {"SVM": (SVC(kernel="precomputed", C=1e6), pixels @ pixels.T)}
        if faces.landmarks is not None:
            features = geometric_features(faces.landmarks)
            logistic = make_pipeline(StandardScaler(), LogisticRegression())
            learners |= {"HyperBF": (HyperBF(), features), "Logistic": (logistic, features)}
        for title, (learner, data) in learners.items():
            row(name, len(faces.ids), title, *accuracies(learner, data, faces.labels))


def report_detector() -> None:
    header("Turned by", "Detected, of 102", "Median error", "Largest error")
    for angle_deg in (0, 20, -20, 35, 90, 180):
        errors = []
        for path in sorted(LONDON.glob("*.jpg")):
            picture, template = read_picture(path, down_to_px=600), read_template(path)
            assert template is not None
            middle = complex(*picture.grey.size) / 2
            turn = np.exp(-1j * np.radians(angle_deg))
            turned = middle + (template[:2] @ (1, 1j) / picture.shrunk_by - middle) * turn
            marked = np.column_stack([turned.real, turned.imag])
            grey = picture.grey.rotate(angle_deg, Image.Resampling.BICUBIC, fillcolor=230)
            with suppress(Unusable):
                miss = align_points(detect_pupils(grey), marked) - align_points(marked, marked)
                errors.append(np.linalg.norm(miss, axis=1).max() / PUPIL_DISTANCE_PX)
        figures = (f"{summary(errors):.1%}" if errors else "" for summary in (np.median, max))
        row(f"{angle_deg}°", len(errors), *figures)


def report_portraits(folders: list[Path]) -> None:
    header("Folder", "Portraits", "Eyes found")
    for folder in folders:
        paths = [path for path in folder.rglob("*") if path.suffix in IMAGE_SUFFIXES]
        found = 0
        for path in paths:
            with suppress(Unusable):
                detect_pupils(read_picture(path, down_to_px=600).grey)
                found += 1
        row(folder.name, len(paths), found)


def report_contrast(sets: dict[str, FaceSet]) -> None:
    header("Faces", "RMS contrast", "Darkest pixel", "Darkest at λ = 2.5", "First clip at λ")
    for name, faces in sets.items():
        inside = faces.images[:, OVAL > 0.5]
        stimuli = build_stimuli(Training(faces), StimulusSettings()).stimulus_set
        axes = stimuli.decision_images.values()
        darkest = min((stimuli.mean_face - 2.5 * abs(axis)).min() for axis in axes)
        figures = np.mean(inside.std(axis=1) / inside.mean(axis=1)), faces.images.min(), darkest
        images = (ConditionImages(Condition("svm"), stimuli.mean_face, axis) for axis in axes)
        limit = min(each.max_level() for each in images)
        row(name, *(f"{x:.2f}" for x in figures), f"{limit:.1f}")


def report_copies(london: FaceSet, scratch: Path) -> None:
    """Each photograph, cropped, shrunk, recompressed and aligned afresh, beside its original."""
    copies = []
    for path in sorted(LONDON.glob("*.jpg")):
        with Image.open(path) as photograph:
            ImageOps.crop(photograph, 100).resize((450, 450)).save(scratch / "copy.jpg", quality=30)
        copies.append(read_face(scratch / "copy.jpg", None, by_eyes=True).image)
    pairs = near_copies(np.concatenate([london.images, copies]))
    right = sum(second - first == len(copies) for first, second in pairs)
    header("Copies", "Recognised", "False pairs")
    row(len(copies), right, len(pairs) - right)


def timed(name: str, make: Callable[[], FaceSet | None]) -> FaceSet | None:
    wall, cpu = time.perf_counter(), time.process_time()
    faces = make()
    row(name, f"{time.perf_counter() - wall:.1f}", f"{time.process_time() - cpu:.1f}")
    return faces


def report_scale(scratch: Path) -> None:
    faces = timed("Draw 2,000 synthetic faces", partial(synthetic_faces, 2000))
    assert faces
    timed("Contact sheet of 2,000", partial(draw_faces, faces, scratch / "sheet"))
    folder = scratch / "large"
    folder.mkdir()
    rows = ["id,label,left_eye_x,left_eye_y,right_eye_x,right_eye_y"]
    for name, image, label in zip(faces.ids, faces.images, faces.labels, strict=True):
        Image.fromarray(np.uint8(255 * image)).save(folder / f"{name}.jpg", quality=95)
        rows.append(f"{name},{label},96,108,160,108")
    (folder / "labels.csv").write_text("\n".join(rows))
    timed("Read 2,000 JPEGs of 256², aligned already", partial(load, folder, alignment="none"))
    timed("Read and align the same 2,000", partial(load, folder))
    tracemalloc.start()
    size = load(folder).images.nbytes
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    header("Data matrix of 2,000 faces", "Peak of NumPy and Python while aligning them", "Ratio")
    row(f"{size / 1e6:.0f} MB", f"{peak / 1e6:.0f} MB", f"{peak / size:.2f}")


def main(scratch: Path) -> None:
    header("Step", "Wall (s)", "CPU (s)")
    sets = {"Synthetic": timed("Draw 200 synthetic faces", synthetic_faces)}
    if LONDON.is_dir():
        (scratch / "bare").mkdir()
        for path in (*LONDON.glob("*.jpg"), *LONDON.glob("*.csv")):
            shutil.copyfile(path, scratch / "bare" / path.name)
        for name, folder in (("London, .tem", LONDON), ("London, detector", scratch / "bare")):
            sets[name] = timed(f"{name}: 102 JPEGs of 1350²", partial(load, folder))
    report_scale(scratch)
    loaded = {name: faces for name, faces in sets.items() if faces}
    report_accuracy(loaded)
    report_contrast(loaded)
    report_portraits([Path(argument) for argument in sys.argv[1:]])
    if LONDON.is_dir():
        report_copies(loaded["London, .tem"], scratch)
        report_detector()
    else:
        print("\nThe London Set is absent from ../shared, so its rows are left out.")


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        main(Path(temporary))
