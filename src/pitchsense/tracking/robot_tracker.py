"""A multiple-hypothesis tracker of the robots of both teams, with goalposts as clutter and each other as occluders."""

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.common.parameters import declare_number
from pitchsense.geometry.field_model import Field
from pitchsense.tracking.mht import MultipleHypothesisTracker, TrackerParams, make_isotropic_points
from pitchsense.tracking.track_estimates import TrackEstimate
from pitchsense.types.game import GameParams

_POST_SD_M = 0.03
_MIN_ROBOT_EXISTENCE, _MIN_OCCLUDER_NEAR_PROBABILITY = 0.3, 0.9


class OpponentTrackerParams(TrackerParams):
    goalkeeper_process_noise_scale: float = declare_number(
        0.1,
        0.001,
        1,
        "Factor on the process noise of a robot in front of a goal. It also divides `existence_half_life_s`.",
    )


class RobotTracker(MultipleHypothesisTracker):
    def __init__(self, params: OpponentTrackerParams, field: Field, game: GameParams) -> None:
        super().__init__(params, game, game.robot_radius_m, field, params.goalkeeper_process_noise_scale)
        posts_m = np.array([(mark.x, mark.y) for mark in field.landmarks if mark.name == "post"]).reshape(-1, 2)
        self._posts = make_isotropic_points(posts_m, _POST_SD_M)
        self.occluders_m = np.empty((0, 2))

    def add_scan(
        self,
        stamp_ns: int,
        detections: Float64Array,
        field_of_view: Float64Array,
        player_id: int = 0,
        player_position: Float64Array | None = None,
    ) -> None:
        self.update(stamp_ns, detections, field_of_view, self._posts, self.occluders_m, player_id, player_position)

    def prune_robots(self) -> list[TrackEstimate]:
        """Return the probable tracks. Those with a precise position become the occluders of the next scans."""
        robots = self.prune_tracks(_MIN_ROBOT_EXISTENCE)
        occluders = (robot for robot in robots if robot.near_probability > _MIN_OCCLUDER_NEAR_PROBABILITY)
        self.occluders_m = np.array([(robot.x, robot.y) for robot in occluders]).reshape(-1, 2)
        return robots
