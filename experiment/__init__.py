"""StudyFolder settings, trial schedule, display, responses and trial log."""
