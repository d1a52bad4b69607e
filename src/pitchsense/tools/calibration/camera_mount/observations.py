"""The inputs of the mount fit: for each image, its line pixels, the camera's reported pose and the odometry."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from pitchsense.common.array_types import AnyArray, Float64Array
from pitchsense.geometry.ground_projection import CameraGeometry
from pitchsense.geometry.pose2 import Pose2
from pitchsense.io.datasets.posed_images import PosedImage
from pitchsense.io.images import read_image
from pitchsense.pipeline.stage_registry import StageContext
from pitchsense.tools.calibration.camera_mount.columns import XYZ, Z
from pitchsense.types.sensors import CameraImage, Odometry
from pitchsense.types.stamped import NS_PER_S, Stamped
from pitchsense.vision.field.detector import FieldDetector

# These were chosen by hand.
MAX_OBSERVATION_COUNT = 160  # Per camera. A longer recording is subsampled evenly.
_MAX_PIXELS_PER_IMAGE = 120
_MIN_INTERVAL_NS = 9 * NS_PER_S // 100  # The jitter of closer images is correlated, but the fit assumes that it is not.
_MAX_ODOMETRY_GAP_NS = NS_PER_S // 2


@dataclass(frozen=True, eq=False)
class LineObservation:
    stamp_ns: int
    geometry: CameraGeometry  # Without any mount correction.
    line_pixels: Float64Array
    jpeg: AnyArray
    odom_from_robot: Pose2 | None = None

    @cached_property
    def rays(self) -> Float64Array:
        """The unit rays of `line_pixels`, in the optical frame."""
        return self.geometry.intrinsics.compute_rays(self.line_pixels)


def read_line_observation(image: PosedImage, context: StageContext) -> LineObservation:
    pixels, geometry = read_image(image.path), image.geometry
    height, width = pixels.shape[:2]
    geometry = replace(geometry, intrinsics=geometry.intrinsics.scale_to_size(width, height))
    return _detect_line_observation(CameraImage(0, "", pixels), geometry, context)


def collect_line_observations(values: Iterable[Stamped], context: StageContext) -> dict[str, list[LineObservation]]:
    """Return the observations by camera, from one robot's images and odometry.

    A value that is not later than the last one used is skipped, as after a backward jump of the clock.
    """
    observations_by_camera: dict[str, list[LineObservation]] = {}
    intervals_ns: dict[str, int] = {}
    odometry: list[Odometry] = []
    for value in values:
        if isinstance(value, Odometry) and (not odometry or value.stamp_ns > odometry[-1].stamp_ns):
            odometry.append(value)
        elif isinstance(value, CameraImage) and value.geometry:
            observations = observations_by_camera.setdefault(value.camera, [])
            interval_ns = intervals_ns.get(value.camera, _MIN_INTERVAL_NS)
            if not observations or value.stamp_ns - observations[-1].stamp_ns >= interval_ns:
                observations.append(_detect_line_observation(value, value.geometry, context))
            if len(observations) > MAX_OBSERVATION_COUNT:
                del observations[1::2]
                intervals_ns[value.camera] = (observations[-1].stamp_ns - observations[0].stamp_ns) // len(observations)
    return {
        camera: [replace(each, odom_from_robot=interpolate_odometry(odometry, each.stamp_ns)) for each in observations]
        for camera, observations in observations_by_camera.items()
    }


def interpolate_odometry(odometry: Sequence[Odometry], stamp_ns: int) -> Pose2 | None:
    """Return odom_from_robot at `stamp_ns`, or None if either of the two readings around it is too far in time."""
    if len(odometry) < 2:
        return None
    index = min(max(bisect_left(odometry, stamp_ns, key=lambda reading: reading.stamp_ns), 1), len(odometry) - 1)
    before, after = odometry[index - 1 : index + 1]
    if max(abs(stamp_ns - before.stamp_ns), abs(stamp_ns - after.stamp_ns)) > _MAX_ODOMETRY_GAP_NS:
        return None
    alpha = (stamp_ns - before.stamp_ns) / (after.stamp_ns - before.stamp_ns)
    return before.odom_from_robot.interpolate_to(after.odom_from_robot, min(max(alpha, 0), 1))


def subsample_evenly(rows: AnyArray, max_count: int) -> AnyArray:
    return rows if len(rows) <= max_count else rows[np.arange(max_count) * len(rows) // max_count]


def compute_mean_height_m(observations: Sequence[LineObservation]) -> float:
    """Return the camera's mean reported height."""
    return float(np.mean([observation.geometry.position_m[Z] for observation in observations]))


def compute_mean_vertical(observations: Sequence[LineObservation]) -> Float64Array:
    """Return the mean upward direction, along the forward, left and up axes of the camera's body."""
    right, down, forward = np.mean([each.geometry.robot_from_camera[Z, XYZ] for each in observations], axis=0)
    return np.array([forward, -right, -down])


def _detect_line_observation(image: CameraImage, geometry: CameraGeometry, context: StageContext) -> LineObservation:
    """The detector is not given `geometry`: it would reject the lines that a wrong mount makes implausible."""
    config = context.config
    detector = FieldDetector(config.field_detector, context.field, config.game, config.sensors, context.model_loader)
    line_pixels = detector.step(CameraImage(image.stamp_ns, image.camera, image.image)).line_pixels
    _, jpeg = cv2.imencode(".jpg", image.image)
    return LineObservation(image.stamp_ns, geometry, subsample_evenly(line_pixels, _MAX_PIXELS_PER_IMAGE), jpeg)
