"""Two systems from Ullman and Poggio's 2014 lecture on supervised learning."""
