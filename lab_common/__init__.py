"""Code that every other package shares: tables, files, errors, notices and figure style."""
