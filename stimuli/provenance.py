"""What a stimulus set was made from, and how."""

from typing import Literal

from pydantic import BaseModel

from stimuli.settings import StimulusSettings


class LeftOut(BaseModel, frozen=True):
    face: str
    reason: str


class Provenance(BaseModel, frozen=True):
    format: Literal[1] = 1
    source: str
    credit: str = ""
    faces: int
    classes: tuple[str, str] = ("female", "male")
    dataset: str
    cross_validation: str
    settings: StimulusSettings
    left_out: tuple[LeftOut, ...] = ()
    subjects: tuple[str, ...] = ()
    """Whose answers were learnt from."""
    simulated: bool
    versions: dict[str, str] = {}
