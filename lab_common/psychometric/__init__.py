"""The psychometric function, which placement, simulation and fitting all share."""
