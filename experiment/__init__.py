"""A study, its tasks and sessions, the records that they leave, and the screen."""
