"""Who has withdrawn. Each has a small file of their own, so a sync carries it to every computer."""

from pathlib import Path

from pydantic import BaseModel, ValidationError

from experiment.study.folder import StudyFolder
from lab_common.files import write_json

_SUFFIX = ".withdrawn"


class Withdrawal(BaseModel, frozen=True):
    """All that is kept of someone whose data are erased. The report counts them by it."""

    erased: bool = False
    simulated: bool = False
    took_part: bool = True
    """False for someone who only piloted."""


def withdrawal_file(study: StudyFolder, subject: str) -> Path:
    return study.subjects_folder / f"{subject}{_SUFFIX}"


def withdrawals(study: StudyFolder) -> dict[str, Withdrawal]:
    """By ID. A file that is damaged withdraws its subject all the same."""
    found = {}
    for path in sorted(study.subjects_folder.glob(f"[!.]*{_SUFFIX}")):
        try:
            found[path.stem] = Withdrawal.model_validate_json(path.read_bytes())
        except ValidationError:
            found[path.stem] = Withdrawal()
    return found


def has_withdrawn(study: StudyFolder, subject: str) -> bool:
    return withdrawal_file(study, subject).exists()


def record_withdrawal(study: StudyFolder, subject: str, withdrawal: Withdrawal) -> None:
    write_json(withdrawal_file(study, subject), withdrawal.model_dump())
