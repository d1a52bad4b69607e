"""Antialiased capsules, for balls and goals: the points within a radius of a segment. An array has one in each row."""

import numpy as np

from pitchsense.common.array_types import AnyArray, Float64Array

# Columns: both ends of the segment in the field frame (m), the radius (m), and three of colour.
START_X, START_Y, START_Z, END_X, END_Y, END_Z, CAPSULE_RADIUS, CAPSULE_BGR = range(8)
CAPSULE_SIZE = CAPSULE_BGR + 3
CAPSULE_START, CAPSULE_END = slice(START_X, END_X), slice(END_X, CAPSULE_RADIUS)
CAPSULE_ENDPOINTS = slice(START_X, CAPSULE_RADIUS)


def sample_capsule_axes(capsules: Float64Array, sample_count: int) -> Float64Array:
    """Return evenly spaced points on each capsule's segment, as (capsules, sample_count, 3)."""
    starts, ends = capsules[:, None, CAPSULE_START], capsules[:, None, CAPSULE_END]
    return starts + np.linspace(0, 1, sample_count)[:, None] * (ends - starts)


def find_occluded_rays(
    capsules: Float64Array, origin: Float64Array, rays: Float64Array, max_distances_m: Float64Array, sample_count: int
) -> AnyArray:
    """Return a mask of the unit `rays` (N, 3) from `origin` that hit a capsule within `max_distances_m`.

    Each capsule is approximated by `sample_count` spheres.
    """
    centers = sample_capsule_axes(capsules, sample_count) - origin
    along_ray_m = centers @ rays.T
    squared_distances = (centers**2).sum(axis=2, keepdims=True) - along_ray_m**2
    is_intersected = squared_distances < capsules[:, CAPSULE_RADIUS, None, None] ** 2
    return np.asarray((is_intersected & (along_ray_m > 0) & (along_ray_m < max_distances_m)).any(axis=(0, 1)))
