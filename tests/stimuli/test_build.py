from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from lab_common.errors import InputError
from stimuli.faces.sources import load_faces
from stimuli.faces.synthetic import synthetic_faces
from stimuli.learners.registry import LEARNERS
from stimuli.learners.validation import assign_folds, split_half_cosines
from stimuli.settings import StimulusSettings


def test_every_axis_points_to_male_and_keeps_the_mean_luminance(faces, everything):
    male, female = (faces.images[faces.labels == label].mean(axis=0) for label in (1, -1))
    for images in map(everything.images, ["true", "subject"]):
        assert set(images) == set(LEARNERS) - {"hyperbf"}
        for image in images.values():
            assert np.sum(image * (male - female)) > 0
            assert np.linalg.norm(image) == pytest.approx(1, abs=1e-12)
            assert abs(image.mean()) < 1e-16
    for name in everything.stimulus_set.decision_images:
        for level in (-2.5, 0.05, 2.5):
            assert abs(everything.stimulus_set.stimulus(name, level).mean() - 0.5) < 1e-7


def test_no_bit_depends_on_row_order_subjects_or_the_other_classifiers(build, faces, everything):
    rows = np.random.default_rng(0).permutation(40)
    arrays = {name: getattr(faces, name)[rows] for name in ("images", "labels", "landmarks")}
    shuffled = replace(faces, ids=tuple(faces.ids[row] for row in rows), attributes={}, **arrays)
    for names in (list(LEARNERS)[::-1], ["fld"]):
        again = build(shuffled, classifiers=names)
        for name in again.stimulus_set.decision_images:
            assert_array_equal(again.stimulus_set.axis(name), everything.stimulus_set.axis(name))
        for key, result in again.results.items():
            assert_array_equal(result.cv_distances, everything.results[key].cv_distances)


@given(seed=st.integers(0, 999))
def test_axes_ignore_the_faces_names_and_flip_with_the_labels(build, patterns, seed):
    faces = patterns(20, seed, separation=3)
    ids = tuple(np.random.default_rng(seed).permutation(faces.ids))
    first = build(faces, folds=2).stimulus_set.decision_images
    second = build(replace(faces, ids=ids, labels=-faces.labels), folds=2).stimulus_set
    for name, image in first.items():
        assert_allclose(second.decision_images[name], -image, atol=1e-4)
        assert np.corrcoef(np.tensordot(faces.images, image), faces.labels)[0, 1] > 0


def test_cross_validated_distances_match_a_plain_pipeline(build, patterns):
    faces = patterns()
    pixels, expected = faces.images.reshape(40, -1).astype(float), np.zeros(40)
    for out in assign_folds(faces.labels, 3):
        pca = PCA(np.sum(~out) - 1).fit(pixels[~out])
        c = 1 / pixels[~out].var(axis=0).sum()
        svc = SVC(kernel="linear", C=c, tol=1e-7).fit(
            pca.transform(pixels[~out]), faces.labels[~out]
        )
        expected[out] = svc.decision_function(pca.transform(pixels[out])) / np.linalg.norm(
            svc.coef_
        )
    result = build(faces, classifiers=["svm"]).results["true", "svm"]
    assert_allclose(result.cv_distances, expected, atol=1e-5)
    assert result.cv_accuracy == np.mean(np.sign(expected) == faces.labels)


def test_nothing_is_learnt_from_a_held_out_face(build, patterns):
    faces = patterns()
    images, labels = faces.images.copy(), faces.labels.copy()
    images[0], labels[0] = images[7].T, -labels[0]
    names = ["svm", "rvm", "prot", "fld", "lsq", "poly", "rbf", "ridge", "logistic"]
    first, second = (
        build(each, [each.labels], classifiers=names, folds=2).problem.fit(np.arange(40) >= 5)
        for each in (faces, replace(faces, images=images, labels=labels))
    )
    for key, fit in first.items():
        assert_allclose(fit.distances[:, 1:], second[key].distances[:, 1:], atol=1e-6)


@given(labels=st.lists(st.sampled_from([-1, 1]), min_size=2, max_size=60), folds=st.integers(2, 70))
def test_folds_hold_each_face_out_once_and_share_the_classes_evenly(labels, folds):
    held_out = assign_folds(np.array(labels), folds)
    assert (held_out.sum(axis=0) == 1).all() and held_out.any(axis=1).all()
    for label in (-1, 1):
        assert np.ptp(held_out[:, np.array(labels) == label].sum(axis=1)) <= 1


def test_meaningless_labels_score_at_chance_and_are_unstable(build, patterns, capsys):
    noise = build(patterns(100, separation=0), classifiers=["prot", "lsq"])
    assert noise.results["true", "lsq"].training_accuracy == 1
    assert noise.results["true", "lsq"].cv_accuracy < 0.65
    assert "may be noise" in capsys.readouterr().err
    signal = build(patterns(100, separation=4), classifiers=["prot"])
    assert not capsys.readouterr().err
    assert abs(np.mean(split_half_cosines(noise.problem, range(5))["true", "prot"])) < 0.25
    assert min(split_half_cosines(signal.problem, range(5))["true", "prot"]) > 0.9


def test_an_observers_template_is_recovered_from_its_labels_alone(build):
    faces = synthetic_faces(200, 0)
    centred = (faces.images - faces.images.mean(axis=0)).reshape(200, -1)
    # This observer attends to a mixture of face features that owes nothing to the true labels.
    template = PCA(5, random_state=0).fit(centred).components_[1:].sum(axis=0) / 2
    evidence = centred @ template
    sessions = np.sign(
        evidence / evidence.std() + np.random.default_rng(0).normal(0, 0.5, (4, 200))
    )
    assert 0.1 < np.mean(sessions != np.sign(evidence)) < 0.2
    made = build(faces, sessions, dataset="subject", folds=2)
    for name in ("svm", "rvm", "prot"):
        assert made.stimulus_set.decision_images[name].ravel() @ template > 0.75, name
        assert abs(made.images("true")[name].ravel() @ template) < 0.3, name


def test_the_subject_axis_is_the_mean_of_unit_axes_weighted_by_faces_judged(build, patterns):
    faces = patterns()
    subjects = [faces.labels, faces.labels * np.repeat([-1, 1, 0], [4, 26, 10])]
    alone = [build(faces, [row], dataset="subject") for row in subjects]
    both = build(faces, subjects, dataset="subject")
    for name, image in both.stimulus_set.decision_images.items():
        first, second = (each.hyperplanes("subject")[name] for each in alone)
        total = both.problem.space.combine(40 * first.normal + 30 * second.normal)
        length, mean = np.linalg.norm(total), both.hyperplanes("subject")[name]
        assert_allclose(image, total / length, atol=1e-7)
        assert mean.offset == pytest.approx((40 * first.offset + 30 * second.offset) / length)
        assert_allclose(mean.portraits, (40 * first.portraits + 30 * second.portraits) / 70)
        assert abs(second.portraits[:, 30:]).max() < 1e-9


def test_the_same_face_under_both_labels_leaves_every_learner_sane(build, patterns):
    faces = patterns(separation=3)
    images = faces.images.copy()
    images[0], images[1] = images[2], images[3]
    made = build(replace(faces, images=images), classifiers=["svm", "rvm", "fld", "lsq", "rbf"])
    assert all(result.training_accuracy > 0.85 for result in made.results.values())


def test_doubtful_subjects_are_named_and_left_out(build, patterns, capsys):
    faces, rng = patterns(100), np.random.default_rng(0)
    good = faces.labels * np.where(rng.random(100) < 0.1, -1, 1)
    few = np.where(np.arange(100) < 9, faces.labels, 0)
    subjects = [good, np.ones(100), -faces.labels, rng.choice([-1, 1], 100), few]
    made = build(faces, subjects, classifiers=["svm"], dataset="subject")
    printed = capsys.readouterr().err
    for words in ("S2 gave every", "S3 mostly contra", "S4 answered no better", "S5 gave one of"):
        assert words in printed
    assert made.group.people == ("S1",) and made.group.origin.left_out == 4
    alone = build(faces, [good], classifiers=["svm"], dataset="subject")
    assert_array_equal(made.stimulus_set.axis("svm"), alone.stimulus_set.axis("svm"))
    with pytest.raises(InputError, match=r"no own dataset for S4.*--task classification"):
        made.stimulus_set.axis("svm", "own", "S4")


def test_an_rvm_that_keeps_no_vector_is_named(build, patterns, capsys):
    faces = patterns(20, separation=3)
    twins = replace(patterns(), images=np.tile(faces.images, (2, 1, 1)))
    twins = replace(twins, labels=np.repeat([-1, 1], 20))  # each face gets both labels
    with pytest.raises(InputError, match="no decision image for the true dataset"):
        build(twins, classifiers=["rvm"])
    assert "RVM has no decision image for the true dataset: it keeps no" in capsys.readouterr().err


def test_a_persons_pictures_are_held_out_together(build, patterns):
    people, rng = patterns(30, separation=0), np.random.default_rng(0)
    images = people.images.repeat(3, axis=0) + rng.normal(0, 0.003, (90, 12, 12))
    faces = replace(patterns(90), images=images, labels=people.labels.repeat(3))
    names = ["lsq", "ridge"]
    assert build(faces, classifiers=names).results["true", "lsq"].cv_accuracy > 0.85
    grouped = build(replace(faces, groups=np.arange(90) // 3), classifiers=names)
    assert grouped.results["true", "lsq"].cv_accuracy < 0.7
    assert all(grouped.is_chance(*key) for key in grouped.results)
    with pytest.raises(InputError, match="counting each person once"):
        build(replace(faces, groups=np.arange(90) // 18))


def test_any_scikit_learn_classifier_with_a_slope_is_a_candidate(build, patterns, monkeypatch):
    monkeypatch.setitem(LEARNERS, "logit", lambda _: LogisticRegression())
    monkeypatch.setitem(LEARNERS, "knn", lambda _: KNeighborsClassifier())
    images = build(patterns(), classifiers=["logit", " Prot"]).stimulus_set.decision_images
    assert np.sum(images["logit"] * images["prot"]) > 0.9
    with pytest.raises(InputError, match="no decision image"):
        build(patterns(), classifiers=["knn"])


@pytest.mark.parametrize(
    "settings, words",
    [
        ({"classifiers": ["svm", "proto"]}, "Did you mean 'prot'"),
        ({"classifiers": ["hyperbf"]}, "Name a classifier"),
        ({"classifiers": ["svm", "hyperbf"]}, "needs a WebMorph"),
        ({"dataset": "subject"}, "--task classification"),
        ({"dataset": "subject", "subjects": [np.ones(40)]}, "--task classification"),
        ({"classifiers": ["rbf"], "attribute": "aeg"}, "Did you mean 'age'"),
    ],
)
def test_what_cannot_be_built_is_refused(build, patterns, settings, words):
    with pytest.raises(InputError, match=words):
        build(replace(patterns(), attributes={"age": np.arange(40.0)}), **settings)


def test_too_few_or_identical_faces_are_refused(build, patterns):
    with pytest.raises(InputError, match="4 female and 6 male pictures"):
        build(patterns(10))
    with pytest.raises(InputError, match="pictures are all the same"):
        build(replace(patterns(), images=np.full((40, 12, 12), 0.5, np.float32)))


def test_all_works_on_the_fewest_faces_and_skips_hyperbf_without_landmarks(build, patterns, capsys):
    faces = replace(patterns(12), labels=np.tile([-1, 1], 6))
    faces = replace(faces, images=faces.images + 0.1 * np.multiply.outer(faces.labels, np.eye(12)))
    made = build(faces, classifiers=["all"], folds=2)
    assert [name for _, name in made.results] == [name for name in LEARNERS if name != "hyperbf"]
    assert "HyperBF needs" in capsys.readouterr().out


def test_london_accuracies(build, shared):
    faces = load_faces(StimulusSettings(faces="faces/london"), shared)
    made = build(faces, classifiers=["all"], folds=10)
    for (_, name), result in made.results.items():
        assert result.cv_accuracy >= {"svm": 0.93, "hyperbf": 0.85}.get(name, 0.83), name
