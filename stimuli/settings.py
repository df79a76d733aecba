"""The [stimuli] section of study.toml."""

from typing import Literal

from pydantic import Field

from stimuli.faces.settings import FaceSettings
from stimuli.names import PAPER_CLASSIFIERS


class StimulusSettings(FaceSettings):
    classifiers: tuple[str, ...] = PAPER_CLASSIFIERS
    """The classifiers to train, or ["all"]."""
    dataset: Literal["true", "subject"] = "true"
    """Whose labels give the 2AFC axes: the table's ("true") or the subjects' answers."""
    folds: int = Field(default=10, ge=2)
    """Folds of the cross-validation. As many as there are faces, or more, is leave-one-out."""
    svm_c: float = Field(default=1, ge=1e-3, le=1e4)
    """The SVM's cost of a margin error, for codes of RMS length 1. About 1000 is a hard margin."""
    fld_shrinkage: float = Field(default=0, ge=0, le=1)
    """How far FLD's scatter is shrunk to a sphere: 0 is the pseudo-inverse, 1 gives Prot's axis."""
    attribute: str = ""
    """What `rbf` maps faces to and back: a numeric column, or "rating". If empty, what there is."""
