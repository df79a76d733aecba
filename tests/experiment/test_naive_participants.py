import re
from collections import Counter

import numpy as np
import pytest

from experiment.sessions.progress import what_next
from experiment.study.conditions import PAPER_LEVELS
from experiment.study.folder import open_study
from experiment.tasks.discrimination.guessing import warning_from_easy_trials
from experiment.tasks.person import OTHER_SIDE
from lab_common.errors import InputError
from lab_common.psychometric.curve import Weibull


def test_a_new_participant_practises_once_on_easy_trials_with_feedback(lab):
    lab.configure(training="")
    first, second, third = lab.sit(5, rule=lambda _: "left"), lab.sit(14), lab.sit(2)
    practice = first.seen + second.seen[:11]
    assert Counter((t.condition.name, t.level) for t in practice) == {
        (name, 2.5): 4 for name in ("svm", "rvm", "prot", "fld")
    }
    assert first.texts[2:] == ["Right" if t.male_side == "left" else "Wrong" for t in first.seen]
    assert second.texts[2:-1] == ["Right"] * 11
    assert "practice is over" in second.texts[-1]
    assert len(third.texts) == 1
    assert list(lab.log().phase) == ["practice"] * 16 + ["training"] * 5
    assert lab.subject().counted("discrimination").empty


def test_an_interrupted_practice_is_what_comes_next(lab):
    lab.configure(training="practice_rounds = 2")
    lab.sit(2)
    settings = open_study(lab.folder).settings
    assert what_next(lab.subject(), "discrimination", settings) == "practice, trial 3"


def test_a_pilot_has_no_practice(lab):
    lab.configure(training="")
    lab.sit(2, phase="pilot")
    assert set(lab.log().phase) == {"pilot"}


@pytest.mark.parametrize(
    ("rule", "told"),
    [
        (lambda _: "left", "seems to be guessing"),
        (lambda trial: OTHER_SIDE[trial.male_side], "seems to have the question reversed"),
    ],
)
def test_someone_who_is_not_doing_the_task_is_stopped_and_held(lab, cli, capsys, rule, told):
    lab.configure(training="practice_rounds = 0\nmin_blocks = 1\nmax_blocks = 2\nmin_accuracy = 0")
    for _ in range(2):
        assert len(lab.sit(blocks=4, rule=rule).seen) == 256
        assert f"S01 {told}" in capsys.readouterr().err
    assert set(lab.log().phase) == {"training"}
    assert re.search(f"(?s)held before test.*S01: {told}", cli("status", "--study", lab.folder))
    with pytest.raises(InputError, match="--phase test"):
        lab.sit()
    lab.sit(1, phase="test")
    assert lab.subject().records[3].overruled


def test_someone_who_then_understands_goes_on_to_test_after_two_good_blocks(lab):
    lab.configure(training="practice_rounds = 0\nmin_blocks = 2\nmax_blocks = 4\nmax_gain = 1")
    lab.sit(blocks=4, rule=lambda _: "left")
    lab.sit(513, blocks=4)
    assert list(lab.log().phase[767:]) == ["training", "test"]


def test_a_guesser_is_told_of_in_test_too_but_a_chosen_phase_goes_on(lab, capsys):
    lab.conditions("classifier,level,repetitions", "svm,1,50")
    lab.sit(phase="test", rule=lambda trial: OTHER_SIDE[trial.male_side])
    assert "S01 seems" not in capsys.readouterr().err  # too few trials to tell
    assert len(lab.sit(phase="test", blocks=2, rule=lambda _: "left").seen) == 100
    assert "S01 seems" in capsys.readouterr().err


def stopped(scales, rng):
    rows = [
        {"condition": str(i), "level": level, "correct": correct}
        for i, scale in enumerate(scales)
        for level in PAPER_LEVELS
        for correct in rng.random(8) < Weibull(scale, 1.5, 0.04).proportion_correct(level)
    ]
    return bool(warning_from_easy_trials([rows]))


def test_guessers_are_caught_and_slow_learners_are_not():
    rng = np.random.default_rng(0)
    assert np.mean([stopped([1e9] * 4, rng) for _ in range(600)]) >= 0.95
    assert np.mean([stopped([1, 1.2, 1.7, 2.5], rng) for _ in range(300)]) < 0.01
    assert np.mean([stopped([0.5, 1e9, 1e9, 1e9], rng) for _ in range(100)]) < 0.1


def test_classification_names_its_classes_and_is_followed_by_the_2afc_task(lab, cli):
    person = lab.sit(task="classification")
    assert re.search(r"female\sor male", person.texts[0])
    assert person.shown[1][person.seen[0].male_side] == "male"
    assert lab.subject().records[1].first_trial == "classification block 1, trial 1"
    assert (
        what_next(lab.subject(), "classification", open_study(lab.folder).settings)
        == "training block 1, trial 1"
    )
    assert "S01 classification  50" in cli("status", "--study", lab.folder)
