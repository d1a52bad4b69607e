"""Where to point the camera next, and where to search for a lost ball."""
