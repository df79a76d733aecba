import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from experiment.display.geometry import resample_spectrum, sample_spectrum
from experiment.study.conditions import Condition
from experiment.tasks.discrimination.images import USUAL_BLACK, ConditionImages
from lab_common.arrays import unit_image
from lab_common.errors import InputError
from tests.experiment.conftest import Scripted


def test_sampling_between_pixels_agrees_with_resizing():
    image = np.random.default_rng(0).random((16, 16))
    places = (np.arange(37) + 0.5) / 37
    found = sample_spectrum(image, places, places[:5])
    assert found == pytest.approx(resample_spectrum(image, 37)[:, :5], abs=1e-6)


@settings(max_examples=8)
@given(st.integers(0, 1000))
def test_the_safe_level_holds_at_every_size_and_is_not_needlessly_low(seed):
    rng = np.random.default_rng(seed)
    face = np.full((64, 64), 0.5)
    face[20:28, 20:28] = 0.15  # a pupil,
    face[23:25, 23:25] = rng.uniform(0.15, 0.5, (2, 2))  # with a sharp glint
    axis = unit_image(rng.normal(size=face.shape))
    level = ConditionImages(Condition("svm"), face, axis).max_level_on_screen()

    def darkest(level):
        pair = face + level * axis, face - level * axis
        return min(resample_spectrum(one, size).min() for one in pair for size in range(64, 260))

    assert darkest(level) >= USUAL_BLACK > darkest(1.1 * level)


def test_a_screen_names_every_level_that_it_cannot_show_and_the_remedy_works(lab, monkeypatch):
    def check(self, name, image, single=False):
        if image.min() < 0.48:
            raise InputError(name)

    monkeypatch.setattr(Scripted, "check", check)
    lab.conditions("classifier,level,repetitions", "svm,8,2", "fld,9,2", "prot,0.1,2")
    with pytest.raises(InputError, match="would clip on this screen") as refusal:
        lab.sit()
    limits = {name: x for x, name in re.findall(r"([\d.]+) for (\w+)", str(refusal.value))}
    assert limits.keys() == {"svm", "fld"}
    assert float(limits["svm"]) == pytest.approx(0.02 * 256 / np.sqrt(2), abs=0.011)
    lab.conditions("classifier,level,repetitions", *(f"{n},{x},2" for n, x in limits.items()))
    assert len(lab.sit().seen) == 4
