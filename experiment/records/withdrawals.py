"""Who has withdrawn. Each has a small file of their own, so a sync carries it to every computer."""

from pathlib import Path

from pydantic import BaseModel, ValidationError

from experiment.records.ids import is_id
from experiment.study.folder import StudyFolder
from lab_common.files import remove, write_json


class Withdrawal(BaseModel, frozen=True):
    """All that is kept of a subject whose data are erased, so that the report can count them."""

    simulated: bool = False
    took_part: bool = True
    """False for someone who only piloted."""


def withdrawals(study: StudyFolder) -> dict[str, Withdrawal]:
    """The withdrawals, keyed by subject ID. A damaged file still counts as a withdrawal."""
    found = {}
    paths = [*study.subjects_folder.glob("*.withdrawn"), *study.subjects_folder.glob("*.erased")]
    for path in sorted(path for path in paths if is_id(path.stem)):
        try:
            found[path.stem] = Withdrawal.model_validate_json(path.read_bytes())
        except ValidationError:
            found[path.stem] = Withdrawal()
    return found


def has_withdrawn(study: StudyFolder, subject: str) -> bool:
    return _file(study, subject, "withdrawn").exists() or is_erased(study, subject)


def is_erased(study: StudyFolder, subject: str) -> bool:
    """Whether the subject's data were to be erased.

    This is marked by a file's name, as a sync could replace a file's contents with older ones.
    """
    return _file(study, subject, "erased").exists()


def record_withdrawal(
    study: StudyFolder, subject: str, withdrawal: Withdrawal, *, erase: bool
) -> None:
    write_json(_file(study, subject, "erased" if erase else "withdrawn"), withdrawal.model_dump())
    if is_erased(study, subject):
        remove(_file(study, subject, "withdrawn"))


def _file(study: StudyFolder, subject: str, suffix: str) -> Path:
    return study.subjects_folder / f"{subject}.{suffix}"
