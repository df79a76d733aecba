"""What classifiers are called. Kept apart from the learners, which are slow to import."""

import re
from pathlib import Path

PAPER_CLASSIFIERS = ("svm", "rvm", "prot", "fld")
REFERENCE = "svm"
_FIGURE_NAMES = {
    name.casefold(): name
    for name in (
        *("SVM", "RVM", "Prot", "FLD", "Ridge", "Logistic", "LSQ", "Poly", "RBF", "MLP"),
        *("HyperBF", "Search"),
    )
}


def figure_name(classifier: str) -> str:
    """The classifier's name as figures spell it, such as "SVM". A user's own name is unchanged."""
    return _FIGURE_NAMES.get(classifier, classifier)


def network_name(source: str) -> str:
    """What a network's axis is called: "dinov2-small" for facebook/dinov2-small."""
    path = Path(source)
    return re.sub(r"[^a-z0-9_-]+", "-", (path.resolve() if path.is_dir() else path).name.casefold())
