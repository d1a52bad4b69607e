"""Random goals, and the barriers, furniture and spectators beyond the carpet. The ranges were chosen by hand."""

import cmath
import math
from itertools import pairwise, product

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.geometry.field_model import Field
from pitchsense.tools.simulation.figures.colors import choose_item, sample_color, sample_grey
from pitchsense.tools.simulation.figures.people import sample_person_build
from pitchsense.tools.simulation.figures.poses import Posture, sample_joint_angles
from pitchsense.tools.simulation.figures.skeleton import pose_figure
from pitchsense.tools.simulation.rendering.solids import (
    BOX,
    CYLINDER,
    FOLDS,
    NET,
    PANELS,
    PILLOW,
    PLAIN,
    PRINT,
    ROUNDED_BOX,
    Material,
    SolidRow,
    make_axes,
    make_rod,
    make_solid,
    stack_solids,
)

_SPECTATOR_POSTURES: dict[Posture, float] = {"standing": 6, "walking": 1, "crouching": 1, "bending": 0.5}
_MIN_SPECTATOR_GAP_M = 0.35  # From the carpet's edge, so that no foot is on it.


def sample_furniture(
    field: Field, carpet_half_size_m: tuple[float, float], margin_m: float, rng: np.random.Generator
) -> Float64Array:
    """Return the solids of a venue with `margin_m` of floor around the carpet. The nets are last."""
    half_x_m, half_y_m = carpet_half_size_m
    rows: list[SolidRow] = []
    spectators = []
    # Each side of the carpet, as its outward normal, its distance from the centre, and its half length.
    for normal, distance_m, half_length_m in (
        *((sign + 0j, half_x_m, half_y_m) for sign in (-1, 1)),
        *((sign * 1j, half_y_m, half_x_m) for sign in (-1, 1)),
    ):
        if rng.random() < (0.5 if margin_m else 0.2):
            rows += _sample_barrier(normal, distance_m, half_length_m, rng)
        if margin_m < _MIN_SPECTATOR_GAP_M:
            continue
        item_count, spectator_count = rng.integers(0, 14), round(22 * rng.random() ** 2)
        for index in range(item_count + spectator_count):
            gap_m = rng.uniform(_MIN_SPECTATOR_GAP_M, min(margin_m, 2.5))
            position = normal * complex(distance_m + gap_m, rng.uniform(-half_length_m, half_length_m))
            if index < item_count:
                rows += _sample_item(position, cmath.phase(normal), gap_m, rng)
            else:
                build = sample_person_build(rng)
                angles_rad = sample_joint_angles(build, choose_item(_SPECTATOR_POSTURES, rng), rng)
                spectators.append(
                    pose_figure(build, angles_rad, position, rng.normal(cmath.phase(-normal), 0.7)).solids
                )
    for _ in range(rng.integers(0, 5)):
        rows += _sample_cable(carpet_half_size_m, rng)
    return np.vstack((stack_solids(rows), *spectators, stack_solids(_sample_goals(field, rng))))


def _sample_cable(carpet_half_size_m: tuple[float, float], rng: np.random.Generator) -> list[SolidRow]:
    """Return a cable that lies on the carpet. It is neither a line nor an obstacle."""
    headings_rad = rng.uniform(0, math.tau) + np.cumsum(np.cumsum(rng.normal(0, 0.12, 30)))
    points = complex(*rng.uniform(-1, 1, 2) * carpet_half_size_m) + np.cumsum(0.1 * np.exp(1j * headings_rad))
    material, radius_m = Material(sample_color(rng), 0.2), rng.uniform(0.002, 0.005)
    return [
        make_rod((start.real, start.imag, radius_m), (end.real, end.imag, radius_m), radius_m, material)
        for start, end in pairwise(points.tolist())
    ]


def _sample_barrier(
    normal: complex, distance_m: float, half_length_m: float, rng: np.random.Generator
) -> list[SolidRow]:
    """Return boards along one side of the carpet, some with lettering."""
    half_height_m, board_count = rng.uniform(0.08, 0.5), int(rng.integers(3, 10))
    bgr = choose_item({sample_grey(190, 255, rng): 3, sample_grey(15, 50, rng): 1, sample_color(rng): 1}, rng)
    half_width_m, axes, rows = half_length_m / board_count, make_axes(0, cmath.phase(normal)), []
    for index in range(board_count):
        center = normal * complex(distance_m + 0.005, (2 * index + 1) * half_width_m - half_length_m)
        middle = center.real, center.imag, half_height_m
        rows.append(make_solid(BOX, middle, (0.02, half_width_m - 0.01, half_height_m), Material(bgr, 0.1), axes))
        if rng.random() < 0.4:
            banner = Material(sample_color(rng), 0.1, PRINT, rng.uniform(0.03, 0.12), rng.uniform(0.3, 1))
            half_size = 0.023, half_width_m * rng.uniform(0.4, 0.9), half_height_m * rng.uniform(0.3, 0.8)
            rows.append(make_solid(BOX, middle, half_size, banner, axes))
    return rows


def _sample_item(
    position: complex, yaw_rad: float, max_half_depth_m: float, rng: np.random.Generator
) -> list[SolidRow]:
    """Return a table, a chair, a tripod, a pillar, a case or a bag."""
    pattern = choose_item({PLAIN: 2, PANELS: 2, FOLDS: 1, PRINT: 0.5}, rng)
    material = Material(sample_color(rng), rng.uniform(0, 0.4), pattern, rng.uniform(0.05, 0.3), rng.uniform(0.1, 0.6))
    metal, axes, x, y = Material(sample_grey(15, 200, rng), 0.5), make_axes(0, yaw_rad), position.real, position.imag
    half_depth_m = min(rng.uniform(0.15, 0.4), max_half_depth_m)
    match choose_item({"table": 2, "chair": 3, "tripod": 1, "pillar": 1, "case": 4}, rng):
        case "table" | "chair" as item:
            half_width_m, height_m = (rng.uniform(0.4, 0.9), 0.74) if item == "table" else (0.22, 0.45)
            rows = [make_solid(BOX, (x, y, height_m), (half_depth_m, half_width_m, 0.025), material, axes)]
            for sign_x, sign_y in product((-1, 1), repeat=2):
                foot = position + cmath.rect(0.9, yaw_rad) * complex(sign_x * half_depth_m, sign_y * half_width_m)
                rows.append(make_rod((foot.real, foot.imag, 0), (foot.real, foot.imag, height_m), 0.016, metal))
            top = material._replace(bgr=sample_color(rng)) if item == "table" else material
            return [*rows, make_solid(ROUNDED_BOX, (x, y, height_m + 0.22), (0.03, 0.22, 0.2), top, axes)]
        case "tripod":
            apex = x, y, rng.uniform(0.7, 1.5)
            feet = [position + cmath.rect(half_depth_m, yaw_rad + index * math.tau / 3) for index in range(3)]
            rows = [make_rod((foot.real, foot.imag, 0), apex, 0.013, metal) for foot in feet]
            return [*rows, make_solid(BOX, apex, (0.08, 0.06, 0.06), material, axes)]
        case "pillar":
            return [make_rod((x, y, 0), (x, y, rng.uniform(1, 5)), rng.uniform(0.02, 0.2), material)]
    half_height_m, shape = 0.1 + 0.8 * rng.random() ** 2, choose_item({BOX: 2, PILLOW: 1}, rng)
    return [
        make_solid(shape, (x, y, half_height_m), (half_depth_m, rng.uniform(0.15, 0.5), half_height_m), material, axes)
    ]


def _sample_goals(field: Field, rng: np.random.Generator) -> list[SolidRow]:
    """Return both goals. Some have a frame behind them, whose uprights are not goalposts, and a net."""
    (half_length_m, _), post_y = field.half_size_m, field.field.goal_width / 2
    height_m, radius_m, depth_m = rng.uniform(0.8, 1.85), rng.uniform(0.035, 0.06), rng.uniform(0.35, 0.55)
    paint = Material((40, 225, 240) if rng.random() < 0.08 else sample_grey(235, 370, rng), 0.3)  # Over 255 saturates.
    shape, frame_radius_m = CYLINDER if rng.random() < 0.6 else BOX, radius_m * rng.uniform(0.25, 0.7)
    cord_bgr = sample_grey(150, 250, rng) if rng.random() < 0.7 else sample_grey(10, 50, rng)
    net = Material(cord_bgr, 0, NET, rng.uniform(0.04, 0.12), rng.uniform(0.6, 1.5))
    has_frame, has_net, rows, nets = rng.random() < 0.8, rng.random() < 0.75, [], []
    for x in (-half_length_m, half_length_m):
        back_x = x + math.copysign(depth_m, x)
        rows.append(
            make_rod((x, -post_y - radius_m, height_m), (x, post_y + radius_m, height_m), radius_m, paint, shape)
        )
        bars = [((back_x, -post_y, z), (back_x, post_y, z)) for z in (0.02, height_m)]
        nets.append(make_solid(BOX, (back_x, 0, height_m / 2), (0.001, post_y, height_m / 2), net))
        for y in (-post_y, post_y):
            rows.append(make_rod((x, y, 0), (x, y, height_m), radius_m, paint, shape))
            bars += [((x, y, z), (back_x, y, z)) for z in (0.02, height_m)] + [((back_x, y, 0), (back_x, y, height_m))]
            nets.append(make_solid(BOX, ((x + back_x) / 2, y, height_m / 2), (depth_m / 2, 0.001, height_m / 2), net))
        if has_frame:
            rows += [make_rod(start, end, frame_radius_m, paint, shape) for start, end in bars]
    return rows + nets if has_frame and has_net else rows
