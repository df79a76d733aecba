import pytest
from hypothesis import given
from hypothesis import strategies as st

from experiment.sessions.progress import is_trained
from experiment.study.settings import TrainingSettings

RULE = TrainingSettings()


@given(st.lists(st.floats(0, 1), max_size=14))
def test_training_keeps_to_its_minimum_and_maximum(accuracies):
    if not RULE.min_blocks <= len(accuracies) < RULE.max_blocks:
        assert is_trained(accuracies, RULE) == (len(accuracies) >= RULE.max_blocks)


@pytest.mark.parametrize(
    ("accuracies", "trained"),
    [
        ([0.6, 0.65, 0.7, 0.7, 0.7, 0.7, 0.7, 0.7], True),
        ([0.6, 0.62, 0.64, 0.66, 0.68, 0.7, 0.72, 0.74], False),
        ([0.5] * 8, False),
        ([0.7] * 5 + [0.709] * 3, True),
        ([0.7] * 5 + [0.711] * 3, False),
        ([0.551] * 8, True),
        ([0.549] * 8, False),
        ([0.6, 0.6] + [0.7] * 6, True),  # the seventh block from the end is not looked at
        ([0.7, 0.7, 0.66] + [0.7] * 5, False),  # but the sixth is
        ([0.7] * 5 + [0.74, 0.7, 0.7], False),
        ([0.8] * 5 + [0.7] * 3, True),
    ],
)
def test_training_ends_on_a_plateau_above_chance(accuracies, trained):
    assert is_trained(accuracies, RULE) == trained
