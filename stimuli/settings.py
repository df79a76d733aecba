"""The [stimuli] section of study.toml."""

from typing import Literal

from stimuli.faces.settings import FaceSettings
from stimuli.names import PAPER_CLASSIFIERS


class StimulusSettings(FaceSettings):
    classifiers: tuple[str, ...] = PAPER_CLASSIFIERS
    """The classifiers to train, or ["all"]."""
    dataset: Literal["true", "subject"] = "true"
    """Whose labels give the 2AFC axes: the table's ("true") or the subjects' answers."""
