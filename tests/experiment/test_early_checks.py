"""Faults are found before anyone's time is spent."""

import pytest

from decision_images import Study
from experiment.display.participant import open_participant
from experiment.study.settings import DisplaySettings, TextSettings
from lab_common.errors import InputError

HEADER = "classifier,level,repetitions"


def test_a_missing_reference_stops_a_newcomer_but_no_pilot_and_nobody_who_has_begun(lab, capsys):
    lab.conditions(HEADER, "rvm,1,2", "fld,1,2")
    with pytest.raises(InputError, match=r"No condition shows 'svm'.*set `reference`"):
        lab.sit(1)
    assert len(lab.sit(1, phase="pilot").seen) == 1
    assert "No condition shows 'svm'" in capsys.readouterr().err

    lab.configure('[analysis]\nreference = "rvm"')
    lab.sit(1)
    lab.configure()
    assert len(lab.sit(1).seen) == 1


def test_a_condition_that_has_no_like_among_the_references_is_named(lab, capsys):
    lab.conditions(f"{HEADER},orientation", "svm,1,2,upright", "fld,1,2,upright")
    lab.sit(1, phase="pilot")
    assert "elevation" not in capsys.readouterr().err
    lab.conditions(f"{HEADER},orientation", "svm,1,2,upright", "fld,1,2,inverted")
    lab.sit(1)
    assert "No threshold elevation can be given for FLD, inverted" in capsys.readouterr().err


def test_a_chosen_test_phase_ends_with_the_studys_blocks_unless_more_are_asked_for(lab):
    lab.shorten()
    lab.configure("[experiment]\ntest_blocks = 3\nsession_blocks = 2")
    for blocks, last in (None, 2), (5, 3):
        lab.sit(phase="test", blocks=blocks)
        assert lab.log().block.max() == last
    with pytest.raises(InputError, match=r"finished all 3 .* add --phase test --blocks 1"):
        lab.sit(phase="test", blocks=None)

    lab.sit(3, phase="test", blocks=1)
    assert "due was nothing more" in lab.subject().records[3].overruled
    lab.sit(phase="test", blocks=None)  # the block that was begun is finished, and no other
    assert lab.log().block.value_counts().to_dict() == {1: 8, 2: 8, 3: 8, 4: 8}


def test_an_aborted_pilot_does_not_keep_simulated_ones_from_giving_levels(lab, capsys):
    lab.sit(8, subject="pilot", phase="pilot")
    study = Study(lab.folder)
    study.simulate(2, pilot=True)
    assert study.levels().simulated
    assert "pilot, with under 32 trials" in capsys.readouterr().err

    lab.sit(subject="pilot", phase="pilot")
    assert not study.levels().simulated


@pytest.mark.parametrize(
    "keys", [("lshift", "rshift"), ("z", "RShift"), ("1", "num_1"), ("enter", "return")]
)
def test_keys_that_arrive_as_one_are_refused_before_a_window_opens(keys):
    opening = open_participant(
        DisplaySettings(response_keys=keys), TextSettings(), None, windowed=True, pilot=True, seed=0
    )
    with pytest.raises(InputError, match="response_keys"), opening:
        pass
