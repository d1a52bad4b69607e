"""Training of the scene network."""
