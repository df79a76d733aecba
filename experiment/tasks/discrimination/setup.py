"""The stimuli and conditions of a 2AFC session, as they are saved in its *_session.json file."""

from typing import Any

from experiment.records.subject import Setup
from experiment.study.conditions import SEARCH, Condition, Row, in_schedule_order
from experiment.study.settings import Placement
from stimuli.store.contents import Axis

NAME = "discrimination"
AT_LEVEL = " at level "


class PairSetup(Setup, frozen=True):
    stimuli: dict[str, str]
    """The hash that identifies each condition's axis, by the condition's name."""
    conditions: dict[str, int]
    """How often a block shows each level of each condition, keyed by "NAME at level LEVEL"."""
    question: str
    placement: Placement

    @property
    def rows(self) -> list[Row]:
        rows = []
        for key, repetitions in self.conditions.items():
            name, level = key.split(AT_LEVEL)
            rows.append(Row(Condition.named(name), float(level), repetitions))
        return in_schedule_order(rows)

    @property
    def axes(self) -> dict[Axis, str]:
        named = {Condition.named(name): stored for name, stored in self.stimuli.items()}
        return {
            Axis(c.classifier, c.dataset): f for c, f in named.items() if c.classifier != SEARCH
        }

    def shared(self) -> dict[str, Any]:
        """What must be the same for all pooled subjects. Their levels and own axes may differ."""
        common = {c: f for c, f in self.stimuli.items() if not Condition.named(c).is_personal}
        return self.model_dump(exclude={"conditions", "placement"}) | {"stimuli": common}
