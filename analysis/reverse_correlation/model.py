"""Each person's template, shrunk towards their group's, under the prior that the search has too.

With x the inner products of a stimulus's noise with the prior's images,

    response = x · (group's template + person's departure) + their bias + normal error.

Both templates have the prior, each at a size of its own. Those two sizes, and the share of the
smooth images, are the ones under which the choices are likeliest.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.linalg import eigh, inv, solve

from lab_common.arrays import Bools, Floats, Ints
from stimuli.templates.prior import TemplatePrior

_SMOOTH_SHARES = (0.1, 0.3, 0.5, 0.7, 0.9)
_SIZES = np.geomspace(1e-3, 10, 9)  # a template's variance in the responses, over the error's
_LOG_RATIO_SD = 2.0  # of a weak prior that the two sizes are alike, which settles a tie
_MOST_COHORTS = 24  # that the sizes are chosen by


@dataclass(frozen=True)
class Cohort:
    """People who saw the same stimuli, each as often. They share most of the arithmetic."""

    people: Ints
    stimuli: Ints
    """From 0."""
    repeats: Ints
    responses: Floats
    """(people, stimuli) their mean response to each, less their bias."""

    def among(self, used: Bools) -> Self:
        """Only their answers to the stimuli that are marked."""
        kept = used[self.stimuli]
        return type(self)(
            self.people, self.stimuli[kept], self.repeats[kept], self.responses[:, kept]
        )


class Sizes(NamedTuple):
    smooth_share: float
    group: float
    person: float


class Templates(NamedTuple):
    """As weights of the prior's images."""

    groups: Floats
    people: Floats


def cohorts_of(trials: pd.DataFrame) -> list[Cohort]:
    """`trials` has the columns person, stimulus, response and side.

    A person's bias is their leaning to the original, as when it always had one side, and to a side.
    """
    alike: dict[bytes, list[Cohort]] = {}
    for person, own in trials.groupby("person"):
        biases = np.column_stack([np.ones(len(own)), own.side])
        rest = own.response - biases @ np.linalg.lstsq(biases, own.response)[0]
        stimuli, place, repeats = np.unique(own.stimulus, return_inverse=True, return_counts=True)
        # Rounding leaves exactly 0 for someone who only ever chose one side.
        responses = np.bincount(place, rest.round(9)) / repeats
        alone = Cohort(np.array([person]), stimuli - 1, repeats, responses[None])
        alike.setdefault(stimuli.tobytes() + repeats.tobytes(), []).append(alone)
    return [
        replace(
            members[0],
            people=np.concatenate([member.people for member in members]),
            responses=np.vstack([member.responses for member in members]),
        )
        for members in alike.values()
    ]


@dataclass(frozen=True)
class TemplateModel:
    prior: TemplatePrior
    products: Floats
    """(stimuli, the prior's images)."""
    cohorts: Sequence[Cohort]
    group_of: Ints
    """(people,) numbered from 0."""

    def best_sizes(self, used: Bools) -> Sizes:
        """By the marginal likelihood of the answers to the stimuli that are marked."""
        cohorts = sorted(self.cohorts, key=lambda cohort: -cohort.responses.size)[:_MOST_COHORTS]
        cohorts = [cohort.among(used) for cohort in cohorts]
        table = np.array([self._log_evidence(cohorts, share) for share in _SMOOTH_SHARES])
        shares = np.array(_SMOOTH_SHARES)[:, None, None]
        table += np.log(shares * (1 - shares))  # weakly for a half
        table -= (np.log(_SIZES[:, None] / _SIZES) / _LOG_RATIO_SD) ** 2 / 2
        share, person, group = np.unravel_index(table.argmax(), table.shape)
        return Sizes(_SMOOTH_SHARES[share], _SIZES[group], _SIZES[person])

    def templates(self, used: Bools, sizes: Sizes) -> Templates:
        """The posterior means, from the answers to the stimuli that are marked."""
        scales = self._scales(sizes.smooth_share)
        cohorts, identity = [cohort.among(used) for cohort in self.cohorts], np.eye(len(scales))

        # What each person says of their group, once their own departure is allowed for.
        precision = np.zeros((self.group_of.max() + 1, *identity.shape))
        pull = np.zeros(precision.shape[:2])
        for cohort, squares, scores in self._moments(cohorts, scales):
            discount = inv(identity + sizes.person * squares, assume_a="pos")
            for group, count in enumerate(np.bincount(self.group_of[cohort.people])):
                precision[group] += count * (identity - discount) / sizes.person
            np.add.at(pull, self.group_of[cohort.people], scores @ discount)
        groups = np.linalg.solve(precision + identity / sizes.group, pull[..., None])[..., 0]

        people = groups[self.group_of]
        for cohort, squares, scores in self._moments(cohorts, scales):
            unexplained = scores - people[cohort.people] @ squares
            people[cohort.people] += solve(
                squares + identity / sizes.person, unexplained.T, assume_a="pos"
            ).T
        return Templates(groups * scales, people * scales)

    def _scales(self, smooth_share: float) -> Floats:
        """Of the prior's images, such that a template of size 1 adds 1 to the variance."""
        weights = self.prior.weights(smooth_share)
        return weights / np.sqrt(np.mean(self.products**2 @ weights**2))

    def _moments(
        self, cohorts: Sequence[Cohort], scales: Floats
    ) -> Iterator[tuple[Cohort, Floats, Floats]]:
        """With each cohort, XᵀX, and Xᵀy as a row for each of its people."""
        for cohort in cohorts:
            roots = np.sqrt(cohort.repeats)
            x = self.products[cohort.stimuli] * scales * roots[:, None]
            yield cohort, x.T @ x, cohort.responses * roots @ x

    def _log_evidence(self, cohorts: Sequence[Cohort], smooth_share: float) -> Floats:
        """(person's sizes, group's sizes), with the error's variance left free."""
        scales, sizes = self._scales(smooth_share), _SIZES[:, None]
        pull = np.zeros((len(_SIZES), self.group_of.max() + 1, len(scales)))
        precision = np.zeros((*pull.shape, len(scales)))
        log_determinant, misfit, count = np.zeros((len(_SIZES), 1)), np.zeros((len(_SIZES), 1)), 0
        for cohort, squares, scores in self._moments(cohorts, scales):
            values, vectors = eigh(squares, driver="evd")
            along, discounts = scores @ vectors, 1 / (1 + sizes * values)
            log_determinant -= len(along) * np.log(discounts).sum(axis=1, keepdims=True)
            misfit += np.sum(cohort.responses**2 * cohort.repeats)
            misfit -= sizes * discounts @ np.sum(along**2, axis=0)[:, None]
            count += cohort.responses.size
            each = vectors * (values * discounts)[:, None] @ vectors.T
            for group in np.unique(groups := self.group_of[cohort.people]):
                precision[:, group] += np.sum(groups == group) * each
                pull[:, group] += along[groups == group].sum(axis=0) * discounts @ vectors.T

        values, vectors = np.linalg.eigh(precision)
        along = np.einsum("sgi,sgij->sgj", pull, vectors)[..., None]
        growth = 1 + values[..., None] * _SIZES
        log_determinant = log_determinant + np.log(growth).sum(axis=(1, 2))
        misfit = misfit - _SIZES * np.sum(along**2 / growth, axis=(1, 2))
        return -(log_determinant + count * np.log(np.maximum(misfit, 1e-300))) / 2
