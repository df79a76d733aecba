"""Learning from judgements, and the tests of what was learnt."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import pearsonr
from sklearn import linear_model

from lab_common.errors import InputError
from stimuli.evidence import tables
from stimuli.evidence.maps import coarse, significance_map
from stimuli.evidence.observers import GUESSES, MAY_HAVE_GUESSED, NEVER_VARIES, faults
from stimuli.evidence.prediction import ceiling
from stimuli.evidence.statistics import MeanJudgements, correlations
from stimuli.judgements.responses import Judgements
from stimuli.learners.pca import FaceSpace
from stimuli.learners.regression import PENALTIES, Logistic, Ridge, Ridges
from stimuli.learners.training_data import (
    SubjectAnswers,
    overall_label,
    rater_judges,
    subject_judges,
)


def space_of(faces):
    return FaceSpace(faces.images, np.arange(len(faces.ids)))


def evidence(faces, *pixels):
    """What an observer who looks at these pixels sees, in SDs, and their template."""
    template = np.zeros(faces.images[0].size)
    template[list(pixels)] = 1
    template = (template - template.mean()).reshape(faces.images[0].shape)
    seen = np.tensordot(faces.images, template)
    return (seen - seen.mean()) / seen.std(), template / np.linalg.norm(template)


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


@given(seed=st.integers(0, 999))
def test_ridge_is_scikit_learns_at_the_most_probable_penalty(patterns, seed):
    faces = patterns(60, seed, side=4)
    pca = space_of(faces).whole
    codes, values = pca.codes[:50] / pca.radius, evidence(faces, 1)[0][:50] + noise(50, seed=seed)
    ours = Ridge().fit(codes, values)
    peers = [linear_model.Ridge(penalty).fit(codes, values) for penalty in PENALTIES]
    chosen = np.argmin([abs(peer.coef_ - ours.coef_).max() for peer in peers])
    assert_allclose(ours.decision_function(codes), peers[chosen].predict(codes), atol=1e-9)
    flat = dict.fromkeys(["alpha_1", "alpha_2", "lambda_1", "lambda_2"], 0)
    bayes = linear_model.BayesianRidge(**flat).fit(codes, values)
    assert PENALTIES[chosen] == pytest.approx(bayes.lambda_ / bayes.alpha_, rel=0.2)


@given(seed=st.integers(0, 999))
def test_the_closed_form_equals_training_again_without_each_group(patterns, seed):
    faces = patterns(24, seed)
    pca, groups = space_of(faces).whole, np.random.default_rng(seed).integers(8, size=24)
    codes, values = pca.codes / pca.radius, evidence(faces, 0, 1)[0] + 0.5 * noise(24, seed=seed)
    found = Ridges.of(pca).held_out(values[None], groups)[0]
    for out in groups == np.unique(groups)[:, None]:
        again = Ridge().fit(codes[~out], values[~out]).decision_function(codes[out])
        assert_allclose(found[out], again, atol=1e-8)


def test_logistic_keeps_proportions_that_a_majority_would_lose():
    codes = noise(60, 3) / 3**0.5
    chance = 1 / (1 + np.exp(-2 - codes @ [1, -0.5, 0]))  # every face's majority is the same
    second = np.random.default_rng(0).binomial(200, chance)
    model = Logistic().fit(codes, np.column_stack([200 - second, second]))
    assert_allclose([*model.coef_, model.intercept_], [1, -0.5, 0, 2], atol=0.15)


@pytest.mark.parametrize(
    "ratings, label", [([-1, 3], 1), ([1, 1, -3], -1), ([2, -2], 1), ([-2, 2], -1), ([], 0)]
)
def test_surer_judgements_win_and_then_the_first(ratings, label):
    assert overall_label(ratings) == label


def test_repeated_answers_keep_their_counts_and_signs():
    given = {"A": {"x": [1, 1, -3], "y": [2]}, "B": {"x": [-2]}}
    panel = subject_judges(SubjectAnswers(given, False), ["x", "y", "z"])
    assert panel.dataset.labels.tolist() == [[-1, 1, 0], [-1, 0, 0]]
    assert panel.dataset.counts.tolist() == [[2, 2], [0, 1], [0, 0]]
    assert_allclose(panel.dataset.means, [(1 / 3 - 1) / 2, 1, np.nan])
    assert_allclose(panel.ratings, [(-1 / 3 - 2) / 2, 2, np.nan])


def test_ratings_give_axes_that_point_to_high_ratings_on_any_scale(build, patterns):
    faces = patterns(100)
    seen, template = evidence(faces, 0, 1)
    ratings = 4 + seen + noise(12, 100)
    ratings[noise(12, 100, seed=1) > 0.5] = np.nan
    made = build(faces, raters=ratings)
    stimuli = made.stimulus_set
    assert list(stimuli.decision_images) == ["ridge", "svm", "rvm", "prot", "fld"]
    assert all(np.vdot(stimuli.axis(name), template) > 0.6 for name in ("ridge", "svm", "prot"))
    assert made.faces.classes == ("not kind", "kind")
    assert_array_equal(made.faces.labels > 0, made.group.ratings > np.median(made.group.ratings))
    with pytest.raises(InputError, match="no true dataset"):  # its axes would not mean "kind"
        stimuli.axis("svm", "true")
    rescaled = build(faces, raters=100 - 10 * ratings, classifiers=["ridge"]).stimulus_set
    assert_allclose(rescaled.axis("ridge"), -stimuli.axis("ridge"), atol=1e-9)

    row = tables.predictions(made).iloc[0]
    predicted, means = made.predictions["subject", "ridge"].values, made.judged["subject"].means
    female = faces.labels < 0
    assert row.r == pytest.approx(pearsonr(predicted, means)[0])
    assert row.r_within_female == pytest.approx(pearsonr(predicted[female], means[female])[0])
    assert 0.5 < row.r2 < row.ceiling and row.p_permutation == 0.001


def test_answers_in_the_labels_classes_give_both_datasets(build, patterns):
    faces = patterns(60, separation=3)
    made = build(faces, raters=np.sign(faces.labels + noise(9, 60)))
    assert made.dataset == "subject" and next(iter(made.images("subject"))) == "logistic"
    assert np.vdot(*(made.images(of)["logistic"] for of in ("true", "subject"))) > 0.8


def test_a_class_alone_predicts_nothing_within_classes(build, patterns):
    faces = patterns(100, separation=4)
    made = build(faces, raters=[faces.labels + 0.5 * noise(100)], classifiers=["ridge"])
    found = made.predictions["subject", "ridge"]
    assert found.score.r2 > 0.4 and all(score.p > 0.05 for score in found.within.values())


def test_the_test_within_a_class_owes_nothing_to_the_other_class(build, patterns, monkeypatch):
    faces, strata, shuffles = patterns(), [], MeanJudgements.shuffles
    monkeypatch.setattr(
        MeanJudgements, "shuffles", lambda *a: strata.append(shuffles(*a)) or strata[-1]
    )
    build(faces, raters=[faces.labels + noise(40)], classifiers=["prot"])
    overall, within = (faces.labels[order] == faces.labels for order in strata)
    assert within.all() and not overall.all()


def test_repeated_answers_keep_their_number(patterns):
    faces = patterns()
    responses, counts = faces.labels[None] * 0.5, np.full((1, 40), 4)
    table = Judgements(("A",), responses, counts, "binary", faces.classes, "t.csv")
    found = rater_judges(table, None, space_of(faces), np.arange(40)).dataset.counts
    assert_array_equal(found, np.where(faces.labels[:, None] > 0, [1, 3], [3, 1]))


def test_shuffled_ratings_are_marked_and_no_choice_of_raters_makes_them_agree(build, patterns):
    made = build(patterns(60), raters=noise(300, 60, seed=2), classifiers=["ridge", "prot"])
    assert all(made.is_chance(*key) for key in made.results)
    assert len(made.group.people) == 300 and ceiling(made.group.responses) < 0.3


def test_a_table_in_which_no_face_differs_is_refused(build, patterns):
    with pytest.raises(InputError, match="leaves nothing to learn"):
        build(patterns(), raters=np.full((3, 40), 4))


@pytest.mark.parametrize("raters", [2, 6, 40])
def test_the_ceiling_is_the_reliability_of_the_mean(raters):
    responses = noise(3000, seed=1) + 2 * noise(raters, 3000)
    assert ceiling(responses) == pytest.approx(1 / (1 + 4 / raters), abs=0.04)
    assert np.isnan(ceiling(responses[:1]))


def test_only_those_who_follow_nothing_are_guessers(patterns):
    faces = patterns(150)
    shared, odd = evidence(faces, 20)[0], evidence(faces, 0)[0]
    few = np.where(np.arange(150) < 6, noise(150), np.nan)
    rows = [*(shared + 0.7 * noise(4, 150, seed=1)), odd, few, noise(150, seed=2), np.ones(150)]
    found = faults(np.array(rows), None, space_of(faces), np.arange(150))
    assert found == [""] * 5 + [MAY_HAVE_GUESSED, GUESSES, NEVER_VARIES]


def test_own_images_leave_the_groups_only_as_far_as_their_data_require(build, patterns):
    faces = patterns(150, separation=3)
    usual, (extra, template) = evidence(faces, 3, 4, 5, 6)[0], evidence(faces, 0)
    answers = np.sign(np.array([usual] * 5 + [usual + 1.5 * extra]) + 0.4 * noise(6, 150))
    made = build(faces, answers, classifiers=["svm", "ridge"])
    stimuli, (table, weights) = made.stimulus_set, tables.observers(made, "svm")
    for name in ("svm", "ridge"):
        group, first, odd = (
            stimuli.axis(name, "subject"),
            *(stimuli.axis(name, "own", subject) for subject in ("S1", "S6")),
        )
        assert np.vdot(first, group) > 0.97
        assert np.vdot(odd, template) > np.vdot(group, template) + 0.3
        assert np.linalg.norm(odd) == pytest.approx(1) and abs(odd.mean()) < 1e-15
    assert table.r_own[5] > table.r_group[5] + 0.15
    pixels = np.tensordot(weights[5], faces.images, 1)
    assert_allclose(pixels, stimuli.axis("svm", "own", "S6"), atol=1e-6)


def test_correlations_skip_gaps():
    first, second = noise(2, 30)
    first[:4], second[-3:] = np.nan, np.nan
    assert correlations(first, second) == pytest.approx(pearsonr(first[4:-3], second[4:-3])[0])


def test_maps_rarely_mark_noise_even_with_several_pictures_of_each_person(patterns):
    people = patterns(20)
    images = people.images.repeat(2, axis=0) + 0.002 * noise(40, 12, 12)
    space, persons = space_of(replace(people, images=images, ids=range(40))), np.arange(40) // 2
    marked = 0
    for values in noise(100, 20).repeat(2, axis=1):
        marked += significance_map(
            MeanJudgements.of(values, space, persons), coarse(images), values
        ).any()
    assert 1 <= marked <= 10


def test_maps_find_a_planted_region_and_a_planted_difference(build, patterns):
    faces = patterns(150, separation=2)
    faces = replace(faces, ids=faces.ids[::-1])
    answers = np.sign(faces.labels - 1.5 * evidence(faces, 60)[0] + 0.3 * noise(5, 150))
    maps = tables.significance_maps(build(faces, raters=answers, classifiers=["prot"]))
    true, _, difference = (signs.ravel() for signs in maps.values())
    assert (true[3:7] == 1).all() and true[60] == 0
    assert difference[60] == -1 and np.count_nonzero(difference) < 4


def test_only_the_learner_that_was_retrained_on_shuffles_has_a_p_value(build, patterns):
    table = tables.predictions(build(patterns(60, separation=3), classifiers=["svm", "prot"]))
    assert table.dropna(subset="p_permutation").classifier.tolist() == ["ridge"]
    assert table.classifier.tolist() == ["ridge", "svm", "prot"] and (table.r > 0.5).all()


def test_someone_who_may_have_guessed_gets_no_axis_of_their_own(build, patterns, capsys):
    faces = patterns(20, separation=3)
    doubtful = faces.labels * np.where(np.arange(20) % 3, 1, -1)
    made = build(faces, [faces.labels, doubtful], classifiers=["svm"])
    assert made.subjects.people == ("S1", "S2")
    assert [axis.subject for axis in made.axes if axis.subject] == ["S1"]
    assert "S2 may have guessed" in capsys.readouterr().err
