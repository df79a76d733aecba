"""What a task's analysis supplies to `analyse`, the report and the export."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import ClassVar, Self

import pandas as pd

from analysis.report.parts import ReportSection
from experiment.records.subject import Subject
from experiment.study.folder import StudyFolder


class Findings(ABC):
    files: ClassVar[Sequence[str]]
    """Every file that `write` may make, so that none is left over from an earlier analysis."""

    @classmethod
    @abstractmethod
    def of(cls, study: StudyFolder, subjects: Sequence[Subject]) -> Self | None:
        """Analyse these subjects, who all have trials of the task that count."""

    @abstractmethod
    def write(self, folder: Path) -> None:
        """Write the tables and figures."""

    def summaries(self, *, brief: bool = False) -> dict[str, pd.DataFrame]:
        """Tables of text for people to read, by their titles. `brief` leaves out the long ones."""
        return {}

    def methods(self) -> list[str]:
        """Sentences for the report's methods. If there are none, the task is described in one."""
        return []

    def sections(self, folder: Path) -> list[ReportSection]:
        """Its part of the report. `folder` holds what `write` has made."""
        return []

    @classmethod
    def export(cls, study: StudyFolder, subjects: Mapping[str, Subject], folder: Path) -> None:
        """Add to the BIDS derivatives in `folder`. `subjects` go by their exported IDs."""
        return
