"""Do people find easy the faces that a classifier finds easy? After Graf et al. (2006)."""

from statistics import NormalDist

import numpy as np
import pandas as pd

MEASURES = ("error_rate", "rt", "confidence")
_MIN_FACES = 10


def face_measures(judged: pd.DataFrame) -> pd.DataFrame:
    """Each face's mean error, log response time and confidence, from classification trials.

    Each subject's own mean is taken out first, so that a face does not look hard merely because
    a slow subject got as far as judging it.
    """
    trials = pd.DataFrame(
        {
            "error_rate": 1.0 - judged.correct,
            "rt": np.log(judged.rt.where(judged.rt > 0)),
            "confidence": judged.confidence,
        }
    )
    relative = trials - trials.groupby(judged.subject).transform("mean")
    return relative.groupby(judged.face).mean().round(12)  # so that equal means tie


def rank_correlations(
    measures: pd.DataFrame, distances: pd.DataFrame, confidence: float
) -> pd.DataFrame:
    """Spearman's ρ over faces, of the absolute distance from each hyperplane with each measure."""
    z = NormalDist().inv_cdf((1 + confidence) / 2)
    rows = []
    for (dataset, name), own in distances.groupby(["dataset", "classifier"], sort=False):
        both = measures.join(own.set_index("face").distance.abs(), how="inner")
        rhos = both.corr("spearman", min_periods=_MIN_FACES).distance
        for measure in MEASURES:
            rho, faces = rhos[measure], len(both[[measure, "distance"]].dropna())
            low, high = _interval(rho, faces, z) if abs(rho) < 1 else (np.nan, np.nan)
            rows.append((dataset, name, measure, rho, low, high, faces))
    return pd.DataFrame(
        rows, columns=["dataset", "classifier", "measure", "rho", "ci_low", "ci_high", "faces"]
    )


def _interval(rho: float, faces: int, z: float) -> tuple[float, float]:
    """Fisher's transform, with Bonett and Wright's standard error for ranks."""
    reach = z * np.sqrt((1 + rho**2 / 2) / (faces - 3))
    return np.tanh(np.arctanh(rho) - reach), np.tanh(np.arctanh(rho) + reach)
