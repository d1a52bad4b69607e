"""Junctions and symmetry of a set of painted lines. A *stroke* is a line segment, given by its two end points.

Positions are complex: x + iy, in metres.
"""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from pitchsense.common.array_types import AnyArray, Float64Array

_MIN_CROSSING_SINE = 0.25  # Lines that meet at under about 15 degrees look like one line.
_SAMPLES_PER_STROKE = 9
_JUNCTION_NAMES = {2: "L", 3: "T", 4: "X"}  # By the number of arms.


def convert_to_complex(positions_m: Float64Array) -> AnyArray:
    """Convert (..., 2) coordinates to x + iy."""
    positions: AnyArray = positions_m @ np.array([1, 1j])
    return positions


def compute_stroke_distances(positions: AnyArray, strokes: Float64Array) -> Float64Array:
    """Return the distance (N, M) from each position to each stroke (M, 2, 2)."""
    starts, ends = convert_to_complex(strokes).T
    relative = (positions[:, None] - starts) / (ends - starts)
    distances: Float64Array = np.abs((relative - relative.real.clip(0, 1)) * (ends - starts))
    return distances


def find_junctions(strokes: Float64Array, circle_radius_m: float, tolerance_m: float) -> list[tuple[str, float, float]]:
    """Return the name, x and y of each junction among straight `strokes` and the centre circle.

    A stroke that ends within `tolerance_m` of a junction ends on it, so tape-measured lines still meet.
    """
    lines = convert_to_complex(strokes)
    positions: list[complex] = []
    junctions = []
    for position, indices in _intersect_lines(lines, circle_radius_m):
        is_touching = compute_stroke_distances(np.array([position]), strokes)[0] < tolerance_m
        if not is_touching[indices].all() or any(abs(position - other) < tolerance_m for other in positions):
            continue
        arms: list[complex] = []
        for arm in (lines[is_touching] - position).ravel().tolist():
            if abs(arm) > tolerance_m and all(abs(np.angle(arm / other)) > _MIN_CROSSING_SINE for other in arms):
                arms.append(arm)
        if circle_radius_m and abs(abs(position) - circle_radius_m) < tolerance_m:
            arms += [1j * position, -1j * position]
        if len(arms) > 2 or (len(arms) == 2 and abs(np.sin(np.angle(arms[0] / arms[1]))) > _MIN_CROSSING_SINE):
            positions.append(position)
            x_m, y_m = round(position.real, 6) + 0.0, round(position.imag, 6) + 0.0  # Adding 0.0 converts -0.0 to 0.0.
            junctions.append((_JUNCTION_NAMES[min(len(arms), 4)], x_m, y_m))
    return junctions


def _intersect_lines(lines: AnyArray, circle_radius_m: float) -> Iterator[tuple[complex, list[int]]]:
    """Yield where the unbounded lines through `lines` (N, 2) cross each other or the circle, and their indices."""
    rays = [(start, (end - start) / abs(end - start)) for start, end in lines.tolist()]
    for (index, (start, direction)), (other, (other_start, other_direction)) in combinations(enumerate(rays), 2):
        if abs(sine := (direction / other_direction).imag) > _MIN_CROSSING_SINE:
            yield start + direction * ((other_start - start) / other_direction).imag / sine, [index, other]
    for index, (start, direction) in enumerate(rays):
        offset_m = (start / direction).imag
        if abs(offset_m) < circle_radius_m:
            half_chord_m = (circle_radius_m**2 - offset_m**2) ** 0.5
            yield from ((direction * complex(sign * half_chord_m, offset_m), [index]) for sign in (-1, 1))


def has_half_turn_symmetry(strokes: Float64Array, tolerance_m: float) -> bool:
    """Return whether a rotation by pi takes every stroke to within `tolerance_m` of the strokes."""
    if not len(strokes):
        return True
    starts, ends = convert_to_complex(strokes).T
    samples = np.linspace(starts, ends, _SAMPLES_PER_STROKE).ravel()
    return bool(compute_stroke_distances(-samples, strokes).min(axis=1).max() < tolerance_m)
