"""Gather the report's parts, and fill in its template."""

import io
from base64 import b64encode
from dataclasses import replace
from pathlib import Path

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from analysis.discriminations import Discriminations, summary, threshold_table, unsound_fits
from analysis.formatting import pooled_summary, threshold_summary, with_interval
from analysis.psychometric.plots import draw_diagnostics
from analysis.report.methods import methods
from analysis.results import Results
from analysis.standing import draw_learning_curves, notes, standings, timing_faults
from experiment.analysis_settings import AnalysisSettings
from experiment.records.subjects import Subject
from experiment.study_folder import StudyFolder
from lab_common.files import versions, write_text
from lab_common.notices import SIMULATED, track
from lab_common.tables import read_table
from stimuli.names import figure_name
from stimuli.stimulus_set import PROVENANCE_FILE, load_provenance

_FIGURES = ("figure1", "figure2", "figure3", "axes", "people_and_machines", "learning_curves")


def write_report(results: Results, study: StudyFolder) -> Path:
    """The figures come from the results folder, so `write_results` goes first."""
    folder, settings, found = study.results_folder, study.settings, results.discriminations
    has_stimuli = (study.stimulus_folder / PROVENANCE_FILE).exists()
    paths = {name: folder / f"{name}.png" for name in _FIGURES}
    if not draw_learning_curves(results.subjects, folder):
        del paths["learning_curves"]
    parts = {
        "study": study.folder.resolve().name,
        "simulated": SIMULATED * results.simulated,
        "confidence": f"{settings.analysis.confidence:.0%}",
        "reference": figure_name(settings.analysis.reference),
        "methods": methods(results, settings.analysis),
        "figures": {
            name: _embedded(path.read_bytes()) for name, path in paths.items() if path.exists()
        },
        "provenance": load_provenance(study.stimulus_folder) if has_stimuli else None,
        "accuracies": _accuracies(study.stimulus_folder / "classifiers.csv"),
        "correlations": _correlations(results.correlations),
        "standings": standings(results.subjects, settings),
        "notes": [note for subject in results.subjects for note in notes(subject, settings)],
        "sessions": pd.DataFrame(row for subject in results.subjects for row in _sessions(subject)),
        "exclusions": results.exclusions.fillna("all"),
        "fits": found and _fits(found, settings.analysis, simulated=results.simulated),
        "versions": versions(),
    }
    templates = Environment(
        loader=PackageLoader("analysis.report", "."), autoescape=True, undefined=StrictUndefined
    )
    write_text(folder / "report.html", templates.get_template("report.html.jinja").render(parts))
    return folder / "report.html"


def _fits(
    found: Discriminations, settings: AnalysisSettings, *, simulated: bool
) -> dict[str, object]:
    fits = [(s, name, fit) for s, own in found.fits.items() for name, fit in own.items()]
    diagnostics = {}
    for subject, name, fit in track(fits, "Drawing each fit"):
        title = f"{subject}{' (simulated)' * simulated}, {figure_name(name)}"
        draw_diagnostics(fit, title).savefig(png := io.BytesIO(), format="png", dpi=120)
        diagnostics[title] = _embedded(png.getvalue())

    options = replace(settings.options, method="bayes")
    summed = found.trials.assign(block=1)  # psignifit takes a tenth of a second for each row
    peer = threshold_table(summed, settings.reference, options, adaptive=False)
    ours = summary(threshold_summary, found.thresholds, settings.confidence)
    beside = ours.iloc[:, :4].assign(
        **{"psignifit's threshold": with_interval(peer, "threshold", "ci")},
        elevation=ours.iloc[:, 4],
        **{"psignifit's elevation": with_interval(peer, "elevation", "elevation_ci")},
    )
    return {
        "thresholds": ours,
        "pooled": summary(pooled_summary, found.pooled, settings.confidence),
        "unsound": unsound_fits(found.thresholds),
        "beside_psignifit": beside,
        "diagnostics": diagnostics,
    }


def _sessions(subject: Subject) -> list[dict[str, object]]:
    rows = []
    for number, trials in pd.concat(subject.logs.values()).groupby("session"):
        if number in subject.records and (
            display := subject.records[number].model_dump()["display"]
        ):
            rows.append(
                {
                    "subject": subject.id,
                    "session": number,
                    "trials": f"{len(trials)} ({', '.join(trials.phase.unique())})",
                    "refresh": f"{display['refresh_hz']:g} Hz"
                    + ", no vsync" * (not display["vsync"]),
                    "duration (s)": "{:.3f} to {:.3f}".format(
                        *trials.duration_s.agg(["min", "max"])
                    ),
                    "timing faults": timing_faults(trials),
                    "calibration": display["calibration"]["summary"],
                }
            )
    return rows


def _accuracies(path: Path) -> pd.DataFrame | None:
    if not path.exists():
        return None
    table = read_table(path, "classifier", "cv_accuracy")
    columns = [column for column in table.cells if column.endswith("accuracy")]
    return pd.DataFrame(
        {"classifier": table.text("classifier").map(figure_name)}
        | {
            c.replace("_", " "): [f"{v:.3f}" for v in table.numbers(c, optional=True)]
            for c in columns
        }
    )


def _correlations(table: pd.DataFrame | None) -> pd.DataFrame | None:
    if table is None:
        return None
    cells = table.assign(
        classifier=table.classifier.map(figure_name), rho=with_interval(table, "rho", "ci")
    )
    wide = cells.pivot_table("rho", ["dataset", "classifier"], "measure", "first", sort=False)
    return wide.reset_index().rename(columns={"error_rate": "error rate", "rt": "response time"})


def _embedded(png: bytes) -> str:
    return "data:image/png;base64," + b64encode(png).decode()
