"""A simulated robot with errors that its parameters do not specify."""

import cmath
import math
from collections import deque
from dataclasses import replace

import numpy as np
import pytest
from scenarios.localizer_harness import LocalizerHarness, count_frames, scale_line_covariances

from pitchsense.geometry.field_of_view import FOV_HEADING, FOV_HEIGHT
from pitchsense.geometry.gaussian2d import POINT_COVARIANCE, POINT_POSITION
from pitchsense.geometry.pose2 import Pose2
from pitchsense.tools.simulation.percept_robot import FRAME_PERIOD_NS
from pitchsense.types.estimates import PoseState
from pitchsense.types.sensors import Odometry
from pitchsense.types.stamped import NS_PER_S


def add_mount_error(percepts, pitch_down_deg=0.0, height_ratio=1.0):
    """Return the percepts of a camera whose true pitch and height differ from the configured ones."""
    height_m, pan = percepts.field_of_view[FOV_HEIGHT], cmath.rect(1, percepts.field_of_view[FOV_HEADING])
    positions = percepts.lines[:, POINT_POSITION] @ (1, 1j) / pan
    rays = (positions.real - 1j * height_m * height_ratio) * cmath.rect(1, math.radians(pitch_down_deg))
    positions = (rays.real + 1j * positions.imag) * height_m / -rays.imag * pan
    lines = np.column_stack((positions.real, positions.imag, percepts.lines[:, POINT_COVARIANCE]))
    return replace(percepts, lines=lines[rays.imag < -0.05])


class UncalibratedHarness(LocalizerHarness):
    """`cameras` has, by frame id, the latency in frames and the arguments of add_mount_error."""

    def __init__(self, field, cameras, seed=0, distance_scale=1.0, drift_radps=0.0):
        super().__init__(field, seed)
        self.cameras, self._distance_scale, self._drift_radps = cameras, distance_scale, drift_radps
        self._images, self._odometry = {name: deque(maxlen=8) for name in cameras}, Pose2()
        self.errors_m = []

    def run_with_errors(self, duration_s):
        """Return the diagnostics at the end."""
        robot = self.robot
        for _ in range(count_frames(duration_s)):
            previous = robot.odom_from_robot
            robot.advance_frame()
            x_m, y_m, turn_rad = previous.inverse() @ robot.odom_from_robot
            turn_rad -= self._drift_radps * FRAME_PERIOD_NS / NS_PER_S
            self._odometry @= Pose2(x_m / self._distance_scale, y_m / self._distance_scale, turn_rad)
            self.process_input(Odometry(robot.stamp_ns, self._odometry))
            for name, (latency_frames, mount_error) in self.cameras.items():
                images = self._images[name]
                images.appendleft(add_mount_error(robot.observe_lines(), **mount_error))
                if len(images) > latency_frames:
                    self.process_input(replace(images[latency_frames], stamp_ns=robot.stamp_ns, camera=name))
            self.errors_m.append(self.pose_error_m)
        return self.graph.get_diagnostics()


@pytest.mark.parametrize("seed", range(3))
def test_latency_pitch_and_drift_are_estimated_and_reported(field, seed):
    harness = UncalibratedHarness(field, {"top": (3, {"pitch_down_deg": 2.5})}, seed, drift_radps=0.04)
    estimates, faults = harness.run_with_errors(60)
    assert estimates["top.latency_s"] == pytest.approx(0.2, abs=0.05)
    assert estimates["top.pitch_error_deg"] + estimates["top.elevation_error_deg"] == pytest.approx(2.5, abs=0.4)
    assert estimates["odometry.drift_error_radps"] == pytest.approx(0.04, abs=0.015)
    assert faults.keys() >= {"top.latency_s.large", "top.pitch_error_deg.large"}
    assert harness.published_states == {PoseState.TRACKING}
    assert np.median(harness.errors_m[-300:]) < 0.06  # Against the pose at the stamp, not at the exposure.


def test_mount_and_latency_are_estimated_separately_for_four_cameras(field):
    pitches_deg, latency_frames = (2, -2, 0, 1), (0, 3, 2, 0)
    cameras = {f"camera{index}": (latency_frames[index], {"pitch_down_deg": pitches_deg[index]}) for index in range(4)}
    harness = UncalibratedHarness(field, cameras)
    estimates, _ = harness.run_with_errors(50)
    pitch_errors = [estimates[f"{name}.pitch_error_deg"] + estimates[f"{name}.elevation_error_deg"] for name in cameras]
    assert pitch_errors == pytest.approx(pitches_deg, abs=0.5)
    latencies_s = np.array([estimates[f"{name}.latency_s"] for name in cameras])
    # The latency that all cameras have in common is observable only in changes of speed, of which there are few.
    assert latencies_s[0] == pytest.approx(0, abs=3 * estimates["camera0.latency_s.sd"])
    assert latencies_s - latencies_s[0] == pytest.approx(np.divide(latency_frames, 15), abs=0.02)
    harness.process_input(replace(harness.robot.observe_lines(), camera="fifth"))
    assert harness.graph.dropped == {"too_many_cameras": 1}


def test_camera_height_and_distance_scale_are_estimated(field):
    expected, _ = UncalibratedHarness(field, {"top": (0, {})}).run_with_errors(90)  # The simulation's baseline errors.
    estimates, faults = UncalibratedHarness(
        field, {"top": (0, {"height_ratio": 1.04})}, distance_scale=0.9
    ).run_with_errors(90)
    changes = {key: estimates[key] - expected[key] for key in estimates}
    assert changes["top.height_scale_error"] == pytest.approx(0.04, abs=0.015)
    assert changes["odometry.distance_scale_error"] == pytest.approx(math.log(0.9), abs=0.04)
    assert faults == {}


def test_mount_is_estimated_again_after_it_shifts(field):
    harness = UncalibratedHarness(field, {"top": (0, {})})
    assert harness.run_with_errors(30).faults == {}
    harness.cameras["top"] = 0, {"pitch_down_deg": 3}
    assert "top.pitch_error_deg.large" in harness.run_with_errors(30).faults
    assert np.median(harness.errors_m[-150:]) < 0.05
    assert max(harness.errors_m) < 0.5


def test_understated_percept_noise_is_estimated(field):
    harness = LocalizerHarness(field)
    for value in harness.robot.generate_inputs(600):
        harness.process_input(scale_line_covariances(value, 0.2))
    assert 2.5 < harness.graph.get_diagnostics().estimates["noise.percept_scale_at_speed"] < 8
    assert harness.is_tracking_true_pose


def test_pose_does_not_drift_while_odometry_reads_rest(field):
    harness = UncalibratedHarness(field, {"top": (0, {})}, drift_radps=0.04)
    harness.run_with_errors(30)
    beliefs = []
    for stamp_ns in range(
        harness.robot.stamp_ns + FRAME_PERIOD_NS, harness.robot.stamp_ns + 20 * NS_PER_S, FRAME_PERIOD_NS
    ):
        beliefs += harness.graph.process_input(Odometry(stamp_ns, harness.belief.odom_from_robot))
    assert beliefs[-1].pose == pytest.approx(beliefs[5].pose, abs=1e-6)
    assert beliefs[-1].velocity == pytest.approx(0)
