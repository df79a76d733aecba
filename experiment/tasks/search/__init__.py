"""Finding an observer's own axis from their answers. docs/methods/search.md has the model."""

from experiment.tasks.search.task import Search

TASK = Search
