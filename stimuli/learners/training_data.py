"""Choosing the labels and answers to learn from, and telling the user what is left out."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from lab_common.arrays import Floats, Ints
from lab_common.errors import InputError, suggest
from lab_common.notices import say, warn, working
from lab_common.tables import column_name
from stimuli.evidence.observers import MAY_HAVE_GUESSED, faults
from stimuli.faces.face_set import MIN_PER_CLASS, FaceSet
from stimuli.judgements.responses import Judgements
from stimuli.learners.pca import FaceSpace
from stimuli.learners.registry import ON_LANDMARKS, choose_learners
from stimuli.learners.validation import Dataset, smaller_class
from stimuli.lecture.synthesis import MIN_FACES, Attribute
from stimuli.names import PAPER_CLASSIFIERS, figure_name
from stimuli.settings import StimulusSettings
from stimuli.store.provenance import Origin

RATING = "rating"
_NAMED = 10  # the most people that one warning names


@dataclass(frozen=True)
class SubjectAnswers:
    ratings: Mapping[str, Mapping[str, Sequence[int]]]
    """Each subject's answers to each face, in the order given, as `ratings[subject][face ID]`.

    An answer's size is the subject's confidence, and it is negative if they chose the first class.
    """
    simulated: bool
    model: str = ""

    def of(self, subjects: Sequence[str]) -> SubjectAnswers:
        return replace(self, ratings={s: self.ratings[s] for s in subjects if s in self.ratings})


@dataclass(frozen=True)
class Judges:
    """The people who judged the faces: this study's subjects, or the raters in a table."""

    people: tuple[str, ...]
    responses: Floats
    """(people, faces) each mean response, NaN if not judged. Two classes count as -1 and +1."""
    dataset: Dataset
    origin: Origin
    ratings: Floats
    """(faces,) raters' mean rating, or subjects' mean confidence, negative for the first class."""
    left_out: Mapping[str, str]
    """The other people who judged the faces, each with the reason for leaving them out."""
    possible_guessers: Collection[str] = ()
    """The people who are kept, although their answers do not show that they beat chance."""


def overall_label(ratings: Sequence[int]) -> int:
    """One label from a subject's repeated answers to a face: -1, +1, or 0 if there are none.

    The class whose answers add up to more confidence wins. In a tie, the first answer decides.
    """
    return int(np.sign(sum(ratings) or ratings[0])) if ratings else 0


def subject_judges(answers: SubjectAnswers, ids: Sequence[str]) -> Judges:
    people = tuple(sorted(answers.ratings))
    given = [[answers.ratings[subject].get(face, ()) for face in ids] for subject in people]
    labels = np.array([[overall_label(ratings) for ratings in row] for row in given])
    tallies = np.array(
        [[(sum(r < 0 for r in rs), sum(r > 0 for r in rs), sum(rs)) for rs in row] for row in given]
    )
    first, second, total = np.moveaxis(tallies, -1, 0)
    counts = np.where(labels, first + second, np.nan)
    responses = (second - first) / counts
    dataset = Dataset(labels, _means(responses), tallies[..., :2].sum(axis=0).astype(float))
    origin = Origin(
        kind="subjects", people=len(people), simulated=answers.simulated, model=answers.model
    )
    return Judges(people, responses, dataset, origin, _means(total / counts), {})


def attentive_subjects(
    answers: SubjectAnswers,
    ids: Sequence[str],
    truth: Ints,
    space: FaceSpace,
    persons: Ints,
    *,
    is_taste: bool = False,
) -> tuple[Judges | None, dict[str, str]]:
    """The subjects whose answers can be learnt from, or None, and why each other is left out."""
    everyone = subject_judges(answers, ids)
    with working("Checking the subjects' answers"):
        reasons = faults(everyone.responses, truth, space, persons, is_taste=is_taste)
    left_out = {}
    for subject, labels, why in zip(everyone.people, everyone.dataset.labels, reasons, strict=True):
        if why and why != MAY_HAVE_GUESSED:
            left_out[subject] = why
        elif smaller_class(labels) < MIN_PER_CLASS:
            left_out[subject] = f"gave one of the answers to fewer than {MIN_PER_CLASS} pictures"
    _warn_of_left_out(left_out)
    if not (kept := [subject for subject in everyone.people if subject not in left_out]):
        return None, left_out
    judges = subject_judges(answers.of(kept), ids)
    origin = judges.origin.model_copy(
        update={"left_out": len(left_out), "reasons": _reasons(left_out)}
    )
    possible_guessers = [
        s for s, why in zip(everyone.people, reasons, strict=True) if why and s in kept
    ]
    if possible_guessers:
        warn(
            f"{', '.join(possible_guessers)} may have guessed, as far as their answers show, and "
            "so have no axes of their own. To collect more: "
            "`--task classification --phase test --blocks 1`."
        )
    return replace(
        judges, origin=origin, left_out=left_out, possible_guessers=possible_guessers
    ), left_out


def rater_judges(table: Judgements, truth: Ints | None, space: FaceSpace, persons: Ints) -> Judges:
    """The usable raters in a table of judgements, with their answers pooled.

    Each face gets one label, as training a classifier for each of thousands of raters would take
    hours.
    """
    with working("Checking the raters' answers"):
        reasons = np.array(faults(table.responses, truth, space, persons))
    # A lone rater is never left out, as the "rater" may be a table of many people's means. Whether
    # the faces predict those values better than chance is still tested later.
    if len(table.raters) == 1:
        reasons[:] = ""
    raters = np.array(table.raters)
    kept = np.isin(reasons, ["", MAY_HAVE_GUESSED])
    left_out = dict(zip(raters[~kept].tolist(), reasons[~kept].tolist(), strict=True))
    _warn_of_left_out(left_out)
    responses, counts = table.responses[kept], table.counts[kept]
    means = _means(responses)
    if len(np.unique(means[np.isfinite(means)])) < 2:
        raise InputError(
            f"{table.source} leaves nothing to learn: no picture is judged differently from "
            "another. Check its column of responses, and any raters named above."
        )
    divide = 0.0 if table.kind == "binary" else _even_split(means[np.isfinite(means)])
    dataset = replace(
        Dataset.of_labels(np.sign(np.nan_to_num(means - divide)).astype(int)), means=means - divide
    )
    split = f"pictures were split at the median of their mean ratings, {divide:.3g}"
    if table.kind == "binary":
        second = np.nansum(counts * (1 + responses) / 2, axis=0)
        dataset = replace(dataset, counts=np.column_stack([counts.sum(axis=0) - second, second]))
        split = "each picture took the answer that most raters gave it"
    origin = Origin(
        kind="raters",
        people=0 if table.raters == ("all",) else int(kept.sum()),
        left_out=len(left_out),
        reasons=_reasons(left_out),
        responses=table.kind,
        split=split,
    )
    people, possible_guessers = (
        tuple(raters[rows].tolist()) for rows in (kept, reasons == MAY_HAVE_GUESSED)
    )
    return Judges(people, responses, dataset, origin, means, left_out, possible_guessers)


def _means(responses: Floats) -> Floats:
    counts = np.isfinite(responses).sum(axis=0)
    return np.nansum(responses, axis=0) / np.where(counts, counts, np.nan)


def _even_split(means: Floats) -> float:
    """The point between two neighbouring means that comes closest to halving the faces."""
    values, counts = np.unique(means, return_counts=True)
    below = np.argmin(abs(np.cumsum(counts)[:-1] - len(means) / 2))
    return float(values[below : below + 2].mean())


def _reasons(left_out: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(left_out.values()))


def _warn_of_left_out(left_out: Mapping[str, str]) -> None:
    for why in _reasons(left_out):
        names = [name for name, reason in left_out.items() if reason == why]
        shown = ", ".join(names[:_NAMED])
        if len(names) > _NAMED:
            shown += f" and {len(names) - _NAMED} more, named in observers.csv,"
        warn(f"{shown} {why}.", kind="Left out")


def true_labels(faces: FaceSet) -> Ints | None:
    """The labels for the "true" dataset, or None if there is to be no such dataset.

    With judgements, the labels must name the same two classes, and have enough faces in each.
    """
    if not faces.judgements:
        return faces.labels.astype(int)
    alike = [*map(str.casefold, faces.classes)] == [*map(str.casefold, faces.judgements.classes)]
    enough = smaller_class(faces.labels) >= MIN_PER_CLASS
    return faces.labels.astype(int) if alike and enough else None


def check_classes(labels: Ints, classes: tuple[str, str], persons: Ints) -> None:
    counts = [len(np.unique(persons[labels == label])) for label in (-1, 1)]
    if min(counts) < MIN_PER_CLASS:
        have = " and ".join(f"{n} {name}" for n, name in zip(counts, classes, strict=True))
        raise InputError(
            f"There are {have} pictures, counting each person once. "
            f"Give at least {MIN_PER_CLASS} of each class, or see the setting `persons`."
        )


def usable_classifiers(faces: FaceSet, settings: StimulusSettings) -> list[str]:
    usual: tuple[str, ...] = PAPER_CLASSIFIERS
    if faces.judgements:
        usual = ("ridge" if faces.judgements.kind == "ratings" else "logistic", *usual)
    names = choose_learners(settings.classifiers or usual)
    if faces.landmarks is not None:
        return names
    for name in ON_LANDMARKS.intersection(names):
        need = f"{figure_name(name)} needs a WebMorph .tem file of landmarks for every face"
        if name in map(column_name, settings.classifiers):
            raise InputError(f"{need}. Add those, or take {name} out of the classifiers.")
        say(f"{need}, so it is skipped.")
        names.remove(name)
    return names


def usable_attribute(
    faces: FaceSet, order: Ints, settings: StimulusSettings, group: Judges | None
) -> Attribute | None:
    """Choose the quantity, such as age, that the learner `rbf` estimates from faces and draws.

    It is the one that the settings name, or else the ratings, or else the first numeric column.
    None if nothing can be learnt.
    """
    offered = [Attribute(name, values[order]) for name, values in faces.attributes.items()]
    if group:
        offered.insert(0, Attribute(RATING, group.ratings, group.origin.simulated))
    usable = {column_name(each.name): each for each in offered if each.is_learnable}
    wanted = column_name(settings.attribute) or next(iter(usable), RATING)
    if wanted not in usable:
        if wanted != RATING:
            raise InputError(
                f"The attribute '{settings.attribute}' is not a column of numbers that vary over "
                f"at least {MIN_FACES} pictures. "
                f"{suggest(wanted, dict.fromkeys([*usable, RATING]))}"
            )
        say("There are no subjects' ratings yet, so there is no figure of analysis and synthesis.")
    return usable.get(wanted)
