"""Rules that select the detections which the ball filter and the opponent tracker ignore.

A rule is a conjunction of thresholds on features of a detection and its image.
A detection is ignored if any rule matches.
"""

import math
import re
from dataclasses import replace
from typing import NamedTuple

import pydantic

from pitchsense.common.array_types import Float64Array
from pitchsense.common.parameters import Params, declare_parameter
from pitchsense.geometry.field_of_view import FOV_FAR, FOV_HALF_ANGLE, FOV_HEADING, FOV_NEAR, FOV_X, FOV_Y
from pitchsense.geometry.gaussian2d import POINT_POSITION
from pitchsense.geometry.measurement_model import X, Y
from pitchsense.geometry.pose2 import wrap_angle
from pitchsense.types.estimates import PoseBelief
from pitchsense.types.percepts import BallPercepts, FieldPercepts
from pitchsense.types.stamped import NS_PER_S

_DETECTION_FEATURE_NAMES = ("distance_m", "off_axis_rad")
_IMAGE_FEATURE_NAMES = ("turn_radps", "camera_turn_radps", "speed_mps", "pose_sd_m", "fit")  # fit: the inlier ratio.
FEATURE_NAMES = _DETECTION_FEATURE_NAMES + _IMAGE_FEATURE_NAMES

_CONDITION_PATTERN = re.compile(r"(\w+) ?(<=|>) ?(-?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)")
_MAX_QUOTED_LENGTH = 40
_EPSILON = 1e-6  # A rule is evaluated this far above a threshold.

type Features = dict[str, float]


class Condition(NamedTuple):
    feature: str
    is_above: bool
    threshold: float

    def __str__(self) -> str:
        return f"{self.feature} {'>' if self.is_above else '<='} {self.threshold:g}"


type Rule = tuple[Condition, ...]


def format_rules(rules: list[Rule]) -> str:
    return " or ".join(" and ".join(map(str, rule)) for rule in rules)


def parse_rules(text: str) -> list[Rule]:
    """The inverse of format_rules. Raises ValueError."""
    normalized = " ".join(text.lower().split())
    return (
        [tuple(map(_parse_condition, rule.split(" and "))) for rule in normalized.split(" or ")] if normalized else []
    )


def _parse_condition(text: str) -> Condition:
    if match := _CONDITION_PATTERN.fullmatch(text):
        feature, operator, threshold = match.groups()
        if feature in FEATURE_NAMES:
            return Condition(feature, operator == ">", float(threshold))
    raise ValueError(
        f"{text[:_MAX_QUOTED_LENGTH]!r} is not `NAME > NUMBER` or `NAME <= NUMBER` of {', '.join(FEATURE_NAMES)}"
    )


def matches_any_rule(rules: list[Rule], features: Features) -> bool:
    return any(all((features[name] > threshold) == is_above for name, is_above, threshold in rule) for rule in rules)


class ObservationFilterParams(Params):
    ignore_balls: str = declare_parameter(
        "", "Rules for the ball detections to ignore, as `learn-filter` writes them. Empty: none is ignored."
    )
    ignore_robots: str = declare_parameter(
        "", "Rules for the robot detections to ignore, such as `distance_m > 5 or turn_radps > 1 and fit <= 0.8`."
    )

    @pydantic.field_validator("ignore_balls", "ignore_robots")
    @classmethod
    def _check_syntax(cls, text: str) -> str:
        parse_rules(text)
        return text


NO_RULES = ObservationFilterParams()


class FeatureExtractor:
    """Computes the features of one robot's images. The pan rate is a finite difference, so they must come in order."""

    def __init__(self) -> None:
        self._last_pans: dict[str, tuple[int, float]] = {}  # By camera: the last stamp and pan angle.

    def step(self, belief: PoseBelief, field_of_view: Float64Array) -> Features:
        """Advance to the next image, and return its features."""
        stamp_ns, pan_rad = belief.stamp_ns, field_of_view.item(FOV_HEADING)
        last_ns, last_pan_rad = self._last_pans.get(belief.camera, (stamp_ns, pan_rad))
        self._last_pans[belief.camera] = stamp_ns, pan_rad
        pan_radps = wrap_angle(pan_rad - last_pan_rad) * NS_PER_S / (stamp_ns - last_ns) if stamp_ns > last_ns else 0.0
        forward_mps, left_mps, turn_radps = belief.velocity.tolist()
        speed_mps = math.hypot(forward_mps, left_mps)
        pose_sd_m = math.sqrt(max(belief.pose_covariance.item(X, X) + belief.pose_covariance.item(Y, Y), 0))
        values = abs(turn_radps), abs(turn_radps + pan_radps), speed_mps, pose_sd_m, belief.inlier_ratio
        return dict(zip(_IMAGE_FEATURE_NAMES, values, strict=True))


def compute_detection_features(x_m: float, y_m: float, field_of_view: Float64Array) -> Features:
    """Return the features of a detection at (x_m, y_m), which is in the same frame as `field_of_view`."""
    dx, dy = x_m - field_of_view.item(FOV_X), y_m - field_of_view.item(FOV_Y)
    values = math.hypot(dx, dy), abs(wrap_angle(math.atan2(dy, dx) - field_of_view.item(FOV_HEADING)))
    return dict(zip(_DETECTION_FEATURE_NAMES, values, strict=True))


class ObservationFilter:
    """Applies the rules to the percepts of one tracker, which must come in order."""

    def __init__(self, params: ObservationFilterParams) -> None:
        self._extractor = FeatureExtractor()
        self._ball_rules, self._robot_rules = parse_rules(params.ignore_balls), parse_rules(params.ignore_robots)
        self._all_rules = self._ball_rules + self._robot_rules
        self._thresholds_m, self._thresholds_rad = (
            sorted({threshold for rule in self._all_rules for name, _, threshold in rule if name == feature})
            for feature in _DETECTION_FEATURE_NAMES
        )

    def filter_balls(self, belief: PoseBelief, percepts: BallPercepts) -> BallPercepts:
        if not self._all_rules:
            return percepts
        features = self._extractor.step(belief, percepts.field_of_view)
        rows = _select_rows(self._ball_rules, percepts.on_ground, percepts.field_of_view, features)
        field_of_view = self._compute_effective_field_of_view(percepts.field_of_view, features)
        return replace(percepts, field_of_view=field_of_view, on_ground=percepts.on_ground[rows])

    def filter_robots(self, belief: PoseBelief, percepts: FieldPercepts) -> FieldPercepts:
        if not self._all_rules:
            return percepts
        features, probabilities = self._extractor.step(belief, percepts.field_of_view), percepts.teammate_probabilities
        rows = _select_rows(self._robot_rules, percepts.robots, percepts.field_of_view, features)
        return replace(
            percepts,
            field_of_view=self._compute_effective_field_of_view(percepts.field_of_view, features),
            robots=percepts.robots[rows],
            teammate_probabilities=probabilities[rows] if len(probabilities) else probabilities,
        )

    def _compute_effective_field_of_view(self, field_of_view: Float64Array, image_features: Features) -> Float64Array:
        """Shrink the sector to where no detection is ignored, so that an ignored one does not count as a miss.

        It uses the rules for both balls and robots, because a team packet has only one field of view.
        """

        def is_ignored(distance_m: float, off_axis_rad: float) -> bool:
            features = dict(zip(_DETECTION_FEATURE_NAMES, (distance_m, off_axis_rad), strict=True))
            return matches_any_rule(self._all_rules, image_features | features)

        half_angle_rad, near_m, far_m = map(field_of_view.item, (FOV_HALF_ANGLE, FOV_NEAR, FOV_FAR))
        ranges_m = [range_m for range_m in (near_m, *self._thresholds_m) if near_m <= range_m < far_m]
        far_m = next((range_m for range_m in ranges_m if is_ignored(range_m + _EPSILON, 0)), far_m)
        angles_rad = [angle_rad for angle_rad in self._thresholds_rad if 0 <= angle_rad < half_angle_rad]
        half_angle_rad = next((each for each in angles_rad if is_ignored(far_m, each + _EPSILON)), half_angle_rad)
        effective = field_of_view.copy()
        effective[FOV_FAR], effective[FOV_HALF_ANGLE] = far_m, half_angle_rad
        return effective


def _select_rows(
    rules: list[Rule], points: Float64Array, field_of_view: Float64Array, image_features: Features
) -> list[int]:
    """Return the indices of the `points` that no rule matches."""
    return [
        row
        for row, (x_m, y_m) in enumerate(points[:, POINT_POSITION].tolist())
        if not matches_any_rule(rules, image_features | compute_detection_features(x_m, y_m, field_of_view))
    ]
