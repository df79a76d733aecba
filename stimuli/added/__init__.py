"""Axes that users add: given as images, learnt by their estimators, or found in their models."""
