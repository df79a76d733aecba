"""Which condition each one's threshold is divided by."""

from collections.abc import Iterable

from experiment.study.conditions import Condition, in_paper_order
from lab_common.errors import InputError, suggest
from lab_common.notices import warn


def references(
    conditions: Iterable[Condition], classifier: str
) -> dict[Condition, Condition | None]:
    """In the paper's order, each condition's like among those of the reference `classifier`.

    That has the same orientation, region and plateau, and the same dataset if there is a choice.
    A participant's own axis is set against one that everybody saw.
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
        return alike[0] if alike else None  # personal axes come last in the paper's order

    return {condition: reference(condition) for condition in ordered}


def missing_reference(conditions: Iterable[Condition], classifier: str) -> str | None:
    """Why the analysis would refuse these conditions. It warns of any that get no elevation."""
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
