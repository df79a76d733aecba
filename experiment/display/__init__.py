"""The screen and the person in front of it. PsychoPy is imported nowhere else."""
