"""Simulated observers, and their sessions."""
