"""What the report's Methods say of the 2AFC task, from what was saved during its sessions."""

from collections.abc import Sequence
from math import atan, degrees, radians, tan

import pandas as pd

from analysis.formatting import factor_title
from analysis.report.parts import Methods
from analysis.thresholds import Discriminations
from experiment.records.subject import SessionRecord, Subject
from experiment.study.conditions import Condition, in_paper_order
from experiment.study.settings import AnalysisSettings, ExperimentSettings
from experiment.tasks.discrimination.task import Discrimination
from lab_common.phrases import counted, either, series, span
from stimuli.faces.face_set import SIZE_PX
from stimuli.names import figure_name

_FUNCTIONS = {
    "weibull": "Weibull functions of λ",
    "logistic": "Logistic functions of log λ",
    "normal": "Cumulative normal functions of log λ",
}


def threshold_methods(
    subjects: Sequence[Subject], found: Discriminations, settings: AnalysisSettings
) -> Methods:
    conditions = in_paper_order(map(Condition.named, found.trials.condition.unique()))
    records = [record for s in subjects for record in s.counted_records(Discrimination.name)]
    return {
        "Stimuli": _stimuli(conditions),
        "Procedure": _procedure(subjects, records, found.trials),
        "Apparatus": [] if subjects[0].simulated else _display(records, found.trials),
        "Analysis": _fitting_methods(settings, found) + _comparing_methods(settings, found),
    }


def _stimuli(conditions: Sequence[Condition]) -> list[str]:
    sentences = [
        "Stimuli were the mean picture plus and minus λ times a unit-length decision image "
        f"({'; '.join(condition.title for condition in conditions)})."
    ]
    if any(condition.orientation == "inverted" for condition in conditions):
        sentences.append("Inverted stimuli were turned by 180°.")
    if regions := [condition.region for condition in conditions if condition.region != "whole"]:
        sentences.append(
            f"An image for the {either(regions)} was confined by a soft elliptical window, and "
            "again given mean 0 and length 1."
        )
    return sentences


def _procedure(
    subjects: Sequence[Subject], records: Sequence[SessionRecord], trials: pd.DataFrame
) -> list[str]:
    levels = span(trials.groupby(["subject", "condition"])["level"].nunique())
    placed = {"fixed": "fixed", "adaptive": "chosen adaptively to reduce the thresholds' variance"}
    feedback = either(map(_feedback, records))
    practice, training = (
        span(len(s.trials(Discrimination.name, phase)) for s in subjects)
        for phase in ("practice", "training")
    )
    sentences = [
        f"{counted(len(subjects), 'observer', 'One')} saw each pair left and right, and chose "
        f"the picture that looked more {either(trials.question)}, without feedback.",
        f"Each condition had {levels} levels of λ between {trials.level.min():g} and "
        f"{trials.level.max():g}, which were {either(trials.placement.map(placed))}.",
        f"Conditions were intermixed in blocks of "
        f"{span(s.block_size(Discrimination.name) for s in subjects)} trials.",
        "There was no practice."
        if practice == "0"
        else f"Observers began with {practice} easy practice trials, {feedback}.",
        f"After {training} training trials, which were discarded, each observer gave "
        f"{span(trials.groupby('subject').size())} test trials.",
    ]
    if overruled := sum(any(r.overruled for r in s.records.values()) for s in subjects):
        sentences.append(f"For {overruled} of them, the experimenter overruled the planned phase.")
    return sentences


def _feedback(record: SessionRecord) -> str:
    """Whether a session's practice trials had feedback, as a phrase.

    Practice has no feedback if the question is one of taste, with no right answer. A session whose
    saved settings lack `taste` always had feedback.
    """
    then = ExperimentSettings(taste=record.settings.get("experiment", {}).get("taste", False))
    return "without feedback" if then.is_taste(record.stimuli) else "with feedback"


def _display(records: Sequence[SessionRecord], trials: pd.DataFrame) -> list[str]:
    if not (shown := [record.display for record in records if record.display]):
        return ["No record of the display was found."]
    faces_deg = [
        _part_deg(record.stimuli.face_width_px / SIZE_PX, record.display.width_deg)
        for record in records
        if record.display and record.stimuli and record.stimuli.face_width_px
    ]
    faces = f"the faces in them {span(faces_deg, 1)}° wide" if faces_deg else "background included"
    means = [display.mean_luminance_cd_m2 for display in shown if display.mean_luminance_cd_m2]
    mean = f"{span(means, 1)} cd/m²" if len(means) == len(shown) else "unmeasured luminance"
    plateaus_s = set(trials.plateau_s.dropna())
    if trials.plateau_s.isna().any():
        plateaus_s |= {record.setup.plateau_s for record in records}
    timed = trials.dropped_frames.dropna()
    sentences = [
        f"Seen from {span(d.viewing_distance_cm for d in shown)} cm, the square images were "
        f"{span((d.width_deg for d in shown), 1)}° wide ({faces}), with centres "
        f"{span((d.separation_deg for d in shown), 1)}° apart, on a background of {mean}.",
        f"Their contrast followed a raised cosine with {span(r.setup.rise_s for r in records)} s "
        f"rise and fall and a plateau of {either(f'{s:g}' for s in sorted(plateaus_s))} s, drawn "
        f"at {span(d.refresh_hz for d in shown)} Hz with PsychoPy "
        f"{either(record.versions['psychopy'] for record in records)}; {(timed > 0).sum():,} of "
        f"{len(timed):,} test trials dropped a frame.",
        "Luminance was linearised in software and dithered.",
        *dict.fromkeys(display.calibration["summary"] for display in shown),
    ]
    if unsynchronised := sum(not display.vsync for display in shown):
        sentences.append(f"{unsynchronised} of {len(shown)} sessions had no vsync.")
    return sentences


def _part_deg(share: float, whole_deg: float) -> float:
    """The visual angle of the central `share` of the width of an image `whole_deg` wide."""
    return degrees(2 * atan(share * tan(radians(whole_deg) / 2)))


def _fitting_methods(settings: AnalysisSettings, found: Discriminations) -> list[str]:
    widened = ", widened where an observer was unsteady" if settings.method == "robust" else ""
    criteria = " and ".join(f"{c:.0%}" for c in found.thresholds.criterion.unique())
    _, usual, *raised = settings.options.lapse_limits
    lapses = f"{usual:g}" + "".join(f" (or {more:g} where the data showed more)" for more in raised)
    sentences = [
        f"{_FUNCTIONS[settings.sigmoid]}, with lapse rates up to "
        f"{lapses}, were fitted to each observer and condition.",
        *(_fitting(settings, placement) for placement in found.trials.placement.unique()),
        f"Intervals are {settings.confidence:.0%}{widened}.",
        f"{(found.thresholds.status == 'ok').sum()} of {len(found.thresholds)} thresholds, at "
        f"{criteria} correct, could be estimated singly.",
    ]
    if "direction" in found.thresholds:
        sentences.append(
            "As the question had no right answer, an observer who steadily chose the opposite end "
            "of an axis was scored in their own direction."
        )
    return sentences


def _fitting(settings: AnalysisSettings, placement: str) -> str:
    if placement == "adaptive":
        return "Adaptive levels gave posterior means and central intervals."
    if settings.method == "bayes":
        return "Fixed levels gave the means and central intervals of psignifit 4's posterior."
    departures = ""
    if settings.method == "robust":
        departures = "; step-like or unsteady data got a posterior's intervals instead"
    return (
        "Fixed levels were fitted by constrained maximum likelihood (Wichmann & Hill, 2001), with "
        f"BCa intervals from {settings.bootstrap} parametric resamples{departures}."
    )


def _comparing_methods(settings: AnalysisSettings, found: Discriminations) -> list[str]:
    sentences = []
    if len(found.pooled):
        references = either(
            figure_name(Condition.named(n).classifier) for n in found.pooled.reference
        )
        sentences.append(
            f"An elevation is a threshold divided by the same observer's for {references}, shown "
            "in the same way."
        )
    if len(found.fits) < 2:
        return [*sentences, "With one observer, nothing could be pooled."]
    how = (
        "from their trials, thresholds beyond the levels included, by empirical Bayes with normal "
        "populations of log thresholds and log slopes"
    )
    if settings.method == "paper":
        how = "as geometric means, of those whose thresholds lay within the levels"
    each = ", in each group by itself" if len(found.groups.columns) else ""
    sentences.append(
        f"Thresholds were pooled over observers {how}{each}. Intervals and tests are for the "
        "population, and go by the scatter between observers."
    )
    if found.effects and found.effects.effects:
        design = found.effects.design
        factors = (
            f"{factor_title(f)} ({'between' if f in design.between else 'within'} observers)"
            for f in design.levels
        )
        corrections = "Huynh and Feldt's correction" + (
            " and Welch's for unequal variances" if design.between else ""
        )
        sentences.append(
            f"The effects of {series(factors)} on log thresholds were tested by F ratios of "
            f"unweighted means, with {corrections}."
        )
    if settings.equivalence:
        sentences.append(
            "Equivalence was tested by two one-sided tests, against a ratio of "
            f"{settings.equivalence:g} either way."
        )
    if len(found.contrasts):
        pairs = (
            "All pairs of conditions"
            if settings.contrasts == "all"
            else "Conditions that differed in one thing"
        )
        sentences.append(
            f"{pairs} were compared, in {span(found.contrasts.n_observers)} observers each, with "
            "Holm's correction within each criterion."
        )
    return sentences
