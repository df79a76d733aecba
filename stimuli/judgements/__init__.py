"""People's answers and ratings, from tables that were collected elsewhere."""
