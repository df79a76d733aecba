"""What a section of the report is made of. The template draws each part by its `kind`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pandas as pd

Paragraph = Literal["Observers", "Stimuli", "Procedure", "Apparatus", "Analysis"]
Methods = dict[Paragraph, list[str]]
"""Sentences, by the paragraph that they go in."""


@dataclass(frozen=True)
class ReportFigure:
    png: Path | bytes
    caption: str
    kind: str = "figure"


@dataclass(frozen=True)
class ReportTable:
    frame: pd.DataFrame | None
    """Nothing is shown if there are no rows."""
    caption: str
    kind: str = "table"


@dataclass(frozen=True)
class ReportList:
    items: Sequence[str]
    kind: str = "list"


@dataclass(frozen=True)
class ReportSection:
    anchor: str
    title: str
    parts: Sequence[ReportFigure | ReportTable | ReportList]
