"""Checking that sessions showed the same stimuli in the same way, so that they can be pooled."""

from collections.abc import Container, Iterable, Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple

from experiment.calibration.model import SAME_GREY, SAME_LUMINANCE
from experiment.records.subject import Display, SessionRecord, Subject
from lab_common.errors import InputError
from lab_common.notices import warn
from stimuli.store.store import Store

_BACKGROUND = {"screen", "background_grey", "mean_luminance_cd_m2"}


def changes(then: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    """Describe in words each setting or stimulus that differs between two sessions."""
    found = []
    for name, old in then.items():
        if old == (new := now[name]):
            continue
        if isinstance(old, dict):
            keys = sorted(key for key in old | new if old.get(key) != new.get(key))
            found.append(f"the {name} ({'; '.join(keys if len(keys) < 7 else [*keys[:6], '...'])})")
        else:
            found.append("the pictures" if name == "faces" else f"{name} (was {old}, now {new})")
    return found


def background_change(then: Display | None, now: Display | None) -> list[str]:
    """Describe how the background differs between two sessions. The list is empty if it does not.

    A new calibration can change the background that is shown, even if the settings stay the same.
    """
    if not then or not now:
        return []
    old, new = then.mean_luminance_cd_m2, now.mean_luminance_cd_m2
    if old and new:
        if abs(new / old - 1) > SAME_LUMINANCE:
            return [f"the background (was {old:.1f} cd/m², now {new:.1f})"]
    elif _screen(then) == _screen(now):
        if abs(then.background_grey - now.background_grey) > SAME_GREY:
            greys = f"was grey level {then.background_grey}, now {now.background_grey}"
            return [f"the background, by a new calibration ({greys})"]
    elif old or new:
        return ["the background, which only one of the two screens has had measured"]
    return []


def warn_of_unmeasured_screens(displays: Sequence[Display | None]) -> None:
    screens = {_screen(shown) for shown in displays if shown and not shown.mean_luminance_cd_m2}
    if len(screens) > 1:
        warn(
            f"No photometer has shown that {' and '.join(sorted(screens))} are equally bright. "
            "Their trials are taken together."
        )


def refuse_different_setups(subjects: Sequence[Subject], store: Store) -> None:
    """Refuse to pool subjects who saw different stimuli or were asked different questions."""
    for task in subjects[0].logs if subjects else ():
        kinds: dict[str, tuple[Subject, _SharedSetup]] = {}
        for subject in subjects:
            if len(subject.counted(task)) and (record := subject.first_record(task)):
                _warn_of_later_changes(subject, record, store)
                shown = _SharedSetup.of(record, subject.excluded_conditions(task))
                background = record.display and record.display.model_dump(include=_BACKGROUND)
                kinds.setdefault(repr((shown.setup, background)), (subject, shown))
        for (one, first), (other, second) in combinations(kinds.values(), 2):
            if unlike := first.differences(second, store):
                raise InputError(
                    f"{one.id} and {other.id} cannot be pooled. From the records in {one.folder} "
                    f"to those in {other.folder}, there is a change in {'; '.join(unlike)}. "
                    "Move one of them to another study or, in study.toml, exclude them or the "
                    "conditions that differ."
                )
        warn_of_unmeasured_screens([shown.display for _, shown in kinds.values()])


def refuse_setup_unlike_earlier(
    earlier: Sequence[Subject], record: SessionRecord, store: Store
) -> None:
    """Refuse a new subject's session if it could not be pooled with the `earlier` subjects'.

    This runs before their first trial, so that nobody is paid for hours that cannot be used.
    """
    for other in earlier:
        if not (first := other.first_record(record.task)):
            continue
        shown = _SharedSetup.of(first, other.excluded_conditions(record.task))
        if unlike := shown.differences(_SharedSetup.of(record), store):
            raise InputError(
                f"{record.subject} could not be pooled with {other.id}, as there is a change in "
                f"{'; '.join(unlike)}. Restore what the records in {other.folder} show, exclude "
                f"{other.id} in study.toml, or start a new study. If the stimuli differ, also copy "
                f"in {store.folder.name}/ from wherever {other.id} was tested, and then run "
                "`decision-images stimuli`."
            )


def refuse_other_faces(people: Iterable[Subject], store: Store) -> None:
    """Refuse a new subject if `people` saw other faces than those of the current stimulus set.

    All of a study's tasks must show the same set of faces.
    """
    for person in people:
        if any(
            not store.are_alike(name, store.current.faces) for name in faces_seen_by(person, store)
        ):
            raise InputError(
                f"Nobody new could be pooled with {person.id}, as there is a change in the "
                f"pictures. Restore the settings that the records in {person.folder} show, and run "
                f"`decision-images stimuli`. Or exclude {person.id} in study.toml, or start a new "
                "study."
            )


def faces_seen_by(person: Subject, store: Store) -> set[str]:
    """Which saved sets of faces the person's stimuli were made from, as hashes of those sets."""
    seen = set()
    for task in filter(person.takes_part_in, person.logs):
        names = setup.stored_names if (setup := person.setup(task)) else set()
        if names and (build := next((b for b in store.builds() if b.names & names), None)):
            seen.add(build.faces)
    return seen


def _warn_of_later_changes(subject: Subject, first: SessionRecord, store: Store) -> None:
    """Warn if a subject's later sessions had other stimuli or settings than their first.

    Such a session is normally refused when it starts. But it gets through if the first session's
    files were missing at the time, as there was then nothing to compare it with.
    """
    for record in subject.counted_records(first.task):
        if unlike := _SharedSetup.of(first).differences(_SharedSetup.of(record), store):
            warn(
                f"From session {first.session} of {subject.id} to session {record.session}, there "
                f"is a change in {'; '.join(unlike)}. Consider excluding it in study.toml."
            )


class _SharedSetup(NamedTuple):
    """The stimuli, settings and background that must match for subjects' results to be pooled."""

    setup: dict[str, Any]
    display: Display | None

    @classmethod
    def of(cls, record: SessionRecord, without: Container[str] = ()) -> _SharedSetup:
        """Read what one session showed, leaving out the conditions named in `without`."""
        setup = record.setup.shared()
        for name, value in setup.items():
            if isinstance(value, dict):
                setup[name] = {key: each for key, each in value.items() if key not in without}
        return cls(setup, record.display)

    def differences(self, other: _SharedSetup, store: Store) -> list[str]:
        """Describe how two sessions differ, ignoring rounding and conditions that only one had."""

        def as_ours(ours: Any, theirs: Any) -> Any:
            """Copy the other session's values, but use ours where a difference does not matter.

            That is where the other session lacks the value, or its image differs only by rounding.
            """
            if isinstance(ours, dict):
                return {key: as_ours(value, theirs.get(key, value)) for key, value in ours.items()}
            return ours if isinstance(ours, str) and store.are_alike(ours, theirs) else theirs

        found = changes(self.setup, as_ours(self.setup, other.setup))
        return found + background_change(self.display, other.display)


def _screen(display: Display) -> str:
    return f"screen {display.screen['screen']} of {display.screen['computer']}"
