"""study.toml. Every setting is optional."""

import json
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from lab_common.psychometric.options import DEFAULTS, Method, Options, SigmoidName
from lab_common.settings import Section
from stimuli.names import REFERENCE
from stimuli.settings import StimulusSettings
from stimuli.store.provenance import Provenance

Placement = Literal["fixed", "adaptive"]
Word = Annotated[str, AfterValidator(str.casefold)]

MAX_PRACTICE_ROUNDS = 20


def _column_names(given: Any) -> Any:
    """Normalise column names as the table reader does. A single name need not be in a list."""
    from lab_common.tables.vocabulary import column_name  # imported late, as pandas is slow to load

    names = [given] if isinstance(given, str) else given
    return (
        tuple(dict.fromkeys(map(column_name, names))) if isinstance(names, list | tuple) else names
    )


Columns = Annotated[tuple[str, ...], BeforeValidator(_column_names)]


class ExperimentSettings(Section):
    question: str = ""
    """The class that participants pick. If empty, the second class (male)."""
    taste: bool | Literal["auto"] = "auto"
    """Whether the question has no right answer. "auto" means true for a rated trait."""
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

    def is_taste(self, stimuli: Provenance | None) -> bool:
        """Whether the question is a matter of taste, with no right answer.

        If so, nobody is told that they are wrong, and someone who steadily disagrees with the
        majority is kept in the study.
        """
        return bool(stimuli and stimuli.is_of_taste) if self.taste == "auto" else bool(self.taste)


class TrainingSettings(Section):
    practice_rounds: int = Field(default=4, ge=0, le=MAX_PRACTICE_ROUNDS)
    """Easy trials of each condition, with which a new participant begins. The paper had 0."""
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
        "Two pictures will then fade in and out, and you may look at them freely.\n"
        "Touch the one that looks more {question}. If you are unsure, guess."
    )
    """Instructions for two faces, in any language. {question} is the class to pick."""
    classification: str = (
        "One picture will fade in and out, and you may look at it freely.\n"
        "Is it {first} or {second}? Touch your answer, as quickly and as accurately as you can.\n"
        "Then touch how sure you are."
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
    after_taste_practice: str = "Many pairs will now look almost the same. Choose as best you can."
    """Shown in its place for a matter of taste, whose practice has no feedback."""
    rest: str = "Take a break. You have done {done} of {total} trials."
    """Shown at each break."""
    goodbye: str = "That is all for now. Thank you."
    """Shown at the end of a session."""
    class_labels: tuple[str, ...] = ()
    """The classification task's two buttons, in the order of `classes`. If empty, their names."""
    confidence_text: str = "How sure are you?"
    """The question after each classification."""
    confidence_labels: tuple[str, str, str] = ("Guessing", "Fairly sure", "Sure")
    """The buttons for confidence 1, 2 and 3."""
    continue_label: str = "Continue"
    """The button that ends instructions, breaks and pauses."""
    pause_text: str = "Paused."
    """What the P key shows."""
    keys_text: str = "Keys: {left} for left, {right} for right, space to continue."
    """Added to instructions when `response_keys` are set."""
    pilot: str = "PILOT: these trials do not enter the results"
    """Shown above the instructions of a pilot."""

    @model_validator(mode="after")
    def _labels_differ(self) -> Self:
        _check_pair("class_labels", self.class_labels)
        return self


class DisplaySettings(Section):
    screen: int = Field(default=0, ge=0)
    """The participant's screen. The first is 0."""
    screen_width_cm: float = Field(default=0, ge=0, le=1000)
    """The width of the screen's lit area. Training and test refuse to start while it is 0."""
    viewing_distance_cm: float = Field(default=0, ge=0, le=2000)
    """From the eyes to the screen. Training and test refuse to start while it is 0."""
    mean_luminance_cd_m2: float = Field(default=50, gt=0)
    """The background. Without photometer readings, it is half of the screen's white instead."""
    width_deg: float = Field(default=8, ge=1, le=60)
    """The width and height of each face's square image."""
    separation_deg: float = Field(default=10, le=120)
    """From the centre of one face to the centre of the other."""
    fixation_s: float = Field(default=0.5, ge=0, le=10)
    """How long the fixation mark is up before each stimulus."""
    rise_s: float = Field(default=0.5, ge=0, le=10)
    """The envelope's raised-cosine rise, and its fall."""
    plateau_s: float = Field(default=1.0, ge=0, le=60)
    """The time at full contrast."""
    double_tap_s: float = Field(default=0.3, ge=0, le=1)
    """A tap this soon after another is ignored. Instructions ignore taps three times as long."""
    response_keys: tuple[str, ...] = ()
    """Keys that answer left and right, as ["f", "j"]. Touch and mouse always work."""
    font: str = "DejaVu Sans"
    """The font family of all text. Characters that it lacks come from other installed fonts."""

    @property
    def is_measured(self) -> bool:
        return bool(self.screen_width_cm and self.viewing_distance_cm)

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if self.separation_deg <= self.width_deg:
            raise ValueError("separation_deg must exceed width_deg, or the pictures overlap")
        if 2 * self.rise_s + self.plateau_s < 0.01:
            raise ValueError("rise_s and plateau_s leave no time for the stimulus")
        _check_pair("response_keys", self.response_keys)
        return self


def _check_pair(name: str, pair: tuple[str, ...]) -> None:
    if pair and not len(pair) == len({word.casefold() for word in pair}) == 2:
        raise ValueError(f"{name} takes two different names, or none")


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

    @property
    def selection(self) -> dict[str, object]:
        """Which of the subject's trials to exclude, as values of log columns. Empty means all."""
        return self.model_dump(exclude={"subject", "reason"}, exclude_none=True)


class AnalysisSettings(Section):
    reference: Word = REFERENCE
    """The classifier that thresholds are divided by."""
    between: Columns = ()
    """The columns of participants.csv whose groups are compared, as ["group"]."""
    contrasts: Literal["simple", "all"] = "simple"
    """Compare the pairs of conditions that differ in one thing ("simple"), or "all" pairs."""
    equivalence: float = DEFAULTS.equivalence
    """The least ratio that matters, as 1.2. Effects are tested for being smaller. 0 is no test."""
    sigmoid: SigmoidName = DEFAULTS.sigmoid
    """The psychometric function: a Weibull of λ, or a logistic or normal of log λ."""
    max_lapse: float | Literal["auto"] = "auto"
    """The upper bound of the lapse rate, or "auto": 0.05, which the data may raise to 0.2."""
    method: Method = DEFAULTS.method
    """Intervals: widened for an unsteady observer, binomial as in the paper, or by psignifit."""
    confidence: float = DEFAULTS.confidence
    """The coverage of the intervals."""
    bootstrap: int = DEFAULTS.bootstrap
    """Resamples for each fit."""
    seed: int = DEFAULTS.seed
    """Seed of the resampling."""
    model: str = ""
    """The model to analyse, if several have been the participant. If empty, the last to run."""
    example_subject: str = ""
    """The subject of Figure 3a. If empty, the first with valid fits."""
    exclude: tuple[Exclusion, ...] = ()
    """What to leave out, as [{subject = "S01", block = 3, reason = "fire alarm"}]."""

    @property
    def options(self) -> Options:
        """The analysis settings that control the fit of the psychometric function."""
        given = self.model_dump(include=set(vars(DEFAULTS)))
        return Options(scale="log", **{name: v for name, v in given.items() if v != "auto"})

    @property
    def excluded_subjects(self) -> set[str]:
        """The subjects whose exclusion names no session, block or condition, and so covers all."""
        return {exclusion.subject for exclusion in self.exclude if not exclusion.selection}

    @model_validator(mode="after")
    def _options_are_valid(self) -> Self:
        _ = self.options  # building the options raises an error if they are invalid
        return self


class ExportSettings(Section):
    participant_columns: Columns = ()
    """The columns of participants.csv that `export` may publish, as ["age", "group"]."""


class Settings(Section):
    stimuli: StimulusSettings = StimulusSettings()
    experiment: ExperimentSettings = ExperimentSettings()
    training: TrainingSettings = TrainingSettings()
    text: TextSettings = TextSettings()
    display: DisplaySettings = DisplaySettings()
    analysis: AnalysisSettings = AnalysisSettings()
    export: ExportSettings = ExportSettings()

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
