"""A 2 × 2 study in two groups, from conditions.csv to its sentences and figures."""

import re
import shutil
from itertools import product

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.text import Text

from analysis.report.participants import participant_sentences
from decision_images import InputError, Study
from experiment.study.conditions import PAPER_LEVELS, Condition, crossed, write_conditions
from experiment.study.folder import open_study
from experiment.study.participants import read_participants
from stimuli.stimulus_set import load_stimulus_set
from tests.conftest import grating_study

SETTINGS = """[training]
min_blocks = 0
max_blocks = 0
[analysis]
bootstrap = 199
between = ["Group"]
"""
PARTICIPANTS = "Subject;Group;Age;Sex;Surname\n" + "".join(
    f"sim{n:02d};{'control' if n <= 6 else 'a $1 patient $'};{20 + n},5;{'FM'[n % 2]};Name{n}\n"
    for n in range(1, 11)
)


@pytest.fixture(scope="module")
def collected(tmp_path_factory):
    """The patients' template is FLD's axis, so the classifiers change places for them."""
    folder = grating_study(tmp_path_factory.mktemp("factorial") / "study")
    conditions = [Condition(c, "", o) for c, o in product(("svm", "fld"), ("upright", "inverted"))]
    write_conditions(crossed(dict.fromkeys(conditions, PAPER_LEVELS)), folder / "conditions.csv")
    (folder / "study.toml").write_text(SETTINGS)
    (folder / "participants.csv").write_text(PARTICIPANTS)
    stimuli = load_stimulus_set(folder / "stimulus_set")
    for number, name in (6, "svm"), (4, "fld"):
        Study(folder).simulate(number, blocks=4, template=stimuli.axis(name))
    return folder


@pytest.fixture(scope="module")
def results(collected):
    return Study(collected).analyse()


@pytest.fixture
def folder(collected, tmp_path):
    return shutil.copytree(collected, tmp_path / "study", ignore=shutil.ignore_patterns("results"))


def fits_a_screen(printed):
    return len(printed.splitlines()) <= 30 and max(map(len, printed.splitlines())) <= 100


def test_the_true_effects_are_found_and_told_as_the_table_has_them(results, collected):
    effects = results.effects.query("criterion == 0.75").set_index("effect")
    assert effects.ratio["orientation"] == pytest.approx(1.5, rel=0.15)
    assert effects.ratio["classifier:group"] == pytest.approx(0.4**2, rel=0.3)
    assert len(results.sentences) == 1 + len(effects) == 8
    for row, sentence in zip(effects.itertuples(), results.sentences[1:], strict=True):
        assert f"{row.ratio:#.3g} times" in sentence
        assert f"{row.ci_low:#.3g} to {row.ci_high:#.3g}" in sentence
        assert len(re.findall(r"\bp [=≤]", sentence)) == 1
        assert ("no significant" in sentence) == (row.p > 0.05)
    written = pd.read_csv(collected / "results" / "effects.csv")
    assert written.p.tolist() == pytest.approx(results.effects.p.tolist())


def test_conditions_are_compared_within_each_group_and_only_if_they_differ_in_one_thing(results):
    pairs = results.contrasts.query("criterion == 0.75")
    assert len(pairs) == 2 * 4
    assert (
        (pairs.classifier == pairs.versus_classifier)
        != (pairs.orientation == pairs.versus_orientation)
    ).all()
    elevations = results.pooled.query("criterion == 0.75 and condition == 'fld'").set_index("group")
    assert elevations.elevation.tolist() == pytest.approx([2.5, 0.4], rel=0.25)
    same = pairs.query("condition == 'fld'").set_index("group")
    assert same[["ci_low", "ci_high"]].equals(elevations[["ci_low", "ci_high"]])


def test_analyse_fits_a_screen_however_much_there_is_to_say(folder, cli):
    exclusions = ", ".join(
        f'{{subject = "sim{n:02d}", block = 1, reason = "noise"}}' for n in range(1, 11)
    )
    absent = ", ".join(f'{{subject = "X{n}", reason = "left"}}' for n in range(20))
    more = f'contrasts = "all"\nequivalence = 1.6\nexclude = [{exclusions}, {absent}]'
    (folder / "study.toml").write_text(SETTINGS + more)
    printed = cli("analyse", "--study", folder)
    assert fits_a_screen(printed)
    assert "more in analyse.txt" in printed and "classifier, orientation and group" in " ".join(
        printed.split()
    )
    assert "test of equivalence" in " ".join(printed.split())
    whole = (folder / "results" / "analyse.txt").read_text("utf-8")
    assert "X19" in whole and "Excluded: sim10, block 1" in whole
    assert len(pd.read_csv(folder / "results" / "contrasts.csv")) == 2 * 2 * 6
    assert fits_a_screen(cli("status", "--study", folder))
    assert "sim10 test" in (folder / "results" / "status.txt").read_text("utf-8")


def test_the_report_opens_with_the_answer_and_describes_the_groups(folder, results, capsys):
    page = BeautifulSoup(Study(folder).report().read_text("utf-8"), "html.parser")
    assert [title.text for title in page("h2")][:2] == ["Results", "Methods"]
    assert page.find(id="results").find_next("p").text == results.sentences[0]
    assert page.figcaption.text.startswith("Figure 3") and "each cell" in page.figcaption.text
    methods = {p.b.text: p.text for p in page("p") if p.b}
    assert list(methods) == ["Observers.", "Stimuli.", "Procedure.", "Analysis."]
    assert (
        "The 6 with group “control”: age 21.5 to 26.5 (mean 24, SD 1.9); sex 3 M, 3 F"
        in methods["Observers."]
    )
    for fact in "Weibull functions of λ", "empirical Bayes", "group (between observers)":
        assert fact in methods["Analysis."]
    assert "Name1" not in page.text and "leave out surname" in capsys.readouterr().err


@pytest.mark.parametrize("panel", ["plot_functions", "plot_elevations", "plot_interaction"])
def test_a_panel_fits_a_column_or_follows_the_users_axes(results, panel):
    def texts(figure):
        figure.draw_without_rendering()
        return [t for t in figure.findobj(Text) if t.get_visible() and t.get_text()]

    own = getattr(results, panel)()
    assert min(text.get_size() for text in texts(own)) >= 6
    left, _, right, _ = own.get_tightbbox().extents
    assert 0 <= left < right <= own.get_figwidth() == 3.4
    with rc_context({"font.size": 15}):
        figure = Figure((12, 5))
        untouched, axes = figure.subplots(1, 2)
        assert getattr(results, panel)(ax=axes) is figure
        assert 12 <= min(sizes := [text.get_size() for text in texts(figure)]) <= max(sizes) == 15
    assert axes.get_title("right") == "SIMULATED" and not untouched.has_data()
    assert not any(text.get_parse_math() for text in texts(figure) if "$" in text.get_text())


def test_the_interaction_plot_draws_each_mean_under_its_name(results):
    (axes,) = results.plot_interaction().axes
    assert [label.get_text() for label in axes.get_xticklabels()] == ["SVM", "FLD"]
    lines = [line for line in axes.lines if len(line.get_ydata())]
    for name, line in zip(axes.get_legend().get_texts(), lines, strict=True):
        orientation, group = name.get_text().split(", ")
        means = results.means.query("criterion == 0.75")
        means = means[(means.orientation == orientation) & (means.group == group)]
        assert list(line.get_ydata()) == means.threshold.tolist()


def test_a_table_as_a_spreadsheet_saves_it_gives_the_same_groups(folder, results):
    rows = PARTICIPANTS.replace("sim02;control", "SIM2;Control ").splitlines()
    text = "\r\n".join(["Our cohort;;;;", *rows, ";;;;", rows[1], "S99;control;;;"])
    (folder / "participants.csv").write_bytes(text.encode("utf-16"))
    assert Study(folder).analyse().sentences == results.sentences


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (("sim03;control", "sim03;"), "gives no group for sim03"),
        (("sim03;", "sim04;"), "Another row has this subject"),
        (("Group", "Groups"), "Did you mean 'groups'"),
    ],
)
def test_nobody_is_dropped_or_misplaced_for_a_fault_in_the_table(folder, change, message):
    (folder / "participants.csv").write_text(PARTICIPANTS.replace(*change))
    with pytest.raises(InputError, match=message):
        Study(folder).analyse()


def test_the_export_has_only_the_listed_columns_and_erasing_removes_the_row(folder, capsys):
    Study(folder).withdraw("sim01", erase=True)
    assert (folder / "participants.csv").read_text() == re.sub(r"sim01.*\n", "", PARTICIPANTS)
    Study(folder).export(folder / "bare")
    assert (folder / "bare" / "participants.tsv").read_text().startswith("participant_id\n")
    assert "participant_columns" in capsys.readouterr().err
    (folder / "study.toml").write_text(SETTINGS + '[export]\nparticipant_columns = ["Age"]')
    Study(folder).export(folder / "bids")
    table = pd.read_csv(folder / "bids" / "participants.tsv", sep="\t")
    assert list(table) == ["participant_id", "age"]
    assert table.age.tolist() == list(np.arange(22.5, 31))


@pytest.mark.parametrize(
    ("effect", "sd"), [("group", 0.3 * np.sqrt(2)), ("classifier:orientation:group", None)]
)
def test_plan_takes_any_effect(folder, effect, sd):
    plan = Study(folder).plan(effect=effect, elevation=1.5, blocks=2, observers=8, simulations=120)
    assert "in each of 2 groups" in repr(plan)
    row = plan.table.query("criterion == 0.75 and blocks == 2 and observers == 8").iloc[0]
    assert row.hours == pytest.approx(16 * row.hours_each)
    if sd:  # the observers' scatter, and a little of the trials' noise, decide a t test's power
        assert row.power_population == pytest.approx(0.66, abs=0.1)
    else:
        assert 0.08 < row.power_population < 0.4
    with pytest.raises(InputError, match="Did you mean 'orientation'"):
        Study(folder).plan(effect="orientaton")


def test_a_condition_that_each_observer_saw_one_level_of_is_between_observers(study):
    (study / "study.toml").write_text(SETTINGS.replace('between = ["Group"]', ""))
    for condition in Condition("svm"), Condition("svm", "true", "inverted"):
        write_conditions(crossed({condition: PAPER_LEVELS}), study / "conditions.csv")
        Study(study).simulate(5, blocks=3)
    results = Study(study).analyse()
    assert set(results.effects.effect) == {"orientation"}  # as the default dataset is "true"
    assert "(upright: 5; inverted: 5)" in results.sentences[0]
    assert results.effects.ci_low[0] < 1.6 and results.effects.ci_high[0] > 1.3


def test_the_methods_name_nothing_that_only_one_person_has(folder):
    diagnoses = ["none"] * 6 + ["ASD", "ASD", "stroke", "HIV"]
    rows = (f"sim{n:02d},{'ab'[n > 6]},{word}" for n, word in enumerate(diagnoses, start=1))
    (folder / "participants.csv").write_text("\n".join(["subject,group,diagnosis", *rows]))
    sentences = participant_sentences(open_study(folder), [f"sim{n:02d}" for n in range(1, 11)])
    assert sentences[1] == "The 4 with group “b”: diagnosis 2 ASD, 2 other."


def test_a_change_to_the_participants_table_harms_no_other_row(tmp_path):
    path = tmp_path / "participants.csv"
    path.write_bytes("subject drug age\nS01 Dvořák 30\n".encode("cp1250"))
    read_participants(path).add("S02", {"drug": "", "age": "31"})
    read_participants(path).add("S03", {"drug": "none", "age": "32"})
    assert "Dvořák" in path.read_text("cp1250")
    assert read_participants(path).values("age", ["S02"]).tolist() == ["31"]
    assert read_participants(path).levels("drug")[1:] == ["none"]
    path.write_bytes(content := b'subject,note\nS01,"tall\nS02,short\n')
    with pytest.raises(InputError, match="stray quote"):
        read_participants(path).erase("S01")
    assert path.read_bytes() == content
