"""The files in a study's stimulus_set folder."""
