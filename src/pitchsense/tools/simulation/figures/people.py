"""Random people. Dimensions are fractions of the height, and were chosen by hand."""

import numpy as np

from pitchsense.tools.simulation.figures.colors import choose_item, convert_hsv_to_bgr, sample_color, sample_grey
from pitchsense.tools.simulation.figures.skeleton import (
    FOOT,
    FOREARM,
    HEAD,
    PELVIS,
    SHIN,
    THIGH,
    TORSO,
    UPPER_ARM,
    Build,
    Proportions,
    assemble_build,
)
from pitchsense.tools.simulation.rendering.solids import (
    BARREL,
    CYLINDER,
    ELLIPSOID,
    FOLDS,
    PILLOW,
    PRINT,
    STRIPES,
    Material,
    Shape,
    SolidRow,
    make_axes,
    make_solid,
    make_tapered_shape,
)

_HEIGHT_RANGE_M = 1.5, 1.95
_PROPORTIONS = Proportions(
    0.24, 0.245, 0.042, 0.325, 0.175, 0.15, 0.048, 0.108, 0.064, 0.06, 0.051, 0.028, 0.074, 0.027
)
_BLACK_LEVELS = 10, 38


def sample_person_build(rng: np.random.Generator, is_referee: bool = False) -> Build:
    """A referee is dressed in black."""
    size = Proportions(*np.multiply(_PROPORTIONS, np.exp(rng.normal(0, 0.04, len(_PROPORTIONS)))).tolist())
    girth, tone = rng.uniform(0.9, 1.22), rng.random() ** 0.6
    skin = Material(convert_hsv_to_bgr(rng.uniform(0.04, 0.075), 0.55 - 0.25 * tone, 75 + 165 * tone), 0.12)
    black, denim = (
        sample_grey(*_BLACK_LEVELS, rng),
        convert_hsv_to_bgr(0.6, rng.uniform(0.25, 0.6), rng.uniform(35, 160)),
    )
    khaki = convert_hsv_to_bgr(0.1, rng.uniform(0.1, 0.4), rng.uniform(80, 200))
    trousers_bgr = black if is_referee else choose_item({black: 4, denim: 4, khaki: 1, sample_color(rng): 1}, rng)
    trousers = Material(trousers_bgr, 0.04, FOLDS, rng.uniform(0.04, 0.08), rng.uniform(0.12, 0.4))
    shirt = trousers._replace(bgr=black if is_referee or rng.random() < 0.15 else sample_color(rng))
    has_shorts, has_sleeves = not is_referee and rng.random() < 0.2, rng.random() < 0.45
    leg_radius, arm_radius = girth * size.leg_radius, girth * size.arm_radius
    knee_radius, cuff = leg_radius * rng.uniform(0.68, 0.82), rng.uniform(0.6, 1.0)
    calf_radius = 0.66 * leg_radius if has_shorts else knee_radius
    leg, forearm = skin if has_shorts else trousers, shirt if has_sleeves else skin
    hand_size = 0.024, 0.012, 0.048
    parts = {
        PELVIS: [make_solid(PILLOW, (-0.004, 0, 0.012), (girth * 0.064, size.hip_width + leg_radius, 0.07), trousers)],
        TORSO: _make_torso(size, girth, shirt, rng),
        HEAD: _make_head(size.head_radius, skin, rng),
        THIGH: _make_limb(size.thigh, leg_radius, knee_radius, trousers),
        SHIN: _make_limb(size.shin, calf_radius, calf_radius * (0.55 if has_shorts else cuff), leg),
        FOOT: _make_foot(size, rng),
        UPPER_ARM: _make_limb(size.upper_arm, 0.92 * arm_radius, 0.8 * arm_radius, forearm)
        + _make_limb(0.55 * size.upper_arm, 1.12 * arm_radius, arm_radius, shirt),
        FOREARM: [
            *_make_limb(size.forearm, 0.82 * arm_radius, 0.55 * arm_radius, forearm),
            make_solid(ELLIPSOID, (0, 0, -size.forearm - 0.035), hand_size, skin),
        ],
    }
    return assemble_build("person", rng.uniform(*_HEIGHT_RANGE_M), size, parts, rng.uniform(0, 0.12))


def _make_limb(length: float, top_radius: float, bottom_radius: float, material: Material) -> list[SolidRow]:
    shape = make_tapered_shape(bottom_radius / top_radius / 1.1, 1 / 1.1, 0.06)
    return [
        make_solid(ELLIPSOID, (0, 0, 0), (top_radius, top_radius, 1.2 * top_radius), material),
        make_solid(shape, (0, 0, -length / 2), (1.15 * top_radius, 1.08 * top_radius, 0.52 * length), material),
    ]


def _make_torso(size: Proportions, girth: float, shirt: Material, rng: np.random.Generator) -> list[SolidRow]:
    if rng.random() < 0.15:
        shirt = shirt._replace(pattern=STRIPES, pattern_size=rng.uniform(0.02, 0.05))
    depth, width = girth * size.torso_depth, size.shoulder_width * girth**0.5
    logo = Material(shirt.bgr, 0, PRINT, 0.01, rng.uniform(0, 0.7))
    return [
        make_solid(Shape(0.9, 0.2, 0, 0.5), (0, 0, 0.47 * size.torso), (depth, 0.9 * width, 0.42 * size.torso), shirt),
        make_solid(ELLIPSOID, (0, 0, 0.84 * size.torso), (0.9 * depth, 1.1 * width, 0.18 * size.torso), shirt),
        make_solid(CYLINDER, (0, 0, 0.65 * size.torso), (1.02 * depth, 0.6 * width, rng.uniform(0.01, 0.04)), logo),
    ]


def _make_head(radius: float, skin: Material, rng: np.random.Generator) -> list[SolidRow]:
    hair = Material(convert_hsv_to_bgr(0.08, rng.uniform(0.1, 0.6), 12 + 150 * rng.random() ** 3), 0.15)
    hair_height = radius * rng.uniform(0.85, 1.5)
    hair_center = -0.2 * radius, 0, 0.028 + 2.15 * radius - hair_height
    return [
        make_solid(CYLINDER, (0, 0, 0.015), (0.03, 0.03, 0.035), skin),
        make_solid(ELLIPSOID, (0.008, 0, 0.02 + radius), (0.92 * radius, 0.76 * radius, 1.1 * radius), skin),
        make_solid(ELLIPSOID, hair_center, (radius, 0.86 * radius, hair_height), hair),
    ]


def _make_foot(size: Proportions, rng: np.random.Generator) -> list[SolidRow]:
    """Return a sock, or a shoe with a sole."""
    black, white = sample_grey(*_BLACK_LEVELS, rng), sample_grey(180, 245, rng)
    upper = Material(choose_item({black: 4, white: 2, sample_color(rng): 3}, rng), 0.15, FOLDS, 0.03, 0.2)
    length, width, sole_z = size.foot_length, size.foot_width, -size.ankle
    solids = [
        make_solid(PILLOW, (0.5 * length, 0, sole_z + 0.014), (length, width, 0.014), upper),
        make_solid(ELLIPSOID, (0.3 * length, 0, sole_z + 0.027), (0.75 * length, width, 0.021), upper, make_axes(0.35)),
        make_solid(BARREL, (-0.003, 0, -0.003), (0.026, 0.022, 0.032), upper),
    ]
    if rng.random() < 0.65:
        sole = Material(white if rng.random() < 0.5 else black)
        solids.append(make_solid(Shape(0.8, 0), (0.5 * length, 0, sole_z + 0.003), (1.03 * length, width, 0.006), sole))
    return solids
