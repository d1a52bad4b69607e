"""Ball detections in images that repeat: from a frozen camera, or from a still scene in a noise-free simulator."""

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.geometry.gaussian2d import POINT_POSITION
from pitchsense.geometry.pose2 import Pose2
from pitchsense.tracking.ball_in_play import SAME_BALL_M
from pitchsense.types.estimates import PoseBelief
from pitchsense.types.percepts import BallPercepts

_MAX_JITTER_M = 0.05  # A particle tracker's output varies even on one image.


class RepeatedBalls:
    def __init__(self) -> None:
        self._reference_m: dict[str, Float64Array] = {}  # By camera: its detections when they last changed.
        self._robot_from_field: dict[str, Pose2] = {}  # For each camera whose detections are repeating.
        self._contradicted: set[str] = set()

    def classify_detections(self, belief: PoseBelief, percepts: BallPercepts) -> tuple[bool, bool]:
        """Return whether `percepts` may be used by this robot, and whether they may be sent to its teammates."""
        camera, positions_m = belief.camera, percepts.on_ground[:, POINT_POSITION]
        if belief.image_stale:
            return False, False
        reference_m = self._reference_m.setdefault(camera, positions_m)
        is_repeated = belief.image_repeated and reference_m.shape == positions_m.shape
        if is_repeated and np.allclose(positions_m, reference_m, rtol=0, atol=_MAX_JITTER_M):
            self._robot_from_field[camera] = belief.image_pose.inverse()
            return camera not in self._contradicted, False
        self._reference_m[camera] = positions_m
        self._robot_from_field.pop(camera, None)
        self._contradicted.discard(camera)
        return True, True

    def on_teammate_balls(self, balls_in_field: Float64Array) -> None:
        for camera, robot_from_field in self._robot_from_field.items():
            balls_m = [
                (robot_from_field @ Pose2(x_m, y_m))[POINT_POSITION]
                for x_m, y_m in balls_in_field[:, POINT_POSITION].tolist()
            ]
            if (np.linalg.norm(self._reference_m[camera][:, None] - balls_m, axis=2) > SAME_BALL_M).all():
                self._contradicted.add(camera)
