"""What classifiers are called. Kept apart from the learners, which are slow to import."""

PAPER_CLASSIFIERS = ("svm", "rvm", "prot", "fld")
REFERENCE = "svm"


def figure_name(classifier: str) -> str:
    words = {"prot", "poly", "ridge", "logistic", "search"}
    if classifier in words:
        return classifier.capitalize()
    return "HyperBF" if classifier == "hyperbf" else classifier.upper()
