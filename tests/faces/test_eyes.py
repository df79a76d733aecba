import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from sklearn.datasets import load_sample_image

from stimuli.faces.eyes import detect_pupils
from stimuli.faces.face_set import Unusable
from stimuli.faces.photographs import read_picture, read_template


@pytest.mark.parametrize("name", ["137", "061", "096"])  # the London Set's darkest skin
def test_a_dark_face_is_found_against_a_bright_background(shared, name):
    path = shared / f"faces/london/{name}_03.jpg"
    picture = read_picture(path, down_to_px=330)
    marked = read_template(path)[:2] @ (1, 1j) / picture.shrunk_by
    studio = np.asarray(picture.grey)
    regions, _ = ndimage.label(studio > 140)
    is_backdrop = np.isin(regions, regions[100, [30, -30]])
    backlit = np.random.default_rng(0).normal(np.where(is_backdrop, 255, 0.3 * studio), 1.5)
    found = detect_pupils(Image.fromarray(np.float32(backlit))) @ (1, 1j)
    assert abs(found - marked).max() < 0.1 * abs(marked[1] - marked[0])


def test_a_flower_that_resembles_a_face_once_equalised_is_refused():
    flower = load_sample_image("flower.jpg").mean(axis=2)[2:377, 38:413]
    with pytest.raises(Unusable, match="no face"):
        detect_pupils(Image.fromarray(np.float32(flower)))
