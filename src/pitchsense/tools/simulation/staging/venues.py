"""Random fields, carpets, walls and light. The sampling ranges were chosen by hand."""

import cmath
import math
import string

import cv2
import numpy as np

from pitchsense.common.array_types import AnyArray, Float32Array, Float64Array
from pitchsense.geometry.field_model import Field, Markings
from pitchsense.tools.simulation.figures.colors import choose_item, convert_hsv_to_bgr, sample_color, sample_grey
from pitchsense.tools.simulation.rendering.capsules import CAPSULE_SIZE
from pitchsense.tools.simulation.rendering.venue import (
    GRAIN_CELL_COUNT,
    WALL_CELL_M,
    Venue,
    compute_cell_positions,
    find_nearest_lines,
    sample_value_noise,
)
from pitchsense.tools.simulation.staging.furniture import sample_furniture

_WALL_HEIGHT_M = 9.0


def sample_field(rng: np.random.Generator) -> Field:
    length_m = rng.uniform(5.5, 9.5) if rng.random() < 0.85 else rng.uniform(9.5, 14)
    width_m, has_goal_area = length_m * rng.uniform(0.62, 0.72), rng.random() < 0.6
    inner_area = inner_length_m, inner_width_m = rng.uniform(0.5, 0.9), rng.uniform(2.0, min(0.5 * width_m + 0.6, 3.6))
    outer_area = inner_length_m + min(0.13 * length_m, 1.8), min(inner_width_m + 1.8, width_m - 0.6)
    markings = Markings(
        length=length_m,
        width=width_m,
        line_width=rng.uniform(0.04, 0.07),
        circle_diameter=rng.uniform(1.1, 1.6) * max(length_m / 9, 1),
        penalty_area=outer_area if has_goal_area else inner_area,
        goal_area=inner_area if has_goal_area else None,
        penalty_mark=inner_length_m + (0.075 * length_m if has_goal_area else rng.uniform(0.6, 1.1)),
        goal_width=inner_width_m - rng.uniform(0.4, 0.9),
    )
    return Field(field=markings)


def sample_venue(field: Field, rng: np.random.Generator) -> Venue:
    half_length_m, half_width_m = field.half_size_m
    carpet = half_length_m + rng.uniform(0.6, 1.2), half_width_m + rng.uniform(0.3, 1.1)
    margin_m = choose_item({0.0: 1, rng.uniform(0.4, 1.5): 1.5, rng.uniform(2, 6): 2.5}, rng)
    hall = carpet_x_m, carpet_y_m = carpet[0] + margin_m, carpet[1] + margin_m
    turf_bgr = np.array(convert_hsv_to_bgr(rng.uniform(0.19, 0.42), rng.uniform(0.35, 0.8), rng.uniform(50, 150)))
    return Venue(
        ground=_sample_ground(field, carpet, rng),
        illumination=_sample_illumination(carpet, rng),
        grain=_sample_grain(rng),
        turf_bgr=turf_bgr,
        floor_bgr=np.array(sample_grey(30, 200, rng) if rng.random() < 0.6 else sample_color(rng)),
        walls=_sample_walls(4 * (carpet_x_m + carpet_y_m), rng),
        carpet_half_size_m=carpet,
        hall_half_size_m=hall,
        capsules=np.empty((0, CAPSULE_SIZE)),
        solids=sample_furniture(field, carpet, margin_m, rng),
        light=sample_light(turf_bgr, rng),
    )


def sample_light(turf_bgr: Float64Array, rng: np.random.Generator) -> Float64Array:
    elevation_rad, ambient = rng.uniform(0.6, 1.45), rng.uniform(0.45, 0.9)
    horizontal = cmath.rect(math.cos(elevation_rad), rng.uniform(0, math.tau))
    bounce_bgr = turf_bgr / 255 * rng.uniform(0.1, 0.35)
    diffuse = rng.uniform(1.1, 1.45) - ambient
    return np.array((horizontal.real, horizontal.imag, math.sin(elevation_rad), ambient, diffuse, *bounce_bgr))


def _sample_ground(field: Field, carpet: tuple[float, float], rng: np.random.Generator) -> Float32Array:
    positions = compute_cell_positions(carpet)
    albedo = 1 + sum(
        sample_value_noise(carpet, scale_m, rng.uniform(0.005, max_sd), rng)
        for scale_m, max_sd in ((0.03, 0.07), (0.12, 0.05), (0.6, 0.06))
    )
    if rng.random() < 0.5:  # Strips of carpet whose pile leans in alternate directions, and their seams.
        strips = (positions.real if rng.random() < 0.5 else positions.imag) / rng.uniform(1, 4) + rng.random()
        albedo *= 1 + rng.uniform(0, 0.14) * (np.floor(strips) % 2) - rng.uniform(0, 0.3) * (strips % 1 < 0.008)
    opacity = np.full(positions.shape, rng.uniform(0.85, 1.1))
    if rng.random() < 0.6:  # Worn paint instead of tape.
        wear = sample_value_noise(carpet, 0.7, 0.2, rng) + sample_value_noise(carpet, 0.04, rng.uniform(0.05, 0.3), rng)
        opacity = rng.uniform(0.2, 0.8) * (1 + wear).clip(0.2, 1.3)
    lines = find_nearest_lines(field, positions, rng.uniform(0.02, 0.12))
    return np.dstack((albedo, opacity.clip(0, 1), *lines)).astype(np.float32)


def _sample_illumination(carpet: tuple[float, float], rng: np.random.Generator) -> Float32Array:
    illumination = 1 + sample_value_noise(carpet, rng.uniform(1.5, 4), rng.uniform(0.03, 0.2), rng).clip(-0.45, 0.4)
    if rng.random() < 0.2:  # Sunlight through windows, or the shadows of a structure.
        patches = np.zeros_like(illumination)
        for _ in range(rng.integers(2, 9)):
            center = (rng.random(2) * patches.shape[::-1]).tolist()
            corners = cv2.boxPoints((center, rng.uniform((10, 60), (70, 250)).tolist(), rng.normal(30, 4)))
            cv2.fillConvexPoly(patches, corners.astype(np.int32), (1,))
        illumination *= 1 + rng.uniform(-0.5, 1.1) * cv2.GaussianBlur(patches, (0, 0), rng.uniform(0.7, 4))
    return np.asarray(illumination, np.float32)


def _sample_grain(rng: np.random.Generator) -> Float32Array:
    noise = rng.standard_normal((GRAIN_CELL_COUNT, GRAIN_CELL_COUNT), np.float32)
    grain = cv2.GaussianBlur(noise, (0, 0), rng.uniform(0.3, 1.2))
    return np.asarray(grain * rng.uniform(0.03, 0.3) / grain.std(), np.float32)


def _sample_walls(length_m: float, rng: np.random.Generator) -> AnyArray:
    """Return painted sections with doors, windows, posters and clutter, below a ceiling with lamps and trusses."""
    row_count, column_count = round(_WALL_HEIGHT_M / WALL_CELL_M), round(length_m / WALL_CELL_M)
    texture = np.full((row_count, column_count, 3), sample_grey(60, 240, rng), np.uint8)
    ceiling_row = int(rng.integers(80, 180))
    for _ in range(rng.integers(3, 40)):
        u, v, width, height = rng.integers((0, -60, 20, 30), (column_count, 50, 200, 140)).tolist()
        bgr = sample_color(rng) if rng.random() < 0.3 else sample_grey(50, 250, rng)
        cv2.rectangle(texture, (u, v, width, height), bgr, cv2.FILLED)
    texture[: rng.integers(0, 6)] = sample_grey(15, 150, rng)
    texture[ceiling_row:] = sample_grey(20, 190, rng)
    for _ in range(round(rng.uniform(0.2, 1) ** 2 * 50)):  # Clusters, so that some of the wall stays bare.
        center = rng.uniform((0, 0), (column_count, 70))
        for _ in range(rng.integers(10, 70)):
            u, v = rng.normal(center, (35, 18)).astype(int).tolist()
            width, height = (1 + rng.exponential((5, 7))).astype(int).tolist()
            match rng.integers(5):
                case 0:
                    cv2.ellipse(texture, (u, v), (width // 2, height), 0, 0, 360, sample_color(rng), cv2.FILLED)
                case 1:
                    cv2.line(texture, (u, v), (u + int(rng.normal(0, 9)), v + 3 * height), sample_color(rng))
                case _:
                    cv2.rectangle(texture, (u, v, width, height), sample_color(rng), cv2.FILLED)
    for _ in range(rng.integers(0, 12)):  # Radiators, blinds and shelves.
        u, v, width, height, period = rng.integers((0, 3, 15, 12, 2), (column_count, 40, 70, 40, 6)).tolist()
        region = texture[v : v + height, u : u + width]
        region[:] = sample_grey(120, 250, rng)
        (region[:, ::period] if rng.random() < 0.5 else region[::period])[:] = sample_grey(20, 160, rng)
    for _ in range(rng.integers(0, 25)):
        text = "".join(rng.choice(list(string.ascii_letters), rng.integers(3, 10)))
        origin = rng.integers((0, 5), (column_count, 90)).tolist()
        cv2.putText(texture, text, origin, cv2.FONT_HERSHEY_SIMPLEX, rng.uniform(0.3, 0.9), sample_color(rng), 2)
    for _ in range(150):
        u, v, du, dv = rng.integers((0, ceiling_row, -80, -10), (column_count, row_count, 80, 40)).tolist()
        cv2.line(texture, (u, v), (u + du, v + dv), sample_grey(20, 200, rng))
        cv2.ellipse(texture, (u + dv, v), (abs(du) // 12, 2), 0, 0, 360, (255, 255, 255), cv2.FILLED)
    shading = cv2.resize(rng.uniform(0.65, 1.1, (8, 40, 1)).repeat(3, 2).astype(np.float32), (column_count, row_count))
    return cv2.multiply(cv2.GaussianBlur(texture, (0, 0), 0.5), shading, dtype=cv2.CV_8U)
