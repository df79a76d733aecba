"""A study's folder: where its files are, and how to create and open it."""

import tomllib
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from pydantic import ValidationError

from experiment.study.settings import Placement, Settings, TextSettings, commented_settings
from lab_common.errors import InputError
from lab_common.files import decode, is_writable, read_bytes, write_text
from lab_common.notices import warn
from lab_common.settings import Section
from stimuli.store.store import Store


@dataclass(frozen=True)
class StudyFolder:
    folder: Path
    settings: Settings
    _done: dict[object, Any] = field(default_factory=dict, init=False, repr=False, compare=False)

    def once[T](self, work: Callable[..., T], *arguments: Hashable) -> T:
        """Return `work(study, *arguments)`, cached for all subjects until the study is reopened."""
        if (key := (work, arguments)) not in self._done:
            self._done[key] = work(self, *arguments)
        return self._done[key]

    @property
    def conditions_file(self) -> Path:
        return self.folder / "conditions.csv"

    @property
    def participants_file(self) -> Path:
        return self.folder / "participants.csv"

    @cached_property
    def store(self) -> Store:
        return Store(self.folder / "stimulus_set")

    @property
    def calibration_folder(self) -> Path:
        return self.folder / "calibration"

    @property
    def subjects_folder(self) -> Path:
        return self.folder / "subjects"

    @cached_property
    def results_folder(self) -> Path:
        """The folder results/, or a temporary one if the study is read-only, as in an archive."""
        folder = self.folder / "results"
        return folder if is_writable(folder) else _temporary_results_folder(folder.resolve())


@cache
def _temporary_results_folder(folder: Path) -> Path:
    temporary = Path(mkdtemp(prefix="decision-images-results-"))
    warn(f"{folder} cannot be written to. Results go to {temporary}, so copy what you will keep.")
    return temporary


def create_study(folder: Path, placement: Placement = "fixed") -> None:
    # Imported late, as pandas is slow to load.
    from experiment.study.conditions import PAPER_CONDITIONS, write_conditions

    if (folder / "study.toml").exists():
        raise InputError(f"{folder} is a study already. Edit its study.toml, or pick a new folder.")
    chosen = {} if placement == "fixed" else {"placement": placement}
    validated(Settings, {"experiment": chosen}, "The options")
    write_text(folder / "study.toml", commented_settings(chosen))
    if not (folder / "conditions.csv").exists():
        write_conditions(PAPER_CONDITIONS, folder / "conditions.csv")
    if not (folder / "subjects").exists():
        ignore_all = "# Participants' data stays out of git.\n*\n"
        write_text(folder / "subjects" / ".gitignore", ignore_all)


def open_study(folder: Path) -> StudyFolder:
    if not folder.is_dir():
        raise InputError(f"There is no study at {folder}. Make one with `decision-images init`.")
    path = folder / "study.toml"
    try:
        given = tomllib.loads(decode(path, read_bytes(path))) if path.exists() else {}
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path}: {error}. Write `name = value`, with a decimal point in numbers, text in "
            "quotes, and / in paths. A section such as [analysis] may appear only once."
        ) from None
    return StudyFolder(folder, validated(Settings, _migrated(given), str(path)))


def _migrated(given: dict[str, Any]) -> dict[str, Any]:
    """Move the participant's text from [display], where version 0.2.0 kept some, to [text]."""
    display, text = given.get("display"), given.get("text", {})
    if not (isinstance(display, dict) and isinstance(text, dict)):
        return given
    # A name that is in both sections stays in [display], where it is then refused.
    names = (display.keys() & TextSettings.model_fields) - text.keys()
    moved = {name: display.pop(name) for name in names}
    return given | {"text": text | moved}


def validated[S: Section](section: type[S], given: Mapping[str, object], origin: str) -> S:
    try:
        return section.model_validate(given)
    except ValidationError as error:
        faults = (
            (origin, ".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, "))
            for fault in error.errors()
        )
        raise InputError("\n".join(": ".join(filter(None, parts)) for parts in faults)) from None
