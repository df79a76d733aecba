import numpy as np
import pandas as pd
import pytest
from scipy import stats

from analysis.planning.levels import propose_levels
from analysis.planning.power import Scenario, planned_test, power, simulated_groups
from analysis.psychometric import Options
from analysis.psychometric.evidence import Evidence
from analysis.psychometric.means import plain_means
from analysis.psychometric.pooling import compare
from decision_images import Study
from experiment.study.conditions import (
    PAPER_LEVELS,
    Condition,
    crossed,
    levels_by_condition,
    read_conditions,
    write_conditions,
)
from lab_common.errors import InputError
from lab_common.psychometric.curve import Weibull


def test_proposed_levels_span_chance_to_ceiling_and_overwrite_nothing(study, cli):
    assert "no pilot trials" in cli("levels", "--study", study, code=1)
    cli("simulate", "--pilot", "--subjects", 2, "--blocks", 3, "--study", study)
    in_use = (study / "conditions.csv").read_bytes()
    assert "SIMULATED" in cli("levels", "--study", study)
    cli("levels", "--study", study)
    assert "may be in use" in cli(
        "levels", "--out", study / "conditions.csv", "--study", study, code=1
    )
    assert (study / "conditions.csv").read_bytes() == in_use
    assert (study / "conditions_proposed_2.csv").exists()
    proposed = levels_by_condition(read_conditions(study / "conditions_proposed.csv"))
    levels = {condition.name: own for condition, own in proposed.items()}
    assert [len(own) for own in levels.values()] == [8] * 4
    for path in study.glob("subjects/*/truth.csv"):
        for row in pd.read_csv(path).itertuples():
            assert levels[row.classifier][0] * 1.3 < row.threshold < levels[row.classifier][-1]


def test_proposed_levels_stop_short_of_clipping_and_say_what_that_costs():
    rng, level = np.random.default_rng(0), np.repeat(PAPER_LEVELS, 16)
    correct = rng.random(level.size) < Weibull(2.5, 2, 0).proportion_correct(level)
    proposal = propose_levels([pd.DataFrame({"level": level, "correct": correct})], 2)
    assert 1.9 < proposal.levels[-1] <= 2
    assert proposal.top_accuracy < 0.9


@pytest.mark.parametrize("observers", [2, 4, 10])
def test_power_matches_the_formulas_when_errors_are_normal(observers):
    sd, rng = np.hypot(0.2, 0.15), np.random.default_rng(0)
    values = stats.norm.ppf(np.linspace(0, 1, 2001)[1:-1], np.log(1.3), sd)
    studies = rng.integers(values.size, size=(4000, observers))

    def found(own_error):
        def test(chosen):
            pairs = values[chosen, None] * [1, 0]
            return plain_means(
                pairs, np.full(pairs.shape, own_error / np.sqrt(2)), np.array([[1, -1]])
            )

        return power(test, studies, Scenario([[], []], "fixed", 1, 1.3, 0), 0.05)

    effect = np.log(1.3) * np.sqrt(observers)
    t_test = stats.nct.sf(stats.t.isf(0.025, observers - 1), observers - 1, effect / sd)
    assert found(0.2)[0] == pytest.approx(stats.norm.sf(1.96 * 0.2, effect, sd), abs=0.025)
    assert found(0.001)[1] == pytest.approx(t_test, abs=0.025)


@pytest.mark.parametrize("method", ["robust", "paper"])
def test_plan_finds_the_p_values_that_analyse_finds_in_the_same_studies(method):
    options, rng = Options(method=method, bootstrap=199), np.random.default_rng(0)
    rows = crossed({Condition("svm"): PAPER_LEVELS})
    scenario = Scenario([rows, rows], "fixed", 1.0, 1.3, 0.15)
    (pair,) = simulated_groups(scenario, 120, 4, rng)
    studies = np.arange(120).reshape(-1, 6)
    planned = planned_test([pair], scenario, 0.9, options)(studies)
    evidence = [[Evidence.of(fit)[0.9] for fit in blocks.fits(options)] for blocks in pair]
    pairs = list(zip(*evidence, strict=True))
    real = [compare([pairs[i] for i in study], 0.9, options) for study in studies]
    z = stats.norm.isf(
        [
            np.maximum(planned.p_population, planned.p_own) / 2,
            [one.p_population / 2 for one in real],
        ]
    )
    assert np.corrcoef(z)[0, 1] > 0.9
    assert z[0].mean() == pytest.approx(z[1].mean(), abs=0.2)


def test_plan_sets_a_condition_against_its_reference_and_counts_its_plateau(study):
    conditions = [Condition(c, plateau_s=s) for c in ("svm", "prot") for s in (0.5, 2.5)]
    write_conditions(crossed(dict.fromkeys(conditions, PAPER_LEVELS)), study / "conditions.csv")
    quick = {"blocks": 1, "observers": 2, "simulations": 50}
    plan = Study(study).plan(classifier="Prot, 2.5 s", **quick)
    assert "(Prot, 2.5 s re. SVM, 2.5 s)" in repr(plan)
    assert plan.table.hours_each[0] == pytest.approx((8 + 1) * (256 * 3.5 + 120) / 3600)
    assert "re. SVM, 0.5 s" in repr(Study(study).plan(classifier="svm, 2.5 s", **quick))
    with pytest.raises(InputError, match="observers"):
        Study(study).plan(observers=1)


def test_levels_are_proposed_for_each_condition(study):
    upright, inverted = Condition("svm"), Condition("svm", orientation="inverted")
    rows = crossed(dict.fromkeys([upright, inverted], PAPER_LEVELS))
    write_conditions(rows, study / "conditions.csv")
    Study(study).simulate(2, blocks=10, pilot=True)
    levels = levels_by_condition(read_conditions(Study(study).levels().file))
    assert stats.gmean(levels[inverted]) / stats.gmean(levels[upright]) > 1.2


def test_plan_gives_more_power_for_more_hours(study, cli):
    printed = cli("plan", "--blocks", 3, "--simulations", 80, "--elevation", 1.5, "--study", study)
    assert "SIMULATED" in printed
    plan = pd.read_csv(study / "results" / "plan.csv").query("criterion == 0.75")
    at = plan.set_index(["blocks", "observers"])
    assert at.power_population[1, 5] < at.power_population[3, 5] < at.power_population[3, 12]
    assert at.hours[3, 5] == pytest.approx(5 * (8 + 3) * (256 * 3 + 120) / 3600)
    assert (study / "results" / "plan.png").exists()
