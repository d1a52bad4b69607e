"""A model of the vision stages: the percepts of an exposure, without rendering it.

Each object is projected into the true camera, and back to the ground through the camera pose that the joints report.
The percepts therefore have the simulator's latency, mount error and orientation noise. An object is detected with the
probability _MAX_DETECTION_PROBABILITY * 2^-(range / half range)^4, if its foot point is in the image and no robot or
person occludes it. Each point then gets the noise that its covariance states. Clutter is uniform in the image.
"""

import numpy as np

from pitchsense.common.array_types import AnyArray, Float64Array
from pitchsense.config.robot import RobotConfig
from pitchsense.geometry.field_model import Field
from pitchsense.geometry.gaussian2d import NO_POINTS, POINT_COV_XY, POINT_POSITION, POINT_VAR_X, POINT_VAR_Y
from pitchsense.geometry.ground_projection import CameraGeometry
from pitchsense.geometry.transform3 import convert_to_matrix
from pitchsense.tools.simulation.match import HOME_TEAM, NO_TEAM
from pitchsense.tools.simulation.rendering.camera import DEFAULT_CAMERA_MODEL
from pitchsense.tools.simulation.simulator import Exposure
from pitchsense.types.percepts import BallPercepts, FieldPercepts

# All constants were chosen by hand.
_MAX_DETECTION_PROBABILITY, _DETECTION_HALF_RANGE_M = 0.9, 5.5
_CLUTTER_PROBABILITY = 0.02  # Per image, for each category.
_LINE_SAMPLE_COUNT = 150  # On all lines of the field, before the visibility test.
_OBJECT_SD_RAD = 0.003  # About a pixel, in addition to the sensor model's noise.
_JERSEY_CONFIDENCE = 0.9
_BALL, _ROBOT, _PERSON, _LINE, _CATEGORY_COUNT = range(5)
_IMAGE_SIZE_PX = np.array([DEFAULT_CAMERA_MODEL.width_px, DEFAULT_CAMERA_MODEL.height_px])


class PerceptCamera:
    def __init__(self, field: Field, config: RobotConfig, rng: np.random.Generator) -> None:
        self._config, self._rng = config, rng
        self._object_sensors = config.sensors.add_angular_noise(_OBJECT_SD_RAD)
        self._stroke_starts, self._stroke_ends = (field.strokes @ np.array([1, 1j])).T
        lengths_m = np.abs(self._stroke_ends - self._stroke_starts)
        self._stroke_probabilities = lengths_m / lengths_m.sum()

    def detect_percepts(self, exposure: Exposure) -> tuple[BallPercepts, FieldPercepts]:
        state, rng, sensors = exposure.state, self._rng, self._config.sensors
        figures = [each for each in (*state.players, state.referee) if each and each is not exposure.viewer]
        figure_positions = np.array([figure.position for figure in figures])
        positions = np.concatenate(([state.ball], figure_positions, self._sample_line_points()))
        categories = np.full(len(positions), _LINE)
        categories[: 1 + len(figures)] = _BALL, *(_PERSON if each.side == NO_TEAM else _ROBOT for each in figures)
        teammate_probabilities = np.full(len(positions) + _CATEGORY_COUNT, 1 - _JERSEY_CONFIDENCE)
        teammate_probabilities[[1 + index for index, each in enumerate(figures) if each.side == HOME_TEAM]] = (
            _JERSEY_CONFIDENCE
        )

        true_camera = CameraGeometry(DEFAULT_CAMERA_MODEL, exposure.field_from_camera)
        pixels = true_camera.project_points(np.column_stack((positions.real, positions.imag, np.zeros(len(positions)))))
        viewer = exposure.viewer.position
        probabilities = self._compute_detection_probabilities(positions - viewer, figure_positions - viewer)
        probabilities *= ((pixels >= 0) & (pixels < _IMAGE_SIZE_PX)).all(axis=1)

        pixels = np.concatenate((pixels, rng.random((_CATEGORY_COUNT, 2)) * _IMAGE_SIZE_PX))
        categories = np.concatenate((categories, np.arange(_CATEGORY_COUNT)))
        is_detected = rng.random(len(pixels)) < np.append(probabilities, [_CLUTTER_PROBABILITY] * _CATEGORY_COUNT)
        reported_camera = CameraGeometry(DEFAULT_CAMERA_MODEL, convert_to_matrix(exposure.robot_from_camera))
        field_of_view = reported_camera.compute_field_of_view(sensors.max_range_m)
        in_robot_m = np.full(pixels.shape, np.inf)
        if is_detected.any():
            in_robot_m[is_detected], _ = reported_camera.intersect_plane(pixels[is_detected])
        categories[np.linalg.norm(in_robot_m, axis=1) >= sensors.max_range_m] = _CATEGORY_COUNT

        def make_objects(category: int, extra_sd_m: float) -> Float64Array:
            points = self._object_sensors.make_points(in_robot_m[categories == category], field_of_view, extra_sd_m)
            return self._add_noise(points)

        line_positions_m = in_robot_m[categories == _LINE][: self._config.field_detector.max_line_points]
        field_percepts = FieldPercepts(
            exposure.stamp_ns,
            "camera",
            field_of_view,
            lines=self._add_noise(sensors.make_points(line_positions_m, field_of_view)),
            robots=make_objects(_ROBOT, sensors.robot_sd_m),
            landmarks=NO_POINTS,
            teammate_probabilities=teammate_probabilities[categories == _ROBOT],
            people=make_objects(_PERSON, sensors.robot_sd_m),
        )
        return BallPercepts(exposure.stamp_ns, "camera", field_of_view, make_objects(_BALL, 0.0)), field_percepts

    def _sample_line_points(self) -> AnyArray:
        indices = self._rng.choice(len(self._stroke_starts), _LINE_SAMPLE_COUNT, p=self._stroke_probabilities)
        starts, ends = self._stroke_starts[indices], self._stroke_ends[indices]
        points: AnyArray = starts + (ends - starts) * self._rng.random(_LINE_SAMPLE_COUNT)
        return points

    def _compute_detection_probabilities(self, offsets: AnyArray, occluder_offsets: AnyArray) -> Float64Array:
        """Both arguments are relative to the camera, as x + iy."""
        ranges_m, radius_m = np.abs(offsets), self._config.game.robot_radius_m
        along_ray = occluder_offsets[:, None] * np.exp(-1j * np.angle(offsets))  # The real axis is each object's ray.
        is_between = (along_ray.real > 0) & (along_ray.real < ranges_m - radius_m / 2)
        is_occluded = (is_between & (np.abs(along_ray.imag) < radius_m)).any(axis=0)
        range_factors = np.exp2(-((ranges_m / _DETECTION_HALF_RANGE_M) ** 4))
        return np.where(is_occluded, 0.0, _MAX_DETECTION_PROBABILITY * range_factors)

    def _add_noise(self, points: Float64Array) -> Float64Array:
        """Add to each of `points`, in place, a sample of its own covariance."""
        if len(points):
            covariances = points[:, [[POINT_VAR_X, POINT_COV_XY], [POINT_COV_XY, POINT_VAR_Y]]]
            points[:, POINT_POSITION] += np.matvec(
                np.linalg.cholesky(covariances), self._rng.normal(size=(len(points), 2))
            )
        return points
