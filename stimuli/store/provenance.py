"""The provenance of a stimulus set: what it was made from, and how.

A copy is saved with every participant's sessions, so it must not name any participant.
"""

from typing import Literal

from pydantic import BaseModel

from stimuli.settings import StimulusSettings

FORMAT = 3


class LeftOut(BaseModel, frozen=True):
    face: str
    reason: str


class Origin(BaseModel, frozen=True):
    """Whose labels a dataset's axes were learnt from."""

    kind: Literal["labels", "subjects", "raters"]
    """The labels table, this study's subjects, or the people in a table of judgements."""
    people: int = 0
    """How many people's answers were used. 0 for labels, and for a table of means."""
    left_out: int = 0
    """How many more people gave answers that were left out."""
    reasons: tuple[str, ...] = ()
    """The reasons why people were left out. Empty in older records."""
    simulated: bool = False
    model: str = ""
    """The name of the model that gave the simulated observers' answers, if a model did."""
    responses: Literal["binary", "ratings"] = "binary"
    split: str = ""
    """How raters' judgements became the two classes that a classifier needs."""

    @property
    def description(self) -> str:
        """A phrase that completes "trained on ...", such as "the ratings of 20 raters"."""
        if self.kind == "labels":
            return "the pictures' true labels"
        what = "ratings" if self.responses == "ratings" else "answers"
        if not self.people:
            return f"each picture's mean of people's {what}"
        who = "rater" if self.kind == "raters" else "observer"
        if self.simulated:
            who = f"simulated {who}"
        whose = f"one {who}" if self.people == 1 else f"{self.people:,} {who}s"
        return f"the {what} of {whose}" + (f" (the model {self.model})" if self.model else "")


class NetworkScore(BaseModel, frozen=True):
    """How well a weighted sum of a neural network's features predicts held-out faces.

    This scores the network itself, and not the single axis that was made from it.
    """

    input: str
    """What the network was shown: "prepared" for the aligned grey faces, or "photograph"."""
    r2: float
    r2_linear: float
    """The R² of ridge regression on the prepared faces' pixels, for comparison."""
    p_gain: float
    """The p-value for the null hypothesis that the network predicts no better than the pixels."""


class AxisOrigin(BaseModel, frozen=True):
    """Where an axis that the user added came from, and what was measured as it was made."""

    kind: Literal["image", "estimator", "model", "network"]
    source: str
    """The name of the file, estimator, function or network. Never a path."""
    fingerprint: str = ""
    """A hash of the given image, or of the network's weights."""
    learnt_from: str = ""
    """Whose labels the axis was learnt from, in words. Empty if it used none of the study's."""
    agreement: float | None = None
    """For a model or network, the cosine between two independent estimates of its axis."""
    networks: tuple[NetworkScore, ...] = ()
    accuracies: tuple[float, float] | None = None
    """The training and held-out accuracies. Only an estimator has this and the fields below."""
    stability: tuple[float, float, float] | None = None
    """The mean, least and greatest cosine between axes learnt from two halves of the faces."""
    folds: int | None = None
    offset: float = 0.0
    is_tangent: bool = False

    @property
    def description(self) -> str:
        """A phrase that completes the sentence "The axis was ..."."""
        probed = f"in face space, where two runs agreed at a cosine of {self.agreement or 0:.2f}"
        return {
            "image": f"given as {self.source}",
            "estimator": f"learnt by {self.source} from {self.learnt_from}",
            "model": f"found by probing the function {self.source} {probed}",
            "network": f"the mean gradient of a linear read-out of {self.source}, fitted to "
            f"{self.learnt_from}, {probed}",
        }[self.kind]


class Provenance(BaseModel, frozen=True):
    format: int = FORMAT
    source: str
    credit: str = ""
    faces: int
    face_width_px: int | None = None
    """How many of an image's 256 columns the median face fills."""
    classes: tuple[str, str] = ("female", "male")
    """The classes that a face moves towards as an axis is subtracted, and as it is added.

    The second completes "looks more ...".
    """
    dataset: str
    """The default dataset, which a condition uses unless it names another."""
    datasets: dict[str, Origin]
    """Whose labels made each dataset that the set has axes for: "true", "subject" or "own"."""
    cross_validation: str
    settings: StimulusSettings
    named_settings: tuple[str, ...] = ()
    """The settings that study.toml named. The others keep their values even if defaults change."""
    left_out: tuple[LeftOut, ...] = ()
    versions: dict[str, str] = {}
    added: dict[str, AxisOrigin] = {}
    """The origin of each axis that the user added, by its key, such as "mine/true"."""

    @property
    def simulated(self) -> bool:
        """Whether the subject dataset comes from simulated observers."""
        return "subject" in self.datasets and self.datasets["subject"].simulated

    @property
    def is_of_taste(self) -> bool:
        """Whether the classes are a matter of taste: a judged trait that has no true labels."""
        return "true" not in self.datasets and self.classes != self.settings.classes

    @property
    def preparation(self) -> str:
        """A phrase that completes the sentence "The faces were ..."."""
        placed = "aligned by the eyes, masked by a soft oval"
        if self.settings.faces == "synthetic":
            placed = "drawn in alignment on a plain background"
        elif self.settings.alignment == "none":
            placed = "taken as aligned, left unmasked"
        return (
            f"{placed}, and equalised to one mean luminance and an RMS contrast of "
            f"{self.settings.contrast:g}"
        )
