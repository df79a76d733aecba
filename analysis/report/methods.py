"""A methods paragraph. Whatever it says of the sessions comes from their logs and records."""

from collections.abc import Iterable, Sequence

import pandas as pd

from analysis.results import Results
from experiment.analysis_settings import AnalysisSettings
from experiment.conditions import Condition, in_paper_order
from experiment.records.subjects import Subject
from experiment.tasks.base import Cells as Record
from lab_common.files import versions
from stimuli.names import figure_name

_SIGMOIDS = {"weibull": "Weibull", "logistic": "logistic", "normal": "cumulative normal"}


def methods(results: Results, settings: AnalysisSettings) -> str:
    sentences = []
    if results.simulated:
        sentences.append(
            "All observers were simulated; these results are no evidence about people."
        )
    if judges := [s for s in results.subjects if len(s.trials("classification", "test"))]:
        faces = _span(s.trials("classification", "test").face.nunique() for s in judges)
        sentences.append(
            f"{_observers(len(judges))} classified {faces} faces one at a time, and rated their "
            "confidence from 1 to 3."
        )
    if found := results.discriminations:
        tested = [subject for subject in results.subjects if subject.id in found.fits]
        records = _records(tested, "discrimination")
        sentences += _stimuli(records, found.trials) + _procedure(tested, found.trials)
        sentences += [] if results.simulated else _display(records, found.trials)
        sentences += _analysis(settings, found.trials, found.thresholds)
    if len(results.exclusions):
        reasons = "; ".join(results.exclusions.reason.unique())
        sentences.append(f"Some test trials were excluded ({reasons}).")
    used = versions()["decision-images"]
    return " ".join([*sentences, f"The analysis used decision-images {used}."])


def _stimuli(records: Sequence[Record], trials: pd.DataFrame) -> list[str]:
    sentences = []
    if made := next((record["stimuli"] for record in records if record["stimuli"]), None):
        labels = "observers' labels" if made["dataset"] == "subject" else "true labels"
        sentences.append(
            f"Classifiers were trained on the principal components and {labels} of "
            f"{made['faces']} faces ({made['source']})."
        )
    names = ", ".join(c.title for c in in_paper_order(map(Condition.named, trials.condition)))
    return [
        *sentences,
        f"Stimuli were the mean face plus and minus λ times a unit-length decision image "
        f"({names}).",
    ]


def _procedure(subjects: Sequence[Subject], trials: pd.DataFrame) -> list[str]:
    levels = _span(trials.groupby(["subject", "classifier"])["level"].nunique())
    placed = {"fixed": "fixed", "adaptive": "chosen adaptively to reduce the thresholds' variance"}
    training = _span(len(s.trials("discrimination", "training")) for s in subjects)
    sentences = [
        f"{_observers(len(subjects))} saw each pair left and right, and chose the more "
        f"{_either(trials.question)} face, without feedback.",
        f"Each classifier had {levels} levels of λ between {trials.level.min():g} and "
        f"{trials.level.max():g}, which were {_either(trials.placement.map(placed))}.",
        f"Conditions were intermixed in blocks of "
        f"{_span(s.block_size('discrimination') for s in subjects)} trials.",
        f"After {training} training trials, which were discarded, each observer gave "
        f"{_span(trials.groupby('subject').size())} test trials.",
    ]
    if overruled := sum(any(r.overruled for r in s.records.values()) for s in subjects):
        sentences.append(f"For {overruled} of them, the experimenter overruled the planned phase.")
    return sentences


def _display(records: Sequence[Record], trials: pd.DataFrame) -> list[str]:
    if not (shown := [record for record in records if record["display"]]):
        return ["No record of the display was found."]

    def of(part: str, name: str) -> str:
        return _span(record[part][name] for record in shown)

    known = all(record["display"]["mean_luminance_cd_m2"] for record in shown)
    mean = f"{of('display', 'mean_luminance_cd_m2')} cd/m²" if known else "unmeasured luminance"
    unsynchronised = sum(not record["display"]["vsync"] for record in shown)
    timed = trials.dropped_frames.dropna()
    return [
        f"Images were {of('display', 'width_deg')}° wide and {of('display', 'separation_deg')}° "
        f"apart, on a background of {mean}.",
        f"Their contrast followed a raised cosine with {of('setup', 'rise_s')} s rise and fall and "
        f"a {of('setup', 'plateau_s')} s plateau, drawn at {of('display', 'refresh_hz')} Hz with "
        f"PsychoPy {_either(record['versions']['psychopy'] for record in shown)}"
        + f" ({unsynchronised} of {len(shown)} sessions had no vsync)" * bool(unsynchronised)
        + f"; {(timed > 0).sum()} of {len(timed)} test trials dropped a frame.",
        "Luminance was linearised in software and dithered.",
        *dict.fromkeys(record["display"]["calibration"]["summary"] for record in shown),
    ]


def _analysis(settings: AnalysisSettings, trials: pd.DataFrame, table: pd.DataFrame) -> list[str]:
    widened = ", widened where an observer varied between blocks" * (settings.method == "robust")
    bootstrap = (
        "by constrained maximum likelihood (Wichmann & Hill, 2001), with BCa intervals from "
        f"{settings.bootstrap} parametric resamples{widened}"
    )
    fixed = "by the posterior of psignifit 4" if settings.method == "bayes" else bootstrap
    how = {"fixed": fixed, "adaptive": f"by their posterior, with central intervals{widened}"}
    return [
        f"{_SIGMOIDS[settings.sigmoid].capitalize()} functions of log λ, with lapse rates up to "
        f"0.05, were fitted to each observer and classifier {_either(trials.placement.map(how))}.",
        f"Intervals are {settings.confidence:.0%}.",
        "Thresholds at 75% and 90% correct were divided by the same observer's "
        f"{figure_name(settings.reference)} threshold, and pooled as the geometric mean.",
        f"{(table.status == 'ok').sum()} of {len(table)} thresholds could be estimated.",
    ]


def _records(subjects: Sequence[Subject], task: str) -> list[Record]:
    """Of the sessions that hold test trials."""
    sessions = ((s, n) for s in subjects for n in s.trials(task, "test").session.unique())
    return [subject.records[n].model_dump() for subject, n in sessions if n in subject.records]


def _observers(number: int) -> str:
    return "One observer" if number == 1 else f"{number} observers"


def _span(values: Iterable[float]) -> str:
    ordered = sorted(values)
    return " to ".join(dict.fromkeys(f"{round(v, 2):g}" for v in (ordered[0], ordered[-1])))


def _either(words: Iterable[str]) -> str:
    return " or ".join(dict.fromkeys(words))
