"""Data augmentation that is independent of the detector being trained."""
