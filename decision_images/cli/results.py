"""The commands that follow a study and give its results."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from decision_images import Study
from decision_images.cli.console import show_frame
from decision_images.cli.options import HERE, FacesOption, SeedOption, StudyOption
from experiment.study_folder import open_study
from lab_common.errors import InputError
from lab_common.notices import SIMULATED, say, warn


def analyse(study: StudyOption = HERE) -> None:
    """Fit every subject's test trials, and write the tables and Figure 3."""
    results = Study(study).analyse()
    from analysis.discriminations import unsound_fits

    if results.simulated:
        say(SIMULATED)
    for title, table in results.summaries().items():
        show_frame(table, title=f"{title}:")
    if results.discriminations:
        for line in unsound_fits(results.thresholds):
            warn(line, kind="No threshold")
    if len(results.exclusions):
        show_frame(results.exclusions.fillna("all"), title="Excluded:")
    folder = open_study(study).results_folder
    figure = f" See {folder / 'figure3.png'}." if results.discriminations else ""
    say(f"Wrote the results in {folder}.{figure}")


def report(study: StudyOption = HERE) -> None:
    """Analyse the study afresh, and write it all up on one self-contained HTML page."""
    results, opened = Study(study).analyse(), open_study(study)
    from analysis.report.page import write_report

    say(f"Wrote {write_report(results, opened)}.")


def export(
    folder: Annotated[Path, Argument(metavar="DIR", help="A new folder.", file_okay=False)],
    study: StudyOption = HERE,
) -> None:
    """Write the trials as a BIDS data set, with no photograph and no personal detail."""
    from analysis.bids import export_bids
    from analysis.exclusions import exclusion_table
    from experiment.records.subjects import of_one_kind, read_subjects

    opened = open_study(study)
    settings, everyone = opened.settings.analysis, read_subjects(opened)
    exclusion_table(everyone, settings)
    if gone := settings.excluded_subjects:  # they may have withdrawn their consent
        say(f"Excluded, and so not exported: {', '.join(sorted(gone))}.")
    subjects = of_one_kind(
        [s for s in everyone if s.id not in gone and any(map(len, s.logs.values()))]
    )
    if not subjects:
        raise InputError(f"{opened.subjects_folder} has no trials to export. Run a session first.")
    export_bids(subjects, folder, key := opened.subjects_folder / "export_key.csv")
    say(f"Wrote {folder}. Subjects and faces are renumbered; keep the key, {key}, private.")


def demo(
    folder: Annotated[
        Path, Argument(metavar="DIR", help="Where the study goes.", file_okay=False)
    ] = Path("demo"),
    faces: FacesOption = None,
    seed: SeedOption = 0,
) -> None:
    """Run the whole paper with four simulated observers, up to Figure 3."""
    Study.demo(folder, faces=faces, seed=seed)
    say("5. Analysis.")
    analyse(folder)
