"""Turns any table of trials or counts into the counts that `fit_groups` takes."""
