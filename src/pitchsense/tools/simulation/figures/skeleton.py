"""The kinematic tree that robots and people share, and the solids that a build attaches to it.

A link's frame has x forward, y left and z up when all angles are zero, and a limb extends along -z from its joint.
"""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from pitchsense.common.array_types import AnyArray, Float64Array
from pitchsense.common.jit import kernel
from pitchsense.tools.simulation.rendering.solids import (
    AXIAL,
    AXIS_X,
    CENTER,
    HALF_SIZE,
    PATTERN_SIZE,
    SOLID_CENTER,
    SOLID_HALF_SIZE,
    SolidRow,
    stack_solids,
)

type Category = Literal["robot", "person"]

# The links of the left limbs. Adding RIGHT_OFFSET gives those on the right.
PELVIS, TORSO, HEAD, THIGH, SHIN, FOOT, UPPER_ARM, FOREARM = range(8)
RIGHT_OFFSET, LINK_COUNT = 5, 13
ROLL, PITCH, YAW = range(3)  # Columns of the joint angles. A link is rotated by Rz(yaw) Ry(pitch) Rx(roll).

_X, _Y, _Z = range(3)
_PARENTS = PELVIS, PELVIS, TORSO, PELVIS, THIGH, SHIN, TORSO, UPPER_ARM
_PARENTS_OF_ALL_LINKS = (*_PARENTS, *(parent + RIGHT_OFFSET * (parent >= THIGH) for parent in _PARENTS[THIGH:]))


class Proportions(NamedTuple):
    """Lengths as approximate fractions of the height. A width or a depth is half of the whole."""

    thigh: float
    shin: float
    ankle: float
    torso: float
    upper_arm: float
    forearm: float
    hip_width: float
    shoulder_width: float
    torso_depth: float
    head_radius: float
    leg_radius: float
    arm_radius: float
    foot_length: float
    foot_width: float


@dataclass(frozen=True, eq=False)
class Build:
    category: Category
    height_m: float
    solids: Float64Array  # Each in the frame of its link.
    links: AnyArray  # Of each solid.
    joint_offsets_m: Float64Array  # (LINK_COUNT, 3), in the parent's frame.
    knee_bend_rad: float  # When it stands.
    jersey_bgr: tuple[float, ...] | None


class Figure(NamedTuple):
    """A build in a pose on the field."""

    build: Build
    position: complex  # Below the pelvis.
    solids: Float64Array  # In the field frame.
    is_fallen: bool = False


def assemble_build(
    category: Category,
    height_m: float,
    proportions: Proportions,
    parts: dict[int, list[SolidRow]],
    knee_bend_rad: float = 0.0,
    jersey_bgr: tuple[float, ...] | None = None,
) -> Build:
    """Mirror the left limbs in `parts`, which has the solids of each link, and scale the whole to `height_m`."""
    solids = stack_solids([row for rows in parts.values() for row in rows])
    links = np.array([link for link, rows in parts.items() for _ in rows])
    mirrored = solids[links >= THIGH]
    mirrored[:, CENTER + _Y : HALF_SIZE : 3] *= -1
    solids, links = np.vstack((solids, mirrored)), np.concatenate((links, links[links >= THIGH] + RIGHT_OFFSET))

    offsets = np.zeros((LINK_COUNT, 3))
    offsets[HEAD, _Z], offsets[THIGH, _Y] = proportions.torso, proportions.hip_width
    offsets[SHIN, _Z], offsets[FOOT, _Z] = -proportions.thigh, -proportions.shin
    offsets[UPPER_ARM] = 0, proportions.shoulder_width, 0.86 * proportions.torso
    offsets[FOREARM, _Z] = -proportions.upper_arm
    offsets[THIGH + RIGHT_OFFSET :] = offsets[THIGH : THIGH + RIGHT_OFFSET] * (1, -1, 1)

    head = solids[links == HEAD]
    head_height = (head[:, CENTER + _Z] + head[:, HALF_SIZE + _Z]).max()
    scale = height_m / (proportions.ankle + proportions.shin + proportions.thigh + proportions.torso + head_height)
    for columns in (SOLID_CENTER, SOLID_HALF_SIZE, PATTERN_SIZE):
        solids[:, columns] *= scale
    return Build(category, height_m, solids, links, offsets * scale, knee_bend_rad, jersey_bgr)


def pose_figure(
    build: Build, joint_angles_rad: Float64Array, position: complex, heading_rad: float, is_fallen: bool = False
) -> Figure:
    """Return the figure with its lowest point on the ground."""
    solids = _transform_solids(
        build.solids, build.links, build.joint_offsets_m, joint_angles_rad, position.real, position.imag, heading_rad
    )
    return Figure(build, position, solids, is_fallen)


@kernel("f8[:, ::1](f8[:, ::1], i8[::1], f8[:, ::1], f8[:, ::1], f8, f8, f8)")
def _transform_solids(
    solids: Float64Array,
    links: AnyArray,
    joint_offsets_m: Float64Array,
    joint_angles_rad: Float64Array,
    x_m: float,
    y_m: float,
    heading_rad: float,
) -> Float64Array:
    rotations, origins = np.zeros((LINK_COUNT, 3, 3)), np.zeros((LINK_COUNT, 3))
    origins[PELVIS, _X], origins[PELVIS, _Y] = x_m, y_m
    for link in range(LINK_COUNT):
        parent = _PARENTS_OF_ALL_LINKS[link]
        for row in range(3):
            for column in range(3):
                rotations[link, row, column] = rotations[parent, row, column] if link != PELVIS else row == column
        for row in range(3):
            origin = origins[parent, row]
            for column in range(3):
                origin += rotations[link, row, column] * joint_offsets_m[link, column]
            origins[link, row] = origin
        for axis in (YAW, PITCH, ROLL):
            angle_rad = joint_angles_rad[link, axis] + (heading_rad if link == PELVIS and axis == YAW else 0.0)
            cos, sin, first, second = math.cos(angle_rad), math.sin(angle_rad), (axis + 1) % 3, (axis + 2) % 3
            for row in range(3):
                a, b = rotations[link, row, first], rotations[link, row, second]
                rotations[link, row, first], rotations[link, row, second] = cos * a + sin * b, cos * b - sin * a

    posed, lowest_m = solids.copy(), math.inf
    for index in range(len(solids)):
        link = links[index]
        for start in range(CENTER, HALF_SIZE, 3):
            for row in range(3):
                value = origins[link, row] if start == CENTER else 0.0
                for column in range(3):
                    value += rotations[link, row, column] * solids[index, start + column]
                posed[index, start + row] = value
        box_reach_m, squared_reach = 0.0, 0.0
        for axis in range(3):
            reach_m = abs(posed[index, AXIS_X + 3 * axis + _Z]) * posed[index, HALF_SIZE + axis]
            box_reach_m, squared_reach = box_reach_m + reach_m, squared_reach + reach_m**2
        reach_m = math.sqrt(squared_reach) if posed[index, AXIAL] > 0 else box_reach_m
        lowest_m = min(lowest_m, posed[index, CENTER + _Z] - reach_m)
    for index in range(len(solids)):
        posed[index, CENTER + _Z] -= lowest_m
    return posed
