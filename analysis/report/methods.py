"""A methods paragraph. Whatever it says of the sessions comes from their logs and records."""

from collections.abc import Iterable, Sequence
from math import atan, degrees, radians, tan

import pandas as pd

from analysis.results import Results
from analysis.thresholds import Discriminations
from experiment.records.subject import SessionRecord, Subject
from experiment.study.conditions import SEARCH, Condition, in_paper_order
from experiment.study.settings import AnalysisSettings
from experiment.tasks import MAIN_TASK, TASKS, task_named
from lab_common.files import versions
from stimuli.faces.face_set import SIZE_PX
from stimuli.names import figure_name
from stimuli.store.provenance import Provenance

_CITATION = (
    "The method follows Wichmann, Graf, Simoncelli, Bülthoff and Schölkopf (2004; Machine learning "
    "applied to perception: decision-images for gender classification, Advances in Neural "
    "Information Processing Systems)."
)
_SIMULATED = "All observers were simulated; these results are no evidence about people."
_SIGMOIDS = {"weibull": "Weibull", "logistic": "logistic", "normal": "cumulative normal"}


def methods(
    results: Results | None, stored: Provenance | None, settings: AnalysisSettings, withdrawn: int
) -> str:
    """`stored` speaks for the stimuli only where no session's record does."""
    subjects = results.subjects if results else []
    found = results.discriminations if results else None
    tested = [subject for subject in subjects if found and subject.id in found.fits]
    records = _records(tested)
    names = found.trials.condition.unique() if found else []
    conditions = in_paper_order(map(Condition.named, names))
    made = [record.stimuli for record in records if record.stimuli]
    if stored and not made:
        made = [stored]

    sentences = [_SIMULATED, _CITATION] if results and results.simulated else [_CITATION]
    if made:
        sentences += _learning(made, conditions, settings.excluded_subjects)
    sentences += _other_tasks(subjects)
    if results and results.own_axes:
        sentences.append(results.own_axes.methods)
    if results and found:
        sentences += _stimuli(conditions) + _procedure(tested, found.trials)
        if not results.simulated:
            sentences += _display(records, found.trials)
        sentences += _analysis(settings, found)
    else:
        sentences.append("No thresholds have been measured yet.")
    if withdrawn:
        sentences.append(
            f"{_counted(withdrawn, 'further observer')} withdrew or had to be excluded."
        )
    if excluded := sum(s.excluded(task).sum() for s in subjects for task in TASKS):
        sentences.append(f"Of the observers' test trials, the analysis left out {excluded:,}.")
    sentences.append(f"The analysis used decision-images {versions()['decision-images']}.")
    return " ".join(sentences)


def _learning(
    made: Sequence[Provenance], conditions: Sequence[Condition], gone: set[str]
) -> list[str]:
    """Only the datasets that were shown: the set may hold others, which made no stimulus."""
    last = made[-1]
    sentences = [f"The {last.faces:,} faces ({last.source}) were {last.preparation}."]
    named = [c.dataset for c in conditions if c.classifier != SEARCH] if conditions else [""]
    for dataset in dict.fromkeys(named):
        origins = [p.datasets[d] for p in made if (d := dataset or p.dataset) in p.datasets]
        if not origins:
            continue
        what = f"The “{dataset}” decision images" if dataset else "Decision images"
        whose = _either(origin.description for origin in origins)
        if (dataset or last.dataset) == "own":
            whose = "each observer's own answers, shrunk towards the group's"
        sentences.append(f"{what} were learnt from the faces' principal components and {whose}.")
        if origins[-1].kind == "subjects" and (since := len(gone.intersection(last.subjects))):
            sentences.append(f"Of that group, {since} later withdrew or had to be excluded.")
        if left_out := origins[-1].left_out:
            sentences.append(f"That left out {left_out:,} who guessed or never varied.")
        if split := origins[-1].split:
            sentences.append(f"For the classifiers, {split}.")
    sentences.append(f"Each image points from “{last.classes[0]}” to “{last.classes[1]}”.")
    return sentences


def _other_tasks(subjects: Sequence[Subject]) -> list[str]:
    """A sentence for each task that has no analysis to speak for it."""
    return [
        f"{_counted(len(trials), 'observer')} gave {_span(trials)} trials of the {task} task "
        f"({task_named(task).description.rstrip('.')})."
        for task in TASKS
        if task not in (MAIN_TASK, SEARCH)
        and (trials := [n for s in subjects if (n := len(s.counted(task)))])
    ]


def _stimuli(conditions: Sequence[Condition]) -> list[str]:
    sentences = [
        "Stimuli were the mean face plus and minus λ times a unit-length decision image "
        f"({'; '.join(condition.title for condition in conditions)})."
    ]
    if any(condition.orientation == "inverted" for condition in conditions):
        sentences.append("Inverted stimuli were turned by 180°.")
    if regions := [condition.region for condition in conditions if condition.region != "whole"]:
        sentences.append(
            f"An image for the {_either(regions)} was confined by a soft elliptical window, and "
            "again given mean 0 and length 1."
        )
    return sentences


def _procedure(subjects: Sequence[Subject], trials: pd.DataFrame) -> list[str]:
    levels = _span(trials.groupby(["subject", "condition"])["level"].nunique())
    placed = {"fixed": "fixed", "adaptive": "chosen adaptively to reduce the thresholds' variance"}
    practice, training = (
        _span(len(s.trials(MAIN_TASK, phase)) for s in subjects)
        for phase in ("practice", "training")
    )
    sentences = [
        f"{_counted(len(subjects), 'observer')} saw each pair left and right, and chose the face "
        f"that looked more {_either(trials.question)}, without feedback.",
        f"Each condition had {levels} levels of λ between {trials.level.min():g} and "
        f"{trials.level.max():g}, which were {_either(trials.placement.map(placed))}.",
        f"Conditions were intermixed in blocks of "
        f"{_span(s.block_size(MAIN_TASK) for s in subjects)} trials.",
        "There was no practice with feedback."
        if practice == "0"
        else f"Observers began with {practice} easy practice trials, with feedback.",
        f"After {training} training trials, which were discarded, each observer gave "
        f"{_span(trials.groupby('subject').size())} test trials.",
    ]
    if overruled := sum(any(r.overruled for r in s.records.values()) for s in subjects):
        sentences.append(f"For {overruled} of them, the experimenter overruled the planned phase.")
    return sentences


def _display(records: Sequence[SessionRecord], trials: pd.DataFrame) -> list[str]:
    if not (shown := [record.display for record in records if record.display]):
        return ["No record of the display was found."]
    faces_deg = [
        _part_deg(record.stimuli.face_width_px / SIZE_PX, record.display.width_deg)
        for record in records
        if record.display and record.stimuli and record.stimuli.face_width_px
    ]
    faces = f"the faces in them {_span(faces_deg, 1)}° wide" if faces_deg else "background included"
    means = [display.mean_luminance_cd_m2 for display in shown if display.mean_luminance_cd_m2]
    mean = f"{_span(means, 1)} cd/m²" if len(means) == len(shown) else "unmeasured luminance"
    plateaus_s = set(trials.plateau_s.dropna())
    if trials.plateau_s.isna().any():
        plateaus_s |= {record.setup.plateau_s for record in records}
    timed = trials.dropped_frames.dropna()
    sentences = [
        f"Seen from {_span(d.viewing_distance_cm for d in shown)} cm, the square images were "
        f"{_span((d.width_deg for d in shown), 1)}° wide ({faces}), with centres "
        f"{_span((d.separation_deg for d in shown), 1)}° apart, on a background of {mean}.",
        f"Their contrast followed a raised cosine with {_span(r.setup.rise_s for r in records)} s "
        f"rise and fall and a plateau of {_either(f'{s:g}' for s in sorted(plateaus_s))} s, drawn "
        f"at {_span(d.refresh_hz for d in shown)} Hz with PsychoPy "
        f"{_either(record.versions['psychopy'] for record in records)}; {(timed > 0).sum():,} of "
        f"{len(timed):,} test trials dropped a frame.",
        "Luminance was linearised in software and dithered.",
        *dict.fromkeys(display.calibration["summary"] for display in shown),
    ]
    if unsynchronised := sum(not display.vsync for display in shown):
        sentences.append(f"{unsynchronised} of {len(shown)} sessions had no vsync.")
    return sentences


def _part_deg(share: float, whole_deg: float) -> float:
    return degrees(2 * atan(share * tan(radians(whole_deg) / 2)))


def _analysis(settings: AnalysisSettings, found: Discriminations) -> list[str]:
    widened = ", widened where an observer was unsteady" if settings.method == "robust" else ""
    criteria = " and ".join(f"{c:.0%}" for c in found.thresholds.criterion.unique())
    sentences = [
        f"{_SIGMOIDS[settings.sigmoid].capitalize()} functions of log λ, with lapse rates up to "
        f"{settings.max_lapse:g}, were fitted to each observer and condition.",
        *(_fitting(settings, placement) for placement in found.trials.placement.unique()),
        f"Intervals are {settings.confidence:.0%}{widened}.",
        f"{(found.thresholds.status == 'ok').sum()} of {len(found.thresholds)} thresholds, at "
        f"{criteria} correct, could be estimated singly.",
    ]
    if len(found.pooled):
        references = _either(
            figure_name(Condition.named(n).classifier) for n in found.pooled.reference
        )
        sentences += [
            f"An elevation is a threshold divided by the same observer's for {references}, shown "
            "in the same way.",
            _pooling(settings, found),
        ]
    return sentences


def _fitting(settings: AnalysisSettings, placement: str) -> str:
    if placement == "adaptive":
        return "Adaptive levels gave posterior means and central intervals."
    if settings.method == "bayes":
        return "Fixed levels gave the means and central intervals of psignifit 4's posterior."
    departures = ""
    if settings.method == "robust":
        departures = " of a slightly shallower function; step-like data got a posterior instead"
    return (
        "Fixed levels were fitted by constrained maximum likelihood (Wichmann & Hill, 2001), with "
        f"BCa intervals from {settings.bootstrap} parametric resamples{departures}."
    )


def _pooling(settings: AnalysisSettings, found: Discriminations) -> str:
    pooled = found.pooled.n_observers
    if pooled.max() < 2:
        return "No elevation could be pooled over several observers."
    how = (
        "estimated from the observers' trials, thresholds beyond the levels included, by empirical "
        "Bayes with normal populations of log thresholds and log slopes"
    )
    if settings.method == "paper":
        how = "geometric means over the observers whose two thresholds lay within the levels"
    return (
        f"Pooled elevations were {how}. Each rests on {_span(pooled)} of the {len(found.fits)} "
        "observers. Tests for the population use the scatter between observers, and contrasts were "
        "corrected by Holm's method within each criterion."
    )


def _records(subjects: Sequence[Subject]) -> list[SessionRecord]:
    """Of the sessions whose trials were fitted, from first to last."""
    records = []
    for subject in subjects:
        fitted = set(subject.counted(MAIN_TASK).session)
        records += [record for n, record in subject.records_of(MAIN_TASK).items() if n in fitted]
    return sorted(records, key=lambda record: record.started)


def _counted(number: int, noun: str) -> str:
    return f"One {noun}" if number == 1 else f"{number} {noun}s"


def _span(values: Iterable[float], decimals: int = 2) -> str:
    ordered = sorted(values)
    return " to ".join(dict.fromkeys(f"{round(v, decimals):g}" for v in (ordered[0], ordered[-1])))


def _either(words: Iterable[str]) -> str:
    return " or ".join(dict.fromkeys(words))
