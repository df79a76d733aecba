"""The paper's 2AFC task: which axes it shows, at which levels, and whether someone is guessing."""

from experiment.tasks.discrimination.task import Discrimination

TASK = Discrimination
