"""Gather the report's parts, and fill in its template. The page gets mailed: it names nobody who
was excluded as a whole, and nothing on it is computed from their answers."""

from base64 import b64encode
from collections.abc import Callable, Iterator
from pathlib import Path

import pandas as pd

from analysis import formatting
from analysis.export.bids import is_participant
from analysis.outputs import remove_results, write_results
from analysis.report import TEMPLATES
from analysis.report.methods import methods
from analysis.report.sketches import sketch
from analysis.report.stimuli import stimulus_part
from analysis.results import CONTRASTS, POOLED, THRESHOLDS, NoTestTrials, Results, analyse_study
from analysis.status import draw_learning_curves, notes, status_table, timing_faults
from analysis.tasks import search as own_axes
from analysis.thresholds import Discriminations, missing_thresholds, psignifit_thresholds, summary
from experiment.records.subject import Subject
from experiment.records.subjects import read_subject
from experiment.study.conditions import Condition
from experiment.study.folder import StudyFolder
from experiment.study.settings import AnalysisSettings
from lab_common.files import versions, write_text
from lab_common.notices import SIMULATED, track
from stimuli.figures.stored_results import StimulusResults
from stimuli.names import figure_name
from stimuli.stimulus_set import PROVENANCE_FILE


def write_report(
    study: StudyFolder, stimulus_results: Callable[[StudyFolder], StimulusResults]
) -> Path:
    """Analyse the study, if it has test trials, and write results/report.html."""
    folder, settings = study.results_folder, study.settings.analysis
    results = _analysed(study)
    subjects = results.subjects if results else []
    simulated = bool(results and results.simulated)
    stimuli, withdrawn = (
        stimulus_part(study, subjects, stimulus_results),
        _withdrawn(study, simulated=simulated),
    )
    parts = {
        "study": study.folder.resolve().name,
        "simulated": SIMULATED if simulated else "",
        "confidence": f"{settings.confidence:.0%}",
        "methods": methods(results, stimuli.made, settings, withdrawn),
        "stimuli": stimuli,
        "withdrawn": withdrawn,
        "results": results and _results(results, study),
        "folder": folder,
        "versions": versions(),
    }
    TEMPLATES.filters["embedded"] = _embedded
    write_text(folder / "report.html", TEMPLATES.get_template("report.html.jinja").render(parts))
    return folder / "report.html"


def _analysed(study: StudyFolder) -> Results | None:
    try:
        results = analyse_study(study)
    except NoTestTrials:
        if not (study.stimulus_folder / PROVENANCE_FILE).exists():
            raise
        remove_results(study.results_folder)
        return None
    write_results(results, study.results_folder)
    return results


def _withdrawn(study: StudyFolder, *, simulated: bool) -> int:
    """How many observers of the page's kind are excluded as a whole. A pilot is no observer."""
    gone = (read_subject(study, name) for name in study.settings.analysis.excluded_subjects)
    return sum(s.simulated == simulated and is_participant(s) for s in gone)


def _results(results: Results, study: StudyFolder) -> dict[str, object]:
    subjects, found = results.subjects, results.discriminations
    exclusions = results.exclusions[results.exclusions.subject.isin([s.id for s in subjects])]
    return {
        "correlations": _correlations(results.correlations),
        "own_axes": results.own_axes,
        "own_axes_caption": own_axes.CAPTION,
        "fits": found and _fits(found, results),
        "status_table": status_table(subjects, study.settings),
        "notes": [note for subject in subjects for note in notes(subject, study.settings)],
        "has_curves": draw_learning_curves(subjects, study.results_folder),
        "sessions": pd.DataFrame(row for subject in subjects for row in _sessions(subject)),
        "exclusions": exclusions.dropna(axis="columns", how="all").fillna("all"),
    }


def _fits(found: Discriminations, results: Results) -> dict[str, object]:
    summaries = results.summaries()
    each = [
        (subject, name, fit) for subject, own in found.fits.items() for name, fit in own.items()
    ]
    return {
        "thresholds": summaries[THRESHOLDS],
        "pooled": summaries.get(POOLED),
        "contrasts": summaries.get(CONTRASTS),
        "missing": missing_thresholds(found.thresholds),
        "beside_psignifit": _beside_psignifit(found, results.settings),
        "sketches": [
            (f"{subject}: {Condition.named(name).title}", fit, sketch(fit))
            for subject, name, fit in track(each, "Drawing each fit")
        ],
    }


def _beside_psignifit(found: Discriminations, settings: AnalysisSettings) -> pd.DataFrame:
    ours, theirs = (
        summary(formatting.threshold_summary, table, settings.confidence).set_index(
            ["subject", "condition", "criterion"]
        )
        for table in (found.thresholds, psignifit_thresholds(found.trials, settings))
    )
    columns: dict[str, pd.Series] = {}
    for column in ours.filter(regex="^(threshold|elevation)"):
        measure = column.split()[0]
        columns |= {measure: ours[column], f"psignifit's {measure}": theirs[column]}
    return pd.DataFrame(columns).reset_index()


def _correlations(table: pd.DataFrame | None) -> pd.DataFrame | None:
    if table is None:
        return None
    cells = table.assign(
        measure=table.measure.replace({"error_rate": "error rate", "rt": "response time"}),
        classifier=table.classifier.map(figure_name),
        cell=formatting.with_interval(table, "rho", "ci", ".2f"),
    )
    wide = cells.pivot_table("cell", ["dataset", "measure"], "classifier", "first", "-", sort=False)
    return wide.reset_index()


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


def _embedded(png: Path) -> str:
    return "data:image/png;base64," + b64encode(png.read_bytes()).decode()
