"""How many observers and blocks a study needs."""

from dataclasses import dataclass
from itertools import product
from textwrap import fill

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from analysis.figures.power import power_figure
from analysis.formatting import Summarised
from analysis.planning.power import STUDIES, Scenario, planned_test, power, simulated_groups
from analysis.planning.scenarios import Question, scenario_for
from experiment.study.conditions import Row, conditions_or_papers
from experiment.study.folder import StudyFolder, validated
from experiment.study.settings import Settings
from lab_common.files import atomic_writes
from lab_common.notices import SIMULATED, track, working
from lab_common.plotting import mark_simulated, save_figure
from lab_common.tables import write_table

_RESPONSE_S, _BREAK_S = 0.5, 60


@dataclass(frozen=True, repr=False)
class Plan(Summarised):
    question: Question
    scenario: Scenario
    aim: str
    """What is to be detected, in words."""
    table: pd.DataFrame
    """The rows of plan.csv."""

    def summary(self) -> list[str | pd.DataFrame]:
        groups = len(self.scenario.weights)
        each = f", in each of {groups} groups," if groups > 1 else ""
        return [
            f"{SIMULATED}. Placement is {self.scenario.placement}; hours include training and "
            "breaks.",
            f"The fewest observers{each} that detect {self.aim} in the population, with power "
            f"{self.question.power:g}:",
            self.cheapest(),
        ]

    def cheapest(self) -> pd.DataFrame:
        """A text table of the fewest observers needed, by criterion and number of blocks."""
        rows = []
        for (criterion, blocks), own in self.table.groupby(["criterion", "blocks"]):
            enough = own[own.power_population >= self.question.power]
            row = enough.iloc[0] if len(enough) else own.iloc[-1]
            # The power is rounded down, so that too little never looks like enough.
            rows.append(
                {
                    "criterion": f"{criterion:.0%}",
                    "test blocks": blocks,
                    "observers": f"{'' if len(enough) else 'over '}{row.observers:.0f}",
                    "power": f"{np.floor(100 * row.power_population + 1e-9) / 100:.2f}",
                    "hours each": f"{row.hours_each:.1f}",
                    "hours in all": f"{row.hours:.0f}" if len(enough) else "-",
                }
            )
        return pd.DataFrame(rows)

    def figure(self) -> Figure:
        title = fill(f"To detect {self.aim} at 75% correct", 40)
        figure = power_figure(self.table[self.table.criterion == 0.75], title, self.question.power)
        mark_simulated(figure)
        return figure


def plan_study(study: StudyFolder, **options: object) -> Plan:
    """Writes plan.csv and its figure. The options are the fields of `Question`."""
    question, settings = validated(Question, options, "The options"), study.settings
    rows = conditions_or_papers(study.conditions_file)
    scenario, aim = scenario_for(question, study, rows)
    table = _power_table(question, scenario, settings)
    table["hours_each"] = (settings.training.min_blocks + table.blocks) * _block_h(settings, rows)
    table["hours"] = len(scenario.weights) * table.observers * table.hours_each
    plan = Plan(question, scenario, aim, table)
    with atomic_writes():
        write_table(plan.table.assign(simulated=1), study.results_folder / "plan.csv")
        save_figure(plan.figure(), study.results_folder / "plan")
    return plan


def _power_table(question: Question, scenario: Scenario, settings: Settings) -> pd.DataFrame:
    rng = np.random.default_rng(question.seed)
    options = settings.analysis.options
    rows = []
    with working("Simulating observers"):
        groups = simulated_groups(scenario, question.simulations, question.blocks, rng, options)
    studies = rng.integers(question.simulations, size=(STUDIES, question.observers))
    steps = [*product(range(1, question.blocks + 1), options.criteria)]
    for blocks, criterion in track(steps, "Testing simulated studies"):
        so_far = [[condition.first(blocks) for condition in group] for group in groups]
        test = planned_test(so_far, scenario, criterion, options)
        for size in range(1, question.observers + 1):
            rows.append(
                (criterion, blocks, size, *power(test, studies[:, :size], scenario, question.alpha))
            )
    names = ["criterion", "blocks", "observers", "power_pooled", "power_population"]
    return pd.DataFrame(rows, columns=names)


def _block_h(settings: Settings, rows: list[Row]) -> float:
    """The hours that a block takes, with a minute for each break."""
    display, trials, seconds = settings.display, 0, 0.0
    for condition, _, repetitions in rows:
        plateau_s = display.plateau_s if condition.plateau_s is None else condition.plateau_s
        trials += repetitions
        seconds += repetitions * (display.fixation_s + 2 * display.rise_s + plateau_s + _RESPONSE_S)
    return float(seconds + np.ceil(trials / settings.experiment.break_every) * _BREAK_S) / 3600
