"""All stages of one robot, stepped by the caller."""

import math
import warnings

from numpy.typing import ArrayLike

from pitchsense.api.arguments import Overrides, PathLike, parse_array, parse_integer
from pitchsense.api.camera import Camera, make_camera_image
from pitchsense.api.configuration import load_config
from pitchsense.api.detections import Detections, convert_percepts
from pitchsense.api.images import parse_image
from pitchsense.api.stamps import StampValidator, parse_stamp
from pitchsense.common.array_types import UInt8Array
from pitchsense.common.errors import InputError, translate_errors
from pitchsense.conversions.decode import MAX_MAGNITUDE
from pitchsense.conversions.intrinsics_source import IntrinsicsSource
from pitchsense.geometry.field_model import load_field
from pitchsense.geometry.pose2 import Pose2, wrap_angle
from pitchsense.pipeline.graph import StageGraph
from pitchsense.pipeline.stage_registry import ESTIMATOR_STAGES, VISION_STAGES, StageContext
from pitchsense.types.estimates import World
from pitchsense.types.percepts import BallPercepts, FieldPercepts
from pitchsense.types.sensors import CameraImage, InitialPose, Odometry
from pitchsense.types.stamped import NS_PER_S, Stamped

_MAX_OUTSIDE_FIELD_M = 5  # Rejects a pose in centimetres or millimetres. Chosen by hand.
_DROP_DETAILS = {
    "odometry_jump": "odometry must be a pose in metres and radians, and change no faster than game.max_speed_mps and "
    "odometry.max_turn_radps allow"
}


class Pipeline:
    """One robot's vision, localization, tracking and world model, without teammates or a referee."""

    def __init__(
        self,
        parameters: PathLike | None = None,
        *,
        namespace: str = "",
        overrides: Overrides | None = None,
        seed: int = 0,
    ) -> None:
        """Build the stages.

        parameters: a parameter file, as the nodes take.
        namespace: the robot whose sections of that file apply, such as robot2.
        overrides: values that replace those of the file, such as {"game.field": "hsl-s"}.
        """
        self._config = config = load_config(parameters, namespace, overrides)
        self._field = load_field(config.game.field)
        stages = *VISION_STAGES, *ESTIMATOR_STAGES
        self._graph = StageGraph(stages, StageContext(config, self._field), parse_integer("seed", seed))
        self._stamps, self._warned_keys = StampValidator(), set[str]()
        self._intrinsics_source = IntrinsicsSource(config.camera)
        self._last_image: CameraImage | None = None
        self._image_outputs: list[Stamped] = []
        self._world: World | None = None

    def step(
        self,
        stamp_ns: int,
        image: UInt8Array | None = None,
        camera: Camera | None = None,
        odometry: ArrayLike | None = None,
    ) -> World:
        """Process an image, an odometry reading, or both, and return the latest world model.

        camera: its pose at this image. Default: the intrinsics and the fixed mount of the parameters.
        odometry: x, y (m) and heading (rad) of the robot in any fixed frame.

        A call that raises InputError changes nothing. The first reading that the stages drop for each cause gives a
        RuntimeWarning.
        """
        stamp_ns = parse_stamp(stamp_ns)
        inputs: dict[str | None, Stamped] = {}  # By stream, in the order of processing.
        if odometry is not None:
            x_m, y_m, heading_rad = parse_array("odometry", odometry, (3,)).tolist()
            if math.hypot(x_m, y_m) > MAX_MAGNITUDE:
                raise InputError("odometry", f"x and y must be within {MAX_MAGNITUDE:g} m, got {x_m:g} and {y_m:g}")
            inputs[None] = Odometry(stamp_ns, Pose2(x_m, y_m, wrap_angle(heading_rad)))
        if image is not None:
            camera = self._make_fixed_camera(image) if camera is None else camera
            camera_image = make_camera_image(stamp_ns, image, camera, self._config.camera)
            self._check_image_age(stamp_ns)
            inputs[camera_image.camera] = camera_image
        elif camera is not None or odometry is None:
            raise InputError("image", "must not be None, except in a step with odometry and no camera")
        self._stamps.accept_stamp(stamp_ns, *inputs)
        for value in inputs.values():
            outputs = self._graph.process_input(value)
            self._world = next((output for output in reversed(outputs) if type(output) is World), self._world)
            if isinstance(value, CameraImage):
                self._last_image, self._image_outputs = value, outputs
        self._warn_of_new_drops()
        assert self._world is not None  # The first input of either type produces one.
        return self._world

    def set_pose(self, pose: ArrayLike) -> None:
        """Tell the localizer where the robot is now: x, y (m) and heading (rad) on the field, to a few decimetres."""
        x_m, y_m, heading_rad = values = parse_array("pose", pose, (3,)).tolist()
        max_x_m, max_y_m = (size_m + _MAX_OUTSIDE_FIELD_M for size_m in self._field.half_size_m)
        if abs(x_m) > max_x_m or abs(y_m) > max_y_m or abs(heading_rad) > math.tau:
            raise InputError(
                "pose",
                f"must be within ±{max_x_m:g} m in x, ±{max_y_m:g} m in y and ±2 pi rad in heading, got {values}",
            )
        stamp_ns = max(self._stamps.last_stamps_ns.values(), default=0)
        self._graph.process_input(InitialPose(stamp_ns, Pose2(x_m, y_m, wrap_angle(heading_rad))))

    @property
    def detections(self) -> Detections:
        """What the vision stages found in the last image."""
        if not self._last_image:
            return Detections()
        balls = next((output for output in self._image_outputs if isinstance(output, BallPercepts)), None)
        field = next((output for output in self._image_outputs if isinstance(output, FieldPercepts)), None)
        return convert_percepts(self._last_image, balls, field)

    @property
    def dropped(self) -> dict[str, int]:
        """The number of readings that the stages have dropped, by the keys of docs/diagnostics.md."""
        return dict(self._graph.dropped)

    @property
    def faults(self) -> dict[str, str]:
        """A description of each active fault, such as a wrong field size, by its key."""
        return self._graph.get_diagnostics().faults

    def _make_fixed_camera(self, image: UInt8Array) -> Camera:
        params = self._config.camera
        # With a pose_topic, the mount is relative to a moving head.
        if not (params.calibration or params.intrinsics) or params.fixed_mount is None or params.pose_topic:
            raise InputError(
                "camera",
                "is required unless the parameters describe a fixed one: camera.mount_xyz_m without camera.pose_topic, "
                "and camera.calibration or camera.intrinsics",
            )
        height_px, width_px, *channels = parse_image(image).shape
        with translate_errors("camera"):
            intrinsics = self._intrinsics_source.get_intrinsics(width_px, height_px, "bgr8" if channels else "mono8")
        return Camera(intrinsics, robot_from_camera=params.fixed_mount, frame_id=params.frame_id)

    def _check_image_age(self, stamp_ns: int) -> None:
        age_s = (max(self._stamps.last_stamps_ns.values(), default=stamp_ns) - stamp_ns) / NS_PER_S
        if age_s > (max_age_s := self._config.kalman_localizer.max_latency_s):
            raise InputError(
                "stamp_ns",
                f"the image is {age_s:g} s older than the newest input, but kalman_localizer.max_latency_s is "
                f"{max_age_s:g}: give images and odometry in time order",
            )

    def _warn_of_new_drops(self) -> None:
        for key in self._graph.dropped.keys() - self._warned_keys:
            self._warned_keys.add(key)
            details = (_DROP_DETAILS | self._graph.drop_details).get(key, "see docs/diagnostics.md")
            warnings.warn(f"dropped a reading ({key}): {details}", RuntimeWarning, stacklevel=3)
