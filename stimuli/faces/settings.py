"""The settings that choose and prepare the faces."""

from typing import Literal

from pydantic import Field, field_validator

from lab_common.settings import Section

CONTRAST = 0.32


class FaceSettings(Section):
    faces: str = "synthetic"
    """Where the faces come from: "synthetic", "london" or a folder."""
    labels: str = ""
    """The labels table. If empty, the one table in the faces' folder."""
    label_column: str = ""
    """The table's column of labels. If empty, the one called gender, sex, label or class."""
    id_column: str = ""
    """The table's column of face IDs. If empty, the one that matches the images."""
    persons: str = ""
    """Who is shown: a column of the table, "folder" or "none". If empty, found from clues."""
    classes: tuple[str, str] = ("female", "male")
    """The names of the labels' classes, which -λ and +λ point to."""
    judgements: str = ""
    """A table of answers or ratings to learn from. Labels are then optional."""
    trait: str = ""
    """What was judged, to complete "looks more ...", such as "attractive"."""
    answers: tuple[str, ...] = ()
    """The responses that count, lowest first, such as ["f", "j"]. If empty, what the table has."""
    where: tuple[str, ...] = ()
    """The rows to read, as ["task=rating"]: of the judgements or, without any, of the labels."""
    face_column: str = ""
    """The judgements' column of faces. This and the next four are found if left empty."""
    response_column: str = ""
    """The judgements' column of answers or ratings, or a pattern for several: "rating_*"."""
    rater_column: str = ""
    """The judgements' column of raters' IDs."""
    rt_column: str = ""
    """The judgements' column of response times."""
    confidence_column: str = ""
    """The judgements' column of confidence."""
    alignment: Literal["eyes", "none"] = "eyes"
    """Align by the "eyes" under an oval mask, or "none" for images that are aligned already."""
    contrast: float = Field(default=CONTRAST, ge=0.05, le=0.4)
    """Each face's RMS contrast: the SD of its luminance over the mean."""

    @field_validator("classes", mode="before")
    @classmethod
    def _two_names(cls, classes: object) -> list[str]:
        names = [str(name).strip() for name in classes] if isinstance(classes, list | tuple) else []
        if len(names) != 2 or len({name.casefold() for name in names} - {""}) != 2:
            raise ValueError(
                'give two different names, such as ["female", "male"]. An axis lies between two '
                "classes, and pictures of any other are left out."
            )
        return names

    @field_validator("trait")
    @classmethod
    def _an_adjective(cls, trait: str) -> str:
        if trait.strip().casefold().endswith(("ness", "ity", "ance", "ence")):
            raise ValueError('give a word that completes "looks more ...", such as "attractive".')
        return trait.strip()

    @field_validator("answers", mode="before")
    @classmethod
    def _different_answers(cls, answers: object) -> object:
        if not isinstance(answers, list | tuple):
            return answers
        words = [str(answer).strip() for answer in answers]
        if len(words) == 1 or len({word.casefold() for word in words}) < len(words):
            raise ValueError('give two or more different responses, such as ["no", "yes"].')
        return words
