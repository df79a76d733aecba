"""PCA, the classifiers and their decision images. Nothing here prints, plots or touches files."""
