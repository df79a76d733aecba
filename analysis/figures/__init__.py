"""Figures of the results. They compute nothing."""
