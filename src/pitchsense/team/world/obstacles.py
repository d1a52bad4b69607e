"""Tracks the robots, people and goalposts around this robot in odometry's frame, so that it needs no pose.

Each obstacle has a Kalman filter whose velocity decays, and an existence probability r. Detections are associated
greedily within their category. With the detection probability P_D, which is zero out of view, the odds of r are
multiplied by 1 - P_D + P_D N(z) / clutter density, as in the integrated probabilistic data association filter
(Musicki, Evans and Stankovic, 1994). Odometry's drift is process noise. All constants were chosen by hand.
"""

import math

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.common.jit import inline_kernel, kernel
from pitchsense.geometry.field_of_view import FOV_X, FOV_Y, compute_visibility_probability, transform_field_of_view
from pitchsense.geometry.gaussian2d import (
    POINT_COV_XY,
    POINT_SIZE,
    POINT_VAR_X,
    POINT_VAR_Y,
    POINT_X,
    POINT_Y,
    compute_gated_density,
    rotate_covariance,
    rotate_vector,
)
from pitchsense.geometry.measurement_model import correct_field_of_view
from pitchsense.types.estimates import PoseBelief
from pitchsense.types.game import GameParams
from pitchsense.types.odometry_frame import transform_points_to_odometry
from pitchsense.types.percepts import FieldPercepts
from pitchsense.types.stamped import NS_PER_S
from pitchsense.types.world_items import Obstacle, ObstacleCategory

type _Pose = tuple[float, float, float]  # A kernel takes a Pose2 as a plain tuple.

PERSON_RADIUS_M = 0.25

# A track is a matrix: the covariance, a row with the mean, and a row with the attributes. A free slot has no existence.
_X, _Y, _VX, _VY, _STATE_SIZE = range(5)
_MEAN, _ATTRIBUTES, _TRACK_ROW_COUNT = range(_STATE_SIZE, _STATE_SIZE + 3)
_ID, _CATEGORY, _EXISTENCE, _UNSEEN_S = range(4)
_DETECTION_CATEGORY = POINT_SIZE  # The column after a point.
_RADIUS_M, _SPEED_SD_MPS = range(2)  # The columns of the table of categories.
_OBSTACLE_SIZE = len(Obstacle._fields)

_MAX_TRACK_COUNT = 48
_MAX_DETECTIONS_PER_CATEGORY = 16  # The nearest are used.
_GOALPOST_RADIUS_M, _PERSON_SPEED_SD_MPS = 0.05, 0.5
_ROBOT_SPEED_SD_FRACTION = 0.45  # Of the maximum speed.
_VELOCITY_DECAY_S = 2.0
_COVARIANCE_INFLATION = 3.0  # Consecutive images share the camera's errors.
_GATE = 14.0
# False detections are uniform in the image, so their density on the ground falls with the cube of the range.
_FAR_CLUTTER_PER_M2, _CLUTTER_DOUBLING_RANGE_M, _MAX_CLUTTER_PER_M2 = 0.02, 3.5, 0.5
_MIN_DENSITY_RATIO = 0.15  # Of N(z) to the clutter's. Below it, one false detection would capture an uncertain track.
_DETECTION_PROBABILITY, _DETECTION_HALF_RANGE_M = 0.4, 5.0  # It is low, because misses are correlated.
_INITIAL_EXISTENCE, _MIN_EXISTENCE, _MAX_EXISTENCE, _MIN_REPORTED_EXISTENCE = 0.1, 0.02, 0.999, 0.6
_UNCONFIRMED_TIMEOUT_S = 1.0
# The variances of odometry's drift: of the position per metre, and of the heading per metre, radian or 4 s.
_POSITION_VARIANCE_PER_M, _HEADING_VARIANCE_RATE = 0.003, 0.002
_SHARED_SD_FRACTION = 0.5  # Of the radius: an error of the detected centre that does not average out.


class ObstacleTracker:
    def __init__(self, game: GameParams, timeout_s: float) -> None:
        self._timeout_s = timeout_s
        self._categories = np.empty((len(ObstacleCategory), 2))
        self._categories[ObstacleCategory.ROBOT] = game.robot_radius_m, _ROBOT_SPEED_SD_FRACTION * game.max_speed_mps
        self._categories[ObstacleCategory.PERSON] = PERSON_RADIUS_M, _PERSON_SPEED_SD_MPS
        self._categories[ObstacleCategory.GOALPOST] = _GOALPOST_RADIUS_M, 0.0
        self._tracks = np.zeros((_MAX_TRACK_COUNT, _TRACK_ROW_COUNT, _STATE_SIZE))
        self._next_id = 1
        self._last: PoseBelief | None = None

    def update(self, belief: PoseBelief, percepts: FieldPercepts | None) -> tuple[Obstacle, ...]:
        """Return the obstacles in the robot frame at `belief.stamp_ns`, nearest first."""
        last, odom_from_robot = self._last or belief, belief.integrated_odometry
        if belief.stamp_ns >= last.stamp_ns:
            elapsed_s, self._last = (belief.stamp_ns - last.stamp_ns) / NS_PER_S, belief
            poses = last.integrated_odometry[:], odom_from_robot[:]
            _predict_tracks(self._tracks, self._categories, elapsed_s, *poses, self._timeout_s)
        if percepts and not (belief.image_stale or belief.image_repeated):
            detections = _collect_detections(percepts)
            if len(detections):
                detections = transform_points_to_odometry(
                    belief, _COVARIANCE_INFLATION, percepts.field_of_view, detections
                )
            in_robot = correct_field_of_view(belief.mean, percepts.field_of_view)
            field_of_view = transform_field_of_view(belief.image_odometry, in_robot)
            self._next_id = _update_tracks(self._tracks, self._categories, detections, field_of_view, self._next_id)
        rows = _list_obstacles(self._tracks, self._categories, odom_from_robot[:]).tolist()
        obstacles = (Obstacle(int(track_id), int(category), *values) for track_id, category, *values in rows)
        return tuple(sorted(obstacles, key=lambda obstacle: math.hypot(obstacle.x, obstacle.y)))


def _collect_detections(percepts: FieldPercepts) -> Float64Array:
    """Return rows of a point in the robot frame and its category."""
    posts = [
        row for row, name in zip(percepts.landmarks.tolist(), percepts.landmark_names, strict=True) if name == "post"
    ]
    rows = [
        [*point, category]
        for category, points in (
            (ObstacleCategory.ROBOT, percepts.robots.tolist()),
            (ObstacleCategory.PERSON, percepts.people.tolist()),
            (ObstacleCategory.GOALPOST, posts),
        )
        for point in sorted(points, key=lambda row: math.hypot(row[POINT_X], row[POINT_Y]))[
            :_MAX_DETECTIONS_PER_CATEGORY
        ]
    ]
    return np.array(rows, float).reshape(-1, POINT_SIZE + 1)


@kernel("void(f8[:, :, ::1], f8[:, ::1], f8, UniTuple(f8, 3), UniTuple(f8, 3), f8)")
def _predict_tracks(
    tracks: Float64Array, categories: Float64Array, elapsed_s: float, start: _Pose, end: _Pose, timeout_s: float
) -> None:
    """Advance by `elapsed_s`, in which odometry went from `start` to `end`, and free the tracks that time out."""
    (start_x_m, start_y_m, start_rad), (x_m, y_m, heading_rad) = start, end
    distance_m = math.hypot(x_m - start_x_m, y_m - start_y_m)
    turn_rad = abs((heading_rad - start_rad + math.pi) % math.tau - math.pi)
    heading_variance = _HEADING_VARIANCE_RATE * (distance_m + turn_rad + elapsed_s / 4)
    decay = -math.expm1(-elapsed_s / _VELOCITY_DECAY_S)
    gain_s = _VELOCITY_DECAY_S * decay
    for track in tracks:
        attributes = track[_ATTRIBUTES]
        attributes[_UNSEEN_S] += elapsed_s
        is_confirmed = attributes[_EXISTENCE] >= _MIN_REPORTED_EXISTENCE
        if attributes[_UNSEEN_S] > (timeout_s if is_confirmed else _UNCONFIRMED_TIMEOUT_S):
            attributes[_EXISTENCE] = 0.0
        if attributes[_EXISTENCE] == 0:
            continue
        speed_variance = categories[int(attributes[_CATEGORY]), _SPEED_SD_MPS] ** 2
        for axis in (_X, _Y):
            for row in range(_MEAN + 1):
                track[row, axis] += gain_s * track[row, _VX + axis]
                track[row, _VX + axis] *= 1 - decay
            for column in range(_STATE_SIZE):
                track[axis, column] += gain_s * track[_VX + axis, column]
                track[_VX + axis, column] *= 1 - decay
            track[axis, axis] += speed_variance * _VELOCITY_DECAY_S * (2 * elapsed_s - gain_s * (2 + decay))
            track[axis, axis] += _POSITION_VARIANCE_PER_M * distance_m
            track[axis, _VX + axis] += speed_variance * gain_s * decay
            track[_VX + axis, axis] += speed_variance * gain_s * decay
            track[_VX + axis, _VX + axis] += speed_variance * decay * (2 - decay)
        dx, dy = track[_MEAN, _X] - x_m, track[_MEAN, _Y] - y_m
        track[_X, _X] += heading_variance * dy * dy
        track[_Y, _Y] += heading_variance * dx * dx
        track[_X, _Y] = track[_Y, _X] = track[_X, _Y] - heading_variance * dx * dy


@inline_kernel
def _compute_innovation(track: Float64Array, detection: Float64Array) -> tuple[float, float, float, float, float]:
    """Return z - H x, then the entries xx, xy and yy of S."""
    return (
        detection[POINT_X] - track[_MEAN, _X],
        detection[POINT_Y] - track[_MEAN, _Y],
        detection[POINT_VAR_X] + track[_X, _X],
        detection[POINT_COV_XY] + track[_X, _Y],
        detection[POINT_VAR_Y] + track[_Y, _Y],
    )


@inline_kernel
def _apply_detection(track: Float64Array, detection: Float64Array) -> None:
    dx, dy, xx, xy, yy = _compute_innovation(track, detection)
    determinant, prior = xx * yy - xy * xy, track.copy()
    for row in range(_STATE_SIZE):
        gain_x = (yy * prior[_X, row] - xy * prior[_Y, row]) / determinant
        gain_y = (xx * prior[_Y, row] - xy * prior[_X, row]) / determinant
        track[_MEAN, row] += gain_x * dx + gain_y * dy
        for column in range(row + 1):
            track[row, column] -= gain_x * prior[_X, column] + gain_y * prior[_Y, column]
            track[column, row] = track[row, column]
    track[_ATTRIBUTES, _UNSEEN_S] = 0.0


@inline_kernel
def _compute_range_m(field_of_view: Float64Array, x_m: float, y_m: float) -> float:
    return math.hypot(x_m - field_of_view[FOV_X], y_m - field_of_view[FOV_Y])


@inline_kernel
def _compute_detection_probability(track: Float64Array, field_of_view: Float64Array, radius_m: float) -> float:
    """An obstacle that the image's edge cuts may not be detected, so its radius counts as a deviation."""
    x_m, y_m = track[_MEAN, _X], track[_MEAN, _Y]
    sd_m = math.sqrt(min(track[_X, _X], track[_Y, _Y]) + radius_m**2)
    range_m = _compute_range_m(field_of_view, x_m, y_m)
    visibility = compute_visibility_probability(field_of_view, x_m, y_m, sd_m)
    return visibility * _DETECTION_PROBABILITY / (1 + (range_m / _DETECTION_HALF_RANGE_M) ** 2)


@inline_kernel
def _scale_existence_odds(track: Float64Array, factor: float) -> None:
    existence = track[_ATTRIBUTES, _EXISTENCE]
    existence = min(existence * factor / (1 - existence + existence * factor), _MAX_EXISTENCE)
    track[_ATTRIBUTES, _EXISTENCE] = existence if existence > _MIN_EXISTENCE else 0.0


@inline_kernel
def _start_track(track: Float64Array, detection: Float64Array, speed_sd_mps: float, track_id: int) -> None:
    track[:] = 0.0
    track[_MEAN, _X], track[_MEAN, _Y] = detection[POINT_X], detection[POINT_Y]
    track[_X, _X], track[_Y, _Y] = detection[POINT_VAR_X], detection[POINT_VAR_Y]
    track[_X, _Y] = track[_Y, _X] = detection[POINT_COV_XY]
    track[_VX, _VX] = track[_VY, _VY] = speed_sd_mps**2
    track[_ATTRIBUTES, _ID], track[_ATTRIBUTES, _CATEGORY] = track_id, detection[_DETECTION_CATEGORY]
    track[_ATTRIBUTES, _EXISTENCE] = _INITIAL_EXISTENCE


@kernel("i8(f8[:, :, ::1], f8[:, ::1], f8[:, ::1], f8[::1], i8)")
def _update_tracks(
    tracks: Float64Array, categories: Float64Array, detections: Float64Array, field_of_view: Float64Array, next_id: int
) -> int:
    """Apply one image's detections and field of view, which are in odometry's frame. Return the next unused id."""
    is_matched = np.zeros(len(tracks), np.bool_)
    for detection in detections:
        xx, xy, yy = detection[POINT_VAR_X], detection[POINT_COV_XY], detection[POINT_VAR_Y]
        if not (xx > 0 and xy * xy < xx * yy):
            continue
        best, best_density, best_score, weakest = -1, 0.0, 0.0, 0
        for index in range(len(tracks)):
            existence = tracks[index, _ATTRIBUTES, _EXISTENCE]
            if existence < tracks[weakest, _ATTRIBUTES, _EXISTENCE]:
                weakest = index
            is_same_category = tracks[index, _ATTRIBUTES, _CATEGORY] == detection[_DETECTION_CATEGORY]
            if existence > 0 and is_same_category and not is_matched[index]:
                density = compute_gated_density(_compute_innovation(tracks[index], detection), _GATE)
                if existence * density > best_score:
                    best, best_density, best_score = index, density, existence * density
        range_m = _compute_range_m(field_of_view, detection[POINT_X], detection[POINT_Y])
        clutter = min(_FAR_CLUTTER_PER_M2 * (1 + (_CLUTTER_DOUBLING_RANGE_M / range_m) ** 3), _MAX_CLUTTER_PER_M2)
        if best_density > _MIN_DENSITY_RATIO * clutter:
            _apply_detection(tracks[best], detection)
            _scale_existence_odds(tracks[best], max(1 + _DETECTION_PROBABILITY * (best_density / clutter - 1), 1.0))
            is_matched[best] = True
        else:
            speed_sd_mps = categories[int(detection[_DETECTION_CATEGORY]), _SPEED_SD_MPS]
            _start_track(tracks[weakest], detection, speed_sd_mps, next_id)
            is_matched[weakest], next_id = True, next_id + 1
    for index in range(len(tracks)):
        if tracks[index, _ATTRIBUTES, _EXISTENCE] > 0 and not is_matched[index]:
            radius_m = categories[int(tracks[index, _ATTRIBUTES, _CATEGORY]), _RADIUS_M]
            _scale_existence_odds(
                tracks[index], 1 - _compute_detection_probability(tracks[index], field_of_view, radius_m)
            )
    return next_id


@kernel("f8[:, ::1](f8[:, :, ::1], f8[:, ::1], UniTuple(f8, 3))")
def _list_obstacles(tracks: Float64Array, categories: Float64Array, odom_from_robot: _Pose) -> Float64Array:
    """Return the fields of an Obstacle in the robot frame for each confirmed track."""
    x_m, y_m, heading_rad = odom_from_robot
    cos, sin = math.cos(heading_rad), -math.sin(heading_rad)
    rows, count = np.empty((len(tracks), _OBSTACLE_SIZE)), 0
    for track in tracks:
        mean, attributes = track[_MEAN], track[_ATTRIBUTES]
        if attributes[_EXISTENCE] < _MIN_REPORTED_EXISTENCE:
            continue
        radius_m = categories[int(attributes[_CATEGORY]), _RADIUS_M]
        shared_variance = (_SHARED_SD_FRACTION * radius_m) ** 2
        x, y = rotate_vector(cos, sin, mean[_X] - x_m, mean[_Y] - y_m)
        vx, vy = rotate_vector(cos, sin, mean[_VX], mean[_VY])
        xx, xy, yy = rotate_covariance(cos, sin, track[_X, _X], track[_X, _Y], track[_Y, _Y])
        obstacle = Obstacle(
            attributes[_ID],
            attributes[_CATEGORY],
            x,
            y,
            vx,
            vy,
            xx + shared_variance,
            xy,
            yy + shared_variance,
            radius_m,
            attributes[_EXISTENCE],
            attributes[_UNSEEN_S],
        )
        for column in range(_OBSTACLE_SIZE):
            rows[count, column] = obstacle[column]
        count += 1
    return rows[:count]
