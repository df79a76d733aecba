import numpy as np
import pandas as pd
import pytest
from scipy import stats

from analysis.planning.levels import propose_levels
from analysis.planning.power import Scenario, power
from experiment.conditions import PAPER_LEVELS, levels_by_condition, read_conditions
from experiment.weibull import Weibull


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
    proposal = propose_levels(pd.DataFrame({"subject": "a", "level": level, "correct": correct}), 2)
    assert 1.9 < proposal.levels[-1] <= 2
    assert proposal.top_accuracy < 0.9


@pytest.mark.parametrize("observers", [2, 4, 10])
def test_power_matches_the_formulas_when_errors_are_normal(observers):
    errors = np.column_stack([stats.norm.ppf(np.linspace(0, 1, 2001)[1:-1]) * 0.2, [0.2] * 1999])
    found = power(Scenario([], [], "fixed", 0.3, 1.3, 0.15, 256), errors, observers, 0.05, seed=0)
    effect, sd = np.log(1.3) * np.sqrt(observers), np.hypot(0.2, 0.15)
    pooled = stats.norm.sf(1.96 * 0.2, effect, sd)
    population = stats.nct.sf(stats.t.isf(0.025, observers - 1), observers - 1, effect / sd)
    assert found == pytest.approx((pooled, population), abs=0.025)


def test_plan_gives_more_power_for_more_hours(study, cli):
    printed = cli("plan", "--blocks", 3, "--simulations", 80, "--elevation", 1.5, "--study", study)
    assert "SIMULATED" in printed
    plan = pd.read_csv(study / "results" / "plan.csv").query("criterion == 0.75")
    at = plan.set_index(["blocks", "observers"])
    assert at.power_population[1, 5] < at.power_population[3, 5] < at.power_population[3, 12]
    assert at.hours[3, 5] == pytest.approx(5 * (8 + 3) * (256 * 3 + 120) / 3600)
    assert (study / "results" / "plan.png").exists()
