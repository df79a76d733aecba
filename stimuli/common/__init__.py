"""Plumbing for all three packages. It lives here because imports point towards `stimuli`."""
