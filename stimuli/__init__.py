"""From faces to stimuli: prepare the faces, train classifiers, and store their decision images."""
