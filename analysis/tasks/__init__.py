"""The analysis of each task.

Each is a module here that is named after its task, and sets `FINDINGS` to a subclass of `Findings`.
"""

from importlib import import_module
from importlib.util import find_spec

from analysis.tasks.base import Findings
from experiment.tasks import TASKS


def analyses() -> dict[str, type[Findings]]:
    """Each task's `Findings` class, by the task's name. Tasks with no analysis are left out."""
    modules = {task: f"{__name__}.{task}" for task in TASKS}
    return {task: import_module(name).FINDINGS for task, name in modules.items() if find_spec(name)}
