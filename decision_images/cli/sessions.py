"""The commands that set a study up, and look after its subjects."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from decision_images import Study
from decision_images.cli.console import show_frame, show_summary
from decision_images.cli.options import HERE, SeedOption, StudyOption, TaskOption
from decision_images.cli.screenful import one_screen
from experiment.tasks import DEFAULT_TASK
from lab_common.errors import InputError
from lab_common.notices import say, simulation_mark
from stimuli.names import network_name


def init(
    folder: Annotated[Path, Argument(metavar="DIR", help="Where the study goes.", file_okay=False)],
    placement: Annotated[
        Literal["fixed", "adaptive"], Option(help="The paper's levels, or chosen trial by trial.")
    ] = "fixed",
) -> None:
    """Start a new study, with commented settings and the paper's conditions."""
    Study.create(folder, placement=placement)
    say(f"Made a study. Read {folder / 'study.toml'}, then run `decision-images stimuli` there.")


def simulate(
    subjects: Annotated[int, Option(help="How many observers to run.")] = 4,
    blocks: Annotated[int | None, Option(help="Test blocks for each.")] = None,
    seed: SeedOption = 0,
    task: TaskOption = DEFAULT_TASK,
    pilot: Annotated[bool, Option("--pilot", help="Pilot blocks only.")] = False,
    template: Annotated[
        Path | None, Option(metavar="FILE.npy", help="The observers' template, 256 x 256.")
    ] = None,
    network: Annotated[
        str | None,
        Option(
            metavar="MODEL", help="The participant: a network's Hugging Face name, or its folder."
        ),
    ] = None,
    study: StudyOption = HERE,
) -> None:
    """Run simulated observers through training and test."""
    names = Study(study).simulate(
        subjects,
        blocks=blocks,
        seed=seed,
        task=task,
        pilot=pilot,
        template=template,
        network=network,
    )
    mark = simulation_mark(network_name(network) if network else "")
    say(f"{mark}. Ran {' to '.join(dict.fromkeys([names[0], names[-1]]))}.")


def status(study: StudyOption = HERE) -> None:
    """Show where each subject stands, and draw their learning curves."""
    with one_screen() as screen:
        found = Study(study).status()
        if found.table.empty and not (found.faults or found.lines):
            say("No subjects yet. Start one with `decision-images run`.")
            return
        folder = Study(study).results_folder
        curves = " and learning_curves.png" if found.figure_file else ""
        ending = [found.headline, f"See status.txt{curves} in {folder}."]
        sections = [found.overview, found.accuracies, found.notes, ending]
        screen.show(sections, repr(found), folder / "status.txt")
    if found.faults:
        raise InputError("\n".join(found.faults))


def part(
    subject: Annotated[str, Argument(help="The folder in subjects/ that the message named.")],
    new_id: Annotated[str, Argument(help="For whoever began later.")],
    study: StudyOption = HERE,
) -> None:
    """Part two people who were given one ID. No trial is lost, and no file is rewritten."""
    show_frame(Study(study).part(subject, new_id), title=f"These sessions are now {new_id}'s:")
    say("Correct your list of names, and any exclusions. Sync before either of them runs again.")


def withdraw(
    subject: Annotated[str, Argument(metavar="ID", help="The subject who withdraws.")],
    erase: Annotated[bool, Option("--erase", help="Delete their data too.")] = False,
    yes: Annotated[bool, Option("--yes", help="Erase without asking.")] = False,
    study: StudyOption = HERE,
) -> None:
    """Leave a subject out for good, and say what cannot be erased."""
    show_summary(Study(study).withdraw(subject, erase=erase, yes=yes).summary())
