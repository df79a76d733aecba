"""A session's JSON record. Format 1 lacks only what has a default here."""

import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel, SerializeAsAny, ValidationInfo, field_validator

from experiment.tasks import task_named
from experiment.tasks.base import Setup
from lab_common.errors import InputError
from lab_common.files import decode, read_bytes
from stimuli.provenance import Provenance

FORMAT = 2
SUFFIX = "_session"


class Display(BaseModel, frozen=True, extra="allow"):
    """What a person really saw. The window's other findings are kept as they come."""

    calibration: dict[str, Any]
    screen: dict[str, Any]
    refresh_hz: float
    vsync: bool
    background_grey: int
    mean_luminance_cd_m2: float | None
    viewing_distance_cm: float
    width_deg: float
    separation_deg: float


class Seal(BaseModel, frozen=True):
    """What the log held when the session ended."""

    trials: int
    checksum: str


class SessionRecord(BaseModel, frozen=True):
    format: int = FORMAT
    subject: str
    session: int
    task: str
    started: str
    first_trial: str
    overruled: str | None
    simulated: bool
    seed: int
    block_size: int
    setup: SerializeAsAny[Setup]
    face_ids: tuple[str, ...]
    settings: dict[str, Any]
    """For people to read. They are never validated again, as settings come and go."""
    versions: dict[str, str]
    display: Display | None = None
    stimuli: Provenance | None = None
    seal: Seal | None = None
    """None until the session has ended, and so for good after a crash."""

    @field_validator("setup", mode="before")
    @classmethod
    def _of_the_task(cls, setup: object, fields: ValidationInfo) -> Setup:
        return task_named(fields.data["task"]).setup_model.model_validate(setup)

    def to_bytes(self) -> bytes:
        return self.model_dump_json(indent=2).encode() + b"\n"


def read_record(path: Path) -> SessionRecord:
    try:
        stored = json.loads(decode(path, read_bytes(path)))
        if stored["format"] <= FORMAT:
            return SessionRecord.model_validate(stored)
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged. Restore it from a backup.") from None
    raise InputError(f"{path} is from a newer decision-images. Upgrade to read it.")
