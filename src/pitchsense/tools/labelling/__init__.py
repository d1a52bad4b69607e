"""A browser tool for labelling bounding boxes in a team's own images."""
