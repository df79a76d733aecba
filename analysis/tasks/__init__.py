"""The analysis of each task."""
