"""Random humanoid robots. Dimensions are fractions of the height, and were chosen by hand.

shell       plump plastic shells with coloured caps and a wide head, like a NAO
skeletal    servo blocks between black or aluminium plates, with cables and team markers, like a kid-size robot
commercial  slim, smooth covers over dark actuators, with a visor, like a Booster K1 or a Unitree G1
mixed       legs, arms, torso and head of independent styles
"""

from itertools import pairwise
from typing import Literal

import numpy as np

from pitchsense.tools.simulation.figures.colors import JERSEYS_BGR, Color, choose_item, sample_color, sample_grey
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
    ALONG_X,
    ALONG_Y,
    ALONG_Z,
    BARREL,
    BOX,
    CYLINDER,
    ELLIPSOID,
    FOLDS,
    PANELS,
    PILLOW,
    PRINT,
    ROUNDED_BOX,
    SCREWS,
    Material,
    Shape,
    SolidRow,
    Vector,
    make_axes,
    make_rod,
    make_solid,
    make_tapered_shape,
)

type Style = Literal["shell", "skeletal", "commercial", "mixed"]

STYLE_WEIGHTS: dict[Style, float] = {"shell": 0.12, "skeletal": 0.38, "commercial": 0.32, "mixed": 0.18}
_HEIGHT_RANGES_M = {"shell": (0.5, 0.7), "skeletal": (0.4, 1.1), "commercial": (0.75, 1.6), "mixed": (0.45, 1.5)}
_PROPORTIONS: dict[Style, Proportions] = {
    "shell": Proportions(0.175, 0.18, 0.08, 0.36, 0.17, 0.19, 0.087, 0.18, 0.095, 0.1, 0.072, 0.048, 0.135, 0.075),
    "skeletal": Proportions(0.21, 0.21, 0.055, 0.37, 0.18, 0.2, 0.068, 0.15, 0.072, 0.055, 0.044, 0.025, 0.1, 0.056),
    "commercial": Proportions(0.22, 0.24, 0.05, 0.34, 0.16, 0.18, 0.072, 0.15, 0.07, 0.07, 0.051, 0.033, 0.092, 0.042),
}


def sample_robot_build(
    rng: np.random.Generator, style: Style | None = None, height_m: float | None = None, jersey_bgr: Color | None = None
) -> Build:
    """Sample whatever is not specified. With `jersey_bgr` the robot wears a jersey; others may have markers or none."""
    style = style or choose_item(STYLE_WEIGHTS, rng)
    styles = list(_PROPORTIONS)
    legs, arms, torso, head = (styles[rng.integers(len(styles))] if style == "mixed" else style for _ in range(4))
    lengths = np.add(_PROPORTIONS[legs], _PROPORTIONS[torso]) / 2
    lengths *= np.exp(rng.normal(0, 0.05 if style == "shell" else 0.11, len(lengths)))
    proportions = Proportions(*lengths.tolist())
    min_hip_width = proportions.leg_radius * (1.15 if style == "shell" else 1.4)
    proportions = proportions._replace(hip_width=max(proportions.hip_width, min_hip_width))
    has_jersey = jersey_bgr is not None or rng.random() < (0.15 if torso == "skeletal" else 0.6)
    team_bgr = jersey_bgr or _sample_team_color(rng)

    designer = _RobotDesigner(proportions, style, team_bgr, rng)
    designer.add_leg(legs)
    designer.add_arm(arms)
    designer.add_torso(torso, has_jersey)
    designer.add_head(head)
    knee_bend_rad = rng.uniform(0.15, 0.7) if legs == "commercial" else rng.uniform(0.3, 1.1)
    height_m = height_m or rng.uniform(*_HEIGHT_RANGES_M[style])
    return assemble_build(
        "robot", height_m, proportions, designer.parts, knee_bend_rad, team_bgr if has_jersey else None
    )


def _sample_team_color(rng: np.random.Generator) -> Color:
    weights = dict.fromkeys(JERSEYS_BGR, 1.0) | {"blue": 5, "red": 5, "cyan": 2, "magenta": 2, "black": 2}
    return tuple(np.multiply(JERSEYS_BGR[choose_item(weights, rng)], rng.uniform(0.7, 1.05)).tolist())


class _RobotDesigner:
    """Collects the solids of each link. Limbs are the left ones."""

    def __init__(self, proportions: Proportions, style: Style, team_bgr: Color, rng: np.random.Generator) -> None:
        self.parts: dict[int, list[SolidRow]] = {link: [] for link in range(FOREARM + 1)}
        self._size, self._rng, uniform = proportions, rng, rng.uniform
        white, silver, grey, black = (215, 255), (140, 205), (65, 130), (14, 48)
        cover_levels = white if style == "shell" else choose_item({white: 4, silver: 4, grey: 1.2, black: 1.8}, rng)
        cover_bgr = sample_color(rng) if style == "mixed" and rng.random() < 0.3 else sample_grey(*cover_levels, rng)
        self._cover = Material(cover_bgr, uniform(0.15, 0.9), PANELS, uniform(0.04, 0.14), 0.4 * rng.random() ** 1.5)
        joint_bgr = sample_grey(*((80, 170) if style == "shell" else (12, 60)), rng)
        self._joint = Material(joint_bgr, uniform(0.1, 0.6), PANELS, 0.02, 0.3)
        self._servo = Material(sample_grey(10, 52, rng), uniform(0.1, 0.7), SCREWS, 0.016, uniform(0.15, 0.6))
        plate_bgr = sample_grey(*choose_item({(10, 55): 6, silver: 3, grey: 1, white: 0.6}, rng), rng)
        self._plate = Material(plate_bgr, uniform(0.1, 0.8), SCREWS, uniform(0.014, 0.03), uniform(0.15, 0.6))
        self._metal = Material(sample_grey(60, 220, rng), 0.9, SCREWS, 0.01, 0.5)
        self._glass = Material(sample_grey(5, 25, rng), 1.0)
        self._team = Material(team_bgr, 0.0, FOLDS, 0.07, uniform(0.08, 0.25))
        accent_bgr = choose_item({sample_grey(90, 160, rng): 2, _sample_team_color(rng): 1}, rng)
        self._accent = Material(accent_bgr, 0.5)
        self._has_markers = rng.random() < 0.7

    def add_leg(self, style: Style) -> None:
        size, radius = self._size, self._size.leg_radius
        for link, length in ((THIGH, size.thigh), (SHIN, size.shin)):
            self._add_limb(style, link, length, radius * (0.88 if link == SHIN and style == "commercial" else 1))
        length, width, sole_z = size.foot_length, size.foot_width, -size.ankle
        if style == "skeletal":
            sole = self._choose_material({self._plate: 4, self._servo: 2, self._metal: 1, self._cover: 1})
            self._add_solid(FOOT, BOX, (0.15 * length, 0.15 * width, sole_z + 0.007), (length, width, 0.007), sole)
            self._add_solid(FOOT, BOX, (-0.01, 0, -0.005), (1.35 * radius, 0.8 * radius, 0.7 * size.ankle), self._servo)
            self._add_solid(FOOT, BOX, (1.35 * radius, 0, -0.015), (0.004, 0.6 * radius, 0.6 * size.ankle), self._plate)
            return
        material = self._cover if style == "shell" or self._rng.random() < 0.45 else self._joint
        thickness = size.ankle * self._rng.uniform(0.3, 0.5)
        self._add_solid(FOOT, PILLOW, (0.3 * length, 0, sole_z + thickness), (length, width, thickness), material)
        self._add_solid(FOOT, Shape(0.75, 0), (0.3 * length, 0, sole_z + 0.006), (length, width, 0.007), self._joint)
        self._add_actuator(FOOT, (0, 0, 0), 0.6 * radius, 0.8 * min(radius, width), style)
        if style == "shell":
            self._add_solid(
                FOOT, ELLIPSOID, (0.5 * length, 0, sole_z + 1.7 * thickness), (0.035, 0.03, 0.015), self._accent
            )

    def add_arm(self, style: Style) -> None:
        size, radius = self._size, self._size.arm_radius
        self._add_limb(style, UPPER_ARM, size.upper_arm, radius)
        if style == "skeletal" and self._rng.random() < 0.65:
            self._add_solid(FOREARM, BOX, (0, 0, -0.01), (radius, radius, 1.4 * radius), self._servo)
            half_size = radius * self._rng.uniform(0.4, 1), radius * self._rng.uniform(0.25, 0.7), size.forearm / 2
            self._add_solid(FOREARM, BOX, (0, 0, -size.forearm / 2), half_size, self._plate)
        else:
            self._add_limb(style, FOREARM, 0.85 * size.forearm, radius * (1.1 if style == "shell" else 0.88))
        hand_radius = radius * self._rng.uniform(0.55, 1.1)
        hand_size = hand_radius, 0.8 * hand_radius, 1.3 * hand_radius
        self._add_solid(FOREARM, PILLOW, (0, 0, -0.93 * size.forearm), hand_size, self._joint)
        if style != "skeletal":
            cap = self._choose_material({self._cover: 3, self._accent: 3 if style == "shell" else 0.4, self._joint: 1})
            self._add_solid(UPPER_ARM, PILLOW, (0, 0.1 * radius, 0), (1.3 * radius, 1.2 * radius, 1.35 * radius), cap)

    def add_torso(self, style: Style, has_jersey: bool) -> None:
        size, uniform = self._size, self._rng.uniform
        length, depth = size.torso, size.torso_depth
        width = size.shoulder_width - size.arm_radius * uniform(1.0, 1.7)
        chest_z, chest_height = 0.64 * length, length * uniform(0.29, 0.36)
        self._add_solid(
            TORSO, CYLINDER, (0, 0, 0.86 * length), (0.025, 0.025, size.shoulder_width), self._joint, ALONG_Y
        )
        if style == "skeletal":
            self._add_frame_torso((depth, width, chest_height), chest_z)
        else:
            shape = choose_item({ROUNDED_BOX: 1, PILLOW: 1, Shape(0.8, 0.35, -0.35, 0.6): 2}, self._rng)
            self._add_solid(TORSO, shape, (0, 0, chest_z), (depth, width, chest_height), self._cover)
            waist = uniform(0.45, 0.8)
            waist_size = waist * depth * 1.1, waist * width, 0.22 * length
            self._add_solid(TORSO, BARREL, (0, 0, 0.25 * length), waist_size, self._joint)
            pelvis = self._cover if style == "shell" or self._rng.random() < 0.5 else self._joint
            self._add_solid(
                PELVIS, PILLOW, (0, 0, 0.025), (0.8 * depth, size.hip_width * uniform(0.7, 1.3), 0.05), pelvis
            )
            badge_size = 0.3 * depth, width * uniform(0.15, 0.6), chest_height * uniform(0.15, 0.6)
            badge = self._choose_material({self._accent: 1, self._joint: 1, self._glass: 1})
            self._add_solid(TORSO, PILLOW, (0.75 * depth, 0, chest_z + 0.02), badge_size, badge)
            if self._rng.random() < 0.5:  # A battery.
                battery = self._choose_material({self._cover: 1, self._joint: 1})
                self._add_solid(
                    TORSO, ROUNDED_BOX, (-0.8 * depth, 0, chest_z), (0.4 * depth, 0.6 * width, 0.09), battery
                )
        if has_jersey:
            half_length = length * uniform(0.33, 0.44)
            jersey_size = 1.25 * depth, 1.1 * width, half_length
            self._add_solid(
                TORSO, Shape(0.62, 0.3, 0, 0.9), (0, 0, 0.99 * length - half_length), jersey_size, self._team
            )
            number = Material(self._team.bgr, 0, PRINT, 0.016, uniform(0.5, 1))
            self._add_solid(TORSO, BOX, (0, 0, chest_z), (1.26 * depth, 0.024, 0.04), number)
        if style != "shell" and self._rng.random() < 0.45:  # A handle.
            handle = self._choose_material({self._plate: 2, self._joint: 2, self._metal: 1})
            ends = (-depth, 0.6 * width, 0.9 * length), (-depth, -0.6 * width, 0.9 * length)
            self._add_cable(TORSO, *ends, (-uniform(0.02, 0.08), 0, uniform(0.03, 0.12)), 0.007, handle)

    def add_head(self, style: Style) -> None:
        radius, uniform = self._size.head_radius, self._rng.uniform
        neck = uniform(0.02, 0.06) if style == "skeletal" else uniform(0, 0.025)
        z = neck + 0.85 * radius
        if style == "skeletal":
            self._add_solid(HEAD, BOX, (0, 0, neck / 2), (0.022, 0.018, neck / 2 + 0.02), self._servo)
            material = self._choose_material({self._servo: 3, self._plate: 2, self._cover: 1.5})
            shape = choose_item({BOX: 2, ROUNDED_BOX: 2, ELLIPSOID: 1}, self._rng)
            width = radius * uniform(0.6, 1.4)
            self._add_solid(HEAD, shape, (0.005, 0, z), (0.85 * radius, width, radius * uniform(0.5, 1)), material)
            for y in choose_item({(0.0,): 2, (-0.5 * width, 0.5 * width): 1}, self._rng):
                self._add_solid(HEAD, CYLINDER, (radius, y, z), (0.017, 0.017, 0.02), self._glass, ALONG_X)
            self._add_cable(HEAD, (-0.7 * radius, 0, z), (-0.04, 0.02, -0.04), (-uniform(0.02, 0.07), 0, 0.02))
            return
        self._add_solid(HEAD, CYLINDER, (0, 0, neck / 2), (0.35 * radius, 0.35 * radius, neck / 2 + 0.03), self._joint)
        if style == "shell":
            self._add_solid(HEAD, PILLOW, (0, 0, z), (radius, 1.15 * radius, 0.88 * radius), self._cover)
            self._add_solid(
                HEAD, CYLINDER, (0, 0, z), (0.5 * radius, 0.5 * radius, 1.2 * radius), self._accent, ALONG_Y
            )
            self._add_solid(
                HEAD, ELLIPSOID, (0, 0, z + 0.5 * radius), (0.85 * radius, 0.5 * radius, radius / 2), self._accent
            )
            for y in (-0.42 * radius, 0.42 * radius):
                self._add_solid(HEAD, ELLIPSOID, (0.93 * radius, y, z), (0.01, 0.016, 0.016), self._joint)
            return
        width, height = radius * uniform(0.75, 1.1), radius * uniform(0.85, 1.2)
        shape = choose_item({ELLIPSOID: 2, PILLOW: 2, ROUNDED_BOX: 1}, self._rng)
        self._add_solid(
            HEAD, shape, (0, 0, z), (radius, width, height), self._choose_material({self._cover: 2, self._joint: 1})
        )
        visor_size = 0.75 * radius, 0.88 * width, height * uniform(0.3, 0.8)
        self._add_solid(HEAD, shape, (0.36 * radius, 0, z + 0.05 * height), visor_size, self._glass)

    def _add_limb(self, style: Style, link: int, length: float, radius: float) -> None:
        if style == "skeletal":
            self._add_frame_limb(link, length, radius)
            return
        uniform = self._rng.uniform
        self._add_actuator(link, (0, 0, 0), radius * uniform(0.7, 1.0), radius * uniform(0.85, 1.1), style)
        self._add_solid(link, BOX, (0, 0, -length / 2), (0.42 * radius, 0.45 * radius, length / 2), self._joint)
        is_shell = style == "shell"
        bottom_radius, top_radius = (uniform(0.7, 0.9), uniform(0.7, 0.9)) if is_shell else (uniform(0.45, 0.8), 0.92)
        shape = make_tapered_shape(bottom_radius, top_radius, uniform(0.1, 0.3))
        if self._rng.random() < 0.4:  # Flat sides.
            shape = shape._replace(radial=0.6 * shape.radial, smoothing=0.8)
        cover = self._cover if is_shell or self._rng.random() < 0.8 else self._joint
        half_size = radius * uniform(1.0, 1.2), radius * uniform(0.85, 1.05), length * uniform(0.36, 0.47)
        self._add_solid(
            link, shape, (0.08 * radius, 0, -0.48 * length), half_size, cover, make_axes(uniform(-0.08, 0.08))
        )
        if self._rng.random() < 0.6:  # A knee cap, a vent or a stripe.
            inset = self._choose_material({self._cover: 3, self._joint: 2, self._accent: 0.5})
            inset_size = 0.5 * radius, radius * uniform(0.3, 0.7), length * uniform(0.12, 0.3)
            self._add_solid(link, PILLOW, (0.7 * radius, 0, -length * uniform(0.1, 0.5)), inset_size, inset)

    def _add_actuator(self, link: int, center: Vector, radius: float, half_width: float, style: Style) -> None:
        hub = (
            self._cover if style == "shell" else self._choose_material({self._metal: 1, self._cover: 1, self._joint: 1})
        )
        self._add_solid(link, CYLINDER, center, (radius, radius, half_width), self._joint, ALONG_Y)
        self._add_solid(link, CYLINDER, center, (0.65 * radius, 0.65 * radius, 1.08 * half_width), hub, ALONG_Y)

    def _add_frame_limb(self, link: int, length: float, radius: float) -> None:
        uniform = self._rng.uniform
        servo_size = radius * uniform(0.7, 1.1), 0.85 * radius, min(radius * uniform(1.0, 1.5), 0.35 * length)
        self._add_solid(link, BOX, (0, 0, -0.4 * radius), servo_size, self._servo, make_axes(uniform(-0.3, 0.3)))
        horn_size = 0.42 * radius, 0.42 * radius, 1.12 * radius
        self._add_solid(
            link, CYLINDER, (0, 0, 0), horn_size, self._choose_material({self._metal: 1, self._servo: 1}), ALONG_Y
        )
        construction = choose_item({"plates": 3, "struts": 2, "tube": 1}, self._rng)
        if construction == "tube":
            self._add_solid(
                link, ROUNDED_BOX, (0, 0, -length / 2), (0.6 * radius, 0.6 * radius, length / 2), self._plate
            )
        else:
            plate_depth = radius * (uniform(0.55, 1) if construction == "plates" else uniform(0.18, 0.3))
            for x in (0,) if construction == "plates" else (-0.65 * radius, 0.65 * radius):
                for y in (-0.9 * radius, 0.9 * radius):
                    self._add_solid(
                        link, BOX, (x, y, -length / 2), (plate_depth, 0.11 * radius, 0.55 * length), self._plate
                    )
            brace_size = 0.6 * radius, 0.9 * radius, length * uniform(0.03, 0.25)
            self._add_solid(link, BOX, (0.15 * radius, 0, -length * uniform(0.45, 0.65)), brace_size, self._plate)
        if self._rng.random() < 0.6:
            center = radius * uniform(-0.9, 0.9), 0, -length * uniform(0.6, 0.95)
            self._add_solid(
                link, BOX, center, (0.7 * radius, 0.75 * radius, radius), self._servo, make_axes(uniform(-1, 1))
            )
        if self._has_markers and self._rng.random() < 0.45:
            marker_size = radius * uniform(0.8, 1.15), radius * uniform(0.7, 1.1), length * uniform(0.1, 0.22)
            self._add_solid(link, BOX, (0.15 * radius, 0, -length * uniform(0.4, 0.6)), marker_size, self._team)
        if self._rng.random() < 0.6:
            bulge = radius * uniform(-1.3, 0.3), radius * uniform(0, 0.8), 0
            self._add_cable(link, (-radius, 0.5 * radius, 0), (-0.6 * radius, 0.6 * radius, -length), bulge)

    def _add_frame_torso(self, half_size: Vector, chest_z: float) -> None:
        (depth, width, height), size, uniform = half_size, self._size, self._rng.uniform
        fill = uniform(0.65, 1)
        body = self._choose_material({self._servo: 1, self._plate: 1})
        self._add_solid(TORSO, BOX, (0, 0, chest_z), (fill * depth, fill * width, 0.95 * height), body)
        self._add_solid(
            TORSO, BOX, (0, 0, 0.2 * size.torso), (0.6 * depth, width * uniform(0.3, 0.8), 0.06), self._servo
        )
        for sign in (-1, 1):
            self._add_solid(TORSO, BOX, (0, 0, chest_z + sign * height), (depth, width, 0.005), self._plate)
            hip_size = size.leg_radius * uniform(1.1, 1.5), 0.8 * size.leg_radius, 0.035
            self._add_solid(PELVIS, BOX, (-0.01, sign * size.hip_width, 0.045), hip_size, self._servo)
            for x in (-depth, depth):
                self._add_solid(TORSO, BOX, (x, sign * width, chest_z), (0.006, 0.006, height), self._plate)
        for _ in range(self._rng.integers(2, 7)):  # Boards, batteries and labels.
            center = (
                depth * self._rng.choice((-0.9, 0.9)),
                width * uniform(-0.6, 0.6),
                chest_z + height * uniform(-1, 1),
            )
            weights = {self._servo: 4, self._plate: 3, self._metal: 1.5, self._cover: 0.7, self._accent: 0.5}
            self._add_solid(
                TORSO, BOX, center, uniform(0.008, (0.03, 0.055, 0.045)).tolist(), self._choose_material(weights)
            )
        if self._has_markers:
            marker = Material(self._team.bgr, 0, PRINT, 0.02, choose_item({0.0: 1, 0.8: 1}, self._rng))
            self._add_solid(TORSO, BOX, (0, 0, chest_z), (1.25 * depth, *uniform(0.02, 0.06, 2).tolist()), marker)
        for _ in range(self._rng.integers(1, 5)):
            side_y = width * uniform(-1, 1)
            start, end = (depth * uniform(-1, 1), side_y, chest_z + height), (depth * uniform(-1, 1), side_y, 0.03)
            self._add_cable(TORSO, start, end, (uniform(-0.12, 0.1), side_y * uniform(0, 0.6), 0))

    def _add_cable(
        self,
        link: int,
        start: Vector,
        end: Vector,
        bulge: Vector,
        radius: float = 0.0035,
        material: Material | None = None,
    ) -> None:
        """Add a parabolic arc whose middle is displaced by `bulge`."""
        material = material or Material(choose_item({(18, 18, 18): 3, sample_color(self._rng): 2}, self._rng), 0.4)
        points = [
            [a + t * (b - a) + 4 * t * (1 - t) * offset for a, b, offset in zip(start, end, bulge, strict=True)]
            for t in (0, 0.2, 0.5, 0.8, 1)
        ]
        self.parts[link] += [make_rod(first, second, radius, material) for first, second in pairwise(points)]

    def _add_solid(
        self, link: int, shape: Shape, center: Vector, half_size: Vector, material: Material, axes: Vector = ALONG_Z
    ) -> None:
        self.parts[link].append(make_solid(shape, center, half_size, material, axes))

    def _choose_material(self, weights: dict[Material, float]) -> Material:
        return choose_item(weights, self._rng)
