"""Results by condition: what is divided by what, and what Figure 3 then shows."""

import json

import numpy as np
import pandas as pd
import pytest
from matplotlib.patches import Rectangle

from analysis.figures.figure3 import figure3
from analysis.thresholds import fit_discriminations
from decision_images import Study
from experiment.study.conditions import PAPER_LEVELS, Condition, crossed, write_conditions
from experiment.study.references import references
from experiment.study.settings import AnalysisSettings
from lab_common.errors import InputError
from tests.search.faces import give_faces


def like(*names, classifier="svm"):
    found = references(map(Condition.named, names), classifier)
    return {condition.name: other and other.name for condition, other in found.items()}


def analysed(scales, **settings):
    """Three observers whose Weibull scales are these, by condition, times 0.9, 1 and 1.1."""
    rows = []
    for subject, factor in (("A", 0.9), ("B", 1), ("C", 1.1)):
        for name, scale in scales.items():
            for level in PAPER_LEVELS:
                p = 0.99 - 0.49 * np.exp(-((level / scale / factor) ** 2))
                rows += [(subject, name, level, trial < round(100 * p)) for trial in range(100)]
    trials = pd.DataFrame(rows, columns=["subject", "condition", "level", "correct"])
    trials = trials.assign(block=1, placement="fixed")
    return fit_discriminations(trials, AnalysisSettings(bootstrap=199, **settings))


def panels(found):
    figure = figure3(found, "A", 0.68)
    return {axes.get_title("left").partition(". ")[2]: axes for axes in figure.axes}


def bar_ends(axes):
    names = [label.get_text() for label in axes.xaxis.get_majorticklabels()]
    ends = [bar.get_y() + bar.get_height() for bar in sorted(axes.patches, key=Rectangle.get_x)]
    return names, ends


def test_like_is_divided_by_like():
    shown = ("", ", inverted", ", eyes", ", inverted, eyes, 0.2 s")
    found = like(*(name + way for name in ("prot", "svm") for way in shown), "rvm, mouth")
    assert found == {
        **{name + way: "svm" + way for name in ("svm", "prot") for way in shown},
        "rvm, mouth": None,
    }


def test_datasets_are_matched_but_personal_axes_meet_the_common_one():
    found = like("svm, own", "svm, subject", "svm, true", "prot, subject", "prot, own", "search")
    assert found["prot, subject"] == found["svm, subject"] == "svm, subject"
    assert found["svm, own"] == found["prot, own"] == found["search"] == "svm, true"
    assert like("svm, true", "prot, subject")["prot, subject"] == "svm, true"
    assert like("svm, own", "prot, own")["prot, own"] == "svm, own"


def test_the_reference_must_be_shown_unless_there_is_no_choice():
    assert like("prot") == {"prot": "prot"}
    with pytest.raises(InputError, match="Did you mean 'svm'"):
        like("svm", "prot", classifier="smv")


def test_figure_3s_bars_end_at_the_elevations_under_their_names():
    scales = {"svm": 0.2, "prot": 0.6, "svm, inverted": 0.4, "prot, inverted": 0.3}
    drawn = panels(analysed(scales))
    for title in ("B", "pooled"):
        names, ends = bar_ends(drawn[title])
        assert names == ["Prot", "Prot\ninverted"] * 2
        assert ends == pytest.approx([3, 0.75] * 2, rel=0.07)
    assert len(drawn["mean thresholds"].get_legend().get_texts()) == 2
    intervals = sorted(drawn["pooled"].collections[0].get_segments(), key=lambda line: line[0, 0])
    for (bottom, top), end in zip(intervals, bar_ends(drawn["pooled"])[1], strict=True):
        assert bottom[1] < end < top[1]


def test_figure_3_draws_the_populations_interval():
    found = analysed({"svm": 0.2, "prot": 0.6})
    found.pooled[["ci_low", "ci_high"]] = 2.0, 5.0
    (intervals,) = panels(found)["pooled"].collections
    assert np.array(intervals.get_segments())[..., 1].tolist() == [[2, 5]] * 2


def test_figure_3_draws_a_bound_as_an_arrow_from_its_limit():
    found = analysed({"svm": 0.3, "fld": 50})
    drawn = panels(found)
    own = found.thresholds.query("subject == 'B' and classifier == 'fld'")
    for title, limits in (("B", own.elevation_ci_low), ("pooled", found.pooled.ci_low)):
        shafts = np.array(drawn[title].collections[1].get_segments())[..., 1]
        assert not drawn[title].patches
        assert shafts[:, 0] == pytest.approx(limits.to_numpy())
        assert (shafts[:, 1] > shafts[:, 0]).all()


def test_a_condition_with_no_like_reference_is_named_and_contrasted_on_request(capsys):
    scales = {"svm": 0.2, "prot, inverted": 0.6}
    assert analysed(scales).contrasts.empty
    assert "not shown in the same way as prot, inverted" in capsys.readouterr().err
    found = analysed(scales, contrasts="all")
    assert found.pooled.empty
    assert found.contrasts.ratio.tolist() == pytest.approx([3, 3], rel=0.07)
    assert list(panels(found)) == ["A", "", "mean thresholds"]


def test_an_axis_from_the_search_meets_only_those_that_were_shown_alike():
    names = ["svm, true", "prot, true", "search", "svm, true, inverted", "svm, own"]
    pairs = analysed(dict.fromkeys(names, 0.3)).contrasts.query("condition == 'search'")
    assert set(pairs.versus) == {"svm, true", "prot, true"}


def test_an_inversion_study_runs_from_python_and_leaves_nothing_stale(
    study, simulate, result, capsys
):
    conditions = [
        Condition(c, orientation=o) for c in ("svm", "fld") for o in ("upright", "inverted")
    ]
    write_conditions(crossed(dict.fromkeys(conditions, PAPER_LEVELS)), study / "conditions.csv")
    simulate(4, "--blocks", 4, settings="[analysis]\nbootstrap = 199")
    stale = [study / "results" / name for name in ("report.html", "people_and_machines.csv")]
    for path in stale:
        path.parent.mkdir(exist_ok=True)
        path.touch()
    results = Study(study).analyse()

    assert not any(path.exists() for path in stale)
    assert "report.html was of the last analysis" in capsys.readouterr().err
    assert list(results.thresholds)[:4] == ["subject", "classifier", "orientation", "criterion"]
    assert results.pooled.reference.unique().tolist() == ["svm", "svm, inverted"]
    inversion = results.contrasts.query("classifier == versus_classifier")
    assert set(inversion.orientation) == {"inverted"}
    assert np.exp(np.log(inversion.ratio).mean()) == pytest.approx(1.5, rel=0.2)
    assert result("contrasts").p_holm.tolist() == pytest.approx(results.contrasts.p_holm.tolist())
    record = json.loads((study / "results" / "analysis.json").read_text())
    assert (record["settings"]["bootstrap"], record["versions"]["numpy"]) == (199, np.__version__)
    assert "SIMULATED" in results.figure3().get_suptitle()
    assert "for inverted as for upright" in results._repr_html_()


def test_a_study_with_only_search_trials_has_own_axes_and_no_figure_3(study, cli):
    (give_faces(study) / "results").mkdir(exist_ok=True)
    (study / "results" / "figure3.png").touch()
    Study(study).simulate(1, task="search", blocks=1)
    assert "figure3" not in cli("analyse", "--study", study)
    written = {path.name for path in (study / "results").iterdir()}
    assert "own_axes.csv" in written
    assert not written & {"figure3.png", "thresholds.csv"}
    results = Study(study).analyse()
    assert results.pooled.empty
    with pytest.raises(InputError, match="2AFC"):
        results.figure3()
