import shutil

import numpy as np
import pytest
from PIL import Image
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import LeaveOneOut, cross_val_score
from sklearn.svm import SVC

from stimuli.faces.eyes import detect_pupils
from stimuli.faces.face_set import BACKGROUND, Unusable
from stimuli.faces.photographs import read_picture, read_template
from stimuli.faces.prepare import OVAL
from stimuli.faces.settings import FaceSettings
from stimuli.faces.sources import load_faces
from stimuli.faces.synthetic import synthetic_faces


def pixels(faces):
    return faces.images.reshape(len(faces.ids), -1) - BACKGROUND


def svm_accuracy(faces):
    data = pixels(faces)
    svm = SVC(kernel="precomputed", C=1e6)
    return cross_val_score(svm, data @ data.T, faces.labels, cv=LeaveOneOut()).mean()


@pytest.mark.parametrize("source", ["synthetic", "london"])
def test_faces_are_upright_and_leave_the_mean_luminance_alone(request, source):
    faces = request.getfixturevalue(source)
    assert faces.images.dtype == np.float32
    assert abs(faces.images.mean(axis=(1, 2), dtype=float) - 0.5).max() < 1e-8
    assert 0 <= faces.images.min() < faces.images.max() <= 1
    assert (faces.images[:, [0, -1]] == 0.5).all() and (faces.images[:, :, [0, -1]] == 0.5).all()
    assert abs(faces.landmarks[:, :2] - [[96, 108], [160, 108]]).max() < 1e-9
    mean_face = faces.images.mean(axis=0)
    mouth_y = faces.landmarks[:, 96, 1].mean()
    assert 165 + mean_face[165:195, 128].argmin() == pytest.approx(mouth_y, abs=3)
    assert mean_face[109, [96, 160]].max() < 0.3
    inside = faces.images[:, OVAL > 0.5]
    assert np.mean(inside.std(axis=1) / inside.mean(axis=1)) > 0.3
    assert faces.images.min() > 0.02  # a black of 1 cd/m² under a background of 50 shows 0.01


def test_london_as_its_authors_describe_it(london):
    assert [(london.labels == label).sum() for label in (-1, 1)] == [49, 53]
    assert np.isnan(london.attributes["age"]).sum() == 2
    assert not london.left_out
    assert svm_accuracy(london) >= 0.93


def test_london_without_landmarks(london, shared, tmp_path):
    for path in (shared / "faces/london").glob("*.jpg"):
        shutil.copyfile(path, tmp_path / path.name)
    table = shared / "faces/london/london_info.csv"
    faces = load_faces(FaceSettings(faces=".", labels=str(table)), tmp_path)
    assert len(faces.ids) >= 100
    assert svm_accuracy(faces) >= svm_accuracy(london) - 0.03


@pytest.mark.parametrize(
    ("name", "turn_deg"), [("001", 0), ("005", 20), ("042", -25), ("136", 180), ("099", 90)]
)
def test_the_detector_finds_the_pupils_that_the_authors_marked(shared, name, turn_deg):
    path = shared / f"faces/london/{name}_03.jpg"
    grey, marked = read_picture(path, down_to_px=675).grey, read_template(path)[:2] / 2 @ (1, 1j)
    middle = complex(*grey.size) / 2
    marked = middle + (marked - middle) * np.exp(-1j * np.radians(turn_deg))
    found = detect_pupils(grey.rotate(turn_deg, Image.Resampling.BICUBIC)) @ (1, 1j)
    assert abs(found - marked).max() < 0.045 * abs(marked[1] - marked[0])
    with pytest.raises(Unusable, match="more than one face"):
        detect_pupils(Image.fromarray(np.hstack([grey, grey])))


def test_synthetic_faces_are_seeded_and_balanced(synthetic):
    assert len(set(synthetic.ids)) == 200 and synthetic.labels.sum() == 0
    assert (synthetic_faces(4).images == synthetic.images[:4]).all()
    assert (synthetic_faces(4, seed=1).images != synthetic.images[:4]).any(axis=(1, 2)).all()


def test_synthetic_classes_overlap(synthetic):
    assert 0.85 <= svm_accuracy(synthetic) <= 0.97


def test_synthetic_age_shows_in_the_pixels(synthetic):
    data, age = pixels(synthetic), synthetic.attributes["age"]
    assert RidgeCV().fit(data[:150], age[:150]).score(data[150:], age[150:]) > 0.7
