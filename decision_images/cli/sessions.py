"""The commands that set a study up and collect its trials."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from decision_images.cli.options import HERE, SeedOption, StudyOption, WindowedOption
from lab_common.errors import InputError
from lab_common.notices import SIMULATED, say

TaskOption = Annotated[
    Literal["discrimination", "classification"], Option(help="Two faces at a time, or one.")
]


def init(
    folder: Annotated[Path, Argument(metavar="DIR", help="Where the study goes.", file_okay=False)],
    placement: Annotated[
        Literal["fixed", "adaptive"], Option(help="The paper's levels, or chosen trial by trial.")
    ] = "fixed",
) -> None:
    """Start a new study, with commented settings and the paper's conditions."""
    from experiment.preparation import create_study

    create_study(folder, placement)
    say(f"Made a study in {folder}. Read its study.toml, then run `decision-images stimuli` there.")


def run(
    subject: Annotated[
        str | None, Option(help="A pseudonym such as S01. Without it, a dialog asks.")
    ] = None,
    phase: Annotated[
        Literal["training", "test"] | None, Option(help="Overrule the training rule, on record.")
    ] = None,
    pilot: Annotated[bool, Option("--pilot", help="Try it out; needs no calibration.")] = False,
    blocks: Annotated[int | None, Option(min=1, max=100, help="Blocks in this sitting.")] = None,
    windowed: WindowedOption = False,
    task: TaskOption = "discrimination",
    study: StudyOption = HERE,
) -> None:
    """Run one session. A known subject resumes at their next unanswered trial."""
    from experiment.sessions.launch import launch
    from experiment.study_folder import open_study

    if pilot and phase:
        raise InputError("A pilot is a phase of its own. Give --pilot or --phase, not both.")
    chosen: Literal["pilot", "training", "test"] | None = "pilot" if pilot else phase
    launch(open_study(study), subject, task=task, phase=chosen, blocks=blocks, windowed=windowed)


def simulate(
    subjects: Annotated[int, Option(min=1, max=1000, help="How many observers to run.")] = 4,
    blocks: Annotated[int | None, Option(min=1, max=100, help="Test blocks for each.")] = None,
    seed: SeedOption = 0,
    task: TaskOption = "discrimination",
    pilot: Annotated[bool, Option("--pilot", help="Pilot blocks only.")] = False,
    study: StudyOption = HERE,
) -> None:
    """Run simulated observers through training and test."""
    from experiment.simulation.subjects import simulate_subjects
    from experiment.study_folder import open_study

    names = simulate_subjects(
        open_study(study), subjects, task=task, blocks=blocks, pilot=pilot, seed=seed
    )
    say(f"{SIMULATED}. Ran {' to '.join(dict.fromkeys([names[0], names[-1]]))}.")
