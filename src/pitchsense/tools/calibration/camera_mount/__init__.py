"""Estimation of a camera mount's correction from field lines by bundle adjustment."""
