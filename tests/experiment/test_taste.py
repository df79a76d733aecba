"""For a rated trait, nobody is told that their preference is wrong, or held back for it."""

import re

import numpy as np
import pytest

from decision_images import Study, fit
from experiment.study.conditions import PAPER_LEVELS
from experiment.tasks.discrimination.taste import Directions
from experiment.tasks.person import OTHER_SIDE

SHORT = "min_blocks = 2\nmax_blocks = 4\nmax_gain = 1"


TASTE = "[experiment]\ntaste = true\ntest_blocks = 3\n"


def taster(seed, dissents_on=("svm", "fld")):
    rng = np.random.default_rng(seed)

    def answer(trial):
        sees = rng.random() > 0.5 * np.exp(-((trial.level / 0.3) ** 2))
        agrees = sees != (trial.condition.name in dissents_on)
        return trial.male_side if agrees else OTHER_SIDE[trial.male_side]

    return answer


@pytest.fixture
def lab(lab):
    rows = (f"{name},{level},12" for name in ("svm", "fld") for level in PAPER_LEVELS)
    lab.conditions("classifier,level,repetitions", *rows)
    return lab


@pytest.mark.parametrize("placement", ["fixed", "adaptive"])
def test_a_dissenter_hears_no_wrong_reaches_test_and_is_reported(lab, cli, capsys, placement):
    lab.configure(f'{TASTE}placement = "{placement}"\n[analysis]\nbootstrap = 199', SHORT)
    tastes = {"S01": ("svm", "fld"), "S02": (), "S03": ("fld",)}
    for seed, (name, dissents_on) in enumerate(tastes.items()):
        answer = taster(seed, dissents_on)
        first = lab.sit(500, subject=name, seed=seed, blocks=9, rule=answer)
        lab.sit(subject=name, blocks=9, rule=answer)
        assert not re.search("right|wrong", " ".join(first.texts), re.IGNORECASE)
    assert "seems" not in capsys.readouterr().err
    assert list(lab.log().phase.value_counts()) == [576, 384, 8]
    assert lab.log().correct.mean() < 0.4  # the log itself keeps the direction of the axis

    results = Study(lab.folder).analyse()
    found = results.thresholds.query("criterion == 0.75")
    assert found.threshold.tolist() == pytest.approx([0.25] * 6, rel=0.3)
    assert list(found.direction == "opposite") == [True, True, False, False, False, True]
    assert "2 steadily preferred the opposite end of the axes (S01; S03 for FLD)" in repr(results)
    assert "S01: prefers the opposite" in cli("status", "--study", lab.folder)
    assert (fit(sorted(lab.folder.glob("subjects/S01/*.csv"))).thresholds.status == "ok").all()
    if placement == "adaptive":
        assert lab.subject().counted("discrimination").level.median() < 0.6


def test_a_guesser_is_still_held(lab, capsys):
    lab.configure(TASTE, SHORT)
    assert len(lab.sit(blocks=4, rule=lambda _: "left").seen) == 8 + 192
    assert "seems to be guessing" in capsys.readouterr().err


def test_guessers_are_seldom_taken_for_dissenters():
    rng = np.random.default_rng(0)

    def dissents():
        trials = [(name, level) for name in "abcd" for level in PAPER_LEVELS * 4]
        rows = ({"condition": c, "level": x, "correct": rng.random() < 0.5} for c, x in trials)
        return bool(Directions(rows).opposite)

    assert np.mean([dissents() for _ in range(600)]) < 0.03
