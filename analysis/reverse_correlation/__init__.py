"""Classification images from choices between noisy faces, such as those of the R package rcicr."""
