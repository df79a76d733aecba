"""How well each of the study's axes predicts the choices, with nothing fitted."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from analysis.reverse_correlation.held_out import placements
from lab_common.arrays import Floats, Ints

_RESAMPLES = 2000


def axis_scores(
    trials: pd.DataFrame, products: Floats, names: Sequence[str], reference: str, confidence: float
) -> pd.DataFrame:
    """Each axis's area under the ROC curve (AUC) for predicting choices, averaged over people.

    `products` is (stimuli, axes): how far each stimulus's noise points along each axis.

    The intervals come from resampling both people and stimuli (Owen, 2007). A person's AUC is not
    computed afresh for each resample. It is adjusted by how much each repeated or omitted trial
    moves it (DeLong et al., 1988).
    """
    rng = np.random.default_rng(0)
    people = [own for _, own in trials.groupby("person") if own.response.nunique() == 2]
    if not people:
        return pd.DataFrame(columns=["classifier", "auc", "ci_low", "ci_high"])
    shown = np.unique(trials.stimulus)
    extra_times = _times_drawn(len(shown), rng) - 1.0
    times_of_people = _times_drawn(len(people), rng)
    aucs, resampled = [], np.zeros((_RESAMPLES, len(names)))
    for own, times in zip(people, times_of_people.T, strict=True):
        chose = (own.response > 0).to_numpy()
        shares = placements(products[own.stimulus - 1], chose)
        aucs.append(shares[chose].mean(axis=0))
        influence = (shares - aucs[-1]) / np.where(chose, chose.sum(), np.sum(~chose))[:, None]
        shift = extra_times[:, np.searchsorted(shown, own.stimulus)] @ influence
        resampled += times[:, None] * (aucs[-1] + shift)
    mean, resampled = np.mean(aucs, axis=0), resampled / len(people)

    table = pd.DataFrame({"classifier": names, "auc": mean})
    ends = [0.5 - confidence / 2, 0.5 + confidence / 2]
    table[["ci_low", "ci_high"]] = np.quantile(resampled, ends, axis=0).T
    base = names.index(reference) if reference in names else 0
    table = table.assign(reference=names[base], difference=mean - mean[base])
    differences = resampled - resampled[:, [base]]
    table[["difference_ci_low", "difference_ci_high"]] = np.quantile(differences, ends, axis=0).T
    return table


def _times_drawn(count: int, rng: np.random.Generator) -> Ints:
    """(resamples, count) how often each of `count` things is in each resample."""
    return rng.multinomial(count, np.full(count, 1 / count), _RESAMPLES)
