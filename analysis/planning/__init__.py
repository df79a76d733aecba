"""Designing a study: levels from pilot data, and power."""
