import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from experiment.study.conditions import Condition, Row, read_conditions, write_conditions
from lab_common.errors import InputError
from stimuli.faces.regions import within
from stimuli.stimulus_set import load_stimulus_set

CONDITIONS = st.builds(
    Condition,
    st.sampled_from(["svm", "fld"]),
    st.sampled_from(["true", "subject", "own"]),
    st.sampled_from(["upright", "inverted"]),
    st.sampled_from(["whole", "eyes", "mouth"]),
    st.integers(0, 6000).map(lambda n: n / 100),
)


@given(st.sets(CONDITIONS, min_size=1, max_size=5))
def test_conditions_come_back_from_their_names_and_their_file(tmp_path_factory, conditions):
    assert {Condition.named(condition.name) for condition in conditions} == conditions
    rows, path = {Row(c, 0.5, 2) for c in conditions}, tmp_path_factory.mktemp("c") / "c.csv"
    write_conditions(list(rows), path)
    assert set(read_conditions(path)) == rows


@pytest.mark.parametrize(
    ("column", "cells", "message"),
    [
        ("orientaton", ["inverted", ""], "Did you mean 'orientation'"),
        ("orientation", ["upside down", ""], "row 2: orientation is 'upside down'"),
        ("region", ["", "nose"], "row 3: region is 'nose'"),
        ("plateau_s", ["0.2", ""], "row 3: plateau_s is empty"),
        ("plateau_s", ["0.2", "-1"], "from 0 to 60"),
        ("dataset", ["TRUE", ""], "row 3: dataset is empty"),
        ("dataset", ["own", "own"], "own"),
    ],
)
def test_a_factor_that_cannot_be_shown_is_refused(lab, column, cells, message):
    lab.conditions(
        f"classifier,level,repetitions,{column}", f"svm,1,1,{cells[0]}", f"svm,2,1,{cells[1]}"
    )
    with pytest.raises(InputError, match=message):
        lab.sit()


def test_a_factor_that_is_written_once_for_several_rows_is_refused(lab):
    lab.conditions("classifier,orientation,level,repetitions", "svm,inverted,1,2", "svm,,2,2")
    with pytest.raises(InputError, match=r"row 3: orientation is empty. Write upright or inverted"):
        lab.sit()


@pytest.mark.parametrize("placement", ["fixed", "adaptive"])
def test_factors_reach_the_screen_and_the_log(lab, placement):
    lab.configure(f'[experiment]\nplacement = "{placement}"')
    lab.conditions(
        "Classifier,Level,Repetitions,Orientation,Region,Plateau s,Note",
        *(f"svm,{level},2,upright,whole,1,as usual" for level in (0.1, 1)),
        *(f"svm,{level},2,Inverted,mouth,0.25," for level in (2, 4)),
    )
    stimuli = load_stimulus_set(lab.folder / "stimulus_set")
    for _ in range(8):
        person = lab.sit(1, phase="test")
        (images, plateau_s), row = person.shown, lab.log().iloc[-1]
        step = images[row.male_side] - 0.5
        assert np.allclose(sum(images.values()), 1)
        assert (plateau_s, np.linalg.norm(step)) == pytest.approx((row.plateau_s, row.level))
        if row.orientation == "inverted":
            assert row.condition == "svm, inverted, mouth, 0.25 s"
            assert row.level >= 2
            assert step[60:90].any() and not step[110:].any()
        else:
            assert row.level <= 1
            assert np.allclose(step, row.level * stimuli.axis("svm"))
    assert list(lab.log().orientation.value_counts()) == [4, 4]


def test_an_inverted_face_is_turned_and_not_mirrored():
    image = np.array([[1, 2], [3, 4]])
    assert Condition("svm", orientation="inverted").oriented(image).tolist() == [[4, 3], [2, 1]]


@pytest.mark.parametrize(("region", "inside", "outside"), [("eyes", 108, 178), ("mouth", 178, 108)])
def test_a_region_keeps_mean_0_and_length_1_and_nothing_outside(region, inside, outside):
    axis = np.random.default_rng(0).normal(1, 1, (256, 256))
    part = within(region, axis)
    assert (part.mean(), np.linalg.norm(part)) == pytest.approx((0, 1))
    assert np.corrcoef(part[inside, 108:148], axis[inside, 108:148])[0, 1] > 0.99
    assert not part[outside].any()
