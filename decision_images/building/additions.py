"""The axes that the user adds to a stimulus set, and those kept from its earlier versions."""

import io
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from experiment.study.conditions import SEARCH
from experiment.study.folder import StudyFolder
from lab_common.arrays import Floats
from lab_common.errors import InputError
from lab_common.notices import warn, working
from stimuli.added.given import Given, read_axis
from stimuli.added.joining import AddedAxis
from stimuli.added.making import estimator_axes, given_axis, model_axis, network_axis
from stimuli.added.models import Model
from stimuli.build import Build, dataset_origins
from stimuli.learners.registry import LEARNERS
from stimuli.names import network_name
from stimuli.store.contents import Axis, BuildRecord
from stimuli.store.store import Store

if TYPE_CHECKING:
    from stimuli.added.network import Network

_NAME = re.compile(r"[^\W\d_][\w-]{0,47}")
# Axes are saved by name with np.savez, which has its own arguments "file" and "allow_pickle".
_RESERVED_NAMES = (*LEARNERS, SEARCH, "all", "mean_face", "file", "allow_pickle")


@dataclass(frozen=True)
class Additions:
    """The images, estimators, functions and networks that the user wants to add as axes.

    Names and images are checked at once, so that a mistake shows before the slow build.
    """

    axes: Mapping[str, Given] = field(default_factory=dict)
    learners: Mapping[str, Any] = field(default_factory=dict)
    models: Mapping[str, Model] = field(default_factory=dict)
    networks: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for option in "axes", "learners", "models":
            if not isinstance(getattr(self, option), Mapping):
                raise InputError(f'Give each of `{option}` a name, as in {option}={{"mine": ...}}.')
        names = self.names
        for name in names:
            if not _NAME.fullmatch(name) or name in _RESERVED_NAMES or names.count(name) > 1:
                raise InputError(
                    f"'{name}' cannot name an axis. Give each a name of its own, and none of "
                    "ours, that starts with a letter and has up to 48 letters, digits, - and _. "
                    "A network takes its folder's name."
                )
        _ = self._images  # reading the images now raises an error for any that is unusable

    @property
    def names(self) -> list[str]:
        """The names of all the added axes, in lower case, as conditions.csv ignores case."""
        given = [*self.axes, *self.learners, *self.models, *map(network_name, self.networks)]
        return [str(name).casefold() for name in given]

    @cached_property
    def _images(self) -> dict[str, Floats]:
        return {name: read_axis(given, f"The axis '{name}'") for name, given in self.axes.items()}

    def made_for(self, build: Build, networks: Mapping[str, Network]) -> Iterator[AddedAxis]:
        """Make the axes of the user's images, estimators, functions and networks.

        `build` is the stimulus set that they will join, whose faces and labels they may learn from.
        """
        for name, image in self._images.items():
            yield given_axis(name.casefold(), image, self.axes[name], build)
        for name, estimator in self.learners.items():
            yield from estimator_axes(name.casefold(), estimator, build)
        for name, model in self.models.items():
            yield model_axis(name.casefold(), model, build)
        for source, network in networks.items():
            yield network_axis(network_name(source), source, network, build)


def load_network(study: StudyFolder, source: str) -> Network:
    with working(f"Loading {source}"):
        from stimuli.added.network import Network

        return Network(source, study.results_folder / ".features")


def added_names(store: Store) -> set[str]:
    """The names of the axes that the user has added to any saved version of the stimulus set."""
    return {Axis.of_key(key).classifier for made in store.builds() for key in made.provenance.added}


def earlier_added_axes(
    store: Store,
    records: Iterable[BuildRecord],
    build: Build,
    same_faces: BuildRecord | None,
    replaced: Iterable[str] = (),
) -> list[AddedAxis]:
    """The axes that the user added earlier, and that are still valid for the new stimulus set.

    `build` is the new set. `records` describe the saved versions of the set, and must be newest
    first, as only the latest axis of each name is used. Names in `replaced` are skipped.
    `same_faces` is a saved version with the same faces, labels and judgements as `build`, if there
    is one.
    """
    seen = set(replaced)
    kept: list[AddedAxis] = []
    for age, record in enumerate(records):
        axes = [
            axis
            for axis in map(Axis.of_key, record.provenance.added)
            if axis.classifier not in seen
        ]
        seen.update(axis.classifier for axis in axes)
        for axis in axes:
            try:
                kept.append(_carry_over(store, record, axis, build, same_faces))
            except InputError as error:
                # Warn only of the newest saved set's axes. An axis that only older sets hold was
                # reported when it was first left out.
                if age == 0:
                    warn(f"The axis {axis.key}. {error} To have it, add it again.", kind="Left out")
    return kept


def _carry_over(
    store: Store, record: BuildRecord, axis: Axis, build: Build, same_faces: BuildRecord | None
) -> AddedAxis:
    """Load an axis that the user added earlier, so that it can join the new stimulus set.

    Raises InputError if the axis is no longer valid, as when the faces have changed since.
    """
    origin = record.provenance.added[axis.key]
    if origin.kind != "image" and not (
        same_faces and _training_data(record) == _training_data(same_faces)
    ):
        raise InputError("It was made for other pictures, labels or judgements.")
    if origin.learnt_from and axis.dataset == "subject":
        group = set(build.group.people if build.group else ())
        if record.has_erased_member or not group or not group.issuperset(record.group):
            raise InputError("It was learnt from someone whose answers no longer count.")
    if axis not in record.axes:
        raise InputError("It has been erased.")
    _, image = store.axis(record.axes[axis])
    # An axis that was not learnt from anyone's labels is filed under the default dataset.
    if not origin.learnt_from:
        return AddedAxis(axis._replace(dataset=build.dataset), image, origin)
    is_same_group = origin.learnt_from == dataset_origins(build)[axis.dataset].description
    if origin.kind == "estimator" and not (is_same_group and origin.folds == build.settings.folds):
        warn(
            f"The axis {axis.key} and its scores are as they were learnt, from "
            f"{origin.learnt_from} with folds = {origin.folds}. To compare it fairly with the "
            "others, give its learner again."
        )
    text = io.StringIO(record.tables["distances.csv"])
    # Numbers are read as text, as pandas's own parser can change a float's last bit.
    distances = pd.read_csv(text, dtype=str, keep_default_na=False)
    own = distances[(distances.dataset == axis.dataset) & (distances.classifier == axis.classifier)]
    return AddedAxis(
        axis, image, origin, np.array(own.distance.tolist(), dtype=float) if len(own) else None
    )


def _training_data(record: BuildRecord) -> tuple:
    """What a saved stimulus set was learnt from: its faces, the data on them, and the classes."""
    return record.faces, record.annotations, record.provenance.classes
