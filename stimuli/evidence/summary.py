"""What building a stimulus set found, for a terminal or a notebook."""

from dataclasses import dataclass
from html import escape

import pandas as pd

from lab_common.notices import SIMULATED
from stimuli.names import figure_name
from stimuli.store.provenance import Provenance


@dataclass(frozen=True, repr=False)
class StimulusSummary:
    provenance: Provenance
    accuracies: pd.DataFrame
    """As in classifiers.csv."""
    prediction: pd.DataFrame
    """As in prediction.csv."""
    levels: pd.DataFrame
    """The levels of conditions.csv, beside the real faces' distances from each hyperplane."""

    def tables(self) -> list[tuple[str, pd.DataFrame]]:
        """Each table's title, and its cells as text."""
        made = self.provenance
        accuracies = self.accuracies.set_index("classifier").filter(like="accuracy").reset_index()
        tables = [
            (f"{made.faces} faces ({made.source}); cv is {made.cross_validation}", accuracies)
        ]
        for dataset, scores in self.prediction.groupby("dataset", sort=False):
            origin = made.datasets[dataset]
            title = f"Predicting {origin.description} for held-out faces"
            if origin.split:
                title += f". For the classifiers, {origin.split}"
            if origin.simulated:
                title += f". {SIMULATED}"
            shown = scores.filter(regex="^(classifier|r|r2.*|ceiling|p_permutation|rho.*)$")
            tables.append((title, shown.dropna(axis="columns", how="all")))
        if len(self.levels):
            title = "The levels λ, beside the real faces' distances from each hyperplane"
            nearer = self.levels.faces_nearer.map("{:.0%}".format)
            levels = self.levels.drop(columns="faces_nearer")
            tables.append((title, levels.assign(faces_nearer_than_highest=nearer)))
        return [(title, _as_text(table)) for title, table in tables]

    def __repr__(self) -> str:
        return "\n\n".join(f"{title}\n{t.to_string(index=False)}" for title, t in self.tables())

    def _repr_html_(self) -> str:
        return "".join(
            f"<p>{escape(title)}</p>{t.to_html(index=False)}" for title, t in self.tables()
        )


def _as_text(table: pd.DataFrame) -> pd.DataFrame:
    text = table.map(lambda cell: f"{cell:.3f}" if isinstance(cell, float) else cell)
    text = text.where(table.notna(), "")
    return text.assign(classifier=table.classifier.map(figure_name))
