"""Which axis a subject is shown in each condition.

A subject who has begun gets the axes that their first session showed. A new subject gets the shared
axes that earlier subjects got, so that all can be pooled. Any other axis comes from the current
stimulus set.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from experiment.records.subject import SessionRecord, Subject
from experiment.study.conditions import SEARCH, Condition
from experiment.tasks.discrimination.images import ConditionImages
from experiment.tasks.discrimination.setup import NAME, PairSetup
from experiment.tasks.search.tested_axis import SearchAxis, latest_axis, recorded_axis
from lab_common.errors import InputError
from stimuli.stimulus_set import find_axis
from stimuli.store.contents import Axis
from stimuli.store.provenance import Provenance
from stimuli.store.store import Store, are_same_images

_LEARNING_SETTINGS = ("default_dataset", "svm_c", "fld_shrinkage")


class ShownAxes:
    def __init__(self, store: Store, subject: Subject | None, earlier: Sequence[Subject]) -> None:
        """Find the axes for `subject` or, if that is None, those that all `earlier` ones shared."""
        self._store, self._subject = store, subject
        records = list(filter(None, (other.first_record(NAME) for other in earlier)))
        self._first = subject.first_record(NAME) if subject else next(iter(records), None)
        self._earlier_records = [record for record in records if can_share_axes(store, record)]

    def images(self, condition: Condition) -> ConditionImages:
        if condition.classifier == SEARCH:
            return ConditionImages(condition, self.search_axis.mean_face, self.search_axis.axis)
        if not (name := self._recorded.get(condition.name)):
            dataset = condition.dataset or self.provenance.dataset
            whose = self._subject.id if self._subject and dataset == "own" else ""
            name = find_axis(self._available_axes, Axis(condition.classifier, dataset, whose))
        return ConditionImages(condition, *self._store.axis(name))

    def learnt_from(self, fingerprints: Iterable[str]) -> set[str]:
        """The IDs of the subjects whose answers trained any of these axes.

        Axes that earlier subjects were shown, or that were learnt from the true labels, are
        ignored.
        """
        current = self._store.current
        of_labels = {name for axis, name in current.axes.items() if axis.dataset == "true"}
        seen = {name for record in self._earlier_records for name in shared_in(record).values()}
        new = set(fingerprints).intersection(current.axes.values()) - of_labels - seen
        return set(current.group) if new else set()

    @cached_property
    def provenance(self) -> Provenance:
        """How these axes were made, and from whose answers. The current stimulus set may differ."""
        if self._first and self._first.stimuli:
            return self._first.stimuli
        made = self._store.current.provenance
        datasets, added = dict(made.datasets), dict(made.added)
        for record in reversed(self._earlier_records):
            assert record.stimuli
            datasets |= {a.dataset: record.stimuli.datasets[a.dataset] for a in shared_in(record)}
            shown = {axis.key for axis in shared_in(record)}
            added |= {key: origin for key, origin in record.stimuli.added.items() if key in shown}
        return made.model_copy(update={"datasets": datasets, "added": added})

    @cached_property
    def search_axis(self) -> SearchAxis:
        assert self._subject
        for name, fingerprint in self._recorded.items():
            if Condition.named(name).classifier == SEARCH:
                return recorded_axis(self._subject.folder, fingerprint)
        found, store = latest_axis(self._subject), self._store
        if not are_same_images([found.mean_face], [store.mean_face(store.current.mean_face)]):
            raise InputError(
                f"{self._subject.id} did the search with other pictures than the stimulus set now "
                "has. Restore the settings that it had then, and run `decision-images stimuli`."
            )
        return found

    @property
    def _recorded(self) -> dict[str, str]:
        setup = self._first.setup if self._first else None
        return setup.stimuli if isinstance(setup, PairSetup) else {}

    @cached_property
    def _available_axes(self) -> dict[Axis, str]:
        """The axes that the subject could be shown, each with the hash under which it is saved.

        If earlier subjects saw an older version of an axis, that version is used.
        """
        current, subject = self._store.current, self._subject
        axes = {axis: name for axis, name in current.axes.items() if not axis.subject}
        for record in reversed(self._earlier_records):
            axes |= shared_in(record)
        if subject:
            own = self._store.own_axes(subject.ids, subject.seed, current.mean_face)
            axes |= {Axis(classifier, "own", subject.id): name for classifier, name in own.items()}
        return axes


def shared_in(record: SessionRecord) -> dict[Axis, str]:
    """The axes of a session that are the same for everyone, each with the hash that names it."""
    default = record.stimuli.dataset if record.stimuli else "true"
    return {
        axis._replace(dataset=axis.dataset or default): name
        for axis, name in record.setup.axes.items()
        if axis.dataset != "own"
    }


def can_share_axes(store: Store, record: SessionRecord) -> bool:
    """Whether a new subject may be shown the axes that the session in `record` showed.

    They may if the current axes differ only by new answers or by rounding. If the experimenter has
    changed the faces or a setting, showing the old axes would ignore that change.
    """
    then, now = record.stimuli, store.current.provenance
    if not then or then.classes != now.classes:
        return False
    if any(getattr(then.settings, s) != getattr(now.settings, s) for s in _LEARNING_SETTINGS):
        return False
    try:
        mean_faces = [store.axis(name)[0] for name in shared_in(record).values()]
    except InputError:
        return False
    current = store.mean_face(store.current.mean_face)
    return all(np.array_equal(mean_face, current) for mean_face in mean_faces)
