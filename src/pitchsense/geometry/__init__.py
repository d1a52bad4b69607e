"""Poses, transforms, the field model, camera models and the projection from pixels to field positions."""
