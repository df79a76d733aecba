"""What leaves the lab: the trials as a BIDS data set, and the stimuli as pictures."""
