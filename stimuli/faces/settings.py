"""The settings that choose and prepare the faces."""

from stimuli.common.settings import Section


class FaceSettings(Section):
    faces: str = "synthetic"
    """Where the faces come from: "synthetic", "london" or a folder."""
    labels: str = ""
    """The labels table. If empty, the one table in the faces' folder."""
    classes: tuple[str, str] = ("female", "male")
    """The names of the classes that -λ and +λ point to."""
