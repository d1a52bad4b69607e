"""A simulated robot that feeds both localizer stages."""

from dataclasses import replace

import numpy as np
from helpers import make_referee_packet

from pitchsense.config.robot import make_config
from pitchsense.geometry.gaussian2d import POINT_COVARIANCE
from pitchsense.geometry.pose2 import Pose2
from pitchsense.localization.kalman_localizer import KalmanLocalizer
from pitchsense.pipeline.graph import StageGraph
from pitchsense.pipeline.stage_registry import StageContext
from pitchsense.tools.simulation.percept_robot import FRAME_PERIOD_NS, SimulatedRobot
from pitchsense.types.estimates import PoseBelief, PoseReset, PoseState
from pitchsense.types.referee import RefereePacket
from pitchsense.types.sensors import InitialPose, Odometry
from pitchsense.types.stamped import NS_PER_S

INITIAL_POSE = Pose2(-2.5, -1.0, 0.2)
_FRAMES_PER_REFEREE_PACKET = 7


def count_frames(duration_s):
    return round(duration_s * NS_PER_S / FRAME_PERIOD_NS)


def scale_line_covariances(value, factor):
    """Return an input of the simulated robot, with the covariances of any line points multiplied by `factor`."""
    if isinstance(value, Odometry):
        return value
    lines = value.lines.copy()
    lines[:, POINT_COVARIANCE] *= factor
    return replace(value, lines=lines)


class LocalizerHarness:
    """The robot has exactly the errors that its parameters specify. `overrides` are parameters by dotted name."""

    def __init__(self, field, seed=0, true_pose=INITIAL_POSE, send_initial_pose=True, **overrides):
        config = make_config({"platform": "nao", "sensors.covariance_scale": 1, "team.id": 7} | overrides)
        self.context = StageContext(config, field)
        self.robot = SimulatedRobot(field, config, np.random.default_rng(seed))
        self.restart_stages(seed)
        self.robot.pose, self.reset_count, self.published_states = true_pose, 0, set()
        if send_initial_pose:
            self.process_input(InitialPose(0, true_pose))

    @property
    def localizer(self):
        return self.graph.get_stage(KalmanLocalizer)

    @property
    def pose_error_m(self):
        return self.belief.pose.compute_distance_m(self.robot.pose)

    @property
    def is_tracking_true_pose(self):
        return self.belief.state == PoseState.TRACKING and self.pose_error_m < 0.3

    def restart_stages(self, seed=0):
        self.graph = StageGraph(("kalman_localizer", "particle_localizer", "game_controller"), self.context, seed)

    def process_input(self, value):
        for output in self.graph.process_input(value):
            self.reset_count += isinstance(output, PoseReset)
            if isinstance(output, PoseBelief):
                self.belief = output
                self.published_states.add(output.state)

    def run_walking(self, duration_s, has_vision=True):
        """Return the last belief."""
        for value in self.robot.generate_inputs(count_frames(duration_s), has_vision):
            self.process_input(value)
        return self.belief

    def run_standing(self, duration_s, **referee_fields):
        """Return the last belief. The robot receives packets of make_referee_packet(**referee_fields)."""
        for frame_index in range(count_frames(duration_s)):
            self.robot.stamp_ns += FRAME_PERIOD_NS
            if frame_index % _FRAMES_PER_REFEREE_PACKET == 0:
                self.process_input(RefereePacket(self.robot.stamp_ns, make_referee_packet(**referee_fields), "referee"))
            self.process_input(Odometry(self.robot.stamp_ns, self.robot.odom_from_robot))
            self.process_input(self.robot.observe_lines())
        return self.belief
