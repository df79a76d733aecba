"""A model in a participant's place."""

import json
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from decision_images import InputError, Study, fit
from experiment.records.subjects import read_subjects
from experiment.study.conditions import PAPER_LEVELS, Condition, crossed, write_conditions
from experiment.study.folder import open_study
from stimuli.stimulus_set import load_stimulus_set
from tests.analysis.test_publishing import methods_of, page_of

QUICK = "[analysis]\nbootstrap = 199\n"


def linear(study, **weights):
    stimuli = load_stimulus_set(study / "stimulus_set")
    template = sum(weight * stimuli.axis(name) for name, weight in weights.items())
    return lambda images: 1000 + np.tensordot(images, template)


def test_a_linear_models_exact_elevations_are_recovered(study):
    """FLD's axis has a cosine of 0.4 with the SVM's, 0.32 with the RVM's and 0.24 with Prot's."""
    (study / "study.toml").write_text(
        QUICK + 'confidence = 0.95\n[experiment]\nquestion = "female"'
    )
    assert Study(study).simulate(8, model=linear(study, fld=1))[0] == "model01"
    results = Study(study).analyse()
    exact = results.pooled.classifier.map({"rvm": 0.4 / 0.32, "prot": 0.4 / 0.24, "fld": 0.4})
    assert exact.between(results.pooled.ci_low, results.pooled.ci_high).all()
    assert results.pooled.elevation.tolist() == pytest.approx(exact.tolist(), rel=0.12)
    assert results.means.threshold[0] == pytest.approx(np.sqrt(0.05 * 2.5), rel=0.1)
    assert (
        "lowest for FLD" in repr(results) and "the model lambda" in results.figure3().get_suptitle()
    )
    truth = pd.read_csv(study / "subjects" / "model01" / "truth.csv").set_index(
        ["classifier", "criterion"]
    )
    assert truth.threshold["fld", 0.75] == pytest.approx(0.4 * np.sqrt(0.05 * 2.5), rel=1e-3)
    written = pd.read_csv(study / "results" / "pooled.csv")
    assert set(written.model) == {"lambda"} and written.simulated.all()


def test_it_gets_the_images_that_a_person_does_and_each_of_them_once(lab, opened):
    conditions = [Condition("svm"), Condition("prot", "", "inverted", "eyes")]
    write_conditions(
        crossed(dict.fromkeys(conditions, PAPER_LEVELS[:4])), lab.folder / "conditions.csv"
    )
    seen, score = Counter(), linear(lab.folder, svm=1)

    def model(images):
        seen.update(image.tobytes() for image in images)
        found = score(images)
        images[:] = 0  # which must not reach the stimuli
        return found

    opened.simulate(3, model=model, blocks=2)
    shown = set()
    for _ in range(128):
        shown.update(image.tobytes() for image in lab.sit(1).shown[0].values())
        if len(shown) == 16:
            break
    assert seen.keys() == shown and set(seen.values()) == {1}


def test_it_classifies_and_searches_too_and_stays_one_participant(lab, opened, stored):
    score = linear(lab.folder, prot=1)
    for task in "classification", "search", "discrimination":
        assert opened.simulate(1, model=score, task=task, blocks=1) == ["model01"]
    judged = opened.trials("classification")
    assert judged.correct.mean() > 0.8 and judged.confidence.nunique() > 1
    page = page_of(lab.folder)
    with np.load(lab.folder / "results" / "own_axes.npz") as found:
        assert np.vdot(found["model01"], stored().axis("prot")) > 0.9
    assert "All were the model lambda" in methods_of(page)
    opened.export(lab.folder / "bids")
    described = json.loads((lab.folder / "bids" / "dataset_description.json").read_text())
    assert "the model lambda" in described["Name"]


def test_a_model_is_never_pooled_with_another_or_with_simulated_observers(study, capsys):
    (study / "study.toml").write_text(
        settings := f"[training]\nmin_blocks = 0\nmax_blocks = 0\n{QUICK}"
    )
    opened = Study(study)
    opened.simulate(1, blocks=2)
    for weights in {"svm": 1}, {"svm": 1, "fld": 0.1}, {"svm": 1}:
        opened.simulate(1, model=linear(study, **weights), blocks=2)
    assert set(opened.analyse().thresholds.subject) == {"model01", "model03"}
    assert "Left out: model02, sim01" in capsys.readouterr().err
    (study / "study.toml").write_text(settings + 'model = "lambda-2"')
    assert set(opened.analyse().thresholds.subject) == {"model02"}
    with pytest.raises(InputError, match="Models are never pooled"):
        fit(sorted(study.glob("subjects/*/*_trials.csv")), reference="classifier=svm")
    (study / "study.toml").write_text(settings + 'model = "lamda"')
    with pytest.raises(InputError, match="Did you mean 'lambda'"):
        opened.analyse()


@pytest.mark.parametrize(
    ("weights", "wrong"), [({"svm": 1, "fld": -0.7}, "FLD"), ({"svm": -1}, "SVM")]
)
def test_a_model_that_answers_the_wrong_way_is_reported_and_finishes(study, capsys, weights, wrong):
    (study / "study.toml").write_text(QUICK)
    Study(study).simulate(2, model=linear(study, **weights), blocks=3)
    assert capsys.readouterr().err.count(f"answers the wrong way along {wrong}") == 1
    results = Study(study).analyse()
    assert set(results.thresholds.n_trials) == {192}
    assert f"The model answered the wrong way along {wrong}" in repr(results)


def test_a_model_that_cannot_see_the_reference_is_refused_before_any_file_is_written(study):
    with pytest.raises(InputError, match="gives both pictures of SVM the same score"):
        Study(study).simulate(1, model=lambda images: np.ones(len(images)))
    assert not list(study.glob("subjects/model*"))


def test_two_models_whose_scores_saturate_are_told_apart(study):
    def probability(score):
        return lambda images: expit(40 * (score(images) - 1000))

    for name in "svm", "prot":
        Study(study).simulate(1, model=probability(linear(study, **{name: 1})), blocks=1)
    assert [subject.model for subject in read_subjects(open_study(study))] == ["lambda", "lambda-2"]


def test_a_new_model_is_shown_the_axis_that_replaced_an_earlier_models(lab, opened, stored):
    svm, prot = stored().axis("svm"), stored().axis("prot")
    for axis, weights in (svm, {"svm": 1}), (prot, {"prot": 1}):
        opened.build_stimuli(axes={"mine": axis})
        lab.conditions("classifier,level,repetitions", "svm,0.5,4", "mine,0.5,4")
        opened.simulate(1, model=linear(lab.folder, **weights), blocks=1)
    first, second = (s for s in read_subjects(open_study(lab.folder)) if s.model)
    shown = [subject.setup("discrimination").stimuli["mine"] for subject in (first, second)]
    assert shown[0] != shown[1]


def test_the_chosen_models_answers_are_the_ones_learnt_from(lab, opened):
    for name in "svm", "prot":
        opened.simulate(1, model=linear(lab.folder, **{name: 1}), task="classification")
    path = lab.folder / "study.toml"
    path.write_text(path.read_text() + '\n[analysis]\nmodel = "lambda"')
    assert opened.build_stimuli().provenance.datasets["subject"].model == "lambda"
