import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis.strategies import floats, integers
from PIL import Image
from scipy.signal import convolve2d
from scipy.spatial.transform import Rotation

from stimuli.lecture import memory, views
from stimuli.lecture.run import lecture

seeds = integers(0, 2**32).map(np.random.default_rng)


@given(seeds, integers(3, 8), integers(3, 8))
def test_the_trace_is_a_sum_of_convolutions_and_one_pair_comes_back_exactly(rng, height, width):
    keys, patterns = memory.noise_keys((3, height, width), rng), rng.random((3, height, width))
    direct = sum(
        convolve2d(a, b, boundary="wrap")[:height, :width]
        for a, b in zip(keys, patterns, strict=True)
    )
    assert memory.store(keys, patterns) == pytest.approx(direct)
    alone = memory.store(keys[:1], patterns[:1])
    assert memory.recall(keys[:1], alone) == pytest.approx(patterns[:1])


@given(seeds)
def test_the_pseudo_inverse_memory_is_the_lectures_matrix_even_for_a_new_key(rng):
    keys, patterns, new = rng.random((5, 3, 4)), rng.random((5, 2, 3)), rng.random((1, 12))
    matrix = patterns.reshape(5, -1).T @ np.linalg.pinv(keys.reshape(5, -1).T)
    found = memory.pseudo_inverse_memory(keys, patterns).predict(new)
    assert found == pytest.approx(new @ matrix.T)


@given(seeds, floats(-180, 180))
def test_a_view_is_the_turned_object_without_its_depth(rng, angle_deg):
    wire = views.wire_object(rng)
    turned = Rotation.from_euler("y", angle_deg, degrees=True).apply(wire)
    assert views.project(wire, np.array([angle_deg]))[0] == pytest.approx(turned[:, :2].ravel())


@pytest.mark.parametrize("seed", range(5))
def test_the_network_recognises_views_between_stored_ones_better_than_beyond(seed):
    table = views.measure_rotation(np.random.default_rng(seed)).table.set_index("angle_deg")
    stored, between = table[table.view == "stored"], table[table.view == "between"]
    assert list(stored.response) == pytest.approx([1, 1, 1])
    assert between.response.min() > views.CRITERION > table.best_distractor.max() > 0
    for step in range(2, 32, 2):
        assert table.response[60 - step] > table.response[60 + step]
    assert table.response[[-90, 90]].max() < views.CRITERION

    # A turn by Δ moves a view along a chord of the unit circle, so tuning is a von Mises curve.
    tuning = np.exp((np.cos(np.radians(table.index - 60)) - 1) / views.TUNED**2)
    assert list(table.unit_3 / table.unit_3[60]) == pytest.approx(list(tuning))
    assert list(table.filter(like="unit_").sum(axis=1)) == pytest.approx(list(table.response))

    assert list(stored.narrow_response) == pytest.approx([1, 1, 1])
    assert table.narrow_response[table.from_stored_deg >= 10].max() < 1e-3

    assert abs(between.estimated_angle_deg - between.index).max() < 7
    assert between.drawing_error.max() < 0.02 < table.drawing_error[90]


@given(seeds, floats(-3, 3))
def test_a_sigmoid_unit_is_radial_on_normalised_inputs_only(rng, threshold):
    inputs, weights = rng.standard_normal((20, 6)), rng.standard_normal(6)
    inputs /= np.linalg.norm(inputs, axis=1, keepdims=True)

    def gap(x):
        radial = views.radial_unit(np.linalg.norm(x - weights, axis=1), weights, threshold)
        return abs(views.sigmoid_unit(x, weights, threshold) - radial).max()

    assert gap(inputs) < 1e-12
    assert gap(2 * inputs) > 0.01


def test_the_files_show_recall_of_faces_decaying_as_the_theory_says(tmp_path):
    lecture(str(tmp_path / "new"))
    table = pd.read_csv(tmp_path / "new" / "memory.csv")
    assert list(table.theory) == pytest.approx(list(1 / np.sqrt(table.stored)), abs=1e-6)
    assert list(table.convolution) == pytest.approx(list(table.theory), abs=0.04)
    assert list(table.pseudo_inverse) == pytest.approx([1] * 6, abs=1e-6)
    assert len(pd.read_csv(tmp_path / "new" / "views.csv")) == 181
    for name in "memory", "views":
        with Image.open(tmp_path / "new" / f"{name}.png") as picture:
            assert np.asarray(picture.convert("L")).std() > 20
