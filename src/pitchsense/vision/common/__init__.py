"""Image pyramids, patches, networks, model files and non-maximum suppression for all detectors."""
