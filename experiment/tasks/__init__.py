"""The tasks. Each is a module or package here, whose class `TASK` extends `base.Task`."""

from importlib import import_module
from typing import TYPE_CHECKING

from lab_common.errors import InputError, suggest

if TYPE_CHECKING:
    from experiment.tasks.base import Task

TASKS = (
    "discrimination",
    "classification",
    "search",
)
DEFAULT_TASK = TASKS[0]
"""The task of a command that names none."""


def task_named(name: str) -> type[Task]:
    """The class of the named task. It is imported only here, so that `--help` starts quickly."""
    if name not in TASKS:
        raise InputError(f"There is no task '{name}'. {suggest(name, TASKS)}")
    return import_module(f"{__name__}.{name}").TASK
