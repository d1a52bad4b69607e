"""Scores how well a hypothesis about the robot's setup explains the field lines in a snapshot.

The localizer runs on the images under the hypothesis. Its pose for each image places that image's line pixels on the
field, each at the angle e from the nearest line of the map. The score is the mean of exp(-(e / s)^2) over all pixels.
The pixels are the same for all hypotheses, and an angle does not shrink with the camera's height as a distance would.
"""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median
from typing import Any, NamedTuple

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.geometry.camera_model import CameraIntrinsics
from pitchsense.geometry.camera_mount import MountCorrection
from pitchsense.geometry.field_model import Field, load_field
from pitchsense.geometry.field_of_view import FOV_HEIGHT
from pitchsense.geometry.gaussian2d import POINT_X, POINT_Y
from pitchsense.geometry.ground_projection import CameraGeometry
from pitchsense.geometry.measurement_model import HEIGHT_SCALE, compute_camera_pose, transform_points_to_field
from pitchsense.localization.kalman_parameters import LocalizationParams
from pitchsense.localization.particle_parameters import ParticleLocalizerParams
from pitchsense.pipeline.graph import StageGraph
from pitchsense.pipeline.stage_registry import StageContext
from pitchsense.tools.calibration.camera_mount.columns import TRANSLATION, Z
from pitchsense.tools.calibration.camera_mount.line_association import NO_LINE, associate_lines
from pitchsense.types.estimates import PoseBelief
from pitchsense.types.sensors import CameraImage, Odometry
from pitchsense.types.stage import Diagnostics
from pitchsense.vision.field.detector import FieldDetector, ImageAnalysis

# All chosen by hand.
_RESIDUAL_SCALE_RAD = 0.006  # s.
_MAX_RECOVERY = 0.12  # By how much the images that remain are assumed to exceed `min_score` at most.
# Relocalization takes most of the time of a wrong hypothesis, so the alternatives have fewer particles.
_SEARCH_PARTICLE_PARAMS = ParticleLocalizerParams(max_particles=16, injected_particle_count=8, max_proposals=400)


@dataclass(frozen=True)
class SetupHypothesis:
    """How the true setup differs from the configured one. The default is no difference."""

    field_name: str = ""  # Of a bundled field.
    height_scale: float = 1.0  # The cameras' true height over the reported one.
    uses_odometry: bool = True
    uses_initial_pose: bool = False  # A robot that has moved since its start is not at kalman_localizer.initial_pose.
    camera: str = ""  # The frame id of the camera to which the remaining attributes apply.
    pitch_deg: float = 0.0  # As in MountCorrection.
    roll_deg: float = 0.0
    focal_scale: float = 1.0  # The true focal length over the calibration's.
    is_upside_down: bool = False

    @property
    def is_configured(self) -> bool:
        return self == SetupHypothesis(uses_initial_pose=self.uses_initial_pose)


class LineFit(NamedTuple):
    hypothesis: SetupHypothesis
    score: float  # From 0 to 1.
    pixel_count: int
    is_localized: bool  # At any time.
    diagnostics: Diagnostics  # The localizer's, at the end.


class _CachingFieldDetector(FieldDetector):
    """Analyzes each image once. Only the projection to the ground depends on the hypothesis."""

    def analyze_image(self, image: CameraImage) -> ImageAnalysis:
        return image.get_or_compute(ImageAnalysis, lambda: FieldDetector.analyze_image(self, image))


class LineFitter:
    def __init__(self, values: Sequence[Odometry | CameraImage], robot: StageContext) -> None:
        """`values` are in the order of arrival. Each image has geometry."""
        self._values, self._robot = values, robot
        self.odometry = [value for value in values if isinstance(value, Odometry)]
        self.detector = self._make_detector(robot.field)  # With the configured models.

    def fit_lines(self, hypothesis: SetupHypothesis, min_score: float = 0.0) -> LineFit | None:
        """Return None as soon as the score is unlikely to reach `min_score`."""
        config, images = self._robot.config, self.list_images(hypothesis)
        field = load_field(hypothesis.field_name) if hypothesis.field_name else self._robot.field
        updates: dict[str, Any] = {"localization": LocalizationParams()}
        if not hypothesis.is_configured:
            updates["particle_localizer"] = _SEARCH_PARTICLE_PARAMS
        if not hypothesis.uses_initial_pose:
            updates["kalman_localizer"] = config.kalman_localizer.model_copy(update={"initial_pose": None})
        context = StageContext(config.model_copy(update=updates), field)
        graph, detector = StageGraph(("kalman_localizer", "particle_localizer"), context, 0), self._make_detector(field)
        pixel_count = sum(len(self._get_line_pixels(image)) for image in images)
        weight_sum, remaining_count, is_localized, remaining_images = 0.0, pixel_count, False, iter(images)
        for value in self._values:
            if isinstance(value, Odometry):
                if hypothesis.uses_odometry:
                    graph.process_input(value)
                continue
            image = next(remaining_images)
            percepts, line_pixels = detector.step(image), self._get_line_pixels(image)
            remaining_count -= len(line_pixels)
            for belief in graph.process_input(percepts):
                if isinstance(belief, PoseBelief) and belief.stamp_ns == image.stamp_ns and len(line_pixels):
                    assert image.geometry
                    positions_m, _ = image.geometry.intersect_plane(line_pixels)
                    points = config.sensors.make_points(positions_m, percepts.field_of_view)
                    weight_sum += _sum_weights(points, percepts.field_of_view, belief, field)
                    is_localized |= belief.is_localized
            if weight_sum + (min_score + _MAX_RECOVERY) * remaining_count < min_score * pixel_count:
                return None
        score = weight_sum / max(pixel_count, 1)
        return LineFit(hypothesis, score, pixel_count, is_localized, graph.get_diagnostics())

    def list_images(self, hypothesis: SetupHypothesis) -> list[CameraImage]:
        """Return the images with the pixels and geometry that `hypothesis` implies."""
        images, scaled_intrinsics = [], dict[CameraIntrinsics, CameraIntrinsics]()
        for image in (value for value in self._values if isinstance(value, CameraImage)):
            assert image.geometry
            intrinsics, robot_from_camera = image.geometry.intrinsics, image.geometry.robot_from_camera.copy()
            robot_from_camera[Z, TRANSLATION] *= hypothesis.height_scale
            is_affected = image.camera == hypothesis.camera
            if is_affected:
                correction = MountCorrection(pitch_deg=hypothesis.pitch_deg, roll_deg=hypothesis.roll_deg)
                robot_from_camera = correction.correct_transform(robot_from_camera)
                if intrinsics not in scaled_intrinsics:
                    matrix = intrinsics.camera_matrix @ np.diag([hypothesis.focal_scale, hypothesis.focal_scale, 1])
                    scaled_intrinsics[intrinsics] = replace(intrinsics, camera_matrix=matrix)
                intrinsics = scaled_intrinsics[intrinsics]
            upright_image = _rotate_image(image) if is_affected and hypothesis.is_upside_down else image
            images.append(_replace_geometry(upright_image, CameraGeometry(intrinsics, robot_from_camera)))
        return images

    def _make_detector(self, field: Field) -> FieldDetector:
        config, loader = self._robot.config, self._robot.model_loader
        params = config.field_detector.model_copy(update={"network_period_s": 0.0})  # Independent of other images.
        return _CachingFieldDetector(params, field, config.game, config.sensors, loader)

    def _get_line_pixels(self, image: CameraImage) -> Float64Array:
        """The detector is not given the geometry: it would reject the lines that a wrong one makes implausible."""
        return image.get_or_compute(LineFit, lambda: self.detector.step(_replace_geometry(image, None)).line_pixels)


def compute_median_height_m(images: Sequence[CameraImage]) -> float:
    """Return the camera's height above the ground in those of `images` that have geometry."""
    return float(median(z_m for image in images if image.geometry for _, _, z_m in [image.geometry.position_m]))


def _sum_weights(points: Float64Array, field_of_view: Float64Array, belief: PoseBelief, field: Field) -> float:
    """Return the sum of exp(-(e / s)^2) over `points`, which are in the robot frame."""
    in_field = transform_points_to_field(belief.mean, belief.covariance, field_of_view, points)[:, [POINT_X, POINT_Y]]
    x_m, y_m, _, _ = compute_camera_pose(belief.mean, field_of_view)
    camera_position_m = np.array([x_m, y_m, field_of_view[FOV_HEIGHT] * math.exp(belief.mean[HEIGHT_SCALE])])
    rays = np.column_stack((in_field, np.zeros(len(in_field)))) - camera_position_m
    rays /= np.linalg.norm(rays, axis=1, keepdims=True)
    associations = associate_lines(field, rays, np.tile(camera_position_m, (len(rays), 1)))
    residuals_rad = associations.residuals_rad[associations.line_indices != NO_LINE]
    return float(np.exp(-np.square(residuals_rad / _RESIDUAL_SCALE_RAD)).sum())


def _rotate_image(image: CameraImage) -> CameraImage:
    """Return `image` rotated by 180 degrees. The result is memoized, together with its own analysis."""
    return image.get_or_compute(
        _rotate_image, lambda: CameraImage(image.stamp_ns, image.camera, np.ascontiguousarray(image.image[::-1, ::-1]))
    )


def _replace_geometry(image: CameraImage, geometry: CameraGeometry | None) -> CameraImage:
    """The copy shares the memoized results of `image`, so that the networks run only once."""
    copied = copy.copy(image)
    object.__setattr__(copied, "geometry", geometry)
    return copied
