"""The [display] section of study.toml."""

from stimuli.common.settings import Section


class DisplaySettings(Section):
    rise_s: float = 0.5
    """The envelope's raised-cosine rise, and its fall."""
    plateau_s: float = 1.0
    """The time at full contrast."""
