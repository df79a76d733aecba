"""The files in a subject's folder: trial logs and session records."""
