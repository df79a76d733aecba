"""Each condition's reference: the condition by whose threshold its own is divided."""

from collections.abc import Iterable

from experiment.study.conditions import Condition, in_paper_order
from lab_common.errors import InputError, suggest
from lab_common.notices import warn


def references(
    conditions: Iterable[Condition], classifier: str
) -> dict[Condition, Condition | None]:
    """Find each condition's reference: the condition by whose threshold its own is divided.

    The reference shows the axis of `classifier`. It has the same orientation, region and time at
    full contrast, and the same dataset if there is a choice. A participant's own axis is compared
    with one that everybody saw. A condition with no reference maps to None. Conditions come in the
    paper's order.
    """
    ordered = in_paper_order(conditions)
    classifiers = list(dict.fromkeys(condition.classifier for condition in ordered))
    if len(classifiers) == 1:
        classifier = classifiers[0]
    if classifier not in classifiers:
        raise InputError(
            f"No condition shows '{classifier}', which thresholds are divided by. Add it to "
            "conditions.csv, or set `reference` under [analysis] in study.toml. "
            + suggest(classifier, classifiers)
        )

    def reference(condition: Condition) -> Condition | None:
        like = condition._replace(classifier=classifier)
        alike = [other for other in ordered if other == like._replace(dataset=other.dataset)]
        if like in alike and not like.is_personal:
            return like
        # Take the first match. Axes that everybody saw are sorted before participants' own.
        return alike[0] if alike else None

    return {condition: reference(condition) for condition in ordered}


def missing_reference(conditions: Iterable[Condition], classifier: str) -> str | None:
    """The error that the analysis would raise if no condition shows `classifier`, or else None.

    It also warns of conditions that have no reference, and so can have no threshold elevation.
    """
    try:
        found = references(conditions, classifier)
    except InputError as error:
        return str(error)
    if alone := [condition.title for condition, reference in found.items() if not reference]:
        warn(
            f"No threshold elevation can be given for {'; '.join(alone)}, as conditions.csv has "
            f"no '{classifier}' condition with the same orientation, region and plateau."
        )
    return None
