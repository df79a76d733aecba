"""The settings that a stimulus set is built with, and whether the stored set still has them."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from experiment.study.folder import StudyFolder, validated
from lab_common.errors import InputError
from lab_common.tables.rows import parse_where
from stimuli.settings import StimulusSettings
from stimuli.store.provenance import Provenance

_BUILT_IN = ("synthetic", "london")
_PATHS = ("faces", "labels", "judgements")
_OF_THE_FACES = ("labels", "judgements", "trait", "where")
_NO_EFFECT_ON_IMAGES = {"classifiers", "folds", "attribute", "persons"}


def stimulus_settings(
    study: StudyFolder,
    faces: str | Path | None = None,
    labels: str | Path | None = None,
    judgements: str | Path | None = None,
    classifiers: str | Sequence[str] | None = None,
    trait: str | None = None,
    where: str | Sequence[str] | None = None,
) -> StimulusSettings:
    """The options, or else study.toml, or else what the present set was built with."""
    given = study.settings.stimuli.model_dump(exclude_unset=True)
    for name, path in zip(_PATHS, (faces, labels, judgements), strict=True):
        if path:
            given[name] = path if path in _BUILT_IN else _lasting(study, path)
    if isinstance(classifiers, str):
        classifiers = classifiers.replace(",", " ").split()
    if classifiers:
        given["classifiers"] = [name.casefold() for name in classifiers]
    if trait:
        given["trait"] = trait
    if made := study.store.provenance:
        given = _inherited(study, given, made) | given
    if where:  # it adds to the choice of rows, and replaces it only in its own columns
        columns, new = parse_where(where).keys(), [where] if isinstance(where, str) else where
        given["where"] = [c for c in given.get("where", ()) if not columns & parse_where(c).keys()]
        given["where"] += new
    return validated(StimulusSettings, given, "The options")


def _lasting(study: StudyFolder, path: str | Path) -> str:
    """A path that still holds when the study has moved: what lies within it moves along."""
    whole, folder = Path(path).expanduser().resolve(), study.folder.resolve()
    if whole.is_relative_to(folder):
        return f"./{whole.relative_to(folder).as_posix()}"
    return str(whole)


def _inherited(study: StudyFolder, given: Mapping[str, str], made: Provenance) -> dict[str, object]:
    """A default that changes in a later release must not change a stored study's images."""
    built = made.settings.model_dump(mode="json")
    dropped = {"dataset", *made.named_settings} - {"faces"}  # to take a line out undoes it
    table = "judgements" if "judgements" in given or built["judgements"] else "labels"
    for name, dependents in ("faces", _OF_THE_FACES), (table, ("trait", "where")):
        if name in given and not _same_path(study, given[name], built[name]):
            dropped.update(dependents)
    return {name: value for name, value in built.items() if name not in dropped}


def changed_settings(study: StudyFolder, settings: StimulusSettings, made: Provenance) -> set[str]:
    """Those that differ from the stored set's, and could change its images."""
    now, then = _resolved(settings), _resolved(made.settings)
    return {
        name
        for name, value in now.items()
        if value != then[name] and not (name in _PATHS and _same_path(study, value, then[name]))
    }


def refuse_outdated(study: StudyFolder) -> None:
    """A set built under other settings shows other faces, or even swaps the classes."""
    made, wanted = study.store.current.provenance, stimulus_settings(study)
    for name in sorted(changed_settings(study, wanted, made)):
        raise InputError(
            f"The stimulus set was built with {name} = {_resolved(made.settings)[name]!r}, but "
            f"the study's setting is {_resolved(wanted)[name]!r}. Run `decision-images stimuli` "
            "again, or mend study.toml."
        )


def _resolved(settings: StimulusSettings) -> dict[str, str]:
    values = settings.model_dump(mode="json", exclude=_NO_EFFECT_ON_IMAGES)
    return values | {"dataset": settings.default_dataset}


def _same_path(study: StudyFolder, first: str, second: str) -> bool:
    if {first, second} & set(_BUILT_IN):
        return first == second
    first_path, second_path = (study.folder / Path(p).expanduser() for p in (first, second))
    if not (first and second) or (first_path.exists() and second_path.exists()):
        return first_path.resolve() == second_path.resolve()
    # A study that has moved no longer finds its photographs where one of the two paths leads.
    return first_path.name == second_path.name
