"""A study's stimulus_set folder, to which faces and axes are only ever added."""
