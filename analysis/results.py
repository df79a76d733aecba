"""From a study's trial logs to its results. Nothing here is written to disk."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from analysis.exclusions import exclusion_table
from analysis.people_and_machines import face_measures, rank_correlations
from analysis.psychometric import Fit, Group, Options, fit, fit_groups, tabulate
from analysis.psychometric.adaptive import fit_adaptive
from experiment.analysis_settings import AnalysisSettings
from experiment.conditions import Condition, in_paper_order
from experiment.records.comparing import refuse_unlike
from experiment.records.subjects import Subject, of_one_kind, read_subjects
from experiment.study_folder import StudyFolder
from lab_common.errors import InputError, suggest
from lab_common.notices import track
from lab_common.tables import read_table
from stimuli.stimulus_set import load_provenance


@dataclass(frozen=True)
class Discriminations:
    trials: pd.DataFrame
    """The test trials that were fitted."""
    fits: Mapping[str, Mapping[str, Fit]]
    """By subject, then classifier."""
    thresholds: pd.DataFrame
    pooled: pd.DataFrame


@dataclass(frozen=True)
class Results:
    subjects: Sequence[Subject]
    """All people, or all simulated."""
    exclusions: pd.DataFrame
    discriminations: Discriminations | None
    correlations: pd.DataFrame | None
    """People against machines, if anyone has classified the faces."""

    @property
    def simulated(self) -> bool:
        return self.subjects[0].simulated


def analyse_study(study: StudyFolder) -> Results:
    settings, everyone = study.settings.analysis, read_subjects(study)
    exclusions = exclusion_table(everyone, settings)
    subjects = of_one_kind([s for s in everyone if any(len(s.counted(t)) for t in s.logs)])
    if not subjects:
        raise InputError(
            f"{study.subjects_folder} has no test trials to analyse; pilot and training trials "
            "never count. See `decision-images status`, or try `decision-images simulate`."
        )
    refuse_unlike(subjects)
    trials = pd.concat(s.counted("discrimination") for s in subjects)
    return Results(
        subjects,
        exclusions,
        _discriminations(trials, settings) if len(trials) else None,
        _correlations(study, subjects),
    )


def fitted_groups(
    trials: pd.DataFrame, reference: str, options: Options, *, adaptive: bool = True
) -> Iterator[Group]:
    """Each subject's fits. `adaptive=False` gives every subject to the method of `options`."""
    for _, own in trials.groupby("subject", sort=False):
        rows = own.groupby(["subject", "classifier", "block", "level"]).correct
        counts = rows.agg(n_correct="sum", n_trials="size").reset_index()
        order = [c.name for c in in_paper_order(map(Condition, counts.classifier))]
        counts = pd.concat(counts[counts.classifier == name] for name in order)
        yield from fit_groups(
            counts,
            ["subject", "classifier"],
            options,
            ("classifier", reference) if reference in order else None,
            fitter=fit_adaptive if adaptive and (own.placement == "adaptive").any() else fit,
        )


def _discriminations(trials: pd.DataFrame, settings: AnalysisSettings) -> Discriminations:
    if settings.reference not in (names := trials.classifier.unique().tolist()):
        raise InputError(
            f"No test trial shows '{settings.reference}', which thresholds are divided by. Set "
            f"`reference` under [analysis] in study.toml. {suggest(settings.reference, names)}"
        )
    groups = fitted_groups(trials, settings.reference, settings.options)
    total = trials.groupby(["subject", "classifier"]).ngroups
    fitted = list(track(groups, "Fitting psychometric functions", total))
    fits: dict[str, dict[str, Fit]] = {}
    for group in fitted:
        fits.setdefault(group.name["subject"], {})[group.name["classifier"]] = group.fit
    tables = tabulate(fitted, "classifier")
    return Discriminations(trials, fits, tables.thresholds, tables.pooled)


def _correlations(study: StudyFolder, subjects: Sequence[Subject]) -> pd.DataFrame | None:
    path = study.stimulus_folder / "distances.csv"
    judged = pd.concat((s.counted("classification") for s in subjects), ignore_index=True)
    if judged.empty or not path.exists():
        return None
    table = read_table(path, "dataset", "classifier", "face", "distance")
    if len(unknown := judged[~judged.face.isin(table.text("face"))]):
        raise InputError(
            f"{unknown.subject.iloc[0]} judged a face '{unknown.face.iloc[0]}' that is not in the "
            "stimulus set. Build the set from the faces they saw, or exclude them in study.toml."
        )
    # A log's `correct` is the one column that its seed cannot vouch for.
    is_second = dict(zip(table.text("face"), table.numbers("label") > 0, strict=True))
    judged["correct"] = (judged.response_side == judged.male_side) == judged.face.map(is_second)
    distances = table.cells.assign(distance=table.numbers("distance", optional=True))
    if load_provenance(study.stimulus_folder).simulated != subjects[0].simulated:
        distances = distances[distances.dataset == "true"]  # the others come from the other kind
    return rank_correlations(face_measures(judged), distances, study.settings.analysis.confidence)
