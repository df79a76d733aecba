"""The base of every section of study.toml."""

from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator

from lab_common.errors import suggest


class Section(BaseModel):
    """A group of settings that cannot be changed once they are read.

    Each field's docstring is written as that setting's comment in a new study.toml.
    """

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown(cls, given: Any) -> Any:
        for name in given if isinstance(given, dict) else ():
            if name not in cls.model_fields:
                raise ValueError(f"there is no setting '{name}'. {suggest(name, cls.model_fields)}")
        return given
