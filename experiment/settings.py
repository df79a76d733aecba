"""study.toml. Every setting is optional, and the defaults follow the paper."""

from typing import Literal

from experiment.analysis_settings import AnalysisSettings
from experiment.display.settings import DisplaySettings
from stimuli.common.settings import Section
from stimuli.settings import StimulusSettings


class ExperimentSettings(Section):
    question: str = "male"
    """The class that participants pick."""
    placement: Literal["fixed", "adaptive"] = "fixed"
    """Test levels: those of conditions.csv, or chosen trial by trial."""


class Settings(Section):
    stimuli: StimulusSettings = StimulusSettings()
    experiment: ExperimentSettings = ExperimentSettings()
    display: DisplaySettings = DisplaySettings()
    analysis: AnalysisSettings = AnalysisSettings()
