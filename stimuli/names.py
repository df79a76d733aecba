"""What classifiers are called. Kept apart from the learners, which are slow to import."""

PAPER_CLASSIFIERS = ("svm", "rvm", "prot", "fld")
REFERENCE = "svm"


def figure_name(classifier: str) -> str:
    return {"prot": "Prot", "poly": "Poly", "hyperbf": "HyperBF"}.get(
        classifier, classifier.upper()
    )
