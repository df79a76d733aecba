"""A hierarchical linear model of each person's template, the image that drives their choices.

Each template is shrunk towards the group's, under the same prior as in the search task. That prior
is built from the faces' principal components and from smooth images. With x the inner products of a
stimulus's noise with the prior's images,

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
# The sizes to try. A size is the variance that a template adds to the responses, divided by the
# error variance.
_SIZES = np.geomspace(1e-3, 10, 9)
# The SD of a weak prior on the log ratio of the two sizes. It settles ties in favour of equal
# sizes.
_LOG_RATIO_SD = 2.0
_MOST_COHORTS = 24  # only this many of the largest cohorts are used to choose the sizes


@dataclass(frozen=True)
class Cohort:
    """People who saw the same stimuli equally often, so that they can share most computations."""

    people: Ints
    stimuli: Ints
    """The indices of the stimuli that they saw, counted from 0."""
    repeats: Ints
    responses: Floats
    """(people, stimuli) each person's mean response to each stimulus, minus their bias."""

    def among(self, used: Bools) -> Self:
        """The same cohort, with only the stimuli for which `used` is true."""
        kept = used[self.stimuli]
        return type(self)(
            self.people, self.stimuli[kept], self.repeats[kept], self.responses[:, kept]
        )


class Sizes(NamedTuple):
    """The hyperparameters: the smooth images' share of the prior, and the two prior variances."""

    smooth_share: float
    group: float
    person: float


class Templates(NamedTuple):
    """The groups' and the people's templates, each a row of weights of the prior's images."""

    groups: Floats
    people: Floats


def cohorts_of(trials: pd.DataFrame) -> list[Cohort]:
    """Remove each person's bias from their responses, and sort the people into cohorts.

    `trials` has the columns person, stimulus, response and side. The bias has two parts: a
    preference for the original (as when it was always on one side), and a preference for one side.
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
    """(stimuli, the prior's images) the inner product of each noise with each image."""
    cohorts: Sequence[Cohort]
    group_of: Ints
    """(people,) the number of each person's group, from 0."""

    def best_sizes(self, used: Bools) -> Sizes:
        """The hyperparameters with the best marginal likelihood, given the `used` stimuli."""
        cohorts = sorted(self.cohorts, key=lambda cohort: -cohort.responses.size)[:_MOST_COHORTS]
        cohorts = [cohort.among(used) for cohort in cohorts]
        table = np.array([self._log_evidence(cohorts, share) for share in _SMOOTH_SHARES])
        shares = np.array(_SMOOTH_SHARES)[:, None, None]
        table += np.log(shares * (1 - shares))  # a weak prior that favours a share of one half
        table -= (np.log(_SIZES[:, None] / _SIZES) / _LOG_RATIO_SD) ** 2 / 2
        share, person, group = np.unravel_index(table.argmax(), table.shape)
        return Sizes(_SMOOTH_SHARES[share], _SIZES[group], _SIZES[person])

    def templates(self, used: Bools, sizes: Sizes) -> Templates:
        """The posterior mean of every template, given the answers to the `used` stimuli."""
        scales = self._scales(sizes.smooth_share)
        cohorts = [cohort.among(used) for cohort in self.cohorts]
        identity = np.eye(len(scales))

        # First estimate each group's template, allowing for its members' departures from it.
        precision = np.zeros((self.group_of.max() + 1, *identity.shape))
        information = np.zeros(precision.shape[:2])
        for cohort, squares, scores in self._moments(cohorts, scales):
            discount = inv(identity + sizes.person * squares, assume_a="pos")
            for group, count in enumerate(np.bincount(self.group_of[cohort.people])):
                precision[group] += count * (identity - discount) / sizes.person
            np.add.at(information, self.group_of[cohort.people], scores @ discount)
        groups = np.linalg.solve(precision + identity / sizes.group, information[..., None])[..., 0]

        people = groups[self.group_of]
        for cohort, squares, scores in self._moments(cohorts, scales):
            unexplained = scores - people[cohort.people] @ squares
            people[cohort.people] += solve(
                squares + identity / sizes.person, unexplained.T, assume_a="pos"
            ).T
        return Templates(groups * scales, people * scales)

    def _scales(self, smooth_share: float) -> Floats:
        """Scale factors for the prior's images, so that a template of size 1 adds variance 1."""
        weights = self.prior.weights(smooth_share)
        return weights / np.sqrt(np.mean(self.products**2 @ weights**2))

    def _moments(
        self, cohorts: Sequence[Cohort], scales: Floats
    ) -> Iterator[tuple[Cohort, Floats, Floats]]:
        """Yield each cohort with its regression's XᵀX, and Xᵀy as a row for each person."""
        for cohort in cohorts:
            roots = np.sqrt(cohort.repeats)
            x = self.products[cohort.stimuli] * scales * roots[:, None]
            yield cohort, x.T @ x, cohort.responses * roots @ x

    def _log_evidence(self, cohorts: Sequence[Cohort], smooth_share: float) -> Floats:
        """The log marginal likelihood at each pair of `_SIZES`, as (person's size, group's size).

        The error variance is set to its best-fitting value at each pair.
        """
        scales, sizes = self._scales(smooth_share), _SIZES[:, None]
        information = np.zeros((len(_SIZES), self.group_of.max() + 1, len(scales)))
        precision = np.zeros((*information.shape, len(scales)))
        log_determinant = np.zeros((len(_SIZES), 1))
        misfit = np.zeros((len(_SIZES), 1))
        count = 0
        for cohort, squares, scores in self._moments(cohorts, scales):
            values, vectors = eigh(squares, driver="evd")
            along, discounts = scores @ vectors, 1 / (1 + sizes * values)
            log_determinant -= len(along) * np.log(discounts).sum(axis=1, keepdims=True)
            misfit += np.sum(cohort.responses**2 * cohort.repeats)
            misfit -= sizes * discounts @ np.sum(along**2, axis=0)[:, None]
            count += cohort.responses.size
            each = vectors * (values * discounts)[:, None] @ vectors.T
            groups = self.group_of[cohort.people]
            for group in np.unique(groups):
                precision[:, group] += np.sum(groups == group) * each
                information[:, group] += along[groups == group].sum(axis=0) * discounts @ vectors.T

        values, vectors = np.linalg.eigh(precision)
        along = np.einsum("sgi,sgij->sgj", information, vectors)[..., None]
        growth = 1 + values[..., None] * _SIZES
        log_determinant = log_determinant + np.log(growth).sum(axis=(1, 2))
        misfit = misfit - _SIZES * np.sum(along**2 / growth, axis=(1, 2))
        return -(log_determinant + count * np.log(np.maximum(misfit, 1e-300))) / 2
