"""What leaves the lab: the stimuli as pictures, and the trials in a standard layout (BIDS)."""
