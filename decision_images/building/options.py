"""Working out the settings to build a stimulus set with, and whether the stored set matches."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from experiment.study.folder import StudyFolder, validated
from lab_common.errors import InputError
from lab_common.tables.rows import parse_where
from stimuli.settings import StimulusSettings
from stimuli.store.provenance import Provenance

_BUILT_IN = ("synthetic", "london")
_PATHS = ("faces", "labels", "judgements")
_DEPEND_ON_FACES = ("labels", "judgements", "trait", "where")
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
    """The settings with which to make the stimulus set.

    Each comes from these arguments, or else from study.toml, or else is as it was when the stimulus
    set was last made.
    """
    given = study.settings.stimuli.model_dump(exclude_unset=True)
    for name, path in zip(_PATHS, (faces, labels, judgements), strict=True):
        if path:
            given[name] = path if path in _BUILT_IN else _portable_path(study, path)
    if isinstance(classifiers, str):
        classifiers = classifiers.replace(",", " ").split()
    if classifiers:
        given["classifiers"] = [name.casefold() for name in classifiers]
    if trait:
        given["trait"] = trait
    if provenance := study.store.provenance:
        given = _inherited(study, given, provenance) | given
    if where:  # a new filter replaces earlier ones on the same column, and keeps the others
        columns = parse_where(where).keys()
        new = [where] if isinstance(where, str) else where
        given["where"] = [c for c in given.get("where", ()) if not columns & parse_where(c).keys()]
        given["where"] += new
    return validated(StimulusSettings, given, "The options")


def _portable_path(study: StudyFolder, path: str | Path) -> str:
    """The path to store: relative if it is inside the study, so that the study can be moved."""
    whole, folder = Path(path).expanduser().resolve(), study.folder.resolve()
    if whole.is_relative_to(folder):
        return f"./{whole.relative_to(folder).as_posix()}"
    return str(whole)


def _inherited(
    study: StudyFolder, given: Mapping[str, str], provenance: Provenance
) -> dict[str, object]:
    """The settings that a new stimulus set takes over from the previous one.

    They are kept so that a default which changes in a later release cannot change a study's images.
    If the user now gives other faces or another table, the settings that described the old ones,
    such as the rated trait, are dropped.
    """
    built = provenance.settings.model_dump(mode="json")
    # Apart from `faces`, settings that came from study.toml are not kept, so that deleting a line
    # there restores its default.
    dropped = {"dataset", *provenance.named_settings} - {"faces"}
    table = "judgements" if "judgements" in given or built["judgements"] else "labels"
    for name, dependents in ("faces", _DEPEND_ON_FACES), (table, ("trait", "where")):
        if name in given and not _same_path(study, given[name], built[name]):
            dropped.update(dependents)
    return {name: value for name, value in built.items() if name not in dropped}


def changed_settings(
    study: StudyFolder, settings: StimulusSettings, provenance: Provenance
) -> set[str]:
    """The names of the settings that differ from a stored set's, and could change its images."""
    now, then = _resolved(settings), _resolved(provenance.settings)
    return {
        name
        for name, value in now.items()
        if value != then[name] and not (name in _PATHS and _same_path(study, value, then[name]))
    }


def refuse_outdated(study: StudyFolder) -> None:
    """Raise an error if the stimulus set was built with other settings than the study now has.

    Such a set could show other faces than the user expects, or even swap the two classes.
    """
    provenance = study.store.current.provenance
    wanted = stimulus_settings(study)
    if changed := changed_settings(study, wanted, provenance):
        name = min(changed)
        built = _resolved(provenance.settings)
        raise InputError(
            f"The stimulus set was built with {name} = {built[name]!r}, but "
            f"the study's setting is {_resolved(wanted)[name]!r}. Run `decision-images stimuli` "
            "again, or mend study.toml."
        )


def _resolved(settings: StimulusSettings) -> dict[str, str]:
    """The settings that affect the images, with the default dataset filled in."""
    values = settings.model_dump(mode="json", exclude=_NO_EFFECT_ON_IMAGES)
    return values | {"dataset": settings.default_dataset}


def _same_path(study: StudyFolder, first: str, second: str) -> bool:
    if {first, second} & set(_BUILT_IN):
        return first == second
    first_path, second_path = (study.folder / Path(p).expanduser() for p in (first, second))
    if not (first and second) or (first_path.exists() and second_path.exists()):
        return first_path.resolve() == second_path.resolve()
    # One path leads nowhere, as happens when a study has moved, so only the names can be compared.
    return first_path.name == second_path.name
