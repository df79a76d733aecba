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

MAX_PRACTICE_ROUNDS = 20


class ExperimentSettings(Section):
    question: str = ""
    """The class that participants pick. If empty, the second class (male)."""
    placement: Placement = "fixed"
    """Test levels: those of conditions.csv ("fixed"), or chosen trial by trial ("adaptive")."""
    test_blocks: int = Field(default=6, ge=1, le=100)
    """Test blocks for each subject."""
    classification_blocks: int = Field(default=1, ge=1, le=100)
    """How often each subject judges each face in the classification task."""
    search_blocks: int = Field(default=2, ge=1, le=100)
    """Blocks of 256 trials in the search for each subject's own axis."""
    session_blocks: int = Field(default=4, ge=1, le=100)
    """Blocks in one sitting, unless --blocks says otherwise."""
    break_every: int = Field(default=128, ge=1)
    """Trials between breaks within a block. There is always a break between blocks."""


class TrainingSettings(Section):
    practice_rounds: int = Field(default=4, ge=0, le=MAX_PRACTICE_ROUNDS)
    """Easy trials of each condition, with feedback, for a new participant. The paper had 0."""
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
        "Look at the mark in the middle.\n"
        "Two faces will then fade in and out, and you may look at them freely.\n"
        "Touch the one that looks more {question}. If you are unsure, guess."
    )
    """Instructions for two faces, in any language. {question} is the class to pick."""
    classification: str = (
        "One face will fade in and out, and you may look at it freely.\n"
        "Say whether it is {first} or {second}, as quickly and as accurately as you can.\n"
        "Then say how sure you are."
    )
    """Instructions for one face. {first} and {second} are the classes."""
    practice: str = "First, a few easy trials. You will be told whether you were right."
    """Shown before the practice."""
    right: str = "Right"
    """Feedback in the practice."""
    wrong: str = "Wrong"
    """Feedback in the practice."""
    after_practice: str = (
        "The practice is over, and you will no longer be told whether you were right.\n"
        "Many pairs will now look almost the same. Give your best guess."
    )
    """Shown after it."""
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

    @model_validator(mode="before")
    @classmethod
    def _refuse_misplaced(cls, given: Any) -> Any:
        homes = {name: title for title, f in cls.model_fields.items() for name in dict(f.default)}
        for title, section in {"": given, **given}.items():
            for name in section if isinstance(section, dict) else ():
                if homes.get(name, title) != title:
                    raise ValueError(f"'{name}' belongs under [{homes[name]}]. Move it there.")
        return given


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
