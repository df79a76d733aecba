"""The analysis of the search, as files, tables and a part of the report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from analysis.figures.search_axes import search_axes_figure
from analysis.formatting import with_interval
from analysis.report.parts import Methods, ReportFigure, ReportSection, ReportTable
from analysis.search_axes import SPACE_COLUMNS, SearchAxes, find_search_axes, space_table
from analysis.tasks.base import Findings
from experiment.records.subject import Subject
from experiment.study.folder import StudyFolder
from lab_common.files import replacing, write_arrays, write_json
from lab_common.phrases import counted
from lab_common.plotting import save_figure
from lab_common.tables import write_table, write_tsv
from stimuli.names import figure_name
from stimuli.templates.guessing import ALPHA

_CAPTION = (
    "The classifiers' decision images, then those that the search found for the group and for "
    "each subject. Below, the cosine of each subject's template with each classifier's axis."
)


@dataclass(frozen=True)
class SearchFindings(Findings):
    files = (
        *(f"own_axes.{suffix}" for suffix in ("npz", "csv", "png", "pdf")),
        *("search.csv", "group_axis.npy", "group_axis.csv"),
    )

    found: SearchAxes

    @classmethod
    def of(cls, study: StudyFolder, subjects: Sequence[Subject]) -> Self:
        return cls(find_search_axes(study, subjects))

    def write(self, folder: Path) -> None:
        found = self.found
        write_table(found.observers, folder / "search.csv")
        write_table(found.cosines, folder / "own_axes.csv")
        write_arrays(folder / "own_axes.npz", found.images.items())
        if found.group is not None:
            write_table(found.group_cosines, folder / "group_axis.csv")
            with replacing(folder / "group_axis.npy") as file:
                np.save(file, found.group)
        if found.images:
            save_figure(search_axes_figure(found), folder / "own_axes")

    def sentences(self) -> list[str]:
        found = self.found
        observers = counted(len(found.observers), "observer")
        sentence = f"The search found the axis of {len(found.images)} of {observers}."
        if not found.images:
            return [sentence]
        cosines, whose = (
            (found.cosines, "That") if found.group is None else (found.group_cosines, "Their mean")
        )
        best = cosines.loc[cosines.cosine.idxmax()]
        return [
            f"{sentence} {whose} axis was nearest to that of {figure_name(best.classifier)}, with "
            f"a cosine of {best.cosine:.2f} ({found.confidence:.0%} CI {best.ci_low:.2f} to "
            f"{best.ci_high:.2f})."
        ]

    def _summaries(self) -> dict[str, pd.DataFrame]:
        found = self.found
        checks = found.observers
        tables = {
            "The search": pd.DataFrame(
                {
                    "subject": checks.subject,
                    "trials": checks.trials.astype(str),
                    "as predicted": _percent(checks.predicted / checks.probes),
                    "attention": _percent(checks.attention),
                    "consistency": _percent(checks.consistency),
                    "image": np.where(checks.subject.isin(list(found.images)), "yes", "no"),
                }
            )
        }
        if found.images:
            each = list(found.cosines.groupby("subject", sort=False))
            if found.group is not None:
                each.append(("The group", found.group_cosines))
            rows = [(name, *with_interval(own, "cosine", "ci", ".2f")) for name, own in each]
            title = f"Cosines of own axes, with {found.confidence:.0%} intervals"
            columns = ["subject", *map(figure_name, found.classifiers)]
            tables[title] = pd.DataFrame(rows, columns=columns)
        return tables

    def methods(self) -> Methods:
        found = self.found
        fewest, most = found.observers.trials.min(), found.observers.trials.max()
        trials = str(most) if fewest == most else f"{fewest} to {most}"
        sentences = (
            f"In the search, {len(found.observers)} observers each judged {trials} pairs, the mean "
            "picture ± d, with d chosen from their earlier answers. Each one's template was "
            "estimated by a Bayesian linear model with a Weibull link, lapses and side bias. It "
            f"was accepted if answers had been predicted above chance (binomial test, p < "
            f"{ALPHA:g}), which held for {len(found.images)}. A group's cosines are the means of "
            "its observers'."
        )
        return {"Procedure": [sentences]}

    def sections(self, folder: Path) -> list[ReportSection]:
        figures = [ReportFigure(folder / "own_axes.png", _CAPTION)] if self.found.images else []
        tables = [ReportTable(table, f"{title}.") for title, table in self._summaries().items()]
        return [ReportSection("own", "Own axes", [*figures, *tables])]

    @classmethod
    def export(cls, study: StudyFolder, subjects: Mapping[str, Subject], folder: Path) -> None:
        """Export the search's tables and each subject's decision image.

        The images that the search mixed to make its pairs are left out, as the faces could be
        worked out from them.
        """
        found, folder = find_search_axes(study, list(subjects.values())), folder / "own_axes"
        labels = {subject.id: label for label, subject in subjects.items()}
        for name, table in ("cosines", found.cosines), ("observers", found.observers):
            write_tsv(table.assign(subject=table.subject.map(labels)), folder / f"{name}.tsv")
        for label, subject in subjects.items():
            write_tsv(space_table(subject, found.classifiers), folder / f"{label}_space.tsv")
        write_json(folder / "space.json", {c: {"Description": d} for c, d in SPACE_COLUMNS.items()})
        for name, image in found.images.items():
            with replacing(folder / f"{labels[name]}_axis.npy") as file:
                np.save(file, image)


FINDINGS = SearchFindings


def _percent(shares: pd.Series) -> pd.Series:
    return shares.map(lambda share: "" if np.isnan(share) else f"{share:.0%}")
