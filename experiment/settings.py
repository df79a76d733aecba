"""study.toml. Every setting is optional, and the defaults follow the paper."""

import json
from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from experiment.analysis_settings import AnalysisSettings
from experiment.display_settings import DisplaySettings
from lab_common.settings import Section
from stimuli.settings import StimulusSettings

Placement = Literal["fixed", "adaptive"]


class ExperimentSettings(Section):
    question: str = ""
    """The class that participants pick. If empty, the second class (male)."""
    placement: Placement = "fixed"
    """Test levels: those of conditions.csv ("fixed"), or chosen trial by trial ("adaptive")."""
    test_blocks: int = Field(default=6, ge=1, le=100)
    """Test blocks for each subject."""
    classification_blocks: int = Field(default=1, ge=1, le=100)
    """How often each subject judges each face in the classification task."""
    session_blocks: int = Field(default=4, ge=1, le=100)
    """Blocks in one sitting, unless --blocks says otherwise."""
    break_every: int = Field(default=128, ge=1)
    """Trials between breaks within a block. There is always a break between blocks."""


class TrainingSettings(Section):
    min_blocks: int = Field(default=8, ge=0, le=100)
    """Training never ends sooner."""
    max_blocks: int = Field(default=12, ge=0, le=100)
    """Training never lasts longer."""
    window_blocks: int = Field(default=3, ge=1)
    """The rule compares accuracy in this many latest blocks with as many before them."""
    max_gain: float = Field(default=0.01, ge=-1, le=1)
    """Training goes on while proportion correct rises by more than this between the two."""
    min_accuracy: float = Field(default=0.55, ge=0, le=1)
    """Training also goes on while the latest blocks' proportion correct is below this."""

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.min_blocks > self.max_blocks:
            raise ValueError("min_blocks is above max_blocks. Lower one, or raise the other.")
        return self


class TextSettings(Section):
    discrimination: str = (
        "Look at the mark in the middle. Two faces will fade in and out.\n"
        "Touch the one that looks more {question}. If you are unsure, guess."
    )
    """Instructions for the 2AFC task, in any language. {question} is the class to pick."""
    classification: str = (
        "One face will fade in and out. Say which kind it is, as quickly and as\n"
        "accurately as you can. Then say how sure you are."
    )
    """Instructions for the classification task."""
    rest: str = "Take a break. You have done {done} of {total} trials."
    """Shown at each break."""
    goodbye: str = "That is all for now. Thank you."
    """Shown at the end of a session."""


class Settings(Section):
    stimuli: StimulusSettings = StimulusSettings()
    experiment: ExperimentSettings = ExperimentSettings()
    training: TrainingSettings = TrainingSettings()
    text: TextSettings = TextSettings()
    display: DisplaySettings = DisplaySettings()
    analysis: AnalysisSettings = AnalysisSettings()

    @property
    def question(self) -> str:
        """The class to pick, spelt as in `classes`."""
        names = {name.casefold(): name for name in self.stimuli.classes}
        return names[(self.experiment.question or self.stimuli.classes[1]).casefold()]

    @model_validator(mode="before")
    @classmethod
    def _refuse_misplaced(cls, given: Any) -> Any:
        homes = {name: title for title, f in cls.model_fields.items() for name in dict(f.default)}
        for title, section in {"": given, **given}.items():
            for name in section if isinstance(section, dict) else ():
                if homes.get(name, title) != title:
                    raise ValueError(f"'{name}' belongs under [{homes[name]}]. Move it there.")
        return given

    @model_validator(mode="after")
    def _question_is_a_class(self) -> Self:
        classes = self.stimuli.classes
        if self.experiment.question.casefold() not in {"", *map(str.casefold, classes)}:
            raise ValueError(f"question must be one of the classes: {' or '.join(classes)}.")
        return self


def described_settings() -> dict[str, list[tuple[str, str, str]]]:
    """By section, each setting's name, default as TOML, and meaning."""
    return {
        title: [
            (
                name,
                json.dumps(default, ensure_ascii=False),
                type(section).model_fields[name].description,
            )
            for name, default in section.model_dump(mode="json").items()
        ]
        for title, section in Settings()
    }


def commented_settings(chosen: Mapping[str, str]) -> str:
    """A study.toml that explains every setting, and sets only the `chosen` ones."""
    lines = ["# To change a setting, remove the # before its name. The values shown are defaults."]
    for title, settings in described_settings().items():
        lines += ["", f"[{title}]"]
        for name, default, meaning in settings:
            line = f'{name} = "{chosen[name]}"' if name in chosen else f"# {name} = {default}"
            lines += [f"## {meaning}", line]
    return "\n".join(lines) + "\n"
