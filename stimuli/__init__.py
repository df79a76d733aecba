"""Faces -> PCA -> classifiers -> decision images -> stimulus set."""
