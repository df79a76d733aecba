"""A study is a folder."""

import tomllib
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from experiment.settings import Settings
from stimuli.common.errors import InputError
from stimuli.common.tables import decode, read_bytes


@dataclass(frozen=True)
class Study:
    folder: Path
    settings: Settings

    @property
    def stimulus_folder(self) -> Path:
        return self.folder / "stimulus_set"

    @property
    def calibration_folder(self) -> Path:
        return self.folder / "calibration"

    @property
    def subjects_folder(self) -> Path:
        return self.folder / "subjects"

    @property
    def results_folder(self) -> Path:
        return self.folder / "results"


def open_study(folder: Path) -> Study:
    if not folder.is_dir():
        raise InputError(f"There is no study at {folder}. Make one with `decision-images init`.")
    path = folder / "study.toml"
    try:
        given = tomllib.loads(decode(path, read_bytes(path))) if path.exists() else {}
        return Study(folder, Settings.model_validate(given))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: {error}. Write `name = value`, with text in quotes.") from None
    except ValidationError as error:
        faults = (
            f"{'.'.join(map(str, fault['loc']))}: {fault['msg'].removeprefix('Value error, ')}"
            for fault in error.errors()
        )
        raise InputError("\n".join(f"{path}: {f.removeprefix(': ')}" for f in faults)) from None
