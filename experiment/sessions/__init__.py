"""What a session shows, in which order, and when it may run."""
