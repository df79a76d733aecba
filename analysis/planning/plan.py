"""How many observers and blocks a study needs."""

from dataclasses import dataclass
from itertools import product
from statistics import geometric_mean

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from pydantic import Field

from analysis.figures.power import power_figure
from analysis.formatting import Summarised
from analysis.planning.power import STUDIES, Scenario, planned_tests, power, simulated_pair
from experiment.study.conditions import Condition, Row, conditions_or_papers
from experiment.study.folder import StudyFolder, validated
from experiment.study.references import references
from experiment.study.settings import Settings
from lab_common.errors import InputError, suggest
from lab_common.files import atomic_writes
from lab_common.notices import SIMULATED, track, working
from lab_common.plotting import mark_simulated, save_figure
from lab_common.settings import Section
from lab_common.tables import write_table

_RESPONSE_S, _BREAK_S = 0.5, 60


class Question(Section):
    """The options of `plan`."""

    elevation: float = Field(ge=0.1, le=10)
    spread: float = Field(ge=0, le=1)
    threshold: float | None = Field(gt=0)
    classifier: str | None
    observers: int = Field(ge=2, le=100)
    blocks: int = Field(ge=1, le=20)
    power: float = Field(ge=0.5, le=0.99)
    alpha: float = Field(ge=0.001, le=0.2)
    simulations: int = Field(ge=50, le=5000)
    seed: int = Field(ge=0)


@dataclass(frozen=True, repr=False)
class Plan(Summarised):
    question: Question
    scenario: Scenario
    table: pd.DataFrame
    """The rows of plan.csv."""

    def summary(self) -> list[str | pd.DataFrame]:
        compared, reference = self.scenario.compared[0], self.scenario.reference[0]
        return [
            f"{SIMULATED}. Placement is {self.scenario.placement}; hours include training and "
            "breaks.",
            f"The fewest observers that detect an elevation of {self.question.elevation:g} "
            f"({compared.condition.title} re. {reference.condition.title}) in the population, with "
            f"power {self.question.power:g}:",
            self.cheapest(),
        ]

    def cheapest(self) -> pd.DataFrame:
        """As text, for each criterion and number of blocks: the fewest observers that will do."""
        rows = []
        for (criterion, blocks), own in self.table.groupby(["criterion", "blocks"]):
            enough = own[own.power_population >= self.question.power]
            row = enough.iloc[0] if len(enough) else own.iloc[-1]
            rows.append(
                {
                    "criterion": f"{criterion:.0%}",
                    "test blocks": blocks,
                    "observers": f"{'' if len(enough) else 'over '}{row.observers:.0f}",
                    "power": f"{row.power_population:.2f}",
                    "hours each": f"{row.hours_each:.1f}",
                    "hours in all": f"{row.hours:.0f}" if len(enough) else "-",
                }
            )
        return pd.DataFrame(rows)

    def figure(self) -> Figure:
        title = f"To detect an elevation of {self.question.elevation:g} at 75% correct"
        figure = power_figure(self.table[self.table.criterion == 0.75], title, self.question.power)
        mark_simulated(figure)
        return figure


def plan_study(study: StudyFolder, **options: object) -> Plan:
    """Writes plan.csv and its figure. The options are the fields of `Question`."""
    question, settings = validated(Question, options, "The options"), study.settings
    rows = conditions_or_papers(study.conditions_file)
    scenario = _scenario(question, settings, rows)
    table = _power_table(question, scenario, settings)
    table["hours_each"] = (settings.training.min_blocks + table.blocks) * _block_h(settings, rows)
    plan = Plan(question, scenario, table.assign(hours=table.observers * table.hours_each))
    with atomic_writes():
        write_table(plan.table.assign(simulated=1), study.results_folder / "plan.csv")
        save_figure(plan.figure(), study.results_folder / "plan")
    return plan


def _scenario(question: Question, settings: Settings, rows: list[Row]) -> Scenario:
    """A condition that is its own reference, as "svm, inverted" is, is set against the first."""
    if question.elevation == 1:
        raise InputError("An elevation of 1 is no difference. Give a ratio to detect, such as 1.3.")
    like = references((row.condition for row in rows), settings.analysis.reference)
    elevated = {own: other for own, other in like.items() if other and other != own}
    first, *others = like
    compared = [*elevated, *others, first][0]
    if question.classifier:
        compared = _named(question.classifier.casefold(), list(like))
    own, reference = (
        [row for row in rows if row.condition == condition]
        for condition in (compared, elevated.get(compared, first))
    )
    threshold = question.threshold or geometric_mean(row.level for row in reference)
    placement = settings.experiment.placement
    return Scenario(own, reference, placement, threshold, question.elevation, question.spread)


def _named(name: str, conditions: list[Condition]) -> Condition:
    """The condition of this name, or else the first of this classifier."""
    found = [c for c in conditions if c.name == name]
    found += [c for c in conditions if c.classifier == name]
    if not found:
        hint = suggest(name, [condition.name for condition in conditions])
        raise InputError(f"conditions.csv has no classifier or condition '{name}'. {hint}")
    return found[0]


def _power_table(question: Question, scenario: Scenario, settings: Settings) -> pd.DataFrame:
    rng, rows = np.random.default_rng(question.seed), []
    with working("Simulating observers"):
        pair = simulated_pair(
            scenario, question.simulations, question.blocks, rng, settings.analysis.options
        )
    studies = rng.integers(question.simulations, size=(STUDIES, question.observers))
    for blocks in track(range(1, question.blocks + 1), "Testing simulated studies"):
        so_far = [condition.first(blocks) for condition in pair]
        tests = planned_tests(so_far, scenario.elevation, settings.analysis.options)
        for (criterion, test), size in product(tests.items(), range(1, question.observers + 1)):
            powers = power(test, studies[:, :size], scenario.elevation, question.alpha)
            rows.append((criterion, blocks, size, *powers))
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
