"""Whether two sessions' trials are comparable: one subject's, or those of subjects to be pooled."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

from experiment.calibration.model import SAME_GREY, SAME_LUMINANCE
from experiment.records.subject import Display, SessionRecord, Subject
from lab_common.errors import InputError
from lab_common.notices import warn

_BACKGROUND = {"screen", "background_grey", "mean_luminance_cd_m2"}


def changes(then: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    """What differs between two set-ups, in words."""
    found = []
    for name, old in then.items():
        if old == (new := now[name]):
            continue
        if isinstance(old, dict):
            keys = sorted(key for key in old | new if old.get(key) != new.get(key))
            found.append(f"the {name} ({'; '.join(keys if len(keys) < 7 else [*keys[:6], '...'])})")
        else:
            found.append("the faces" if name == "faces" else f"{name} (was {old}, now {new})")
    return found


def background_change(then: Display | None, now: Display | None) -> list[str]:
    """What was really shown, which a new calibration can move under the same settings."""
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


def refuse_unlike(subjects: Sequence[Subject]) -> None:
    """Pooled results would mean nothing if subjects saw different things, or answered otherwise."""
    for task in subjects[0].logs if subjects else ():
        kinds: dict[str, tuple[Subject, SessionRecord]] = {}
        for subject in subjects:
            if len(subject.counted(task)) and (record := subject.first_record(task)):
                _warn_of_later_changes(subject, record)
                shown = record.display and record.display.model_dump(include=_BACKGROUND)
                kinds.setdefault(repr((record.setup.shared(), shown)), (subject, record))
        for (one, first), (other, second) in combinations(kinds.values(), 2):
            if unlike := _differences(first, second):
                raise InputError(
                    f"{one.id} and {other.id} cannot be pooled. From the records in {one.folder} "
                    f"to those in {other.folder}, there is a change in {'; '.join(unlike)}. "
                    "Move one of them to another study, or exclude them in study.toml."
                )
        warn_of_unmeasured_screens([record.display for _, record in kinds.values()])


def refuse_unlike_earlier(earlier: Sequence[Subject], record: SessionRecord) -> None:
    """Before someone's first trial, so that nobody is paid for hours that cannot be pooled."""
    for other in earlier:
        first = other.first_record(record.task)
        if first and (unlike := _differences(first, record)):
            raise InputError(
                f"{record.subject} could not be pooled with {other.id}, as there is a change in "
                f"{'; '.join(unlike)}. Restore what the records in {other.folder} show, "
                f"exclude {other.id} in study.toml, or start a new study."
            )


def _warn_of_later_changes(subject: Subject, first: SessionRecord) -> None:
    """A launch refuses these, but not if the first session's files are away, nor in format 1."""
    sessions = set(subject.counted(first.task).session)
    for session, record in subject.records_of(first.task).items():
        if session in sessions and (unlike := _differences(first, record)):
            warn(
                f"From session {first.session} of {subject.id} to session {session}, there "
                f"is a change in {'; '.join(unlike)}. Consider excluding it in study.toml."
            )


def _differences(first: SessionRecord, second: SessionRecord) -> list[str]:
    """Between two subjects. A condition that only one of them had is no difference."""
    one, other = first.setup.shared(), second.setup.shared()
    for name, value in one.items():
        if isinstance(value, dict):
            one[name], other[name] = other[name] | value, value | other[name]
    return changes(one, other) + background_change(first.display, second.display)


def _screen(display: Display) -> str:
    return f"screen {display.screen['screen']} of {display.screen['computer']}"
