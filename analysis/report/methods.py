"""The report's Methods section, written from what was saved during the sessions."""

from collections.abc import Collection, Sequence
from typing import get_args

from analysis.report.participants import participant_sentences
from analysis.report.parts import Methods, Paragraph
from analysis.report.stimuli import StimulusPart
from analysis.results import Results
from experiment.records.subject import Subject
from experiment.study.folder import StudyFolder
from experiment.tasks import TASKS, task_named
from lab_common.files import versions
from lab_common.phrases import counted, either, span
from stimuli.evidence.summary import network_sentences
from stimuli.store.contents import Axis
from stimuli.store.provenance import Provenance

_CITATION = (
    "The method follows Wichmann, Graf, Simoncelli, Bülthoff and Schölkopf (2004; Machine learning "
    "applied to perception: decision-images for gender classification, Advances in Neural "
    "Information Processing Systems)."
)
_SIMULATED = "All observers were simulated; these results are no evidence about people."
_MODEL = (
    "All were the model {}, which scored the images that a person would have seen. Decision noise "
    "put its threshold for the reference in the middle of the levels. These results are about that "
    "model, and are no evidence about people."
)


def methods(
    study: StudyFolder, results: Results | None, stimuli: StimulusPart, withdrawn: int
) -> dict[Paragraph, str]:
    """The text of each paragraph of the Methods section.

    The stimuli are described from the notes that each session saved of what it showed. The stimulus
    set that is stored now is used only if no session has such notes.
    """
    subjects = results.subjects if results else []
    records = [record for s in subjects for task in TASKS for record in s.counted_records(task)]
    records.sort(key=lambda record: record.started)
    made = [record.stimuli for record in records if record.stimuli and record.setup.axes]
    datasets = [axis.dataset for record in records for axis in record.setup.axes]
    if stimuli.made and not made:
        made, datasets = [stimuli.made], [""]

    parts: Methods = {paragraph: [] for paragraph in get_args(Paragraph)}
    parts["Observers"] = _observers(study, subjects, withdrawn)
    parts["Stimuli"] = [_CITATION, *(_learning(made, datasets, stimuli.gone) if made else [])]
    parts["Stimuli"] += _added(made, {axis.classifier for r in records for axis in r.setup.axes})
    for task in TASKS:
        findings = results.findings.get(task) if results else None
        own: Methods = (findings.methods() if findings else {}) or {
            "Procedure": _in_brief(task, subjects)
        }
        for paragraph, sentences in own.items():
            parts[paragraph] += sentences
    if not results or results.thresholds.empty:
        parts["Analysis"].append("No thresholds have been measured yet.")
    if excluded := sum(s.excluded(task).sum() for s in subjects for task in TASKS):
        parts["Analysis"].append(
            f"Of the observers' test trials, the analysis left out {excluded:,}."
        )
    parts["Analysis"].append(f"The analysis used decision-images {versions()['decision-images']}.")
    return {paragraph: " ".join(sentences) for paragraph, sentences in parts.items() if sentences}


def _observers(study: StudyFolder, subjects: Sequence[Subject], withdrawn: int) -> list[str]:
    sentences = []
    if subjects:
        sentences.append(f"{counted(len(subjects), 'observer', 'One')} took part.")
        if model := subjects[0].model:
            sentences.append(_MODEL.format(model))
        elif subjects[0].simulated:
            sentences.append(_SIMULATED)
        sentences += participant_sentences(study, [subject.id for subject in subjects])
    if withdrawn:
        sentences.append(
            f"{counted(withdrawn, 'further observer')} withdrew or had to be excluded."
        )
    return sentences


def _learning(made: Sequence[Provenance], datasets: Sequence[str], gone: int) -> list[str]:
    """Sentences on the pictures and labels that the decision images were learnt from.

    They cover only the `datasets` that were shown, although the stimulus set may hold others.
    """
    last = made[-1]
    sentences = [f"The {last.faces:,} pictures ({last.source}) were {last.preparation}."]
    for dataset in dict.fromkeys(datasets):
        origins = [p.datasets[d] for p in made if (d := dataset or p.dataset) in p.datasets]
        if not origins:
            continue
        what = f"The “{dataset}” decision images" if dataset else "Decision images"
        whose = either(origin.description for origin in origins)
        if (dataset or last.dataset) == "own":
            whose = "each observer's own answers, shrunk towards the group's"
        sentences.append(f"{what} were learnt from the pictures' principal components and {whose}.")
        if origins[-1].kind == "subjects" and gone:
            sentences.append(f"Of that group, {gone} later withdrew or had to be excluded.")
        if left_out := origins[-1].left_out:
            why = either(origins[-1].reasons) or "gave answers that could not be used"
            sentences.append(f"That left out {left_out:,} who {why}.")
        if split := origins[-1].split:
            sentences.append(f"For the classifiers, {split}.")
    sentences.append(f"Each image points from “{last.classes[0]}” to “{last.classes[1]}”.")
    return sentences


def _added(made: Sequence[Provenance], shown: Collection[str]) -> list[str]:
    """Sentences on the origin of each user-added axis that was shown, or of all if none was yet."""
    origins = {Axis.of_key(key): origin for each in made for key, origin in each.added.items()}
    sentences = []
    for axis, origin in origins.items():
        if axis.classifier in shown or not shown:
            sentences.append(f"The axis “{axis.classifier}” was {origin.description}.")
            sentences += network_sentences(origin)
    return sentences


def _in_brief(task: str, subjects: Sequence[Subject]) -> list[str]:
    """One sentence on a task whose analysis supplies no methods text of its own."""
    if not (trials := [n for s in subjects if (n := len(s.counted(task)))]):
        return []
    return [
        f"{counted(len(trials), 'observer', 'One')} gave {span(trials)} trials of the {task} task "
        f"({task_named(task).description.rstrip('.')})."
    ]
