import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.neighbors import NearestCentroid
from sklearn.svm import SVC

from stimuli.learners import rvm
from stimuli.learners.hyperplane import (
    decision_images,
    decision_values,
    generalised_portraits,
    gradient_at_mean,
    learn_hyperplane,
    train,
)
from stimuli.learners.linear import FisherDiscriminant, Prototype, SupportVectorMachine
from stimuli.learners.pca import FaceSpace
from stimuli.learners.registry import LEARNERS
from stimuli.learners.rvm import RelevanceVectorMachine
from stimuli.learners.validation import assign_folds
from stimuli.lecture.synthesis import Attribute, analyse, synthesise
from stimuli.settings import StimulusSettings

LINEAR = ("svm", "rvm", "prot", "fld", "lsq", "ridge")
NON_LINEAR = ("poly", "rbf", "mlp")


def learner(name):
    return LEARNERS[name](StimulusSettings())


def unit(vector):
    return np.ravel(vector) / np.linalg.norm(vector)


def encoded(faces):
    space = FaceSpace(faces.images, np.arange(len(faces.ids)))
    pca = space.pca(np.ones(len(faces.ids), bool))
    return space, pca, pca.codes / pca.radius


@pytest.mark.parametrize("name", LINEAR)
def test_the_image_classifies_pixels_as_w_classifies_codes(faces, name):
    space, pca, codes = encoded(faces)
    model = train(learner(name), codes, faces.labels)
    plane, distances = learn_hyperplane(learner(name), pca, faces.labels, pca.trained)
    image = decision_images({name: plane}, space)[name]
    on_pixels = np.tensordot(faces.images - space.mean_face, image) + plane.offset
    on_codes = (codes @ model.coef_ + model.intercept_) * pca.radius / np.linalg.norm(model.coef_)
    assert_allclose(on_pixels, on_codes, atol=1e-9)
    assert_allclose(distances, on_codes, atol=1e-12)
    assert_allclose(gradient_at_mean(model, 39), model.coef_, atol=1e-8)


@pytest.mark.parametrize("count, flipped", [(40, 0), (100, 0), (100, 0.1), (200, 0.15)])
def test_rvm_keeps_the_same_vectors_as_fastrvm(patterns, count, flipped):
    fastrvm = pytest.importorskip("fastrvm")
    faces = patterns(count, separation=1)
    codes = encoded(faces)[2]
    labels = faces.labels * np.where(np.random.default_rng(1).random(count) < flipped, -1, 1)
    ours = RelevanceVectorMachine().fit(codes, labels)
    theirs = fastrvm.RVC(kernel="linear", fit_intercept=True).fit(codes, labels)
    assert np.flatnonzero(ours.expansion_).tolist() == sorted(theirs.relevance_)
    assert_allclose(ours.decision_function(codes), theirs.decision_function(codes), atol=0.02)


def test_an_rvm_that_works_through_shortlists_ends_where_no_step_gains(patterns, monkeypatch):
    faces = patterns(150, separation=1)
    codes, labels = encoded(faces)[2], faces.labels
    whole = RelevanceVectorMachine().fit(codes, labels)
    monkeypatch.setattr(rvm, "_ALL_AT_ONCE", 0)
    listed = RelevanceVectorMachine().fit(codes, labels)  # may find another of the local optima
    assert np.mean(listed.predict(codes) == whole.predict(codes)) > 0.9
    basis = np.vstack([codes @ codes.T, np.ones(150)])
    basis /= np.linalg.norm(basis, axis=1, keepdims=True)
    weights = rvm.sparse_bayes(basis, labels)
    # At the optimum, no unused function's correlation with the errors exceeds its own noise.
    chance = expit(weights @ basis)
    noise = basis**2 @ (chance * (1 - chance))
    assert ((basis @ ((labels > 0) - chance)) ** 2 <= noise)[weights == 0].all()


@given(seed=st.integers(0, 999), shrinkage=st.floats(0.01, 1), judged=st.sampled_from([30, 40]))
def test_linear_learners_match_scikit_learn(patterns, seed, shrinkage, judged):
    faces = patterns(seed=seed)
    codes, labels = encoded(faces)[2][:judged], faces.labels[:judged]
    svc = SVC(kernel="linear", tol=1e-6).fit(codes, labels)
    svm = SupportVectorMachine(1).fit(codes, labels)
    assert_allclose(svm.decision_function(codes), svc.decision_function(codes), atol=1e-5)
    nearest = NearestCentroid().fit(codes, labels)
    assert (Prototype().fit(codes, labels).predict(codes) == nearest.predict(codes)).all()
    lda = LinearDiscriminantAnalysis("lsqr", shrinkage).fit(codes, labels)
    fld = FisherDiscriminant(shrinkage).fit(codes, labels)
    assert_allclose(unit(fld.coef_), unit(lda.coef_), atol=1e-9)


def test_fld_is_the_pseudo_inverse_in_pixel_space(patterns):
    faces = patterns()
    space, pca, _ = encoded(faces)
    first, second = (
        faces.images[faces.labels == y].reshape(-1, 144).astype(float) for y in (-1, 1)
    )
    within = np.vstack([first - first.mean(0), second - second.mean(0)])
    expected = np.linalg.pinv(within.T @ within, rtol=1e-10) @ (second.mean(0) - first.mean(0))
    fld, lsq = (
        learn_hyperplane(learner(name), pca, faces.labels, pca.trained)[0]
        for name in ("fld", "lsq")
    )
    assert_allclose(space.combine(fld.normal).ravel(), unit(expected), atol=1e-9)
    assert abs(fld.normal @ space.gram @ lsq.normal) < 1e-9


@pytest.mark.parametrize("side, judged", [(12, 25), (4, 40), (4, 30)])
def test_fld_is_the_pseudo_inverse_for_some_faces_or_few_pixels(patterns, side, judged):
    faces = patterns(side=side)
    codes, labels = encoded(faces)[2][:judged], faces.labels[:judged]
    first, second = codes[labels < 0], codes[labels > 0]
    within = np.vstack([first - first.mean(0), second - second.mean(0)])
    expected = np.linalg.pinv(within.T @ within, rtol=1e-10) @ (second.mean(0) - first.mean(0))
    assert_allclose(unit(FisherDiscriminant(0).fit(codes, labels).coef_), unit(expected), atol=1e-8)


def test_lsq_is_the_pseudo_inverse(patterns):
    faces = patterns()
    codes = encoded(faces)[2]
    model = train(learner("lsq"), codes, faces.labels)
    assert_allclose(model.coef_, np.linalg.pinv(codes) @ faces.labels, atol=1e-10)


def test_lsq_on_orthonormal_inputs_is_the_correlation_memory():
    rng = np.random.default_rng(0)
    inputs, outputs = np.linalg.qr(rng.normal(size=(30, 10)))[0].T, rng.normal(size=(10, 3))
    memory = sum(np.outer(y, x) for x, y in zip(inputs, outputs, strict=True))
    model = learner("lsq").set_params(fit_intercept=False).fit(inputs, outputs)
    assert_allclose(model.coef_, memory, atol=1e-12)
    assert_allclose(inputs @ memory.T, outputs, atol=1e-12)


def test_the_correlation_memory_of_labels_is_the_prototype_axis(patterns):
    faces = patterns()  # the classes are of unequal size
    codes = encoded(faces)[2]
    assert_allclose(unit(faces.labels @ codes), unit(Prototype().fit(codes, faces.labels).coef_))
    orthonormal = np.eye(40)
    axes = (train(learner(name), orthonormal, faces.labels).coef_ for name in ("lsq", "prot"))
    assert_allclose(*map(unit, axes))


@pytest.mark.parametrize("name", LINEAR + NON_LINEAR)
def test_only_the_non_linear_learners_learn_xor(name):
    rng = np.random.default_rng(0)
    corners = np.tile([[1, 1], [1, -1], [-1, 1], [-1, -1]], (30, 1))
    points, labels = (corners + 0.2 * rng.normal(size=corners.shape)) / 2**0.5, corners.prod(axis=1)
    model = train(learner(name), points[:80], labels[:80])
    right = np.mean(np.sign(decision_values(model, points[80:])) == labels[80:])
    assert right == 1 if name in NON_LINEAR else right <= 0.8


def derivative_at_zero(name, model):
    if name == "mlp":
        hidden = expit(model.intercepts_[0])
        return model.coefs_[0] @ (hidden * (1 - hidden) * model.coefs_[1][:, 0])
    c, x = model.dual_coef_, model.X_fit_
    if name == "poly":
        return model.degree * c @ x
    return 2 * model.gamma * (c * np.exp(-model.gamma * np.sum(x**2, axis=1))) @ x


@pytest.mark.parametrize("name", NON_LINEAR)
def test_gradients_match_calculus_and_finite_differences_in_pixels(patterns, name):
    faces = patterns()
    space, pca, codes = encoded(faces)
    model = train(learner(name), codes, faces.labels)
    exact = derivative_at_zero(name, model.best_estimator_)
    assert_allclose(gradient_at_mean(model, 39), exact, atol=1e-7)
    nudges = 1e-4 * space.combine(pca.basis).reshape(39, -1).T  # the code of each pixel's nudge
    by_pixel = decision_values(model, nudges) - decision_values(model, -nudges)
    plane, _ = learn_hyperplane(learner(name), pca, faces.labels, pca.trained)
    assert_allclose(decision_images({name: plane}, space)[name].ravel(), unit(by_pixel), atol=1e-6)


def test_a_jump_is_not_taken_for_a_gradient():
    points = np.array([[-1e-3], [1e-3]] * 10)
    forest = RandomForestClassifier(3, random_state=0).fit(points, np.sign(points[:, 0]))
    assert not gradient_at_mean(forest, 1).any()


@pytest.mark.parametrize("name", ["svm", "prot", "fld", "lsq", "rbf"])
def test_portraits_are_averages_of_faces_that_differ_along_the_axis(patterns, name):
    faces = patterns()
    space, pca, _ = encoded(faces)
    plane, _ = learn_hyperplane(learner(name), pca, faces.labels, pca.trained)
    assert plane.portraits.min() >= 0
    assert_allclose(plane.portraits.sum(axis=1), 1)
    first, second = space.mean_face + space.combine(plane.portraits)
    assert_allclose(unit(second - first), space.combine(plane.normal).ravel(), atol=1e-9)
    if name == "prot":
        assert_allclose(second, faces.images[faces.labels > 0].mean(axis=0), atol=1e-6)


def test_portraits_follow_the_papers_formula():
    assert_allclose(
        generalised_portraits(np.array([3, -2, 1, 0])), [[0, 1, 0, 0], [0.75, 0, 0.25, 0]]
    )
    assert_allclose(generalised_portraits(np.array([2, 0])), [[0, 0], [1, 0]])


def test_the_rbf_network_follows_a_curved_path_both_ways():
    def image(value):
        return np.array([[np.cos(value), np.sin(value)], [value / 3, 0]])

    values = np.random.default_rng(0).uniform(0, 3, 80)
    space = FaceSpace(np.array([image(value) for value in values]), np.arange(80))
    attribute = Attribute("angle", np.where(np.arange(80) < 70, 40 + 10 * values, np.nan))
    estimates = analyse(space, attribute, assign_folds(attribute.known.astype(int), 3))
    assert_allclose(estimates, 40 + 10 * values, atol=1.5)
    made = space.mean_face + space.combine(synthesise(space, attribute, np.array([45, 55, 65])))
    assert_allclose(made, [image(0.5), image(1.5), image(2.5)], atol=0.03)
