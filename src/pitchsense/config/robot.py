"""The complete parameter set of one robot, and its conversion from and to ROS parameter files."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal

import pydantic
import yaml

from pitchsense.common.errors import InputError
from pitchsense.common.model_names import EXTERNAL_MODEL
from pitchsense.common.parameters import (
    Params,
    declare_number,
    declare_parameter,
    flatten_parameters,
    iter_declarations,
    nest_parameters,
    validate_parameters,
)
from pitchsense.common.resources import find_resource
from pitchsense.config.cameras import CameraParams, TopicName
from pitchsense.config.migration import PARAMETER_FORMAT_VERSION, reject_renamed_parameters
from pitchsense.config.parameter_file import ALL_NODES_PATTERN, matches_namespace, read_sections
from pitchsense.geometry.sensor_noise import SensorModel
from pitchsense.localization.kalman_parameters import KalmanLocalizerParams, LocalizationParams
from pitchsense.localization.odometry_model import OdometryModel
from pitchsense.localization.particle_parameters import ParticleLocalizerParams
from pitchsense.team.fusion.team_fusion import TeamFusionParams
from pitchsense.team.gaze.gaze_planner import GazeParams
from pitchsense.team.referee.game_controller import GameControllerParams
from pitchsense.tracking.mht import TrackerParams
from pitchsense.tracking.observation_filter import ObservationFilterParams
from pitchsense.tracking.robot_tracker import OpponentTrackerParams
from pitchsense.types.game import GameParams, TeamParams
from pitchsense.vision.ball.detector import BallDetectorParams
from pitchsense.vision.ball.tracker_parameters import BallTrackerParams
from pitchsense.vision.field.detector import FieldDetectorParams
from pitchsense.vision.objects.parameters import VisionParams

LOOPBACK_BROADCAST = "127.255.255.255"
MAX_BASE_HEIGHT_M = 2.0
_PLACEHOLDER_TEAM_KEY = "not the team's"

type _OptionalStage = Literal["ball_detector", "ball_tracker", "field_detector", "team_link", "game_controller"]
type ParameterLookup = Callable[[str], dict[str, Any]]  # Returns the user's values for the robot in a namespace.


class FrameIds(Params):
    map: str = declare_parameter("map", "Coordinate frame of the field.")
    odom: str = declare_parameter("odom", "Coordinate frame of the odometry.")
    base: str = declare_parameter(
        "base_footprint",
        "Coordinate frame of the robot: x forward, z up. Results are in the level frame on the ground below it.",
    )
    base_height_m: float | None = declare_parameter(
        None, "Height of frames.base above the ground, from 0 to 2. Unset: /tf or odometry gives it."
    )

    @pydantic.field_validator("base_height_m")
    @classmethod
    def _check_base_height(cls, height_m: float | None) -> float | None:
        if height_m is not None and not 0 <= height_m <= MAX_BASE_HEIGHT_M:
            raise ValueError(f"must be from 0 to {MAX_BASE_HEIGHT_M:g}, got {height_m:g}")
        return height_m


class NetworkParams(Params):
    address: str = declare_parameter(
        LOOPBACK_BROADCAST, "Broadcast address of the team network. With the default, packets stay on this machine."
    )
    port: int = declare_number(0, 0, 65535, "UDP port of the team. 0: 10000 plus team.id, as the leagues specify.")
    reliable_sensors: bool = declare_parameter(
        False, "Whether to subscribe to images and odometry with reliable QoS. Best effort matches any publisher."
    )


class TopicParams(Params):
    odometry: TopicName = declare_parameter(
        "odom", "A topic of odometry, poses or twists, or /tf to use the chain from frames.odom to frames.base."
    )
    imu: TopicName | Literal[""] = declare_parameter(
        "imu/data", "Topic of an IMU whose attitude gives the robot's tilt. Empty: none is used."
    )
    fall_state: TopicName | Literal[""] = declare_parameter(
        "fallen", "Topic that says whether the robot has fallen: std_msgs/Bool, or a vendor's type."
    )
    referee_packets: TopicName = declare_parameter(
        "referee_packets", "Topic of std_msgs/UInt8MultiArray, each with one of the GameController's packets."
    )
    referee_data: TopicName = declare_parameter(
        "/robocup/game_controller",
        "Topic of Booster's game_controller_interface/GameControlData. It is read if that package is installed.",
    )


class RecorderParams(Params):
    enabled: bool = declare_parameter(
        True, "Whether the flight recorder runs. With use_sim_time, recorder.output_directory must be set too."
    )
    output_directory: str = declare_parameter(
        "",
        "Directory for recordings and the localizer's checkpoint, with a subdirectory for each namespace. "
        "Empty: pitchsense in ROS_HOME or ~/.ros.",
    )
    max_mb: float = declare_number(
        500.0, 0.1, 1e6, "Total size of a robot's recordings above which the oldest are deleted."
    )
    image_every_s: float = declare_number(2.0, 0.1, 1e6, "Interval between recorded images.")


class RobotConfig(Params):
    format_version: Literal[2] = declare_parameter(
        PARAMETER_FORMAT_VERSION, "Format version of the parameter file. A file of version 1 is migrated."
    )
    platform: str = declare_parameter(
        "generic", "Name of a file in config/platforms, or a path. Its values replace the defaults."
    )
    vendor: str = declare_parameter(
        "", "Name of a file in config/vendors, or a path. It describes the robot's own message types."
    )
    disabled_stages: tuple[_OptionalStage, ...] | None = declare_parameter(
        None, "Stages that do not run, for example because your own nodes replace them."
    )
    game: GameParams = GameParams()
    team: TeamParams = TeamParams()
    network: NetworkParams = NetworkParams()
    frames: FrameIds = FrameIds()
    topics: TopicParams = TopicParams()
    camera: CameraParams = CameraParams()
    sensors: SensorModel = SensorModel()
    odometry: OdometryModel = OdometryModel()
    vision: VisionParams = VisionParams()
    ball_detector: BallDetectorParams = BallDetectorParams()
    ball_tracker: BallTrackerParams = BallTrackerParams()
    field_detector: FieldDetectorParams = FieldDetectorParams()
    localization: LocalizationParams = LocalizationParams()
    kalman_localizer: KalmanLocalizerParams = KalmanLocalizerParams()
    particle_localizer: ParticleLocalizerParams = ParticleLocalizerParams()
    observation_filter: ObservationFilterParams = ObservationFilterParams()
    ball_filter: TrackerParams = TrackerParams()
    opponent_tracker: OpponentTrackerParams = OpponentTrackerParams()
    team_fusion: TeamFusionParams = TeamFusionParams()
    gaze: GazeParams = GazeParams()
    game_controller: GameControllerParams = GameControllerParams()
    recorder: RecorderParams = RecorderParams()

    @property
    def bundled_platform(self) -> str:
        """`platform` if it is a bundled name, otherwise the default platform. Any installation has it."""
        return RobotConfig().platform if Path(self.platform).is_file() else self.platform


def read_parameters(path: Path, namespace: str = "", base: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """Return `base` updated with the file's values for the robot in `namespace`, by dotted name.

    Sections for other programs are skipped. Each other section is validated together with the values before it.
    """
    values = dict(base or {})
    for node_pattern, overrides in read_sections(path).items():
        overrides.pop("use_sim_time", None)
        node_name = node_pattern.rpartition("/")[2]
        is_known_node = node_name in ("*", "**", "composed", "team_link", *RobotConfig.model_fields)
        if not (is_known_node or overrides.keys() & dict(iter_declarations(RobotConfig))):
            continue
        reject_renamed_parameters(overrides, path)
        validate_parameters(RobotConfig, values | overrides, path)
        if matches_namespace(node_pattern, namespace):
            values |= overrides
    return values


def format_parameter_file(values: Mapping[str, Any], node_pattern: str = ALL_NODES_PATTERN) -> str:
    """Return the text of a ROS parameter file that has `values` in one section."""
    tree = nest_parameters({"format_version": PARAMETER_FORMAT_VERSION, **values})
    return yaml.safe_dump({node_pattern: {"ros__parameters": tree}}, sort_keys=False)


def compute_overrides(config: RobotConfig, base_values: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """Return the values to add to `base_values` to reproduce `config` on any machine.

    `team.key` becomes a placeholder, because recordings are shared. The packet size is the same with any key.
    """
    base_values = {"platform": config.bundled_platform, **(base_values or {})}
    values = _flatten_config(config)
    if values["team.key"]:
        values["team.key"] = _PLACEHOLDER_TEAM_KEY
    values["platform"] = base_values["platform"]
    overrides: dict[str, Any] = {}
    for _ in range(2):  # Overrides such as a preset or a camera's name change the defaults of other parameters.
        defaults = _flatten_config(make_config(base_values | overrides))
        overrides |= {name: value for name, value in values.items() if value != defaults[name]}
    return overrides | {"platform": base_values["platform"]}


def _flatten_config(config: RobotConfig) -> dict[str, Any]:
    return flatten_parameters(config.model_dump(mode="json"))


def make_config(values: Mapping[str, Any], source: Path | str = "parameters") -> RobotConfig:
    """Apply the platform's file and then `values` to the defaults. Raises InputError, which names `source`."""
    reject_renamed_parameters(values, source)
    platform = validate_parameters(RobotConfig, values, source).platform
    platform_values = read_parameters(find_resource(platform, "config/platforms", ".yaml"))
    values = platform_values | dict(values)
    config = validate_parameters(RobotConfig, values, source)
    if not any(camera.boxes_topic for camera in config.camera.by_section.values()):
        for name, value in values.items():
            if name.endswith("model") and value == EXTERNAL_MODEL:
                raise InputError(source, f"{name} is {EXTERNAL_MODEL}, which needs camera.boxes_topic")
    return config
