"""What a task's analysis supplies to `analyse`, the report and the export."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import ClassVar, Self

import pandas as pd

from analysis.report.parts import Methods, ReportFigure, ReportSection
from experiment.records.subject import Subject
from experiment.study.folder import StudyFolder


class Findings(ABC):
    files: ClassVar[Sequence[str]]
    """Every file that `write` may make, so that none is left over from an earlier analysis."""

    @classmethod
    @abstractmethod
    def of(cls, study: StudyFolder, subjects: Sequence[Subject]) -> Self | None:
        """Analyse these subjects, who all have test trials of the task that are not excluded."""

    @abstractmethod
    def write(self, folder: Path) -> None:
        """Write the tables and figures."""

    def sentences(self) -> list[str]:
        """What was found, for the terminal and the top of the report."""
        return []

    def main_figure(self, folder: Path) -> ReportFigure | None:
        """The figure that goes with `sentences`. `folder` holds what `write` has made."""
        return None

    def methods(self) -> Methods:
        """The task's part of the report's Methods. If empty, the report writes one sentence."""
        return {}

    def sections(self, folder: Path) -> list[ReportSection]:
        """Any further sections that the task adds to the report."""
        return []

    @classmethod
    def export(cls, study: StudyFolder, subjects: Mapping[str, Subject], folder: Path) -> None:
        """Add this task's results to the exported data set. `subjects` is keyed by the new IDs."""
        return


def with_simulation_columns(table: pd.DataFrame, subject: Subject) -> pd.DataFrame:
    """Add columns to a table that say if its observers were simulated, and by which model."""
    table = table.assign(simulated=int(subject.simulated))
    return table.assign(model=subject.model) if subject.model else table
