"""The search's space, sampler and estimates, against formulas and known templates."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from experiment.tasks.search.estimates import TemplateEstimate, estimate, group_axis, group_cosine
from experiment.tasks.search.model import Choices, Prior
from experiment.tasks.search.posterior import _Model, _move, split_r_hat, template_draws
from experiment.tasks.search.probes import ProbeChooser
from experiment.tasks.search.space import BASIS_UNIT, STEPS, search_space
from experiment.tasks.search.task import search_block
from stimuli.templates.guessing import ALPHA, p_guessing
from tests.search.faces import far_template, small_set, smile_of


@pytest.fixture(scope="module")
def whole():
    faces, mean_face, axes = small_set()
    return search_space(faces.images, mean_face, axes.values())


@pytest.fixture(scope="module")
def space(whole):
    """Its 23 dimensions of the faces alone, which are few enough for exact checks."""
    return replace(whole, basis=whole.basis[:23], smooth=np.empty(0))


def run(space, picks_right, seed=0):
    """One block. `picks_right` sees half of the right face minus the left, in the basis."""
    chooser, rng, rows = ProbeChooser(space), np.random.default_rng(seed), []
    for trial in search_block(seed, "test", 1):
        d, on_right = chooser.choose(trial.kind, rng), trial.male_side == "right"
        chose_plus = picks_right((d if on_right else -d) * space.length / STEPS) == on_right
        chooser.update(trial.kind, d, chose_plus)
        rows.append((trial.kind, d, on_right, chose_plus))
    return Choices(*map(np.array, zip(*rows, strict=True)))


def noisy(space, template):
    """Not the observer that the search assumes: it has Gaussian noise, and leans to the right."""
    rng, weights = np.random.default_rng(1), space.project(template)
    return lambda d: d @ weights + rng.normal(0.1, 0.3) > 0


@pytest.fixture(scope="module")
def far(space):
    return run(space, noisy(space, far_template()))


def test_the_basis_is_orthonormal_and_spans_the_faces_and_axes(space):
    faces, mean_face, axes = small_set()
    basis = space.basis.reshape(23, -1) / BASIS_UNIT
    assert basis @ basis.T == pytest.approx(np.eye(23), abs=1e-4)
    codes = (faces.images - mean_face).reshape(24, -1) @ basis.T
    assert (codes**2).sum() == pytest.approx(((faces.images - mean_face) ** 2).sum(), rel=1e-3)
    assert space.face_sds == pytest.approx(codes.std(axis=0)[4:], rel=1e-3)
    for axis in axes.values():
        assert np.linalg.norm(space.project(axis)[:4]) == pytest.approx(1, abs=1e-4)


def test_the_smooth_images_extend_the_basis_and_have_a_quarter_of_the_prior(whole):
    basis = whole.basis.reshape(len(whole.basis), -1) / BASIS_UNIT
    assert basis @ basis.T == pytest.approx(np.eye(len(basis)), abs=1e-3)
    prior = Prior.of(whole)
    assert prior.covariance.trace() == pytest.approx(1, abs=1e-3)
    assert np.sum(prior.sds[:23] ** 2) == pytest.approx(0.75)


def test_a_smile_is_found_although_the_faces_lack_it(whole, space):
    smile = smile_of(whole.mean_face)
    found = estimate(whole, run(whole, noisy(whole, smile)))
    assert np.vdot(found.axis, smile) > np.linalg.norm(space.project(smile)) + 0.1


def test_pixels_are_those_of_whole_number_arithmetic(space, far):
    for d in far.coordinates[::16]:
        exact = np.tensordot(d.astype(np.int64), space.basis.astype(np.int64), 1)
        assert np.array_equal(space.difference(d), exact * (space.length / (STEPS * BASIS_UNIT)))


def test_pairs_never_clip_even_when_asked_to_be_far_too_long(space):
    long = replace(space, length=5 * space.length)
    pairs = np.array([long.pair(d) for d in run(long, lambda d: d[0] > 0).coordinates[::4]])
    assert 0.01 < pairs.min() < 0.06
    assert pairs.max() < 0.97
    assert pairs.mean(axis=(2, 3)) == pytest.approx(0.5, abs=1e-5)


def test_bending_keeps_more_of_d_than_shrinking(space):
    wanted = np.random.default_rng(0).standard_normal((20, 23)) * STEPS / 23**0.5
    shrunk = np.mean([np.linalg.norm(space.within_range(d)) for d in wanted])
    assert (
        np.mean([np.linalg.norm(space.within_range(space.without_clipping(d))) for d in wanted])
        > 1.15 * shrunk
    )


def test_a_template_at_right_angles_to_every_axis_is_found_to_be_so(space, far):
    found = estimate(space, far)
    assert np.vdot(found.axis, far_template()) > 0.95
    assert np.vdot(found.axis, far_template()) == pytest.approx(found.precision, abs=0.02)
    for axis in small_set()[2].values():
        _, low, high = found.cosine(axis, 0.99)
        assert -0.25 < low < 0 < high < 0.25


@pytest.mark.parametrize("sign", [1, -1])
def test_a_template_that_is_flds_is_found_to_be_so(space, sign):
    axes = small_set()[2]
    found = estimate(space, run(space, noisy(space, sign * axes["fld"])))
    for axis in axes.values():
        true = sign * np.vdot(axis, axes["fld"])
        assert found.cosine(axis, 0.68)[0] == pytest.approx(true, abs=0.08)


def test_catch_trials_are_easy_and_repeats_are_earlier_pairs(far):
    assert far.expected("catch") == (12, 12)
    predicted, probes = far.expected("probe")
    assert 0.6 < predicted / probes < 0.9
    assert far.consistent()[1] == 12
    assert len(np.unique(far.coordinates[far.kinds != "catch"], axis=0)) == 256 - 24


def test_consistency_counts_the_same_face_chosen_twice():
    d = np.array([[1], [2], [3], [1], [2], [3]])
    kinds = ["probe"] * 3 + ["repeat"] * 3
    choices = Choices(kinds, d, np.ones(6, bool), np.array([0, 1, 0, 0, 0, 0], bool))
    assert choices.consistent() == (2, 3)


def test_guessers_fail_the_held_out_test_whatever_their_habit(space, far):
    rng, turns = np.random.default_rng(1), iter(range(256))
    for habit in lambda d: True, lambda d: next(turns) % 2 == 0, lambda d: rng.random() < 0.7:
        assert run(space, habit).p_guessing > ALPHA
    assert far.p_guessing < 1e-5
    for count in 0, 116, 140:
        peer = stats.binomtest(count, 232, alternative="greater").pvalue
        assert p_guessing([1] * count + [-1] * (232 - count)) == pytest.approx(peer)


def test_the_gradient_is_that_of_the_density(space, far):
    rng = np.random.default_rng(0)
    model = _Model(replace(space, smooth=rng.normal(0, 0.1, (3, 23))), far, 8)
    point = 0.5 * rng.standard_normal((1, 23 + 3 + 6))
    steps = 1e-3 * np.eye(32)
    numerical = (model.log_density(point + steps)[0] - model.log_density(point - steps)[0]) / 2e-3
    assert model.log_density(point)[1][0] == pytest.approx(numerical, rel=0.02, abs=0.05)


def test_the_sampler_agrees_with_importance_sampling_from_the_prior(space, far):
    few = Choices(*(column[:6] for column in vars(far).values()))
    chooser = ProbeChooser(space)
    chooser.replay(few)
    model = _Model(space, few, chooser.belief[2])
    points = np.random.default_rng(0).standard_normal((100_000, 29))
    weights = np.exp(model.log_density(points)[0] + (points**2).sum(axis=1) / 2)
    w = model.weights(points)[0]
    templates, draws = w / np.linalg.norm(w, axis=1, keepdims=True), template_draws(space, few)
    for power in 1, 2:
        wanted = np.average(templates**power, axis=0, weights=weights)
        assert np.mean(draws**power, axis=0) == pytest.approx(wanted, abs=0.05 / power)


def test_the_group_is_not_drawn_to_the_axes_as_each_observer_is(space):
    """Exact Gaussian posteriors of 30 observers, who share a template, from noisy readings."""
    rng, svm, sds = np.random.default_rng(0), small_set()[2]["svm"], Prior.of(space).sds
    template = 0.6 * svm + 0.8 * far_template()
    noise = np.concatenate([np.full(4, 0.02), sds[4:]])
    gain = sds**2 / (sds**2 + noise**2)
    estimates = []
    for _ in range(30):
        mean = gain * rng.normal(space.project(template), noise)
        estimates.append(
            TemplateEstimate(space, rng.normal(mean, noise * np.sqrt(gain), (400, 23)))
        )
    assert np.vdot(group_axis([found.axis for found in estimates]), svm) > 0.75
    unshrunk = [found.unshrunk for found in estimates]
    assert np.vdot(group_axis(unshrunk), svm) == pytest.approx(0.6, abs=0.06)


def test_the_groups_interval_is_students_and_never_narrower_than_the_error_that_all_share():
    cosines = [0.5, 0.62, 0.55, 0.7]
    student = stats.ttest_1samp(cosines, 0).confidence_interval(0.68)
    exact = [(cosine, cosine, cosine) for cosine in cosines]
    assert group_cosine(exact, 0.68) == pytest.approx((np.mean(cosines), *student))
    assert group_cosine([(0.6, 0.5, 0.7)] * 100, 0.68) == pytest.approx((0.6, 0.56, 0.64))


def test_long_leaps_leave_a_normal_distribution_as_it_is():
    """The leapfrog alone would more than double the variance. Only the acceptance rule mends it."""
    rng = np.random.default_rng(0)
    points = rng.standard_normal((4000, 1))
    for _ in range(20):
        points, accepted = _move(lambda x: (-(x[:, 0] ** 2) / 2, -x), points, np.eye(1) * 1.45, rng)
    assert 0.3 < accepted < 0.95
    assert stats.kstest(points[:, 0], "norm").pvalue > 0.001


def test_chains_that_never_agree_give_no_estimate(space, far, monkeypatch):
    mixed = np.random.default_rng(0).standard_normal((60, 12, 1))
    assert split_r_hat(mixed) == pytest.approx(1, abs=0.02)
    assert split_r_hat(mixed + np.arange(12)[:, None] % 2 * 2) == pytest.approx(2**0.5, abs=0.1)
    stuck = lambda _, points, leap, rng: (points + rng.normal(0, 1e-3, points.shape), 0.75)  # noqa: E731
    monkeypatch.setattr("experiment.tasks.search.posterior._move", stuck)
    assert estimate(space, far) is None
