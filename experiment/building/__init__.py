"""A study's stimulus set: building it from its settings and subjects, and exporting it."""
