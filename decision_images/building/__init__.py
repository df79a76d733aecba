"""Building a study's stimuli from its settings and its subjects' answers."""
