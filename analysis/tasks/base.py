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
        """Analyse these subjects, who all have trials of the task that count."""

    @abstractmethod
    def write(self, folder: Path) -> None:
        """Write the tables and figures."""

    def sentences(self) -> list[str]:
        """What was found, for the terminal and the top of the report."""
        return []

    def main_figure(self, folder: Path) -> ReportFigure | None:
        """The figure that goes with those sentences. `folder` holds what `write` has made."""
        return None

    def methods(self) -> Methods:
        """Its part of the report's methods. If it has none, the task is described in a sentence."""
        return {}

    def sections(self, folder: Path) -> list[ReportSection]:
        """Its further parts of the report."""
        return []

    @classmethod
    def export(cls, study: StudyFolder, subjects: Mapping[str, Subject], folder: Path) -> None:
        """Add to the BIDS derivatives in `folder`. `subjects` go by their exported IDs."""
        return


def marked(table: pd.DataFrame, subject: Subject) -> pd.DataFrame:
    """A table of results, with the columns that say what kind of observer they are of."""
    table = table.assign(simulated=int(subject.simulated))
    return table.assign(model=subject.model) if subject.model else table
