"""Tracks of the robots that this robot itself detects, which a slow link sends in place of single detections.

Over seconds, a robot moves too far for a receiver to associate its detections, and those of positions that it has left
become false tracks. Here every image is at hand, with its field of view. So each robot yields one row, predicted to the
packet's stamp. The team's tracks only select the rows that are opponents: no other robot's measurement is passed on.
All constants were chosen by hand, on simulated percepts.
"""

import numpy as np

from pitchsense.common.array_types import AnyArray, Float64Array
from pitchsense.geometry.field_model import Field
from pitchsense.geometry.gaussian2d import POINT_POSITION, POINT_SIZE
from pitchsense.tracking.robot_tracker import OpponentTrackerParams, RobotTracker
from pitchsense.types.detections import AGE_S, HIT_COUNT, TEAMMATE_PROBABILITY, make_detections
from pitchsense.types.estimates import Track
from pitchsense.types.game import GameParams
from pitchsense.types.team import LocalReport

_MIN_EXISTENCE = 0.7
_MAX_TRACK_AGE_S = 3.5  # Since its last detection. A receiver would take a longer prediction for a new detection.
_TRACK_HIT_COUNT = 4  # A track's row confirms a receiver's track at once.
_SAME_ROBOT_M, _MAX_DETECTION_AGE_S = 0.6, 0.3


class LocalRobotTracker:
    def __init__(self, params: OpponentTrackerParams, field: Field, game: GameParams, team_size: int) -> None:
        self._tracker = RobotTracker(params, field, game)
        self._tracker.max_object_count = game.max_opponents + team_size - 1

    def clear_tracks(self) -> None:
        self._tracker.clear_tracks()

    def add_local_report(self, report: LocalReport) -> None:
        self._tracker.add_scan(report.stamp_ns, report.robots, report.field_of_view)
        self._tracker.prune_robots()

    def summarize_robots(
        self, interval_s: float, opponents: tuple[Track, ...], detections: Float64Array
    ) -> Float64Array:
        """Return a row for each track that was detected in the last `interval_s`, and is one of `opponents`.

        After them come the newest `detections` of other robots, marked as teammates, which check their poses with them.
        """
        estimates = self._tracker.get_estimates(_MIN_EXISTENCE)
        robots = [robot for robot in estimates if robot.time_since_detection_s < min(interval_s, _MAX_TRACK_AGE_S)]
        tracks = [self._tracker.convert_to_track(robot, robot.existence) for robot in robots]
        points = np.array([(track.x, track.y, track.var_x, track.cov_xy, track.var_y) for track in tracks])
        jersey_odds = np.exp([robot.jersey_log_odds for robot in robots])
        rows = make_detections(points.reshape(-1, POINT_SIZE), jersey_odds / (1 + jersey_odds))
        rows[:, HIT_COUNT] = _TRACK_HIT_COUNT
        rows = rows[_match_positions(rows, np.array([(track.x, track.y) for track in opponents]))]
        newest = detections[detections[:, AGE_S] < _MAX_DETECTION_AGE_S]
        others = newest[~_match_positions(newest, rows[:, POINT_POSITION])]
        others[:, TEAMMATE_PROBABILITY] = 1.0
        return np.vstack((rows, others))


def _match_positions(rows: Float64Array, positions_m: Float64Array) -> AnyArray:
    """Return the mask of the `rows` that are near any of `positions_m`."""
    distances_m = np.linalg.norm(rows[:, np.newaxis, POINT_POSITION] - positions_m.reshape(-1, 2), axis=-1)
    is_near: AnyArray = np.count_nonzero(distances_m < _SAME_ROBOT_M, axis=1) > 0
    return is_near
