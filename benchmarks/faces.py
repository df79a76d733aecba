"""Alignment, accuracy, time and memory of the face sources. About seven minutes.

Run it from the repository's root. The London Set is read from ../shared/faces/london.
Any folders named as arguments are searched for further portraits to try the eye detector on.
"""

import csv
import io
import shutil
import sys
import time
import tracemalloc
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps
from scipy import ndimage, stats
from scipy.special import expit
from sklearn.base import BaseEstimator
from sklearn.datasets import load_sample_image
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
from stimuli.faces.photographs import read_colour, read_face, read_picture, read_template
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


@dataclass(frozen=True)
class Snapshot:
    """How a studio photograph is spoilt, to resemble an everyday one."""

    stops_under: float = 0
    backdrop: Literal["studio", "white", "scene"] = "studio"
    side_stops: float = 0
    """How much less light one cheek has than the other."""
    width_px: int = 338
    noise_levels: float = 0
    jpeg_quality: int = 90
    tilt_deg: float = 0


TUNING_SNAPSHOTS = {
    "Studio": Snapshot(),
    "Backlit": Snapshot(stops_under=3, backdrop="white", noise_levels=2),
    "Lit from one side": Snapshot(stops_under=1, side_stops=3, noise_levels=2),
    "Small and dim": Snapshot(2, "white", width_px=170, noise_levels=3, jpeg_quality=60),
}
HELD_OUT_SNAPSHOTS = {
    "Strongly backlit, tilted": Snapshot(4, "white", noise_levels=1.5, tilt_deg=8),
    "Outdoors, lit from one side": Snapshot(2, "scene", -2, 280, 3, 75, -6),
    "Dark and noisy": Snapshot(stops_under=3, noise_levels=6, jpeg_quality=75),
    "Small, compressed, tilted": Snapshot(1.5, "scene", 1, 200, 2, 35, 12),
}


@dataclass(frozen=True)
class Portrait:
    """A London photograph, shrunk, with its pupils as x + iy in fractions of its width."""

    grey: Floats
    is_backdrop: Floats
    pupils: NDArray[np.complex128]
    skin_lightness: float
    """CIE L* of the cheeks."""


def read_portrait(path: Path) -> Portrait:
    colour = np.asarray(read_colour(path).resize((338, 338)), dtype=float) / 255
    grey, template = colour @ (0.299, 0.587, 0.114), read_template(path)
    assert template is not None
    pupils = template[:2] @ (1, 1j) / 1350
    # The backdrop is the light, colourless region that lies on either side of the head.
    regions, _ = ndimage.label((grey > 0.55) & (np.ptp(colour, axis=2) < 0.07))
    is_backdrop = ndimage.gaussian_filter(1.0 * np.isin(regions, regions[100, [30, -30]]), 0.7)
    cheeks = 338 * (pupils + 0.55j * (pupils[1] - pupils[0]))
    skin = ndimage.uniform_filter(grey, 11)[cheeks.imag.astype(int), cheeks.real.astype(int)]
    return Portrait(grey, is_backdrop, pupils, 116 * np.mean(skin**2.2) ** (1 / 3) - 16)


def take_snapshot(
    portrait: Portrait, how: Snapshot, rng: np.random.Generator
) -> tuple[Image.Image, NDArray[np.complex128]]:
    """The spoilt picture, and x + iy of its true pupils."""
    left, right = portrait.pupils.real
    across = (np.linspace(0, 1, len(portrait.grey)) - (left + right) / 2) / (right - left)
    shade_stops = abs(how.side_stops) * expit(4 * np.sign(how.side_stops) * across)
    grey = portrait.grey * 2 ** (-(how.stops_under + shade_stops) / 2.2)
    if how.backdrop != "studio":
        scene = Image.fromarray(load_sample_image("china.jpg")).convert("L").resize(grey.shape)
        backdrop = 1 if how.backdrop == "white" else np.asarray(scene) / 255
        grey += portrait.is_backdrop * (backdrop - grey)
    picture = Image.fromarray(np.float32(255 * grey))
    picture = picture.rotate(how.tilt_deg, Image.Resampling.BICUBIC, fillcolor=128)
    levels = np.asarray(picture.resize((how.width_px,) * 2))
    levels = np.clip(rng.normal(levels, how.noise_levels), 0, 255).round().astype(np.uint8)
    jpeg = io.BytesIO()
    Image.fromarray(levels).save(jpeg, "JPEG", quality=how.jpeg_quality)
    turned = (portrait.pupils - (0.5 + 0.5j)) * np.exp(-1j * np.radians(how.tilt_deg))
    return Image.open(jpeg).convert("F"), how.width_px * (turned + 0.5 + 0.5j)


def faceless_pictures(count: int, rng: np.random.Generator) -> Iterator[Image.Image]:
    """In turn, a crop of each of scikit-learn's two sample photographs, and smooth noise."""
    scenes = [load_sample_image(name).mean(axis=2) for name in ("china.jpg", "flower.jpg")]
    for i in range(count):
        if i % 3 == 2:
            levels = ndimage.gaussian_filter(rng.normal(size=(240, 240)), rng.uniform(2, 10))
        else:
            side = rng.integers(120, 400)
            top, left = rng.integers(np.subtract(scenes[i % 3].shape, side))
            levels = scenes[i % 3][top : top + side, left : left + side]
        yield Image.fromarray(np.float32(levels))


def pupil_error(picture: Image.Image, pupils: NDArray[np.complex128]) -> float:
    """The worse eye's error as a share of the pupil distance, or NaN if the picture is refused."""
    try:
        return abs(detect_pupils(picture) @ (1, 1j) - pupils).max() / abs(pupils[1] - pupils[0])
    except Unusable:
        return np.nan


def permutation_p(trait: Floats, counts: Ints) -> str:
    """Two-sided p of the correlation between a trait and a count, each with one value per face."""
    if np.ptp(counts) == 0:
        return "1"
    method = stats.PermutationMethod(n_resamples=19_999, rng=np.random.default_rng(0))
    return f"{stats.pearsonr(trait, counts, method=method).pvalue:.2g}"


def report_detector_bias() -> None:
    """Refusals and wrong placements in everyday conditions, by ethnicity and skin lightness."""
    paths = sorted(LONDON.glob("*.jpg"))
    with (LONDON / "london_info.csv").open(encoding="utf-8") as table:
        ethnicities = {face["face_id"]: face["face_eth"] for face in csv.DictReader(table)}
    ethnicity = np.array([ethnicities[path.name[:3]] for path in paths])
    portraits = [read_portrait(path) for path in paths]
    lightness = np.array([portrait.skin_lightness for portrait in portraits])
    black, white = ethnicity == "black", ethnicity == "white"
    groups = {"Black": black, "White": white, "Other": ~(black | white)}
    groups |= {"L* < 50": lightness < 50, "L* 50 to 70": (lightness >= 50) & (lightness < 70)}
    groups |= {"L* ≥ 70": lightness >= 70}

    def found_and_wrong(name: str, errors: Floats) -> None:
        parts = (errors[..., group] for group in groups.values())
        row(name, *(f"{np.isfinite(x).sum()}/{x.size} ({(x > 0.1).sum()})" for x in parts))

    for title, snapshots in (("Tuning", TUNING_SNAPSHOTS), ("Held out", HELD_OUT_SNAPSHOTS)):
        header(f"{title}: found (of which wrongly)", *groups)
        errors = np.empty((len(snapshots), len(portraits)))
        for (name, how), condition_errors in zip(snapshots.items(), errors, strict=True):
            for i, portrait in enumerate(portraits):
                snapshot = take_snapshot(portrait, how, np.random.default_rng(i))
                condition_errors[i] = pupil_error(*snapshot)
            found_and_wrong(name, condition_errors)
        found_and_wrong("All", errors)
        header(title, "p, black against white", "p, skin lightness")
        for name, failed in (("Refused", np.isnan(errors)), ("Placed wrongly", errors > 0.1)):
            counts = failed.sum(axis=0)  # the pictures of one face are not independent
            by_ethnicity = permutation_p(1.0 * black[black | white], counts[black | white])
            row(name, by_ethnicity, permutation_p(lightness, counts))


def report_faceless(count: int = 300) -> None:
    accepted = 0
    for picture in faceless_pictures(count, np.random.default_rng(0)):
        with suppress(Unusable):
            detect_pupils(picture)
            accepted += 1
    header("Pictures with no face", "Accepted")
    row(count, accepted)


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
    report_faceless()
    report_portraits([Path(argument) for argument in sys.argv[1:]])
    if LONDON.is_dir():
        report_copies(loaded["London, .tem"], scratch)
        report_detector()
        report_detector_bias()
    else:
        print("\nThe London Set is absent from ../shared, so its rows are left out.")


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        main(Path(temporary))
