"""A mean face and its decision images."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from lab_common.arrays import Floats
from lab_common.errors import InputError, suggest
from stimuli.store.contents import Axis, BuildRecord
from stimuli.store.store import Store


def stimulus(mean_face: Floats, axis: Floats, level: float) -> Floats:
    """The stimulus I(λ) = mean face + λ·axis, where λ is `level` and the axis has length 1."""
    return mean_face + level * axis


@dataclass(frozen=True)
class StimulusSet:
    """A mean face and the decision images, or axes, along which it is changed to make stimuli.

    Get one from `load_stimulus_set`. A decision image W is a classifier's weights, shown as a
    picture: adding it to a face moves the face towards the second class (by default, male), and
    subtracting it towards the first (female). Every image is a (256, 256) array with row 0 on top.

    `mean_face` is the mean of the faces, in relative luminance from 0 to 1.

    `decision_images` maps each classifier's name, such as "svm", to its decision image for the
    default dataset, scaled to mean 0 and length 1.

    `dataset` names that default dataset: "true" if the images were learnt from the faces' true
    labels, or "subject" if from people's judgements.

    `other_axes` holds the decision images of the other datasets, keyed by (classifier, dataset,
    subject). The method `axis` looks one up.
    """

    mean_face: Floats
    """(256, 256) the mean of the faces, in relative luminance, with row 0 on top."""
    decision_images: Mapping[str, Floats]
    """Each classifier's (256, 256) W/‖W‖, with mean 0, pointing to the second class (male)."""
    dataset: str = "true"
    """Whose labels `decision_images` were learnt from."""
    other_axes: Mapping[Axis, Floats] = field(default_factory=dict)
    """The decision images of the other datasets, including each subject's own."""

    @classmethod
    def of(cls, mean_face: Floats, axes: Mapping[Axis, Floats], dataset: str) -> StimulusSet:
        """Make a set from a `mean_face` and all its `axes`, with `dataset` as the default."""
        default = {a.classifier: image for a, image in axes.items() if a.dataset == dataset}
        others = {axis: image for axis, image in axes.items() if axis.dataset != dataset}
        return cls(mean_face, default, dataset, others)

    def stimulus(self, classifier: str, level: float) -> Floats:
        """The stimulus I(λ) = mean face + λ·W/‖W‖, as (256, 256) relative luminances.

        `classifier` names the decision image W, and must be a key of `decision_images`. `level` is
        λ: 0 gives the mean face, positive values move it towards the second class, and negative
        values towards the first. The result is not clipped, so a large λ takes pixels outside 0 to
        1.
        """
        return stimulus(self.mean_face, self.axis(classifier), level)

    @property
    def axes(self) -> dict[Axis, Floats]:
        """Every decision image of the set, keyed by (classifier, dataset, subject)."""
        default = {Axis(name, self.dataset): image for name, image in self.decision_images.items()}
        return default | dict(self.other_axes)

    def axis(self, classifier: str, dataset: str = "", subject: str = "") -> Floats:
        """One decision image from any dataset, as a (256, 256) array with mean 0 and length 1.

        `classifier` is a name such as "svm". `dataset` says whose labels the image was learnt from:
        "true" for the true labels, "subject" for the group's judgements, or "own" for one
        subject's. If it is empty, the set's default dataset is used. `subject` is that subject's
        ID, and is ignored unless the dataset is "own".

        Raises InputError if the set has no such image.
        """
        dataset = dataset or self.dataset
        return find_axis(self.axes, Axis(classifier, dataset, subject if dataset == "own" else ""))


def load_stimulus_set(folder: str | Path) -> StimulusSet:
    """Read the mean face and the decision images of a study's latest build.

    `folder` is the study's `stimulus_set` folder, which `decision-images stimuli` writes, such as
    "gender-study/stimulus_set".

    Returns a `StimulusSet`. Its `stimulus("svm", 2.5)` is the face at λ = 2.5 along the SVM's axis,
    and its `axis("svm")` is that decision image itself.

    Raises InputError if the folder holds no stimulus set, a damaged one, or one from a newer
    version of decision-images.
    """
    store = Store(Path(folder))
    return stimulus_set_of(store, store.current)


def stimulus_set_of(store: Store, build: BuildRecord) -> StimulusSet:
    images = {axis: store.axis(name)[1] for axis, name in build.axes.items()}
    return StimulusSet.of(store.mean_face(build.mean_face), images, build.provenance.dataset)


def shared_axes(store: Store, build: BuildRecord) -> dict[str, Floats]:
    """Read the decision images of a stored stimulus set's default dataset, by classifier."""
    names = {
        a.classifier: n for a, n in build.axes.items() if a.dataset == build.provenance.dataset
    }
    return {classifier: store.axis(name)[1] for classifier, name in names.items()}


def find_axis[T](axes: Mapping[Axis, T], wanted: Axis) -> T:
    """Look an axis up, or say why it is missing."""
    if wanted in axes:
        return axes[wanted]
    classifier, dataset, whose = wanted
    if others := [a.classifier for a in axes if (a.dataset, a.subject) == (dataset, whose)]:
        raise InputError(
            f"The stimulus set has no decision image for '{classifier}' in the {dataset} "
            f"dataset. {suggest(classifier, others)} "
            "Mend or remove its rows in conditions.csv or, if it was never trained, run "
            "`decision-images stimuli --classifiers all`. An axis of your own must be added again."
        )
    if dataset == "true":
        raise InputError(
            "The stimulus set has no true dataset, as it was learnt from judgements and no "
            "labels name the same classes. Write `subject` as the dataset in conditions.csv."
        )
    raise InputError(
        f"The stimulus set has no {dataset} dataset{f' for {whose}' if whose else ''}. "
        "Collect answers with `decision-images run --task classification`, then run "
        "`decision-images stimuli`, which names anyone whose answers it cannot use."
    )
