"""The commands. Each parses its options, calls one method and prints the result."""
