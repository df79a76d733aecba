"""A hierarchical linear model of each person's template, the image that drives their choices.

Each person's template is pulled towards their group's. As in the search task, a template is a
weighted sum of fixed images: the faces' principal components, and smooth images. A prior says how
large each weight is likely to be.

With x the inner products of a stimulus's noise with the prior's images,

    response = x · (group's template + person's departure) + their bias + normal error.

The group's template and the person's departure from it both follow that prior, each scaled by a
size of its own. Those two sizes, and how much of the prior goes to the smooth images, are chosen to
make the observed choices likeliest.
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
# The strengths ("sizes") to try for a template. A size is the variance that the template adds to
# the responses, divided by the variance of their random error.
_SIZES = np.geomspace(1e-3, 10, 9)
# The group's template and a person's departure from it each have a size. This is the SD of a weak
# prior on the log of their ratio, which settles ties in favour of equal sizes.
_LOG_RATIO_SD = 2.0
# A cohort is a set of people who saw the same stimuli. Only this many of the largest are used to
# choose the sizes.
_MOST_COHORTS = 24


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
    """What the model assumes about templates before it estimates them (its hyperparameters).

    `smooth_share` is how much of a template is expected to be smooth, rather than face-like.
    `group` is the variance of a group's template, and `person` that of a person's departure from
    it.
    """

    smooth_share: float
    group: float
    person: float


class Templates(NamedTuple):
    """The estimated template of each group and of each person, one to a row.

    A row holds no pixels, but the weights with which the prior's fixed images add up to the
    template.
    """

    groups: Floats
    people: Floats


def cohorts_of(trials: pd.DataFrame) -> list[Cohort]:
    """Remove each person's bias from their responses, and group people who saw the same stimuli.

    `trials` has the columns person, stimulus, response and side. The bias has two parts: a
    preference for the original (as when it was always on one side), and a preference for one side.
    """
    alike: dict[bytes, list[Cohort]] = {}
    for person, own in trials.groupby("person"):
        biases = np.column_stack([np.ones(len(own)), own.side])
        rest = own.response - biases @ np.linalg.lstsq(biases, own.response)[0]
        stimuli, place, repeats = np.unique(own.stimulus, return_inverse=True, return_counts=True)
        # The bias explains every answer of someone who always chose one side. Rounding makes what
        # is left exactly 0, so that floating-point error is not taken for a signal.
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
    """(stimuli, images) each noise's inner product with each image that templates are made of."""
    cohorts: Sequence[Cohort]
    group_of: Ints
    """(people,) the number of each person's group, from 0."""

    def best_sizes(self, used: Bools) -> Sizes:
        """Choose how strong and how smooth to expect templates to be, from the `used` stimuli.

        Every combination on a grid is tried, and the one that makes the answers likeliest is
        returned.
        """
        cohorts = sorted(self.cohorts, key=lambda cohort: -cohort.responses.size)[:_MOST_COHORTS]
        cohorts = [cohort.among(used) for cohort in cohorts]
        table = np.array([self._log_evidence(cohorts, share) for share in _SMOOTH_SHARES])
        shares = np.array(_SMOOTH_SHARES)[:, None, None]
        table += np.log(shares * (1 - shares))  # a weak prior that favours a share of one half
        table -= (np.log(_SIZES[:, None] / _SIZES) / _LOG_RATIO_SD) ** 2 / 2
        share, person, group = np.unravel_index(table.argmax(), table.shape)
        return Sizes(_SMOOTH_SHARES[share], _SIZES[group], _SIZES[person])

    def templates(self, used: Bools, sizes: Sizes) -> Templates:
        """Estimate every template, as a posterior mean, from the answers to the `used` stimuli."""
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
        """How much to scale each of the images that templates are made of.

        After scaling, random weights of variance 1 give predicted responses of variance 1.
        """
        weights = self.prior.weights(smooth_share)
        return weights / np.sqrt(np.mean(self.products**2 @ weights**2))

    def _moments(
        self, cohorts: Sequence[Cohort], scales: Floats
    ) -> Iterator[tuple[Cohort, Floats, Floats]]:
        """Yield each set of people who saw the same stimuli, with the sums that regression needs.

        These are XᵀX and, as a row for each person, Xᵀy. X says how well each stimulus's noise
        matches each image that templates are made of, and y holds the responses.
        """
        for cohort in cohorts:
            roots = np.sqrt(cohort.repeats)
            x = self.products[cohort.stimuli] * scales * roots[:, None]
            yield cohort, x.T @ x, cohort.responses * roots @ x

    def _log_evidence(self, cohorts: Sequence[Cohort], smooth_share: float) -> Floats:
        """How well each pair of `_SIZES` explains the answers, as a log marginal likelihood.

        The rows are the sizes of a person's departure from their group, and the columns those of
        the group's template. The variance of the random error is set to its best value for each
        pair.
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
