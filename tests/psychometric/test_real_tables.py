"""The kinds of table that labs have. The right values are from independent SciPy fits."""

from pathlib import Path
from unicodedata import normalize

import numpy as np
import pandas as pd
import pytest

from decision_images import fit
from lab_common.errors import InputError

TABLES = Path(__file__).parent / "tables"


@pytest.fixture
def run_fit(cli, tmp_path, monkeypatch):
    """What the command printed, and its thresholds."""
    monkeypatch.chdir(TABLES)

    def run(command, code=0):
        out = tmp_path / "fits.csv"
        printed = cli("fit", *command.split(), "--plots", 0, "--out", out, code=code)
        return printed, None if code else pd.read_csv(out)

    return run


@pytest.fixture
def trials():
    return pd.read_csv(TABLES / "two_observers.csv")


@pytest.mark.parametrize(
    ("command", "thresholds", "said"),
    [
        ("two_observers.csv", [2.310, 10.82], "2 observers (participant_id)"),
        ("many_lapses.csv --max-lapse 0.25", [6.623], "not_reached (1 of 2"),
        ("blanks.csv", [3.813], "30 blank trials"),
        ("missing_responses.csv", [1.051], "Left out 10 rows with no response"),
        ("eight_rows.xlsx", [0.9176], "320 trials"),
        ("builder_twin_columns.csv --level contrast", [0.04337], "60 trials"),
        (
            "keys.csv --level contrast --response answer.keys --target target",
            [0.04337],
            "60 trials",
        ),
        ("hits_misses.csv --level contrast --correct hits --incorrect misses", [0.04337], "60 tri"),
        ("percent.csv --level contrast --correct percent --trials n", [0.04337], "a percentage"),
        ("no_header.csv", [0.04337], "taken as level, n_correct, n_trials"),
        ("day1.csv day2.csv", [0.04337], "use --by file"),
    ],
)
def test_each_table_gives_its_thresholds(run_fit, command, thresholds, said):
    printed, table = run_fit(command)
    assert table.query("criterion == 0.75").threshold.tolist() == pytest.approx(thresholds, 1e-3)
    assert said in printed


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("said_right.csv --sigmoid normal", "use --yes-no"),
        ("blanks.csv --sigmoid normal", "At level 0, 0 of 30"),
        ("thousands.csv", "decimals or thousands"),
        ("percent.csv --level contrast --correct percent", "add --trials"),
        ("keys.csv --level contrast --response answer.keys --target contrast", "Spell responses"),
        ("day1.csv day1.csv", "repeats"),
        ("day1.csv many_lapses.csv", "different columns"),
    ],
)
def test_a_doubtful_table_is_refused(run_fit, command, said):
    assert said in run_fit(command, code=1)[0]


def test_yes_no_answers_give_a_point_of_subjective_equality(run_fit):
    table = run_fit("said_right.csv --sigmoid normal --yes-no --lapse 0")[1]
    assert table.criterion.tolist() == [0.5, 0.75]
    assert table.threshold.tolist() == pytest.approx([-1.098, 0.992], abs=1e-3)


def test_many_lapses_raise_the_bound_unless_it_was_stated(run_fit):
    assert run_fit("many_lapses.csv")[1].status.tolist() == ["ok", "not_reached"]
    assert run_fit("many_lapses.csv --method paper")[1].status[0] == "lapse_bound"
    printed, table = run_fit("many_lapses.csv --max-lapse 0.05")
    assert table.status.tolist() == ["lapse_bound"] * 2
    assert table.threshold.isna().all()
    assert "max_lapse" in printed


@pytest.mark.parametrize("method", ["robust", "paper"])
def test_the_limits_of_a_near_step_are_in_order(run_fit, method):
    table = run_fit(f"near_step.csv --confidence 0.95 --method {method}")[1]
    assert (table[["ci_low", "ci_high"]].diff().iloc[1] >= 0).all()


@pytest.mark.parametrize("name", ["subj", "SubID", "Participant ID", "observer_no", "ID"])
def test_people_are_told_apart_under_their_usual_names(trials, name):
    found = fit(trials.rename(columns={"participant_id": name}))
    assert found.thresholds.threshold[::2].tolist() == pytest.approx([2.310, 10.82], rel=1e-3)


def test_people_under_any_other_name_are_not_merged_in_silence(trials, capsys):
    fit(trials.assign(trial=range(len(trials)), rt=0.5))
    assert not capsys.readouterr().err
    renamed = trials.rename(columns={"participant_id": "Proband"})
    with pytest.raises(InputError, match="--by proband"):
        fit(renamed)
    fit(renamed, by="")
    assert "--by proband" in capsys.readouterr().err


def test_composed_and_decomposed_accents_are_one_person(trials):
    own = trials.query("participant_id == 'P1'")
    mixed = own.assign(subject=np.resize([normalize(f, "Zoë") for f in ("NFC", "NFD")], len(own)))
    found, plain = fit(mixed, by="subject").thresholds, fit(own).thresholds
    pd.testing.assert_frame_equal(found.drop(columns="subject"), plain)


def test_yes_no_observers_with_too_few_trials_each_still_never_pass_as_2afc():
    rows = [
        (s, x, k, 4) for s in range(12) for x, k in zip([1, 2, 3, 4], [0, 1, 3, 4], strict=True)
    ]
    with pytest.raises(InputError, match="--yes-no"):
        fit(pd.DataFrame(rows, columns=["subject", "level", "n_correct", "n_trials"]))


def test_conditions_on_a_linear_scale_are_compared_by_their_difference():
    counts = pd.read_csv(TABLES / "said_right.csv")
    both = pd.concat(
        [counts.assign(condition=0), counts.assign(condition=1, level=counts.level + 3)]
    )
    found = fit(both, reference=("condition", 0), sigmoid="normal", yes_no=True)
    shifted = found.thresholds.iloc[2]
    assert shifted.difference == pytest.approx(3, abs=1e-3)
    assert 1 < shifted.difference_ci_low < 2.6 < 3.4 < shifted.difference_ci_high < 5
    assert "difference [68%]" in repr(found)


def test_a_builder_trial_with_no_key_is_no_error_and_one_key_can_be_counted():
    keys = pd.read_csv(TABLES / "keys.csv").rename(columns={"contrast": "level"})
    keys["answer.corr"] = keys["answer.keys"] == keys.target
    late = keys.head(9).assign(**{"answer.keys": "None", "answer.corr": False})
    assert fit(pd.concat([keys, late])).thresholds.threshold[0] == pytest.approx(0.04337, rel=1e-3)
    signed = keys.assign(level=keys.level.where(keys.target == "right", -keys.level))
    found = fit(signed, response="answer.keys", target="Right", yes_no=True, sigmoid="normal")
    assert found.reading.counts.n_correct.sum() == (keys["answer.keys"] == "right").sum()


@pytest.mark.parametrize("cells", ["{:.3f}", "{:.0%}", "{:.1%}"])
def test_shares_are_turned_into_counts(cells):
    counts = pd.read_csv(TABLES / "many_lapses.csv").assign(n_trials=lambda t: t.n_trials - 7)
    shares = counts.assign(n_correct=(counts.n_correct / counts.n_trials).map(cells.format))
    pd.testing.assert_frame_equal(fit(shares).reading.counts, counts, check_dtype=False)


def test_a_table_with_no_rows_is_refused():
    with pytest.raises(InputError, match="no trials"):
        fit(
            pd.read_csv(TABLES / "percent.csv")[:0], level="contrast", correct="percent", trials="n"
        )


def test_a_stray_key_is_pointed_out(capsys):
    keys = pd.read_csv(TABLES / "keys.csv")
    keys.loc[5, "answer.keys"] = "space"
    fit(keys, level="contrast", response="answer.keys", target="target")
    assert "first in row 5" in capsys.readouterr().err


def test_python_writes_nothing_and_shows_users_text_as_text(trials, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    found = fit(trials.replace("P1", "<b>P1"), criteria=0.75)
    assert "&lt;b&gt;P1" in found._repr_html_()
    assert "2.31 [" in repr(found)
    assert found.plot(2).texts[0].get_text() == "participant_id P2"
    assert not list(tmp_path.iterdir())


def test_one_person_in_two_further_conditions_is_never_two_observers(study, capsys):
    both = pd.concat([study.assign(eye="left"), study.assign(eye="right", level=study.level * 2)])
    quick = {"reference": "classifier=svm", "bootstrap": 199, "criteria": 0.75}
    found, alone = fit(both, by="subject,eye", **quick), fit(study, **quick).pooled
    assert found.pooled.eye.tolist() == found.contrasts.eye.tolist() == ["left", "right"]
    pd.testing.assert_frame_equal(found.pooled.drop(columns="eye")[:1], alone)
    one = fit(both.query("subject == 'S1'"), by="eye", **quick).pooled
    assert one.n_observers.tolist() == [1, 1]
    # What never varies within a person, such as their age, parts no pool.
    aged = fit(study.assign(age=study.subject.str[1]), by="subject,age", **quick).pooled
    assert aged.n_observers.tolist() == [3]
    assert capsys.readouterr().err == ""
    fit(both.rename(columns={"subject": "who"}), by="who,eye", **quick)
    assert "Each combination of who and eye is pooled as one" in capsys.readouterr().err
