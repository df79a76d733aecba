"""The [display] section of study.toml."""

from typing import Self

from pydantic import Field, model_validator

from lab_common.settings import Section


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

    @property
    def is_measured(self) -> bool:
        return bool(self.screen_width_cm and self.viewing_distance_cm)

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if self.separation_deg <= self.width_deg:
            raise ValueError("separation_deg must exceed width_deg, or the faces overlap")
        if 2 * self.rise_s + self.plateau_s < 0.01:
            raise ValueError("rise_s and plateau_s leave no time for the stimulus")
        for name, pair in (
            ("response_keys", self.response_keys),
            ("class_labels", self.class_labels),
        ):
            if pair and not len(pair) == len({word.casefold() for word in pair}) == 2:
                raise ValueError(f"{name} takes two different names, or none")
        return self
