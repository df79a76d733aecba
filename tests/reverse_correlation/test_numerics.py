"""The model, tests, maps and scores, against formulas and known templates."""

import numpy as np
import pytest
from scipy.stats import multivariate_normal
from sklearn.metrics import roc_auc_score

from analysis.reverse_correlation.alignment import given_landmarks, resampling
from analysis.reverse_correlation.held_out import auc, cross_validated, folds_of
from analysis.reverse_correlation.model import _SIZES, Sizes, TemplateModel, cohorts_of
from decision_images import InputError
from stimuli.templates.prior import TemplatePrior
from tests.reverse_correlation.studies import (
    SIDE,
    analysed,
    guessing,
    judging,
    noise_of,
    table_of,
    template,
)
from tests.search.faces import unit

GROUP_OF = np.array([0, 0, 1, 1, 1])
EVERYTHING = np.ones(30, bool)


def small_model(responses, sides=0):
    products = np.random.default_rng(0).normal(size=(30, 6))
    prior = TemplatePrior(np.eye(6), np.arange(6) > 2, np.ones(3), 1)
    trials = table_of(responses, sides=sides).assign(person=np.nonzero(responses)[0])
    return TemplateModel(prior, products, cohorts_of(trials), GROUP_OF)


@pytest.fixture
def responses():
    table = np.random.default_rng(1).choice([-1, 1], (5, 30))
    table[1, :7] = table[4, 20:] = 0
    return table


def test_the_model_is_the_gaussian_process_that_it_claims_to_be(responses):
    """With one covariance matrix over all trials, which is too large for real studies."""
    model, (person, stimulus) = small_model(responses), np.nonzero(responses)
    y = np.concatenate([row[row != 0] - row[row != 0].mean() for row in responses])
    scales = model._scales(0.3)
    x = model.products[stimulus] * scales

    def shared_variance(group_size, person_size):
        same_group = GROUP_OF[:, None] == GROUP_OF[person]
        return group_size * same_group + person_size * (np.arange(5)[:, None] == person)

    def covariance(*sizes):
        return shared_variance(*sizes)[person] * (x @ x.T) + np.eye(len(y))

    expected = shared_variance(0.5, 0.2) * np.linalg.solve(covariance(0.5, 0.2), y) @ x * scales
    assert model.templates(EVERYTHING, Sizes(0.3, 0.5, 0.2)).people == pytest.approx(expected)

    def log_likelihood(*sizes):
        error = y @ np.linalg.solve(covariance(*sizes), y) / len(y)
        return multivariate_normal(cov=error * covariance(*sizes)).logpdf(y)

    ours = model._log_evidence(model.cohorts, 0.3)
    gain = log_likelihood(_SIZES[2], _SIZES[6]) - log_likelihood(_SIZES[5], _SIZES[1])
    assert ours[6, 2] - ours[1, 5] == pytest.approx(gain)


def test_nobodys_answer_to_a_stimulus_helps_to_predict_it(responses):
    fold, swapped = folds_of(30) == 0, responses.copy()
    swapped[0, fold] = np.roll(responses[0, fold], 1)  # so that their bias stays as it was
    before, after = (
        cross_validated(small_model(r), Sizes(0.5, 1, 1)) for r in (responses, swapped)
    )
    assert after[:, fold] == pytest.approx(before[:, fold])
    assert not np.allclose(after[1, ~fold], before[1, ~fold])


def test_a_side_bias_leaves_no_image_where_sides_are_known():
    sides = np.random.default_rng(0).choice([-1, 1], 30)
    known, unknown = (small_model(np.tile(sides, (5, 1)), given) for given in (sides, 0))
    assert not known.templates(EVERYTHING, Sizes(0.5, 1, 1)).people.any()
    assert unknown.templates(EVERYTHING, Sizes(0.5, 1, 1)).people.any()


def test_the_auc_is_scikit_learns():
    rng = np.random.default_rng(0)
    predicted, chose = rng.integers(5, size=50).astype(float), rng.random(50) < 0.3
    assert auc(predicted, chose) == pytest.approx(roc_auc_score(chose, predicted))


def test_the_landmarks_land_on_each_other_and_nothing_is_turned_over():
    source = np.array([(10.5, 12.5), (20.5, 12.5), (15.5, 24.5)])
    target = given_landmarks("44.5,21.5,18.5,20.5,30.5,50.5", 64)
    for (x, y), (to_x, to_y) in zip(source.astype(int), target.astype(int), strict=True):
        moved = resampling(source, 32, target, 64) @ np.eye(32**2)[32 * y + x]
        assert divmod(moved.argmax(), 64) == (to_y, to_x)
    for wrong in "1,2,3", "10,40,30,40,20,10", "10,10,30,10,20,99":
        with pytest.raises(InputError, match="X,Y,X,Y,X,Y"):
            given_landmarks(wrong, 64)


@pytest.fixture(scope="module")
def two_groups():
    """Six people follow the SVM, and six a template of their own. The last person guesses."""
    rng = np.random.default_rng(1)
    noise = noise_of(rng, 300)
    responses = [judging(rng, noise, template(name)) for name in ["svm"] * 6 + [0] * 6]
    responses.append(guessing(rng, rng.choice([-1, 1], 300), "favours a side"))
    return analysed(noise, responses, ["a"] * 6 + ["b"] * 7)


def test_the_new_images_are_nearer_to_the_templates_than_the_classical_ones(two_groups):
    for subject, name in ("sim0", "svm"), ("sim6", 0):
        images = two_groups.image(subject), two_groups.classical(subject)
        new, classical = (np.vdot(unit(image), template(name)) for image in images)
        assert new > 0.7 and new > classical + 0.2
    assert two_groups.observers.auc.mean() > two_groups.observers.auc_classical.mean()


def test_a_guesser_fails_although_their_image_looks_like_their_groups(two_groups):
    assert two_groups.of_people.passing == list(range(12))
    assert np.vdot(unit(two_groups.image("sim12")), template(0)) > 0.5


def test_a_difference_is_mapped_with_the_right_sign(two_groups):
    signs = two_groups.differences["b", "a"]
    first, second = (two_groups.noise.sums(two_groups.of_groups.classical[[row]]) for row in (1, 0))
    assert signs.shape == (SIDE, SIDE) and signs.any()
    assert np.mean(np.sign(first - second)[0][signs != 0] == signs[signs != 0]) > 0.9


def test_the_axis_that_a_group_follows_scores_best(two_groups):
    scores = two_groups.axes_by_group.query("group == 'a'").set_index("classifier")
    assert scores.auc.idxmax() == "svm" and scores.ci_low["svm"] > 0.7


def test_shifted_stimulus_numbers_are_named_as_the_cause(capsys):
    rng = np.random.default_rng(0)
    noise = noise_of(rng)
    responses = [np.roll(judging(rng, noise, template("svm")), 1) for _ in range(4)]
    found = analysed(noise, responses)
    printed = " ".join("".join(capsys.readouterr()).split())
    assert "A wrong seed" in printed and "With -1 added to every stimulus number" in printed
    assert not found.of_people.passing and "best predicts" not in str(found)
    with pytest.raises(InputError, match="fails the held-out test"):
        found.group_axis()


def test_one_person_with_a_signal_among_many_guessers_is_a_signal():
    rng = np.random.default_rng(0)
    noise = noise_of(rng)
    responses = [judging(rng, noise, template("svm"), 0.5), *rng.choice([-1, 1], (40, 200))]
    assert analysed(noise, responses).has_signal


def test_groups_with_opposite_questions_each_name_their_axis():
    rng = np.random.default_rng(0)
    noise = noise_of(rng)
    responses = [sign * judging(rng, noise, template("fld"), 0.3) for sign in (1, 1, -1, -1)]
    said = str(analysed(noise, responses, ["more", "more", "less", "less"]))
    assert "FLD best predicts the choices of more. " in said
    assert "FLD best predicts the choices of less, when it is reversed" in said
