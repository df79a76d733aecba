"""The commands that help to design a study."""

from itertools import count
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from decision_images.cli.console import show_frame, show_table
from decision_images.cli.options import HERE, SeedOption, StudyOption
from lab_common.errors import InputError
from lab_common.notices import SIMULATED, say, track, warn
from stimuli.names import figure_name


def levels(
    phase: Annotated[
        Literal["pilot", "training", "test"], Option(help="The trials to learn from.")
    ] = "pilot",
    out: Annotated[Path | None, Option(help="The new conditions file.", dir_okay=False)] = None,
    study: StudyOption = HERE,
) -> None:
    """Propose eight levels for each classifier from pilot data, in a new conditions file."""
    from analysis.planning.levels import MIN_TRIALS, pilot_trials, propose_levels
    from experiment.conditions import (
        Condition,
        crossed,
        in_paper_order,
        read_conditions,
        write_conditions,
    )
    from experiment.records.subjects import of_one_kind, read_subjects
    from experiment.study_folder import open_study
    from stimuli.stimulus_set import load_stimulus_set

    opened = open_study(study)
    if out is None:
        names = (study / f"conditions_proposed{f'_{n}' * (n > 1)}.csv" for n in count(1))
        out = next(name for name in names if not name.exists())
    elif out.exists():
        raise InputError(f"{out} exists, and may be in use. Give --out a new name.")
    stimuli = load_stimulus_set(opened.stimulus_folder)
    subjects = of_one_kind(
        [s for s in read_subjects(opened) if len(s.trials("discrimination", phase))]
    )
    trials = pilot_trials(subjects, phase, stimuli)

    proposed = {}
    wanted = [
        c.name for c in in_paper_order(r.condition for r in read_conditions(opened.conditions_file))
    ]
    for name in track(wanted, "Fitting the pilot data"):
        own = trials[trials.classifier == name]
        proposal = propose_levels(own, stimuli.max_level(stimuli.axis(name))) if len(own) else None
        if proposal is None:
            raise InputError(
                f"No subject has {MIN_TRIALS} {phase} trials of {name} with the present stimuli. "
                "Finish a block first: `decision-images run --pilot`."
            )
        if proposal.top_accuracy <= 0.9:
            warn(
                f"{figure_name(name)} may reach only {proposal.top_accuracy:.0%} correct before "
                "its pixels clip, so expect no 90% threshold. More practice may help."
            )
        proposed[name] = proposal.levels
    write_conditions(crossed({Condition.named(name): own for name, own in proposed.items()}), out)
    show_table(
        ["classifier", *(f"λ{n + 1}" for n in range(len(proposed[wanted[0]])))],
        ([figure_name(name), *own] for name, own in proposed.items()),
        title=SIMULATED * subjects[0].simulated,
    )
    say(f"Wrote {out}. To use it, rename it to conditions.csv before anyone starts training.")


def plan(
    elevation: Annotated[float, Option(min=0.1, max=10, help="The elevation to detect.")] = 1.3,
    spread: Annotated[
        float, Option(min=0, max=1, help="SD of the log elevation between observers.")
    ] = 0.15,
    threshold: Annotated[
        float | None, Option(min=1e-6, help="The reference's 75% threshold. Default: mid-range.")
    ] = None,
    classifier: Annotated[str | None, Option(help="Whose levels the elevated one has.")] = None,
    observers: Annotated[int, Option(min=2, max=100, help="The most observers to try.")] = 12,
    blocks: Annotated[int, Option(min=1, max=20, help="The most test blocks to try.")] = 6,
    power: Annotated[float, Option(min=0.5, max=0.99, help="The power wanted.")] = 0.8,
    alpha: Annotated[float, Option(min=0.001, max=0.2, help="Two-sided test level.")] = 0.05,
    simulations: Annotated[
        int, Option(min=50, max=5000, help="Observers simulated for each number of blocks.")
    ] = 300,
    seed: SeedOption = 0,
    study: StudyOption = HERE,
) -> None:
    """Find by simulation how many observers and blocks it takes to detect an elevation."""
    from analysis.figures.power import power_figure
    from analysis.planning.power import cheapest, power_table, scenario_of
    from experiment.conditions import conditions_or_papers
    from experiment.study_folder import open_study
    from lab_common.plotting import save_figure
    from lab_common.tables import write_table

    opened = open_study(study)
    settings, conditions = opened.settings, conditions_or_papers(opened.conditions_file)
    scenario = scenario_of(
        settings, conditions, classifier and classifier.casefold(), threshold, elevation, spread
    )
    table = power_table(
        scenario,
        settings,
        most_blocks=blocks,
        observers=observers,
        simulations=simulations,
        alpha=alpha,
        seed=seed,
    )
    write_table(table.assign(simulated=1), opened.results_folder / "plan.csv")
    title = f"To detect an elevation of {elevation:g} at 75% correct"
    figure = power_figure(table[table.criterion == 0.75], title, power)
    save_figure(figure, opened.results_folder / "plan", simulated=True)
    say(f"{SIMULATED}. Placement is {scenario.placement}; hours include training and breaks.")
    show_frame(
        cheapest(table, power),
        title=f"The fewest observers that detect an elevation of {elevation:g} in the population, "
        f"with power {power:g}:",
    )
    say(f"Wrote plan.csv and plan.png in {opened.results_folder}.")
