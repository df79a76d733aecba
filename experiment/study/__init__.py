"""A study's folder, its settings and its conditions."""
