"""Staged training images: random venues, cameras and figures, with labels."""
