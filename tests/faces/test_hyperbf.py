import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.optimize import approx_fprime
from sklearn.model_selection import StratifiedKFold, cross_val_score

from stimuli.lecture.hyperbf import HyperBF, cost
from stimuli.lecture.hyperbf_features import FEATURE_NAMES, geometric_features
from stimuli.lecture.hyperbf_figure import draw_hyperbf

FOLDS = StratifiedKFold(10, shuffle=True, random_state=0)


@given(st.floats(-3, 3), st.floats(0.1, 10), st.floats(-500, 500))
def test_features_ignore_pose_and_size(angle, scale, shift):
    points = np.random.default_rng(0).normal(size=(3, 189, 2))
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    moved = scale * points @ turn + shift
    assert geometric_features(moved) == pytest.approx(geometric_features(points))


def test_features_have_human_proportions(london, synthetic):
    real, drawn = (geometric_features(faces.landmarks).mean(0) for faces in (london, synthetic))
    in_mm = dict(zip(FEATURE_NAMES, 63 * real, strict=True))  # an adult's pupil distance
    assert 30 < in_mm["nose width"] < 42 and 45 < in_mm["mouth width"] < 58
    assert drawn == pytest.approx(real, rel=0.35)


@given(st.integers(0, 1000))
def test_the_gradient_matches_finite_differences(seed):
    rng = np.random.default_rng(seed)
    data = rng.normal(size=(12, 3)), rng.choice([-1, 1], 12), rng.normal(size=(4, 3))
    packed = np.concatenate([rng.random(3), rng.normal(size=17)])
    numerical = approx_fprime(packed, lambda p: cost(p, *data)[0], 1e-7)
    assert cost(packed, *data)[1] == pytest.approx(numerical, abs=1e-4)


def test_xor_is_learnt_and_noise_gets_little_weight():
    features = np.random.default_rng(0).uniform(-1, 1, (400, 3)) * (1, 0.001, 1000)
    labels = np.where(features[:, 0] * features[:, 1] > 0, 1, -1)
    network = HyperBF().fit(features[:200], labels[:200])
    assert network.score(features[200:], labels[200:]) > 0.9
    assert network.feature_weights_[2] < 0.1 * network.feature_weights_[:2].min()


def test_london_accuracy(london):
    features = geometric_features(london.landmarks)
    assert cross_val_score(HyperBF(), features, london.labels, cv=FOLDS).mean() >= 0.85


def test_noise_among_real_features_gets_little_weight(london):
    features, rng = geometric_features(london.landmarks), np.random.default_rng(0)
    noisy = (np.column_stack([features, rng.normal(size=102)]) for _ in range(10))
    weights = np.mean([HyperBF().fit(f, london.labels).feature_weights_ for f in noisy], axis=0)
    assert weights[-1] < 0.15 * weights.max()


def test_row_order_does_not_matter(synthetic):
    features, labels = geometric_features(synthetic.landmarks), synthetic.labels
    forwards, backwards = (HyperBF().fit(features[::s], labels[::s]) for s in (1, -1))
    expected = forwards.decision_function(features)
    assert backwards.decision_function(features) == pytest.approx(expected, abs=0.05)


def test_a_constant_feature_and_a_class_of_one_are_borne():
    features = np.array([[0.0, 1], [5, 1], [6, 1]])
    scores = HyperBF().fit(features, np.array([-1, 1, 1])).decision_function(features)
    assert scores[0] <= scores[1:].min()


def test_the_figure_is_written(synthetic, tmp_path):
    network = HyperBF().fit(geometric_features(synthetic.landmarks), synthetic.labels)
    draw_hyperbf(synthetic, network, tmp_path / "hyperbf")
    with Image.open(tmp_path / "hyperbf.png") as picture:
        assert picture.size == (1400, 780)
    assert (tmp_path / "hyperbf.pdf").read_bytes().startswith(b"%PDF")
