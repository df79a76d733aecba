"""Sources of labelled faces, aligned, masked and equalised."""
