"""The psychometric function, as used to choose levels, to simulate observers and to fit data."""
