"""The settings that choose and prepare the faces."""

from typing import Literal

from pydantic import field_validator

from lab_common.settings import Section


class FaceSettings(Section):
    faces: str = "synthetic"
    """Where the faces come from: "synthetic", "london" or a folder."""
    labels: str = ""
    """The labels table. If empty, the one table in the faces' folder."""
    label_column: str = ""
    """The table's column of labels. If empty, the one called gender, sex, label or class."""
    classes: tuple[str, str] = ("female", "male")
    """The names of the classes that -λ and +λ point to."""
    alignment: Literal["eyes", "none"] = "eyes"
    """Align by the "eyes" under an oval mask, or "none" for images that are aligned already."""

    @field_validator("classes")
    @classmethod
    def _two_names(cls, classes: tuple[str, str]) -> tuple[str, str]:
        first, second = (name.strip() for name in classes)
        if not first or not second or first.casefold() == second.casefold():
            raise ValueError('give two different names, such as ["female", "male"].')
        return first, second
