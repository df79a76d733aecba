"""Gathers the report's parts, and fills in its HTML template.

The report may be emailed to others. So it names no subject who was wholly excluded, and nothing in
it is computed from such a subject's answers.
"""

from base64 import b64encode
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from analysis.outputs import remove_results, write_results
from analysis.report.methods import methods
from analysis.report.stimuli import ResultsOfBuild, stimulus_part
from analysis.results import NoTestTrials, Results, analyse_study
from analysis.status import draw_learning_curves, notes, status_table, timing_faults
from experiment.records.subject import Subject
from experiment.records.subjects import left_out_ids, read_subject
from experiment.records.withdrawals import withdrawals
from experiment.study.folder import StudyFolder
from experiment.tasks.discrimination.taste import in_own_direction
from lab_common.files import versions, write_text
from lab_common.notices import simulation_mark


def write_report(study: StudyFolder, results_of: ResultsOfBuild) -> Path:
    """Analyse the study, if it has test trials, and write results/report.html."""
    folder = study.results_folder
    results = _analysed(study)
    subjects = results.subjects if results else []
    simulated = bool(results and results.simulated)
    stimuli = stimulus_part(study, subjects, results_of)
    withdrawn = _withdrawn(study, simulated=simulated)
    parts = {
        "study": study.folder.resolve().name,
        "simulated": simulation_mark(subjects[0].model) if simulated else "",
        "methods": methods(study, results, stimuli, withdrawn),
        "stimuli": stimuli,
        "withdrawn": withdrawn,
        "results": results and _results(results, study),
        "folder": folder,
        "versions": versions(),
    }
    loader = PackageLoader("analysis.report", ".")
    templates = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    templates.filters["embedded"] = _embedded
    write_text(folder / "report.html", templates.get_template("report.html.jinja").render(parts))
    return folder / "report.html"


def _analysed(study: StudyFolder) -> Results | None:
    try:
        results = analyse_study(study)
    except NoTestTrials:
        if not study.store.exists:
            raise
        remove_results(study.results_folder)
        return None
    write_results(results, study.results_folder)
    return results


def _withdrawn(study: StudyFolder, *, simulated: bool) -> int:
    """How many observers withdrew or were wholly excluded.

    `simulated` chooses whether simulated observers or people are counted. Someone who did only
    pilot trials is not counted.
    """
    withdrew = withdrawals(study)
    excluded = [read_subject(study, name) for name in left_out_ids(study) - withdrew.keys()]
    kinds = [w.simulated for w in withdrew.values() if w.took_part]
    kinds += [subject.simulated for subject in excluded if subject.is_participant]
    return kinds.count(simulated)


def _results(results: Results, study: StudyFolder) -> dict[str, object]:
    subjects = [in_own_direction(subject, study.settings) for subject in results.subjects]
    folder = study.results_folder
    exclusions = results.exclusions[results.exclusions.subject.isin([s.id for s in subjects])]
    return {
        "sentences": results.sentences,
        "main_figures": list(
            filter(None, (f.main_figure(folder) for f in results.findings.values()))
        ),
        "sections": [
            part for found in results.findings.values() for part in found.sections(folder)
        ],
        "status_table": status_table(subjects, study.settings),
        "notes": [note for subject in subjects for note in notes(subject, study.settings)],
        "has_curves": draw_learning_curves(subjects, folder),
        "sessions": pd.DataFrame(row for subject in subjects for row in _sessions(subject)),
        "exclusions": exclusions.dropna(axis="columns", how="all").fillna("all"),
    }


def _sessions(subject: Subject) -> Iterator[dict[str, object]]:
    for task, log in subject.logs.items():
        for number, trials in log.groupby("session"):
            if (record := subject.records_of(task).get(number)) and (display := record.display):
                shortest_s, longest_s = trials.duration_s.agg(["min", "max"])
                yield {
                    "subject": subject.id,
                    "session": f"{number}, {task}",
                    "trials": f"{len(trials)} ({', '.join(trials.phase.unique())})",
                    "refresh": f"{display.refresh_hz:g} Hz{'' if display.vsync else ', no vsync'}",
                    "duration (s)": f"{shortest_s:.3f} to {longest_s:.3f}",
                    "timing faults": timing_faults(trials),
                    "calibration": display.calibration["summary"],
                }


def _embedded(png: Path | bytes) -> str:
    content = png.read_bytes() if isinstance(png, Path) else png
    return "data:image/png;base64," + b64encode(content).decode()
