"""What reverse correlation found. Its images are made only when asked for, as they are large."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import sparray

from analysis.formatting import Summarised, p_phrase
from analysis.reverse_correlation.maps import Maps
from analysis.reverse_correlation.noise import Noise
from lab_common.arrays import Floats, Ints, unit_image
from lab_common.errors import InputError, suggest
from lab_common.notices import SIMULATED
from lab_common.phrases import counted
from stimuli.faces.face_set import SIZE_PX
from stimuli.names import figure_name
from stimuli.templates.guessing import ALPHA
from stimuli.templates.prior import TemplatePrior

NOT_INDEPENDENT = (
    "Each person's new image is shrunk towards their group's. So these images are not independent, "
    "and must not be rated or tested as if they were."
)


class Images(NamedTuple):
    """The classification images of the people, or of the groups, with a row for each name."""

    names: Sequence[str]
    templates: Floats
    """The model's estimates of the templates, which the results call the "new" images.

    Each row holds the weights with which the prior's fixed images add up to one template.
    """
    classical: Floats
    """The classical images (the mean chosen noise), as a weight for each stimulus's noise."""
    responses: Floats
    p_guessing: Floats

    @property
    def passing(self) -> list[int]:
        """The rows whose image predicts held-out choices above chance. No others are drawn."""
        return np.flatnonzero(self.p_guessing < ALPHA).tolist()


@dataclass(frozen=True, repr=False, kw_only=True)
class ClassificationImages(Summarised):
    """The results of reverse correlation. Each table is also written to a CSV file of its name."""

    observers: pd.DataFrame
    groups: pd.DataFrame
    axes: pd.DataFrame
    axes_by_group: pd.DataFrame
    of_people: Images
    of_groups: Images
    differences: Mapping[tuple[str, str], Ints]
    """For each pair of groups, the significance map of the first's image minus the second's."""
    has_signal: bool
    smooth_share: float
    confidence: float
    simulated: bool
    noise: Noise
    landmarks: Floats
    prior: TemplatePrior
    onto_base: sparray
    maps: Maps = field(repr=False)

    def image(self, subject: str) -> Floats:
        """The model's estimate of a person's template, at the size of the face that they saw."""
        return self.new_images(self.of_people.templates[[_row(self.of_people, subject)]])[0]

    def classical(self, subject: str) -> Floats:
        """A person's image as rcicr makes it, unscaled."""
        return self.noise.sums(self.of_people.classical[[_row(self.of_people, subject)]])[0]

    def group_axis(self, group: str = "all") -> Floats:
        """A group's image on the study's own faces, to give to `build_stimuli(axes=...)`."""
        if (row := _row(self.of_groups, group)) not in self.of_groups.passing:
            raise InputError(f"The group '{group}' fails the held-out test, so its image is noise.")
        image = self.of_groups.templates[row] @ self.prior.images
        return unit_image(image.reshape(SIZE_PX, SIZE_PX))

    def new_images(self, templates: Floats) -> Floats:
        """Turn rows of weights into images, (rows, side, side), aligned with the face shown."""
        pixels = self.onto_base @ (templates.astype(np.float32) @ self.prior.images).T
        return pixels.T.reshape(-1, *self.noise.base.shape).astype(np.float32)

    def summary(self) -> list[str | pd.DataFrame]:
        observers, passing = self.observers, len(self.of_people.passing)
        sentences = [f"{SIMULATED}."] if self.simulated else []
        sentences.append(
            f"{passing} of {counted(len(observers), 'observer')} passed the held-out test, which "
            f"{ALPHA:.0%} of guessers pass. The new images predict held-out choices with a mean "
            f"AUC of {observers.auc.mean():.3f}, and the classical ones with "
            f"{observers.auc_classical.mean():.3f}."
        )
        for row in self.groups.itertuples() if len(observers) > 1 else ():
            whose = f"The image of {row.group}" if len(self.groups) > 1 else "The group's image"
            verdict = "passed" if row.p_guessing < ALPHA else "failed"
            sentences.append(f"{whose} {verdict} the test ({p_phrase(row.p_guessing)}).")
        for (first, second), signs in self.differences.items():
            where = f"over {np.mean(signs != 0):.1%} of the picture" if signs.any() else "nowhere"
            sentences.append(f"The images of {first} and {second} differ beyond chance {where}.")
        if self.has_signal:
            sentences += [self._best_axis(*scores) for scores in self.scores().items()]
        return [*sentences, *([NOT_INDEPENDENT] if len(observers) > 1 and passing else [])]

    def scores(self) -> dict[str, pd.DataFrame]:
        """Each group's table of how well the study's axes predict its choices.

        Groups are not pooled, as groups that were asked opposite questions would cancel out.
        """
        if len(self.axes_by_group):
            return dict(list(self.axes_by_group.groupby("group", sort=False)))
        return {"": self.axes} if len(self.axes) and len(self.groups) == 1 else {}

    def _best_axis(self, group: str, scores: pd.DataFrame) -> str:
        best = scores.loc[abs(scores.auc - 0.5).idxmax()]
        whose = f"the choices of {group}" if group else "the choices"
        direction = "" if best.auc > 0.5 else ", when it is reversed"
        return (
            f"Of the study's axes, {figure_name(best.classifier)} best predicts "
            f"{whose}{direction}. Its AUC is {best.auc:.3f} ({self.confidence:.0%} CI "
            f"{best.ci_low:.3f} to {best.ci_high:.3f}), where 0.5 is chance."
        )


def _row(images: Images, name: str) -> int:
    if str(name) not in images.names:
        raise InputError(f"There is no '{name}' here. {suggest(str(name), images.names[:50])}")
    return images.names.index(str(name))
