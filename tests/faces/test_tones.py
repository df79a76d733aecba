import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from stimuli.faces.face_set import Unusable
from stimuli.faces.photographs import read_face
from stimuli.faces.prepare import OVAL
from stimuli.faces.synthetic import synthetic_faces
from stimuli.faces.tones import equalise, to_srgb


@given(st.integers(0, 1000), st.floats(0.2, 4), st.floats(0.05, 0.4))
def test_any_picture_gets_the_background_mean_and_stays_in_range(seed, skew, contrast):
    grey = np.random.default_rng(seed).lognormal(0, skew, (256, 256)).astype(np.float32)
    image = equalise(grey, OVAL, contrast)
    assert image.mean(dtype=float) == pytest.approx(0.5, abs=1e-8)
    assert 0 <= image.min() < image.max() <= 1
    assert (image[OVAL == 0] == 0.5).all()
    inside = OVAL == 1
    assert np.diff(image[inside][np.argsort(grey[inside])]).min() > -1e-6


@pytest.mark.parametrize("contrast", [0.1, 0.2, 0.21, 0.32, 0.4])
def test_the_contrast_is_as_set_whatever_the_exposure(contrast):
    grey = -np.random.default_rng(0).gamma(8, size=(256, 256)).astype(np.float32)
    image = equalise(grey, OVAL, contrast)
    assert image[OVAL == 1].std() / 0.5 == pytest.approx(contrast, rel=0.015)
    assert abs(equalise(3000 * grey + 200, OVAL, contrast) - image).max() < 1e-5


@pytest.mark.parametrize(("grey", "mask"), [(0, 1), (200, 1), (200, 0)])
def test_blank_pictures_are_unusable(grey, mask):
    with pytest.raises(Unusable, match="blank"):
        equalise(np.full((256, 256), grey, dtype=np.float32), mask * OVAL, 0.3)


@pytest.mark.parametrize("contrast", [0.2, 0.32])
def test_a_plain_grey_backdrop_does_not_drive_the_face_to_black(tmp_path, contrast):
    (face,) = synthetic_faces(1, contrast=0.2).images
    wide = np.pad(np.uint8(255 * face), 128, mode="edge")
    Image.fromarray(wide).save(tmp_path / "face.jpg", quality=90)
    image = read_face(tmp_path / "face.jpg", None, by_eyes=False, contrast=contrast).image
    head = np.asarray(Image.fromarray(wide).reduce(2)) != wide[0, 0]
    assert image[head].std() / 0.5 == pytest.approx(contrast, rel=0.1)
    assert np.quantile(image[head], 0.005) > 0.08


def test_srgb_as_the_standard_tabulates_it():
    luminances = np.array([-1, 0, 0.001, 0.18, 0.5, 1, 2])
    assert np.rint(255 * to_srgb(luminances)).tolist() == [0, 0, 3, 118, 188, 255, 255]
