"""The home team's sensor readings in a seeded match, with ground truth.

Each robot samples its systematic errors once; none of them is in its parameters. N(m, s^2) has deviation s.

    image      rendered from the state at t - latency, and stamped t. The reported head angles are those at t.
    camera     true pose = nominal pose, corrected by the mount error, then rotated by a vector from
               N(0, _ORIENTATION_NOISE_SD_RAD^2 I) that is independent for each image
    odometry   for a true step u = (dx, dy, dheading) of length d, the reported step is
                   k * u + n + (0, 0, b d + w STEP_S)
               with scale factors k from N(1, _ODOMETRY_SCALE_SD^2 I), heading drifts b per metre and w per second, and
               slip n from N(0, _ODOMETRY_SLIP_SD^2 diag(d, d, |dheading| + d / 2)). The variance of n is proportional
               to the motion, so its sum does not depend on STEP_S.

rendering.camera states the image noise.
"""

import math
from collections import deque
from collections.abc import Container, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.common.resources import get_share_directory
from pitchsense.config.robot import make_config
from pitchsense.geometry.camera_model import CameraIntrinsics
from pitchsense.geometry.camera_mount import MountCorrection
from pitchsense.geometry.field_model import load_field
from pitchsense.geometry.pose2 import Pose2, wrap_angle
from pitchsense.geometry.transform3 import Transform3, convert_to_matrix
from pitchsense.io.episodes.estimates import GroundTruth, GroundTruthObject
from pitchsense.tools.simulation.match import (
    AWAY_TEAM,
    DEFAULT_TILT_RAD,
    HOME_TEAM,
    START_POSES,
    STEP_S,
    MatchControl,
    MatchState,
    Player,
    convert_rotation_vector,
    interpolate_states,
    simulate_match,
)
from pitchsense.tools.simulation.rendering.camera import DEFAULT_CAMERA_MODEL, Renderer
from pitchsense.tools.simulation.rendering.scene import MatchSceneBuilder, Scene
from pitchsense.tools.simulation.rendering.venue import build_venue
from pitchsense.types.sensors import SensorReadings
from pitchsense.types.stamped import NS_PER_S

TEAM_PARAMETERS_PATH = get_share_directory() / "config" / "simulated_team.yaml"
START_STAMP_NS = NS_PER_S  # Not zero, which means "the latest" in tf2.
CAMERA_HEIGHT_M = 0.85
_TRUTH_INTERVAL_STEPS = 2  # 5 Hz.
_ALL_PLAYERS = range(1, len(START_POSES) + 1)

# Systematic errors, of the magnitudes measured on a real robot. The ranges are uniform, and the drift has either sign.
_LATENCY_RANGE_S, _DRIFT_RANGE_RADPS = (0.1, 0.18), (0.03, 0.045)
_MOUNT_ERROR_SDS = {"roll_deg": 0.5, "pitch_deg": 1.0, "yaw_deg": 0.6, "height_m": 0.02}
# Chosen by hand.
_ORIENTATION_NOISE_SD_RAD = 0.005
_ODOMETRY_SCALE_SD, _ODOMETRY_DRIFT_SD_RADPM, _ODOMETRY_SLIP_SD = 0.05, 0.04, 0.03


class Exposure(NamedTuple):
    """What one robot's camera is shown at one step, and what its joints and odometry report."""

    stamp_ns: int
    state: MatchState  # One latency before `stamp_ns`.
    viewer: Player  # In `state`.
    field_from_camera: Float64Array  # The true pose, with mount error and orientation noise.
    yaw_rate_radps: float
    robot_from_camera: Transform3
    odom_from_robot: Pose2


class RenderedFrame(NamedTuple):
    readings: SensorReadings
    field_from_camera: Float64Array  # The true pose, with mount error and orientation noise.
    scene: Scene
    renderer: Renderer


def make_camera_transform(x_m: float, y_m: float, yaw_rad: float, tilt_rad: float = DEFAULT_TILT_RAD) -> Transform3:
    """Return the pose of the optical frame (z forward, y down): Rz(yaw - pi/2) Rx(-pi/2 - tilt), as a quaternion."""
    half_angle_x, half_angle_z = -(math.pi / 2 + tilt_rad) / 2, (yaw_rad - math.pi / 2) / 2
    sin_x, cos_x = math.sin(half_angle_x), math.cos(half_angle_x)
    sin_z, cos_z = math.sin(half_angle_z), math.cos(half_angle_z)
    return x_m, y_m, CAMERA_HEIGHT_M, sin_x * cos_z, sin_x * sin_z, cos_x * sin_z, cos_x * cos_z


class SensorErrors(NamedTuple):
    latency_s: float = 0.0
    drift_radps: float = 0.0
    mount: MountCorrection = MountCorrection()


def sample_sensor_errors(rng: np.random.Generator) -> SensorErrors:
    mount = MountCorrection(**{name: rng.normal(0, sd) for name, sd in _MOUNT_ERROR_SDS.items()})
    latency_s, drift_sign = rng.uniform(*_LATENCY_RANGE_S), float(rng.choice((-1, 1)))
    return SensorErrors(latency_s, drift_sign * rng.uniform(*_DRIFT_RANGE_RADPS), mount)


class Odometer:
    """Integrates true steps into `reading`, with the errors that the module docstring states."""

    def __init__(self, rng: np.random.Generator, drift_radps: float = 0.0) -> None:
        self._rng, self._drift_radps = rng, drift_radps
        self._scales = rng.normal(1, _ODOMETRY_SCALE_SD, 3)
        self._drift_radpm = rng.normal(0, _ODOMETRY_DRIFT_SD_RADPM)
        self.reading = Pose2()

    def integrate_step(self, step: Pose2) -> None:
        distance_m = math.hypot(step.x_m, step.y_m)
        relative_variances = [distance_m, distance_m, abs(step.heading_rad) + distance_m / 2]
        slip = self._rng.normal(0, _ODOMETRY_SLIP_SD * np.sqrt(relative_variances))
        drift_rad = self._drift_radpm * distance_m + self._drift_radps * STEP_S
        self.reading @= Pose2(*(self._scales * step + slip + (0, 0, drift_rad)).tolist())


class MatchSimulation:
    """The match and each camera's exposures, without images."""

    def __init__(self, duration_s: float, seed: int, is_calibrated: bool = False) -> None:
        """With `is_calibrated`, the robots have no latency, no mount error and no heading drift per second."""
        self.config = make_config({"platform": "sim"})
        self.field = load_field(self.config.game.field)
        self.step_count = round(duration_s / STEP_S) + 1
        self.truth: GroundTruth = {}  # Filled as the match advances.
        self.control = MatchControl()
        generators = np.random.default_rng(seed).spawn(5)
        self._match_rng, self._venue_rng, self._noise_rng, error_rng, self._build_rng = generators
        self.sensor_errors = [SensorErrors() if is_calibrated else sample_sensor_errors(error_rng) for _ in START_POSES]

    def generate_exposures(self, players: Container[int] = _ALL_PLAYERS) -> Iterator[tuple[MatchState, list[Exposure]]]:
        """Yield each step's state, and one exposure for each home robot whose number is in `players`."""
        odometers = [Odometer(self._noise_rng, errors.drift_radps) for errors in self.sensor_errors]
        history = deque[MatchState](maxlen=math.ceil(max(_LATENCY_RANGE_S) / STEP_S) + 2)  # Newest first.
        states = simulate_match(self.field, self.config.game, self._match_rng, self.control)
        for step, state in enumerate(islice(states, self.step_count)):
            stamp_ns = START_STAMP_NS + step * round(STEP_S * NS_PER_S)
            if step % _TRUTH_INTERVAL_STEPS == 0:
                self.truth[stamp_ns / NS_PER_S] = get_true_objects(state)
            history.appendleft(state)
            exposures = [
                self._make_exposure(stamp_ns, history, player_index, odometer)
                for player_index, odometer in enumerate(odometers)
                if player_index + 1 in players
            ]
            yield state, exposures

    def _make_exposure(
        self, stamp_ns: int, history: deque[MatchState], player_index: int, odometer: Odometer
    ) -> Exposure:
        errors = self.sensor_errors[player_index]
        current_player = history[0].players[player_index]
        previous_pose = _get_past_state(history, STEP_S).players[player_index].pose
        odometer.integrate_step(previous_pose.inverse() @ current_player.pose)

        state = _get_past_state(history, errors.latency_s)
        player = state.players[player_index]
        yaw_rad = player.heading_rad + player.pan_rad
        nominal_transform = make_camera_transform(player.position.real, player.position.imag, yaw_rad, player.tilt_rad)
        field_from_camera = errors.mount.correct_transform(convert_to_matrix(nominal_transform))
        field_from_camera[:3, :3] @= convert_rotation_vector(self._noise_rng.normal(0, _ORIENTATION_NOISE_SD_RAD, 3))
        earlier_player = _get_past_state(history, errors.latency_s + STEP_S).players[player_index]
        yaw_rate_radps = wrap_angle(yaw_rad - earlier_player.heading_rad - earlier_player.pan_rad) / STEP_S
        robot_from_camera = make_camera_transform(0.0, 0.0, current_player.pan_rad, current_player.tilt_rad)
        return Exposure(stamp_ns, state, player, field_from_camera, yaw_rate_radps, robot_from_camera, odometer.reading)


class Simulation(MatchSimulation):
    def __init__(
        self,
        duration_s: float,
        seed: int,
        camera_model: CameraIntrinsics = DEFAULT_CAMERA_MODEL,
        is_calibrated: bool = False,
    ) -> None:
        super().__init__(duration_s, seed, is_calibrated)
        venue = build_venue(self.field, self._venue_rng)
        self.scene_builder = MatchSceneBuilder(venue, self.config.game, self._build_rng)
        self.renderer = Renderer(self._venue_rng, camera_model)

    def render_steps(self, players: Container[int] = _ALL_PLAYERS) -> Iterator[list[RenderedFrame]]:
        """Yield, for each step, one frame for each home robot whose number is in `players`."""
        for _, exposures in self.generate_exposures(players):
            yield [self.render_frame(exposure) for exposure in exposures]

    def render_frame(self, exposure: Exposure) -> RenderedFrame:
        scene = self.scene_builder.build_scene(exposure.state, exposure.viewer)
        readings = SensorReadings(
            exposure.stamp_ns,
            exposure.viewer.number,
            self.renderer.render_image(exposure.field_from_camera, scene, exposure.yaw_rate_radps),
            self.renderer.camera_model,
            exposure.robot_from_camera,
            exposure.odom_from_robot,
        )
        return RenderedFrame(readings, exposure.field_from_camera, scene, self.renderer)


def _get_past_state(history: deque[MatchState], age_s: float) -> MatchState:
    """Return the state `age_s` ago, interpolated. Before the start of the match, it is the initial state."""
    age_steps, fraction = divmod(round(age_s / STEP_S, 9), 1)
    newer, older = (history[min(int(age_steps) + offset, len(history) - 1)] for offset in (0, 1))
    return interpolate_states(newer, older, fraction) if fraction else newer


def get_true_objects(state: MatchState) -> dict[str, list[GroundTruthObject]]:
    return {"ball": [GroundTruthObject(0, state.ball.real, state.ball.imag, math.nan)]} | {
        category: [GroundTruthObject(player.number, *player.pose) for player in state.players if player.side == side]
        for category, side in (("teammate", HOME_TEAM), ("opponent", AWAY_TEAM))
    }
