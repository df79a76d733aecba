"""The [stimuli] section of study.toml."""

from typing import Literal

from pydantic import Field

from stimuli.faces.settings import FaceSettings


class StimulusSettings(FaceSettings):
    classifiers: tuple[str, ...] = ()
    """Names, or ["all"]. If empty, the paper's four, and ridge or logistic for judgements."""
    dataset: Literal["", "true", "subject"] = ""
    """Whose labels give the 2AFC axes. If empty, "subject" with judgements, or else "true"."""
    folds: int = Field(default=10, ge=2)
    """Folds of the cross-validation. As many as there are faces, or more, is leave-one-out."""
    svm_c: float = Field(default=1, ge=1e-3, le=1e4)
    """The SVM's cost of a margin error, for codes of RMS length 1. About 1000 is a hard margin."""
    fld_shrinkage: float = Field(default=0, ge=0, le=1)
    """How far FLD's scatter is shrunk to a sphere: 0 is the pseudo-inverse, 1 gives Prot's axis."""
    attribute: str = ""
    """What `rbf` maps faces to and back: a numeric column, or "rating". If empty, what there is."""

    @property
    def default_dataset(self) -> str:
        return self.dataset or ("subject" if self.judgements else "true")
