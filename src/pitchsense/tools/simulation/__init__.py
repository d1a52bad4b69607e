"""A simulated match, its sensors and its ground truth."""
