"""The paper's 2AFC task, with its axes, adaptive placement and check for guessing."""

from experiment.tasks.discrimination.task import Discrimination

TASK = Discrimination
