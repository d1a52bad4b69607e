"""Random robots, people and a ball in front of a camera, and their shadows. The ranges were chosen by hand."""

import cmath
import math
from dataclasses import replace

import cv2
import numpy as np

from pitchsense.common.array_types import AnyArray, Float32Array
from pitchsense.tools.simulation.figures.colors import choose_item, sample_color, sample_grey
from pitchsense.tools.simulation.figures.people import sample_person_build
from pitchsense.tools.simulation.figures.poses import FALLEN_POSTURES, Posture, sample_joint_angles
from pitchsense.tools.simulation.figures.robots import sample_robot_build
from pitchsense.tools.simulation.figures.skeleton import Build, Figure, pose_figure
from pitchsense.tools.simulation.match import convert_rotation_vector
from pitchsense.tools.simulation.rendering.camera import Drawing
from pitchsense.tools.simulation.rendering.scene import Scene, assemble_scene
from pitchsense.tools.simulation.rendering.solid_raycast import AMBIENT, LIGHT_DIRECTION
from pitchsense.tools.simulation.rendering.solids import AXIS_Z, HALF_SIZE, SOLID_CENTER, SOLID_HALF_SIZE
from pitchsense.tools.simulation.rendering.venue import GROUND_CELL_M, Venue

_ROBOT_POSTURES: dict[Posture, float] = {
    "standing": 28,
    "walking": 36,
    "kicking": 7,
    "crouching": 8,
    "bending": 2,
    "sitting": 4,
    "prone": 6,
    "supine": 6,
    "side": 3,
}
_PERSON_POSTURES: dict[Posture, float] = {"standing": 10, "walking": 7, "crouching": 2, "bending": 1.5, "kicking": 0.5}
_HANDLER_POSTURES: dict[Posture, float] = {"standing": 3, "walking": 2, "crouching": 1, "bending": 3}
_MAX_ROBOT_COUNT, _MAX_PERSON_COUNT = 7, 3
_HANDLER_PROBABILITY, _REFEREE_PROBABILITY = 0.12, 0.3
_CARPET_MARGIN_M, _MAX_RANGE_M = 0.25, 10
_RECESS_SCALE_M, _MAX_RECESS_M = 0.015, 0.15
_ATTEMPT_COUNT = 8  # To find a free position for a figure.


def sample_scene(
    venue: Venue, camera_position: complex, yaw_rad: float, half_fov_rad: float, rng: np.random.Generator
) -> Scene:
    figures: list[Figure] = []

    def add_figure(build: Build, posture: Posture, position: complex, heading_rad: float) -> bool:
        """Return whether `position` is free and on the carpet."""
        is_fallen, (max_x_m, max_y_m) = posture in FALLEN_POSTURES, venue.carpet_half_size_m
        radius_m = _estimate_radius_m(build, is_fallen)
        obstacles = [(other.position, _estimate_radius_m(other.build, other.is_fallen)) for other in figures]
        if max(abs(position.real) - max_x_m, abs(position.imag) - max_y_m) > -max(_CARPET_MARGIN_M, radius_m) or any(
            abs(position - center) < radius_m + other_radius_m
            for center, other_radius_m in (*obstacles, (camera_position, 0.25))
        ):
            return False
        figures.append(pose_figure(build, sample_joint_angles(build, posture, rng), position, heading_rad, is_fallen))
        return True

    def add_figure_in_view(build: Build, posture: Posture, min_range_m: float) -> bool:
        range_fraction = rng.random() ** 0.6
        for _ in range(_ATTEMPT_COUNT):
            range_m = min_range_m * (_MAX_RANGE_M / min_range_m) ** range_fraction
            range_fraction *= 0.93  # The carpet may end nearer.
            position = camera_position + cmath.rect(range_m, yaw_rad + 1.1 * half_fov_rad * rng.uniform(-1, 1))
            if add_figure(build, posture, position, rng.uniform(0, math.tau)):
                return True
        return False

    for _ in range(rng.binomial(_MAX_ROBOT_COUNT, 0.5)):
        is_added = add_figure_in_view(sample_robot_build(rng), choose_item(_ROBOT_POSTURES, rng), 0.55)
        if is_added and rng.random() < _HANDLER_PROBABILITY:
            robot_position = figures[-1].position
            offset = cmath.rect(rng.uniform(0.4, 0.8), rng.normal(cmath.phase(robot_position - camera_position), 0.8))
            posture = choose_item(_HANDLER_POSTURES, rng)
            add_figure(sample_person_build(rng), posture, robot_position + offset, cmath.phase(-offset))
    for _ in range(rng.binomial(_MAX_PERSON_COUNT, 0.3)):
        person = sample_person_build(rng, rng.random() < _REFEREE_PROBABILITY)
        add_figure_in_view(person, choose_item(_PERSON_POSTURES, rng), 0.9)

    position = camera_position + cmath.rect(rng.uniform(0.4, 4), yaw_rad + rng.normal(0, half_fov_rad))
    if figures and rng.random() < 0.3:
        position = figures[0].position + cmath.rect(rng.uniform(0.25, 0.5), rng.normal(yaw_rad + math.pi, 1))
    limits_m = np.subtract(venue.carpet_half_size_m, _CARPET_MARGIN_M)
    position = complex(*np.clip((position.real, position.imag), -limits_m, limits_m))
    ball = position, rng.uniform(0.05, 0.11), sample_grey(215, 255, rng) if rng.random() < 0.8 else sample_color(rng)
    venue = replace(venue, illumination=venue.illumination * _compute_shadow_gains(venue, figures, rng))
    return assemble_scene(venue, ball, convert_rotation_vector(rng.normal(0, 2, 3)), figures, [])


def apply_ambient_occlusion(drawing: Drawing, rng: np.random.Generator) -> AnyArray:
    """Return the image with figures darkened where they lie behind their surroundings in the depth buffer.

    This is unsharp masking of the depths. It stands in for the shadows that a figure's parts cast on each other.
    """
    weights = (drawing.instances > 0).astype(np.float32)
    window = (int(rng.integers(9, 25)),) * 2
    mean_depths = cv2.blur(drawing.depths * weights, window) / (cv2.blur(weights, window) + 1e-6)
    recess_m = (drawing.depths - mean_depths).clip(0, None) * weights
    # A recess much deeper than a limb is another figure, which casts no such shadow.
    darkening = recess_m / (recess_m + _RECESS_SCALE_M) / (1 + (recess_m / _MAX_RECESS_M) ** 2)
    gains = cv2.merge([1 + weights * rng.uniform(0.05, 0.3) - rng.uniform(0.5, 1) * darkening] * 3)
    return cv2.multiply(drawing.image, gains, dtype=cv2.CV_8U)


def _estimate_radius_m(build: Build, is_fallen: bool) -> float:
    """Return the radius of the ground that a figure occupies."""
    return 0.22 if build.category == "person" else build.height_m * (0.5 if is_fallen else 0.18)


def _compute_shadow_gains(venue: Venue, figures: list[Figure], rng: np.random.Generator) -> Float32Array:
    """Return a factor for each ground cell: the light's shadow, and ambient occlusion below low parts."""
    cast_shadows, contact_shadows = np.zeros((2, *venue.illumination.shape), np.float32)
    to_light = venue.light[LIGHT_DIRECTION:AMBIENT]
    for figure in figures:
        half_x_m, half_y_m, half_z_m = figure.solids[:, SOLID_HALF_SIZE].T
        half_axes = figure.solids[:, AXIS_Z:HALF_SIZE] * half_z_m[:, None]
        ends = figure.solids[:, None, SOLID_CENTER] + half_axes[:, None] * [[-1], [1]]
        ground_points, heights_m = np.split(ends, [2], axis=2)
        light_xy, light_z = np.split(to_light, [2])
        thicknesses = np.round((half_x_m + half_y_m) / GROUND_CELL_M).astype(int)
        is_low = heights_m.min(axis=(1, 2)) < 0.15 * figure.build.height_m
        for shadows, points, is_drawn in (
            (cast_shadows, ground_points - heights_m * light_xy / light_z, thicknesses > 0),
            (contact_shadows, ground_points, is_low & (thicknesses > 0)),
        ):
            cells = ((points[is_drawn] + venue.carpet_half_size_m) / GROUND_CELL_M).astype(int).tolist()
            for (start, end), thickness in zip(cells, thicknesses[is_drawn].tolist(), strict=True):
                cv2.line(shadows, start, end, (1,), thickness)
    cast_gains = 1 - 0.55 * rng.random() ** 1.5 * cv2.GaussianBlur(cast_shadows, (0, 0), rng.uniform(0.8, 4))
    return np.asarray(
        cast_gains * (1 - rng.uniform(0.3, 0.65) * cv2.GaussianBlur(contact_shadows, (0, 0), 2)), np.float32
    )
