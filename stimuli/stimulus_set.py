"""A mean face and its decision images."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from lab_common.arrays import Floats
from lab_common.errors import InputError, suggest
from stimuli.store.contents import Axis, BuildRecord
from stimuli.store.store import Store


def stimulus(mean_face: Floats, axis: Floats, level: float) -> Floats:
    """I(λ) = mean face + λ·W/‖W‖."""
    return mean_face + level * axis


@dataclass(frozen=True)
class StimulusSet:
    mean_face: Floats
    """(256, 256) relative luminance, row 0 on top."""
    decision_images: Mapping[str, Floats]
    """(256, 256) per classifier: W/‖W‖, with zero mean, pointing to the second class (male)."""
    dataset: str = "true"
    """Whose labels `decision_images` were learnt from."""
    other_axes: Mapping[Axis, Floats] = field(default_factory=dict)

    @classmethod
    def of(cls, mean_face: Floats, axes: Mapping[Axis, Floats], dataset: str) -> StimulusSet:
        default = {a.classifier: image for a, image in axes.items() if a.dataset == dataset}
        others = {axis: image for axis, image in axes.items() if axis.dataset != dataset}
        return cls(mean_face, default, dataset, others)

    def stimulus(self, classifier: str, level: float) -> Floats:
        """I(λ) along this classifier's decision image."""
        return stimulus(self.mean_face, self.decision_images[classifier], level)

    @property
    def axes(self) -> dict[Axis, Floats]:
        """Every decision image of the set."""
        default = {Axis(name, self.dataset): image for name, image in self.decision_images.items()}
        return default | dict(self.other_axes)

    def axis(self, classifier: str, dataset: str = "", subject: str = "") -> Floats:
        """W/‖W‖ from one dataset: by default the set's own, and for `own` this subject's."""
        dataset = dataset or self.dataset
        return find_axis(self.axes, Axis(classifier, dataset, subject if dataset == "own" else ""))


def load_stimulus_set(folder: str | Path) -> StimulusSet:
    """The axes of the latest build in a study's stimulus_set folder."""
    store = Store(Path(folder))
    return stimulus_set_of(store, store.current)


def stimulus_set_of(store: Store, build: BuildRecord) -> StimulusSet:
    images = {axis: store.axis(name)[1] for axis, name in build.axes.items()}
    return StimulusSet.of(store.mean_face(build.mean_face), images, build.provenance.dataset)


def shared_axes(store: Store, build: BuildRecord) -> dict[str, Floats]:
    """The decision images of the build's default dataset, by classifier."""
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
