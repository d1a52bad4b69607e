"""Joint angles, as (LINK_COUNT, 3) in radians, of a gait and of random postures. The angles were chosen by hand."""

import math
from typing import Literal

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.tools.simulation.figures.skeleton import (
    FOOT,
    FOREARM,
    HEAD,
    LINK_COUNT,
    PELVIS,
    PITCH,
    RIGHT_OFFSET,
    ROLL,
    SHIN,
    THIGH,
    TORSO,
    UPPER_ARM,
    YAW,
    Build,
)

type Posture = Literal["standing", "walking", "kicking", "crouching", "bending", "sitting", "prone", "supine", "side"]

FALLEN_POSTURES: tuple[Posture, ...] = "prone", "supine", "side"
_SIDES = (0, 1), (RIGHT_OFFSET, -1)  # The offset of the links, and the sign of y.


def compute_gait_angles(build: Build, phase_rad: float, stride_rad: float, pan_rad: float = 0.0) -> Float64Array:
    """Return a walking pose. `stride_rad` is the amplitude of the hips' swing; at zero the figure stands."""
    angles = np.zeros((LINK_COUNT, 3))
    angles[HEAD, YAW] = pan_rad
    for offset, sign in _SIDES:
        swing_rad, lift_rad = sign * stride_rad * math.sin(phase_rad), stride_rad * max(sign * math.cos(phase_rad), 0)
        _bend_leg(angles, offset, build.knee_bend_rad + 1.6 * lift_rad, swing_rad)
        angles[UPPER_ARM + offset, ROLL], angles[UPPER_ARM + offset, PITCH] = sign * 0.13, swing_rad + 0.1
        angles[FOREARM + offset, PITCH] = -0.25 - build.knee_bend_rad
    return angles


def sample_joint_angles(build: Build, posture: Posture, rng: np.random.Generator) -> Float64Array:
    is_robot = build.category == "robot"
    stride_rad = rng.uniform(0.08, 0.3 if is_robot else 0.42) if posture == "walking" else 0.0
    angles = compute_gait_angles(build, rng.uniform(0, math.tau), stride_rad, rng.normal(0, 0.5))
    angles[HEAD, PITCH], angles[TORSO, PITCH] = rng.uniform(-0.1, 0.5), rng.uniform(-0.03, 0.2 if is_robot else 0.08)
    _randomize_limbs(angles, rng.random() < (0.7 if posture in FALLEN_POSTURES else 0.2), rng)
    match posture:
        case "kicking":
            offset, sign = _SIDES[rng.integers(2)]
            _bend_leg(angles, offset, rng.uniform(0.5, 1.5), rng.uniform(-0.6, 0.9))
            angles[PELVIS, ROLL] = sign * rng.uniform(0.03, 0.15)
        case "crouching":
            knee_rad, angles[TORSO, PITCH] = rng.uniform(1.3, 2.4), rng.uniform(0.1, 0.7)
            for offset, _ in _SIDES:
                _bend_leg(angles, offset, knee_rad, 0.0 if is_robot else 0.3)
        case "bending":
            angles[TORSO, PITCH] = lean_rad = rng.uniform(0.5, 1.3)
            for offset, _ in _SIDES:
                _bend_leg(angles, offset, rng.uniform(0.3, 0.7), 0.15)
                angles[UPPER_ARM + offset, PITCH] = -lean_rad - rng.uniform(0, 0.6)
        case "sitting":
            knee_rad, angles[TORSO, PITCH] = rng.uniform(0, 1.5), rng.uniform(-0.4, 0.3)
            for offset, sign in _SIDES:
                angles[THIGH + offset] = 0, -math.pi / 2 - knee_rad / 2, sign * rng.uniform(0, 0.5)
                angles[SHIN + offset, PITCH], angles[FOOT + offset, PITCH] = knee_rad, knee_rad / 2
                angles[FOREARM + offset, PITCH] = -rng.uniform(0.9, 1.6)
        case "prone" | "supine":
            angles[PELVIS, PITCH] = (1 if posture == "prone" else -1) * math.pi / 2 + rng.normal(0, 0.06)
            for offset, _ in _SIDES:  # An arm that points at the ground would lift the whole body.
                angles[UPPER_ARM + offset, PITCH] = rng.choice((0, -math.pi), p=(0.8, 0.2)) + rng.normal(0, 0.15)
                angles[FOREARM + offset, PITCH] *= 0.25 if posture == "prone" else 1
        case "side":
            angles[PELVIS, ROLL] = rng.choice((-1, 1)) * math.pi / 2 + rng.normal(0, 0.06)
            for offset, _ in _SIDES:
                _bend_leg(angles, offset, rng.uniform(0.2, 1.6), rng.uniform(-0.2, 0.5))
                angles[UPPER_ARM + offset, ROLL] = 0
    return angles


def _bend_leg(angles: Float64Array, offset: int, knee_rad: float, swing_rad: float) -> None:
    """Bend the knee and swing the leg forward, with the sole level."""
    angles[THIGH + offset, PITCH], angles[SHIN + offset, PITCH] = -knee_rad / 2 - swing_rad, knee_rad
    angles[FOOT + offset, PITCH] = swing_rad - knee_rad / 2


def _randomize_limbs(angles: Float64Array, has_raised_arms: bool, rng: np.random.Generator) -> None:
    spread_rad, toe_out_rad = rng.uniform(-0.01, 0.09), rng.uniform(0, 0.2)
    shoulder_rad, elbow_rad = rng.uniform(-0.2, 0.5), 2.2 * rng.random() ** 2
    for offset, sign in _SIDES:
        angles[THIGH + offset, ROLL], angles[FOOT + offset, ROLL] = sign * spread_rad, -sign * spread_rad
        angles[THIGH + offset, YAW] = sign * toe_out_rad
        if has_raised_arms:
            angles[UPPER_ARM + offset] = sign * rng.uniform(0, 1.5), rng.uniform(-2.6, 0.7), 0
            angles[FOREARM + offset, PITCH] = -rng.uniform(0, 2)
        else:
            angles[UPPER_ARM + offset] += sign * rng.uniform(-0.05, 0.15), shoulder_rad, -sign * 0.2 * elbow_rad
            angles[FOREARM + offset, PITCH] = -elbow_rad + rng.normal(0, 0.1)
