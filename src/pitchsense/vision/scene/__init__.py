"""One network for the robots, people, landmarks and field boundary in an image."""
