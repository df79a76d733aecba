import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from stimuli.faces.prepare import OVAL, align, align_points


@given(st.floats(-180, 180), st.floats(50, 280), st.floats(-20, 20))
def test_pixels_and_points_land_together(angle_deg, distance_px, shift_px):
    across = distance_px * np.exp(1j * np.radians(angle_deg))
    left, right, mouth = 400 + shift_px + 400j + across * np.array([-0.5, 0.5, 0.2 + 1j])
    points = np.array([[z.real, z.imag] for z in (left, right, mouth)])
    centres = np.arange(800) + 0.5
    dot = np.exp(-((abs(centres + 1j * centres[:, None] - mouth) / (distance_px / 20)) ** 2))
    moved = align(Image.fromarray(dot.astype(np.float32)), points[:2])
    found = [np.average(centres[:256], weights=moved.sum(axis)) for axis in (0, 1)]
    expected = np.array([[96, 108], [160, 108], [128 + 0.2 * 64, 108 + 64]])
    assert align_points(points, points[:2]) == pytest.approx(expected)
    assert found == pytest.approx(expected[2], abs=0.05)


@pytest.mark.parametrize("distance_px", [150, 300])
def test_fine_stripes_do_not_alias(distance_px):
    stripes = np.tile(np.float32([0, 1]), (1400, 700))
    pupils = np.array([[550, 600], [550 + distance_px, 610]])
    assert align(Image.fromarray(stripes), pupils)[OVAL > 0].std() < 0.03
