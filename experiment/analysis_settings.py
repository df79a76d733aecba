"""The [analysis] section of study.toml."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from lab_common.settings import Section
from stimuli.names import REFERENCE

Classifier = Annotated[str, AfterValidator(str.casefold)]


class Exclusion(Section):
    """The test trials of one subject, or only those of one session, block or classifier."""

    subject: str
    reason: str = Field(pattern=r"\S")
    session: int | None = None
    block: int | None = None
    classifier: Classifier | None = None


class AnalysisSettings(Section):
    reference: Classifier = REFERENCE
    """The classifier that thresholds are divided by."""
    sigmoid: Literal["weibull", "logistic", "normal"] = "weibull"
    """The psychometric function, of log level."""
    method: Literal["robust", "paper", "bayes"] = "robust"
    """Intervals: widened for an unsteady observer, binomial as in the paper, or by psignifit."""
    confidence: float = Field(default=0.68, ge=0.5, le=0.99)
    """The coverage of the intervals."""
    bootstrap: int = Field(default=1999, ge=199, le=100_000)
    """Resamples for each fit."""
    seed: int = Field(default=0, ge=0)
    """Seed of the resampling."""
    example_subject: str = ""
    """The subject of Figure 3a. If empty, the first with sound fits."""
    exclude: tuple[Exclusion, ...] = ()
    """What to leave out, as [{subject = "S01", block = 3, reason = "fire alarm"}]."""

    @property
    def excluded_subjects(self) -> set[str]:
        """Those named with no session, block or classifier. They leave both tasks' results."""
        return {e.subject for e in self.exclude if e.session is e.block is e.classifier is None}
