"""Decision images from faces, the 2AFC experiment on them, and its analysis."""
