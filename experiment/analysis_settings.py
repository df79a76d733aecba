"""The [analysis] section of study.toml."""

from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from experiment.fit_options import DEFAULTS, Method, Options, SigmoidName
from lab_common.settings import Section
from stimuli.names import REFERENCE

Word = Annotated[str, AfterValidator(str.casefold)]


class Exclusion(Section):
    """The test trials of one subject, or only those of one session, block or condition."""

    subject: str
    reason: str = Field(pattern=r"\S")
    session: int | None = None
    block: int | None = None
    classifier: Word | None = None
    dataset: Word | None = None
    orientation: Word | None = None
    region: Word | None = None
    plateau_s: float | None = None


class AnalysisSettings(Section):
    reference: Word = REFERENCE
    """The classifier that thresholds are divided by."""
    sigmoid: SigmoidName = DEFAULTS.sigmoid
    """The psychometric function, of log level."""
    max_lapse: float = DEFAULTS.max_lapse
    """The upper bound of the lapse rate."""
    method: Method = DEFAULTS.method
    """Intervals: widened for an unsteady observer, binomial as in the paper, or by psignifit."""
    confidence: float = DEFAULTS.confidence
    """The coverage of the intervals."""
    bootstrap: int = DEFAULTS.bootstrap
    """Resamples for each fit."""
    seed: int = DEFAULTS.seed
    """Seed of the resampling."""
    example_subject: str = ""
    """The subject of Figure 3a. If empty, the first with sound fits."""
    exclude: tuple[Exclusion, ...] = ()
    """What to leave out, as [{subject = "S01", block = 3, reason = "fire alarm"}]."""

    @property
    def options(self) -> Options:
        """Those of these settings that are options of the fit."""
        return Options(scale="log", **self.model_dump(include=set(vars(DEFAULTS))))

    @property
    def excluded_subjects(self) -> set[str]:
        """Those given with nothing but a reason. They leave every task's results."""
        return {
            exclusion.subject
            for exclusion in self.exclude
            if exclusion.model_dump(exclude_none=True).keys() == {"subject", "reason"}
        }

    @model_validator(mode="after")
    def _options_are_valid(self) -> Self:
        _ = self.options  # which raises if they are not
        return self
