"""Tables that were once misread in silence, or refused for nothing. See ../shared/faults."""

import os
import re
import shlex
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from decision_images import InputError, Study, fit
from lab_common.tables import read_table
from stimuli.faces.photographs import read_picture
from stimuli.faces.settings import FaceSettings
from stimuli.faces.sources import load_faces

PLAIN = {"alignment": "none", "contrast": 0.15}


@pytest.fixture
def faults(shared, monkeypatch):
    monkeypatch.chdir(folder := shared / "faults")
    return folder


@pytest.fixture
def run_fit(faults, cli, tmp_path):
    """What the command printed, and its rows at the first criterion."""

    def run(command, code=0):
        out = tmp_path / "fits.csv"
        printed = cli("fit", *shlex.split(command), "--plots", 0, "--out", out, code=code)
        return printed, None if code else pd.read_csv(out)[::2]

    return run


@pytest.mark.parametrize(
    ("command", "thresholds", "said"),
    [
        ("one_swapped_keys.csv", [0.0843, 0.0802, 0.0839, np.nan], "below_chance"),
        ("twice_1.csv twice_2.csv --level contrast", [0.0968], "300 trials used"),
        ("dashes.csv --level contrast", [0.1158], "150 trials used, 2 rows left out"),
        ("full_session.csv aborted_session.csv --level contrast", [0.1158], "aborted_session.csv"),
    ],
)
def test_one_bad_observer_file_or_column_stops_nothing(run_fit, command, thresholds, said):
    printed, table = run_fit(command)
    assert table.threshold.tolist() == pytest.approx(thresholds, rel=2e-3, nan_ok=True)
    assert said in printed


@pytest.mark.parametrize(
    ("name", "thresholds"), [("event_rows", [0.0356, 0.1246]), ("practice_in_event", [0.0930])]
)
def test_kinds_of_row_are_asked_about_and_all_the_advice_works(run_fit, name, thresholds):
    command = f"{name}.csv --level contrast"
    apart, one, together = re.findall(r"--(?:by|where) \S+(?=\.\s)", run_fit(command, code=1)[0])
    assert run_fit(f"{command} {one}")[1].threshold.tolist() == pytest.approx(thresholds, rel=2e-3)
    assert len(run_fit(f"{command} {apart}")[1]) == 2 * len(thresholds)
    if len(thresholds) == 1:
        assert run_fit(f"{command} {together}")[1].n_trials.tolist() == [132]


def test_people_and_conditions_are_found_or_asked_about_under_any_names(run_fit):
    printed, table = run_fit("other_names.csv")
    assert "4 observers (NSub) × 2 conditions (cond); 800 trials used" in printed
    renamed = pd.read_csv("other_names.csv").rename(columns={"NSub": "who", "cond": "what"})
    with pytest.raises(InputError, match=r"add --by who,what\."):
        fit(renamed.sample(frac=1, random_state=0))
    assert fit(renamed, by="who,what").thresholds.threshold[::2].tolist() == pytest.approx(
        table.threshold.tolist()
    )
    assert len(fit(renamed, where=["who=1", "Who=2.0", "what=1"], by="who").groups) == 2
    with pytest.raises(InputError, match="no row has '5' in who, which holds 1, 2, 3, 4"):
        fit(renamed, where="who=5")


def test_columns_that_only_restate_the_level_or_the_answer_are_not_asked_about(faults):
    trials = pd.read_csv("full_session.csv").rename(columns={"contrast": "level"})
    extras = {
        "feedback": trials.correct.map({0: "Wrong", 1: "Well done"}),
        "difficulty": np.where(trials.level < 0.12, "hard", "easy"),
        "nt": np.arange(len(trials)) % 15,
        "jitter": np.random.default_rng(0).random(len(trials)),
    }
    assert fit(trials.assign(**extras)).thresholds.threshold[0] == pytest.approx(0.1158, rel=2e-3)


def test_an_observer_who_gave_no_answer_is_named(faults, capsys):
    trials = pd.read_csv("other_names.csv")
    fit(trials.assign(correct=trials.correct.where(trials.NSub != 3)), bootstrap=199)
    assert "No trial is left of NSub 3" in capsys.readouterr().err


def test_someone_who_ignores_the_level_is_flat(run_fit):
    command = "ignores_level.csv --yes-no --sigmoid normal --response key --target right"
    assert run_fit(command)[1].status.tolist() == ["flat"]


def test_careless_observers_get_their_thresholds_and_are_all_pooled(faults):
    found = fit("careless.csv", reference="condition=a", criteria=0.75)
    assert found.thresholds.query("condition == 'a'").threshold.median() == pytest.approx(0.28, 0.1)
    assert found.pooled.n_observers.tolist() == [12]


def judged(faults, name, **settings):
    given = FaceSettings(
        faces="rated", judgements=str(name), trait="attractive", **PLAIN, **settings
    )
    return load_faces(given, faults).judgements


@pytest.mark.parametrize(
    ("name", "said", "remedy"),
    [
        ("buttons_yes_first.csv", r"answers = \[1, 0\]", {"answers": [1, 0]}),
        (
            "answer_then_slider.csv",
            "--where trial_type=image-button-response",
            {"answers": [0, 1], "where": ["trial_type=image-button-response"]},
        ),
        (
            "two_questions.csv",
            "Screen Name.*screen_name=attractive",
            {"where": ["screen_name=attractive"]},
        ),
        ("three_headers.csv", None, {}),
    ],
)
def test_judgements_are_read_as_they_were_meant(faults, name, said, remedy):
    if said:
        with pytest.raises(InputError, match=said):
            judged(faults, name)
    found = judged(faults, name, **remedy)
    assert len(found.raters) == 6
    assert np.corrcoef(found.means, pd.read_csv("rated_truth.csv")["mean"])[0, 1] > 0.85


def test_a_capital_makes_no_second_rater_and_strict_excel_is_named(faults, tmp_path):
    table = pd.read_csv("buttons_yes_first.csv").replace({"s0": "ANNA", "s1": "anna"})
    table.to_csv(path := tmp_path / "t.csv", index=False)
    with pytest.raises(InputError, match="Other rows have 'ANNA'"):
        judged(faults, path, answers=[1, 0])
    with pytest.raises(InputError, match="Strict Open XML"):
        judged(faults, "strict.xlsx")


@pytest.fixture
def plain_study(tmp_path):
    def make(settings=""):
        study = Study.create(tmp_path / "study")
        common = (
            '[stimuli]\nalignment = "none"\ncontrast = 0.15\nclassifiers = ["prot"]\nfolds = 3\n'
        )
        (study.folder / "study.toml").write_text(common + settings)
        (study.folder / "conditions.csv").write_text("classifier,level,repetitions\nprot,1,8")
        return study

    return make


def test_a_study_keeps_its_choice_of_rows_and_a_dollar_stays_text(faults, plain_study, cli):
    study = plain_study('trait = "$a_{$"')
    rows = "--where", "Screen Name=dominant"
    cli(
        "stimuli",
        "--faces",
        "rated",
        "--judgements",
        "two_questions.csv",
        *rows,
        "--study",
        study.folder,
    )
    assert study.build_stimuli().provenance.settings.where == ("Screen Name=dominant",)
    assert not study.build_stimuli(judgements="three_headers.csv").provenance.settings.where


@pytest.mark.parametrize(
    "options",
    [
        {"faces": "two_poses", "labels": "two_poses.csv"},
        {"faces": "../reverse_correlation/peer/pictures", "judgements": "twins_coin_flips.csv"},
    ],
)
def test_poses_and_twins_predict_no_coin_flips(faults, plain_study, options):
    scores = plain_study().build_stimuli(**options).prediction
    assert scores.p_permutation.min() > 0.05 and scores.r.max() < 0.15


def test_three_classes_are_refused_in_plain_words(plain_study):
    with pytest.raises(InputError, match="An axis lies between two classes"):
        plain_study('classes = ["cat", "dog", "fox"]').build_stimuli()


def test_a_photograph_with_odd_tags_is_turned_upright(faults):
    stored = np.array(Image.open("odd_exif.jpg").convert("L"), float)
    upright = np.array(read_picture(faults / "odd_exif.jpg").grey)
    np.testing.assert_allclose(upright, np.rot90(stored, -1), atol=2)


def test_python_takes_numbers_arrays_and_indexed_frames(faults):
    trials = pd.read_csv("full_session.csv").rename(columns={"contrast": "level"})
    counts = trials.groupby("level").correct.agg(["sum", "size"]).reset_index().to_numpy()
    for found in (
        fit(counts),
        fit(counts.tolist()),
        fit(trials.set_index("level", drop=False)),
        fit(
            trials.rename(columns={"correct": "key"}),
            response="key",
            target=1,
            yes_no=True,
            guess=0.5,
            criteria=0.75,
        ),
    ):
        assert found.thresholds.threshold[0] == pytest.approx(0.1158, rel=2e-3)
    for odd in counts.T, counts[:, 0], 3, None:
        with pytest.raises(InputError, match="Give a DataFrame"):
            fit(odd)


def test_two_columns_of_one_name_must_agree_in_one_file_of_several_too(tmp_path):
    def written(name, header, subjects):
        rows = (f"{level},{k},40,{subjects}" for level, k in enumerate([21, 26, 33, 38, 40], 1))
        (tmp_path / name).write_text("\n".join([f"level,n_correct,n_trials,{header}", *rows]))
        return tmp_path / name

    plain = written("plain.csv", "subject", "a")
    agreeing = fit(plain, written("same.csv", "subject,Subject", "b,b"))
    assert set(agreeing.thresholds.subject) == {"a", "b"}
    with pytest.raises(InputError, match="more than one column 'subject'"):
        fit(plain, written("differing.csv", "subject,Subject", "b,c"))


def test_the_fitter_loads_where_numba_can_cache_nothing():
    only_zip_files = {"NUMBA_CACHE_LOCATOR_CLASSES": "ZipCacheLocator"}
    code = "from analysis.psychometric.compiling import ln; assert ln(1.0) == 0"
    subprocess.run([sys.executable, "-c", code], env=os.environ | only_zip_files, check=True)


def test_a_small_file_of_very_many_cells_is_refused_in_little_memory(tmp_path):
    header = ",".join(["level", *(f"c{n}" for n in range(20_000))])
    (path := tmp_path / "wide.csv").write_text(header + "\n1" * 20_000)
    tracemalloc.start()
    with pytest.raises(InputError, match="30,000,000 cells"):
        read_table(path, "level")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6


@pytest.mark.parametrize(
    "name", ["stim_duration", "time_point", "trial_phase", "size, deg", "note"]
)
@pytest.mark.parametrize("own_levels", [False, True])
def test_any_condition_is_asked_about_and_each_piece_of_advice_works(
    faults, cli, tmp_path, name, own_levels
):
    first = pd.read_csv("full_session.csv").rename(columns={"contrast": "level"})
    second = first.assign(level=first.level * (1.1 if own_levels else 1))
    both = pd.concat([first.assign(**{name: "a"}), second.assign(**{name: "b" * (name != "note")})])
    both.assign(ori=np.resize([0, 45], 300)).to_csv(path := tmp_path / "t.csv", index=False)
    command = "fit", path, "--plots", 0, "--bootstrap", 199, "--out", tmp_path / "fits.csv"
    advice = re.findall(r"(--(?:by|where) .*?)\.\s", cli(*command, code=1))
    assert len(advice) >= 2
    for options in advice:
        cli(*command, *shlex.split(options))


def test_people_who_take_turns_in_a_table_of_counts_are_no_row_numbers():
    rows = [(who, x, k, 40) for x, k in enumerate([20, 25, 34, 39], 1) for who in range(12)]
    with pytest.raises(InputError, match="--by proband"):
        fit(pd.DataFrame(rows, columns=["Proband", "level", "n_correct", "n_trials"]))


def test_two_questions_are_not_averaged_in_any_shape(faults, tmp_path):
    long = pd.read_csv("two_questions.csv").dropna().drop(columns="Zone Type")
    long.columns = ["participant", "block", "response", "image"]
    wide = long.pivot(index=["participant", "block"], columns="image", values="response")
    by_face = long.pivot(index=["image", "block"], columns="participant", values="response")
    for table, settings in (
        (long.set_index("block"), {}),
        (wide, {}),
        (by_face.add_prefix("p"), {"response_column": "p*"}),
    ):
        table.to_csv(path := tmp_path / "t.csv")
        with pytest.raises(InputError, match="--where block=attractive"):
            judged(faults, path, **settings)
        assert len(judged(faults, path, where=["block=attractive"], **settings).raters) == 6
