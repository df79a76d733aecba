"""The command that makes stimuli."""

from pathlib import Path
from typing import Annotated

from typer import Option

from decision_images.cli.console import show_frame
from decision_images.cli.options import HERE, FacesOption, StudyOption
from lab_common.notices import SIMULATED, say
from stimuli.names import figure_name


def stimuli(
    faces: FacesOption = None,
    labels: Annotated[Path | None, Option(help="The table of face IDs and classes.")] = None,
    classifiers: Annotated[str | None, Option(help="'all', or names such as svm,rvm,lsq.")] = None,
    study: StudyOption = HERE,
) -> None:
    """Build the stimulus set, Figures 1 and 2, and the contact sheets."""
    import pandas as pd

    from experiment.stimulus_building import make_stimuli, stimulus_settings
    from experiment.study_folder import open_study
    from stimuli.stimulus_set import load_provenance

    opened = open_study(study)
    make_stimuli(opened, stimulus_settings(opened, faces, labels, classifiers))
    made = load_provenance(opened.stimulus_folder)
    table = pd.read_csv(opened.stimulus_folder / "classifiers.csv")
    shown = table.filter(like="accuracy").map("{:.3f}".format)
    shown.insert(0, "classifier", table.classifier.map(figure_name))
    show_frame(shown, title=f"{made.faces} faces ({made.source}); cv is {made.cross_validation}")
    if made.simulated:
        say(f"The subject columns come from {SIMULATED}")
    say(f"Wrote {opened.stimulus_folder}, and figures in {opened.results_folder}.")
