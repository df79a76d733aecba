"""What a stimulus set was made from, and how. Session records embed it, so it names nobody."""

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
    """How many gave the answers that were used. 0 for labels, and for a table of means."""
    left_out: int = 0
    """How many more were left out."""
    reasons: tuple[str, ...] = ()
    """Why they were. Older records do not say."""
    simulated: bool = False
    model: str = ""
    """The model that those simulated observers were, if they were one."""
    responses: Literal["binary", "ratings"] = "binary"
    split: str = ""
    """How raters' judgements became the two classes that a classifier needs."""

    @property
    def description(self) -> str:
        """Completes "trained on ..."."""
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
    """How well a read-out of a network predicts held-out faces. It is not its axis's score."""

    input: str
    """Either "prepared" or "photograph"."""
    r2: float
    r2_linear: float
    """Of ridge regression on the prepared faces' pixels."""
    p_gain: float
    """Of "the network predicts no better than that"."""


class AxisOrigin(BaseModel, frozen=True):
    """Where an axis that the user added came from, and what was measured as it was made."""

    kind: Literal["image", "estimator", "model", "network"]
    source: str
    """The name of the file, estimator, function or network. Never a path."""
    fingerprint: str = ""
    """Of a given image, or of a network's weights."""
    learnt_from: str = ""
    """Whose labels, in words. Empty if it learnt nothing from the study's."""
    agreement: float | None = None
    """The cosine between two independent runs of probing."""
    networks: tuple[NetworkScore, ...] = ()
    accuracies: tuple[float, float] | None = None
    """On the training faces, and held out. This and the fields below are an estimator's."""
    stability: tuple[float, float, float] | None = None
    """The mean, least and greatest cosine between halves."""
    folds: int | None = None
    offset: float = 0.0
    is_tangent: bool = False

    @property
    def description(self) -> str:
        """Completes "The axis was ..."."""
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
    """Of the 256 in an image, how many columns the median face fills."""
    classes: tuple[str, str] = ("female", "male")
    """What -λ and +λ point to. The second completes "looks more ..."."""
    dataset: str
    """The dataset of a condition that names none."""
    datasets: dict[str, Origin]
    """Each of "true", "subject" and "own" that the set has axes for."""
    cross_validation: str
    settings: StimulusSettings
    named_settings: tuple[str, ...] = ()
    """Those that study.toml named. The others stay as they are, whatever their defaults become."""
    left_out: tuple[LeftOut, ...] = ()
    versions: dict[str, str] = {}
    added: dict[str, AxisOrigin] = {}
    """Of each axis that the user added, by its key, such as "mine/true"."""

    @property
    def simulated(self) -> bool:
        """Whether the subject dataset comes from simulated observers."""
        return "subject" in self.datasets and self.datasets["subject"].simulated

    @property
    def is_of_taste(self) -> bool:
        """Whether the classes are a judged trait, of which no labels say what is right."""
        return "true" not in self.datasets and self.classes != self.settings.classes

    @property
    def preparation(self) -> str:
        """Completes "The faces were ..."."""
        placed = "aligned by the eyes, masked by a soft oval"
        if self.settings.faces == "synthetic":
            placed = "drawn in alignment on a plain background"
        elif self.settings.alignment == "none":
            placed = "taken as aligned, left unmasked"
        return (
            f"{placed}, and equalised to one mean luminance and an RMS contrast of "
            f"{self.settings.contrast:g}"
        )
