"""Plumbing for every layer: tables, files, errors, notices and figure style."""
