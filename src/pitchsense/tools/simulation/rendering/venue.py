"""What is static in a scene: the textures of the ground and the walls, the goals, the furniture and the light.

Dimensions and colours were chosen by hand.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from pitchsense.common.array_types import AnyArray, Float32Array, Float64Array
from pitchsense.geometry.field_model import Field
from pitchsense.tools.simulation.rendering.solids import NO_SOLIDS

GROUND_CELL_M, WALL_CELL_M, GRAIN_CELL_M = 0.02, 0.03, 0.005
GRAIN_CELL_COUNT = 256  # Per side of the tile. A power of two.
# Channels of a ground cell. The nearest field line is stored as normal . position = offset, with its half width.
ALBEDO, LINE_OPACITY, LINE_NORMAL_X, LINE_NORMAL_Y, LINE_OFFSET, LINE_HALF_WIDTH = range(6)

_BORDER_M = 0.8  # Between the outer lines and the walls.
_WALL_HEIGHT_M, _WALL_DISTRACTOR_COUNT = 3.0, 900
_GOAL_HEIGHT_M, _GOAL_BAR_RADIUS_M = 1.3, 0.05
_MARK_HALF_LENGTH_M = 0.03  # Of each bar of the cross at a penalty mark or the centre.
_TURF_BGR, _WHITE_BGR = (52.0, 122.0, 48.0), (232, 232, 232)
_LIGHT = 0.36, 0.0, 0.93, 0.8, 0.35, 0.03, 0.07, 0.03


@dataclass(frozen=True, eq=False)
class Venue:
    ground: Float32Array  # The carpet, as (y cells, x cells, channels).
    illumination: Float32Array  # Of each ground cell.
    grain: Float32Array  # A tile of relative changes of albedo, finer than the ground's cells. It may be empty.
    turf_bgr: Float64Array
    floor_bgr: Float64Array  # Between the carpet and the walls.
    walls: AnyArray  # One BGR texture that wraps around all four walls. Its first row is at the ground.
    carpet_half_size_m: tuple[float, float]
    hall_half_size_m: tuple[float, float]
    capsules: Float64Array
    solids: Float64Array
    light: Float64Array  # On solids, with the elements that solid_raycast names.


def build_venue(field: Field, rng: np.random.Generator) -> Venue:
    """Return the venue of a match: a clean carpet that extends to the walls."""
    half_length_m, half_width_m = (half_size_m + _BORDER_M for half_size_m in field.half_size_m)
    half_size_m = half_length_m, half_width_m
    positions = compute_cell_positions(half_size_m)
    albedo = 1 + sample_value_noise(half_size_m, 0.03, 0.03, rng) + sample_value_noise(half_size_m, 0.4, 0.02, rng)
    illumination = 0.92 + sample_value_noise(half_size_m, 3.0, 0.1, rng).clip(-0.25, 0.2)
    lines = find_nearest_lines(field, positions, _MARK_HALF_LENGTH_M)
    turf_bgr = np.array(_TURF_BGR) * rng.uniform(0.85, 1.15, 3)
    return Venue(
        ground=np.dstack((albedo, np.ones_like(albedo), *lines)).astype(np.float32),
        illumination=illumination,
        grain=np.empty((0, 0), np.float32),
        turf_bgr=turf_bgr,
        floor_bgr=turf_bgr,
        walls=_build_wall_texture(4 * (half_length_m + half_width_m), rng),
        carpet_half_size_m=half_size_m,
        hall_half_size_m=half_size_m,
        capsules=_build_goal_capsules(field),
        solids=NO_SOLIDS,
        light=np.array(_LIGHT),
    )


def _compute_cell_axes(half_size_m: tuple[float, float]) -> list[AnyArray]:
    return [np.arange(-limit_m, limit_m, GROUND_CELL_M) + GROUND_CELL_M / 2 for limit_m in half_size_m]


def compute_cell_positions(half_size_m: tuple[float, float]) -> AnyArray:
    """Return the centre, x + iy, of each ground cell of a carpet."""
    x, y = _compute_cell_axes(half_size_m)
    return x + 1j * y[:, None]


def sample_value_noise(
    half_size_m: tuple[float, float], scale_m: float, sd: float, rng: np.random.Generator
) -> Float32Array:
    """Return smooth noise with a value for each ground cell of a carpet."""
    grid = rng.normal(0, sd, [round(2 * limit_m / scale_m) + 1 for limit_m in half_size_m[::-1]])
    cell_counts = [len(axis) for axis in _compute_cell_axes(half_size_m)]
    return cv2.resize(grid, cell_counts, interpolation=cv2.INTER_CUBIC).astype(np.float32)


def find_nearest_lines(field: Field, positions: AnyArray, mark_half_length_m: float) -> tuple[Float64Array, ...]:
    """Return the channels from LINE_NORMAL_X on. With an equation per cell, edges are drawn finer than the cells."""
    nearest = field.circle_radius_m * positions / np.abs(positions)
    distances_m = np.abs(nearest - positions)
    marks = [
        (x, y, *direction, mark_half_length_m)
        for x, y in (*field.penalty_marks, (0, 0))
        for direction in ((1, 0), (0, 1))
    ]
    for x, y, direction_x, direction_y, half_length_m in (*field.segments.tolist(), *marks):
        center, tangent = complex(x, y), complex(direction_x, direction_y)
        offsets = (positions - center) * tangent.conjugate()
        along_m = offsets.real.clip(-half_length_m, half_length_m)
        segment_distances_m = np.sqrt((offsets.real - along_m) ** 2 + offsets.imag**2)
        is_nearer = segment_distances_m < distances_m
        nearest[is_nearer], distances_m[is_nearer] = (
            center + tangent * along_m[is_nearer],
            segment_distances_m[is_nearer],
        )
    normal = np.exp(1j * np.angle(positions - nearest + 1e-9 * (1 + 1j)))  # Defined on the line too.
    half_widths_m = np.full(positions.shape, field.field.line_width / 2)
    return normal.real, normal.imag, (nearest * normal.conj()).real, half_widths_m


def _build_wall_texture(length_m: float, rng: np.random.Generator) -> AnyArray:
    """Return a grey wall with light boards at its base, and random ellipses and rectangles to distract detectors."""
    row_count, column_count = round(_WALL_HEIGHT_M / WALL_CELL_M), round(length_m / WALL_CELL_M)
    texture = np.full((row_count, column_count, 3), 120, np.uint8)
    texture[: row_count // 5] = 205
    for _ in range(_WALL_DISTRACTOR_COUNT):
        color_bgr = np.clip(rng.uniform(20, 240) + rng.normal(0, 25, 3) * (1, 0.3, 1), 0, 255).tolist()
        u, v, half_width, height = rng.integers((0, 6, 1, 1), (column_count, row_count, 9, 14)).tolist()
        if rng.random() < 0.4:
            cv2.ellipse(texture, (u, v + height), (half_width, height), 0, 0, 360, color_bgr, cv2.FILLED)
        else:
            cv2.rectangle(texture, (u, v, 2 * half_width, height), color_bgr, cv2.FILLED)
    return texture


def _build_goal_capsules(field: Field) -> Float64Array:
    (half_length_m, _), post_y = field.half_size_m, field.field.goal_width / 2
    goal_xs = -half_length_m, half_length_m
    bars = [((x, y, 0.0), (x, y, _GOAL_HEIGHT_M)) for x in goal_xs for y in (-post_y, post_y)]
    bars += [((x, -post_y, _GOAL_HEIGHT_M), (x, post_y, _GOAL_HEIGHT_M)) for x in goal_xs]
    return np.array([(*start, *end, _GOAL_BAR_RADIUS_M, *_WHITE_BGR) for start, end in bars], dtype=float)
