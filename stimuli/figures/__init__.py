"""The figures of a stimulus set."""
