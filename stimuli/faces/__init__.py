"""Loading labelled faces, lining them up, and giving them one mean luminance and contrast."""
