"""What building a stimulus set found, for a terminal or a notebook."""

from dataclasses import dataclass, field
from html import escape

import pandas as pd

from lab_common.notices import SIMULATED
from lab_common.phrases import series
from stimuli.names import figure_name
from stimuli.store.contents import Axis
from stimuli.store.provenance import AxisOrigin, Provenance

UNSTABLE = 0.5
"""An axis is called unstable if two halves of the faces give images with a cosine below this.

Such images share less than a quarter of their variance.
"""


@dataclass(frozen=True, repr=False)
class StimulusSummary:
    provenance: Provenance
    accuracies: pd.DataFrame
    """Each classifier's accuracies, as in classifiers.csv."""
    prediction: pd.DataFrame
    """How well each learner predicts held-out pictures, as in prediction.csv."""
    levels: pd.DataFrame
    """The levels in conditions.csv, beside how far real faces lie from each class boundary."""
    axes: pd.DataFrame = field(default_factory=pd.DataFrame)
    """The axes' stabilities and cosines, as in axes.csv. Empty if no figures were drawn."""

    def overview(self) -> pd.DataFrame:
        """A table of text with each classifier's main scores on the default dataset."""
        made = self.provenance
        accuracies = self.accuracies.set_index("classifier")
        own = f"{made.dataset}_cv_accuracy"
        table = pd.DataFrame({"held-out accuracy": accuracies.get(own, accuracies.cv_accuracy)})
        unscored = [Axis.of_key(key).classifier for key in made.added]
        table = table.reindex(pd.Index(dict.fromkeys([*table.index, *unscored]), name="classifier"))
        table["held-out R²"] = self._of_default_dataset(self.prediction).r2
        if len(self.axes):
            table["stability"] = self._of_default_dataset(self.axes).stability
        return _as_text(table.reset_index())

    def sentences(self) -> list[str]:
        made = self.provenance
        sentences = [
            f"The classifiers' axes were learnt from {made.faces} pictures ({made.source}) and "
            f"{made.datasets[made.dataset].description}."
        ]
        if made.settings.faces != "synthetic":
            sentences.append("The pictures were made grey, so colour plays no part in the axes.")
        if "own" in made.datasets and made.datasets["subject"].kind == "raters":
            sentences.append(
                "Your participants' answers gave each their `own` axes. The `subject` dataset "
                "stays that of the raters."
            )
        for score in self.prediction.dropna(subset="p_permutation").itertuples():
            origin = made.datasets[score.dataset]
            ceiling = "" if pd.isna(score.ceiling) else f", of a ceiling of {score.ceiling:.2f}"
            sentences.append(
                f"For held-out pictures, ridge regression predicts {origin.description} with R² = "
                f"{score.r2:.2f}{ceiling} (p = {score.p_permutation:.3f})."
                + (f" {SIMULATED}." if origin.simulated else "")
            )
        stability = self._of_default_dataset(self.axes).stability if len(self.axes) else {}
        if unstable := [
            f"{figure_name(n)} ({s:.2f})" for n, s in stability.items() if s < UNSTABLE
        ]:
            sentences.append(
                f"Unstable axes: {series(unstable)}. Two halves of the pictures give images with a "
                f"cosine under {UNSTABLE}, so much of such an image is particular to these "
                "pictures."
            )
        return sentences + self._of_added_axes()

    def _of_added_axes(self) -> list[str]:
        sentences = []
        for key, origin in self.provenance.added.items():
            name, dataset, _ = Axis.of_key(key)
            if origin.kind == "estimator" and dataset != self.provenance.dataset:
                continue
            sentence = f"The axis {name} was {origin.description}."
            if len(self.axes):
                others = self.axes[self.axes.dataset == dataset].set_index("classifier")
                cosines = others[f"cosine_{name}"].drop(name)
                nearest = cosines.abs().idxmax()
                sentence += (
                    f" It is nearest to {figure_name(nearest)} (cosine {cosines[nearest]:.2f})."
                )
            sentences += [sentence, *network_sentences(origin)]
        return sentences

    def _of_default_dataset(self, table: pd.DataFrame) -> pd.DataFrame:
        return table[table.dataset == self.provenance.dataset].set_index("classifier")

    def tables(self) -> list[tuple[str, pd.DataFrame]]:
        """Each table's title, and its cells as text."""
        made = self.provenance
        accuracies = self.accuracies.set_index("classifier").filter(like="accuracy").reset_index()
        tables = [
            (f"{made.faces} pictures ({made.source}); cv is {made.cross_validation}", accuracies)
        ]
        for dataset, scores in self.prediction.groupby("dataset", sort=False):
            origin = made.datasets[dataset]
            title = f"Predicting {origin.description} for held-out pictures"
            if origin.split:
                title += f". For the classifiers, {origin.split}"
            if origin.simulated:
                title += f". {SIMULATED}"
            shown = scores.filter(regex="^(classifier|r|r2.*|ceiling|p_permutation|rho.*)$")
            tables.append((title, shown.dropna(axis="columns", how="all")))
        if len(self.levels):
            title = "The levels λ, beside the real pictures' distances from each hyperplane"
            nearer = self.levels.faces_nearer.map("{:.0%}".format)
            levels = self.levels.drop(columns="faces_nearer")
            tables.append((title, levels.assign(faces_nearer_than_highest=nearer)))
        return [(title, _as_text(table)) for title, table in tables]

    def details(self) -> str:
        tables = (f"{title}\n{table.to_string(index=False)}" for title, table in self.tables())
        return "\n\n".join([repr(self), *tables])

    def __repr__(self) -> str:
        return "\n".join([self.overview().to_string(index=False), *self.sentences()])

    def _repr_html_(self) -> str:
        sentences = (f"<p>{escape(sentence)}</p>" for sentence in self.sentences())
        return self.overview().to_html(index=False) + "".join(sentences)


def network_sentences(origin: AxisOrigin) -> list[str]:
    """Sentences on how well a neural network predicts held-out pictures.

    They say that it beats a weighted sum of the pixels only if the difference is significant.
    """
    if not (scores := origin.networks):
        return []
    inputs = {"prepared": "the prepared pictures", "photograph": "the photographs"}
    each = series(f"{score.r2:.2f} from {inputs[score.input]}" for score in scores)
    best = min(scores, key=lambda score: score.p_gain)
    overall_label = "That is no clear gain"
    if (p := min(best.p_gain * len(scores), 1)) <= 0.05:
        overall_label = f"From {inputs[best.input]}, that is a gain"
    return [
        f"{origin.source} itself, and not its axis, predicts held-out pictures with R² = {each}. "
        f"{overall_label} on the linear image's {best.r2_linear:.2f} (p = {max(p, 0.001):.3f})."
    ]


def _as_text(table: pd.DataFrame) -> pd.DataFrame:
    text = table.map(lambda cell: f"{cell:.3f}" if isinstance(cell, float) else cell)
    text = text.where(table.notna(), "")
    return text.assign(classifier=table.classifier.map(figure_name))
