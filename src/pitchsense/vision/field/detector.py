"""The field detector stage: lines, landmarks, robots and people in an image and, with geometry, on the ground."""

from dataclasses import replace
from functools import partial
from itertools import accumulate, pairwise, starmap
from typing import Annotated, Any, NamedTuple

import numpy as np
import pydantic

from pitchsense.common.array_types import Float64Array
from pitchsense.common.parameters import Params, declare_number, declare_parameter
from pitchsense.geometry.field_model import Field
from pitchsense.geometry.field_of_view import NO_FIELD_OF_VIEW
from pitchsense.geometry.gaussian2d import NO_POINTS, POINT_SIZE
from pitchsense.geometry.ground_projection import CameraGeometry
from pitchsense.geometry.sensor_noise import SensorModel
from pitchsense.types.game import GameParams
from pitchsense.types.percepts import BOX_SCORE, ClassBoxes, FieldPercepts
from pitchsense.types.sensors import CameraImage
from pitchsense.types.stage import Stage
from pitchsense.vision.field.circle_fit import fit_center_circle
from pitchsense.vision.field.field_boundary import FieldRegion, detect_field_region
from pitchsense.vision.field.foot_refinement import refine_lower_edges
from pitchsense.vision.field.line_classifier import REJECTED, classify_segments
from pitchsense.vision.field.line_segments import MIN_SEGMENT_SCORE, LineSegments, detect_line_segments
from pitchsense.vision.field.line_spots import U, V
from pitchsense.vision.objects.field_source import FieldSource, select_person_model
from pitchsense.vision.objects.landmarks import NO_LANDMARKS, LandmarkDetections, filter_landmarks
from pitchsense.vision.objects.parameters import MODEL_CHOICES
from pitchsense.vision.objects.sources import ModelLoader
from pitchsense.vision.robots.detector import RobotDetections, RobotDetector, RobotDetectorParams
from pitchsense.vision.robots.foot_points import compute_foot_pixels
from pitchsense.vision.robots.ground_points import ObstacleProjector
from pitchsense.vision.robots.people import (
    PERSON_RADIUS_M,
    PersonDetectorParams,
    remove_spectators,
    resolve_class_conflicts,
)
from pitchsense.vision.scene.tracker import SceneTracker

_BOUNDARY_POINT_COUNT = 17
# Landmarks this close to a fitted circle's center are dropped: the center mark is neither an X nor a penalty mark.
_CENTER_EXCLUSION_RADII = 0.5
# The scene network's own position errors, set so that `benchmarks ground-honesty` finds 95% within their ellipses.
_SCENE_LANDMARK_SD_RAD, _SCENE_FOOT_SD_RAD = 0.003, 0.006
DEFAULT_LANDMARK_THRESHOLD, _LEGACY_LANDMARK_THRESHOLD = 0.45, 0.8

type _Probability = Annotated[float, pydantic.Field(ge=0, le=1)]


class FieldDetectorParams(Params):
    line_threshold: float = declare_number(0.4, MIN_SEGMENT_SCORE, 1, "Minimum score of a line segment.")
    max_line_points: int = declare_number(
        60, 1, 1000, "Maximum number of line points in an image; they are subsampled evenly."
    )
    network_period_s: float = declare_number(
        0.07,
        0,
        0.5,
        "Minimum time between two runs of the scene network. The images in between get lines, robots and people, but "
        "no landmarks. 0 runs it on every image.",
    )
    landmark_model: str = declare_parameter("default", f"The landmark model: {MODEL_CHOICES}.")
    landmark_threshold: _Probability | None = declare_parameter(
        None,
        f"Minimum score, from 0 to 1, of a junction, a mark or a goalpost. Default: {DEFAULT_LANDMARK_THRESHOLD}, or "
        f"{_LEGACY_LANDMARK_THRESHOLD} with a landmark model of release 0.2.0.",
    )
    landmark_sd_m: float = declare_number(0.007, 0, 1, "Additional deviation of a landmark's position.")
    landmark_sd_rad: float = declare_number(0.0015, 0, 0.1, "Additional deviation of the direction to a landmark.")
    foot_sd_rad: float = declare_number(0.004, 0, 0.1, "Additional deviation of the direction to a robot's foot point.")
    foot_to_centre_m: float = declare_number(0.06, 0, 1, "Distance from a robot's detected foot point to its center.")
    robots: RobotDetectorParams = RobotDetectorParams()
    people: PersonDetectorParams = PersonDetectorParams()


class ImageAnalysis(NamedTuple):
    """The results that need no camera geometry. The region and the lines are None if the image shows no field."""

    region: FieldRegion | None
    robots: RobotDetections
    person_boxes: Float64Array
    lines: LineSegments | None


class FieldDetector(Stage):
    def __init__(
        self,
        params: FieldDetectorParams,
        field: Field,
        game: GameParams,
        sensors: SensorModel,
        loader: ModelLoader | None = None,
    ) -> None:
        super().__init__()
        loader = loader or ModelLoader()
        self._params, self._field, self._sensors, self._class_map = params, field, sensors, loader.class_map
        tracker = SceneTracker(params.network_period_s, min(params.robots.threshold, params.people.threshold))
        self._robot_detector = RobotDetector(params.robots, game, loader, tracker)
        self._landmark_source = FieldSource("landmark", params.landmark_model, loader, tracker)
        person_model = params.people.model or select_person_model((params.robots.model, params.landmark_model), loader)
        self._person_source = FieldSource("person", person_model, loader, tracker)
        self._landmark_sensors = sensors.add_angular_noise(params.landmark_sd_rad)
        foot_sensors = sensors.add_angular_noise(params.foot_sd_rad)
        if self._landmark_source.scene_model:
            self._landmark_sensors = self._landmark_sensors.add_angular_noise(_SCENE_LANDMARK_SD_RAD)
        if self._robot_detector.source.scene_model:
            foot_sensors = foot_sensors.add_angular_noise(_SCENE_FOOT_SD_RAD)
        self._robot_projector = ObstacleProjector(foot_sensors, game.robot_radius_m, params.foot_to_centre_m)
        self._person_projector = replace(self._robot_projector, radius_m=PERSON_RADIUS_M)
        sources = self._robot_detector.source, self._landmark_source, self._person_source
        # The legacy models depend on the boundary that the field's color gives.
        has_legacy_model = any(source.is_legacy for source in sources)
        self._boundary_source = next((each for each in sources if each.scene_model and not has_legacy_model), None)
        default_threshold = (
            _LEGACY_LANDMARK_THRESHOLD if self._landmark_source.is_legacy else DEFAULT_LANDMARK_THRESHOLD
        )
        self._landmark_threshold = default_threshold if params.landmark_threshold is None else params.landmark_threshold
        if self._landmark_source.is_legacy:
            from pitchsense.vision.legacy.landmark_classifier import detect_landmarks, load_landmark_model

            model = loader.load_model(load_landmark_model, params.landmark_model)
            self._detect_legacy_landmarks = partial(detect_landmarks, model)

    def step(self, image: CameraImage) -> FieldPercepts:
        params, geometry, max_range_m = self._params, image.geometry, self._sensors.max_range_m
        if image.external_boxes:
            self._count_unmapped_classes(image.external_boxes)
        region, robots, person_boxes, lines = self.analyze_image(image)
        # The scene network has learned occlusion, and finds landmarks between and beside legs.
        obstacle_boxes = (
            robots.boxes[:0]
            if self._landmark_source.uses_scene_model(image)
            else np.concatenate((robots.boxes, person_boxes))
        )
        landmarks = self._detect_landmarks(image, region, lines)
        landmarks = filter_landmarks(landmarks, self._landmark_threshold, obstacle_boxes)
        field_of_view = NO_FIELD_OF_VIEW if geometry is None else geometry.compute_field_of_view(max_range_m)
        values: dict[str, Any] = {"lines": NO_POINTS, "robots": NO_POINTS, "landmarks": NO_POINTS}
        circle_offset_m = None
        if region and lines:
            keep_indices = np.flatnonzero(lines.scores >= params.line_threshold)
            if geometry is not None:
                ground = classify_segments(
                    lines.segments[keep_indices], geometry, self._field, region.step_px, max_range_m
                )
                keep_indices = keep_indices[ground.classes != REJECTED]
                circle_offset_m = fit_center_circle(ground.ambiguous_samples_m, self._field.circle_radius_m)
                endpoints = self._sensors.make_points(ground.straight_endpoints_m, field_of_view)
                values["segments"] = endpoints.reshape(-1, 2 * POINT_SIZE)
            columns = np.arange(_BOUNDARY_POINT_COUNT) * (len(region.boundary_rows) - 1) // (_BOUNDARY_POINT_COUNT - 1)
            values["line_pixels"] = lines.sample_line_pixels(keep_indices, params.max_line_points)
            values["segment_pixels"] = lines.get_scored_endpoints(keep_indices)
            values["boundary_pixels"] = np.column_stack((columns, region.boundary_rows[columns]))
        percepts = FieldPercepts(
            image.stamp_ns,
            image.camera,
            field_of_view,
            robot_boxes=robots.boxes,
            person_boxes=person_boxes,
            landmark_pixels=landmarks.in_image,
            landmark_pixel_names=landmarks.names,
            **values,
        )
        if geometry is None:
            return percepts
        return self._project_to_ground(percepts, image, geometry, robots, circle_offset_m)

    def analyze_image(self, image: CameraImage) -> ImageAnalysis:
        boundary_rows = self._boundary_source.detect_scene(image).boundary_rows if self._boundary_source else None
        region = detect_field_region(image.bgr, boundary_rows)
        robots, person_boxes = self._detect_obstacles(image, region, region.boundary_rows if region else boundary_rows)
        lines = detect_line_segments(image, region, np.concatenate((robots.boxes, person_boxes))) if region else None
        return ImageAnalysis(region, robots, person_boxes, lines)

    def _count_unmapped_classes(self, boxes: ClassBoxes) -> None:
        for name in boxes.class_names:
            if self._class_map.get_category(name) is None:
                self.dropped["unmapped_class"] += 1
                self.drop_details.setdefault(
                    "unmapped_class",
                    f"the class {name!r} has no category; add {name}=CATEGORY or {name}=ignore to vision.class_map",
                )

    def _detect_obstacles(
        self, image: CameraImage, region: FieldRegion | None, boundary_rows: Float64Array | None
    ) -> tuple[RobotDetections, Float64Array]:
        """Return the robots and the boxes of the people on the field. A near one can hide the whole field."""
        robot_boxes = self._robot_detector.detect_boxes(image, boundary_rows)
        person_boxes = self._person_source.detect_people(image)
        person_boxes = person_boxes[person_boxes[:, BOX_SCORE] >= self._params.people.threshold]
        robot_boxes, person_boxes = resolve_class_conflicts(robot_boxes, person_boxes)
        person_boxes = remove_spectators(person_boxes, boundary_rows)
        for source, boxes in ((self._robot_detector.source, robot_boxes), (self._person_source, person_boxes)):
            if region and source.uses_scene_model(image):
                refine_lower_edges(image.bgr, region.color, boxes)
        return self._robot_detector.describe_robots(image, robot_boxes), person_boxes

    def _detect_landmarks(
        self, image: CameraImage, region: FieldRegion | None, lines: LineSegments | None
    ) -> LandmarkDetections:
        if (landmarks := self._landmark_source.detect_landmarks(image)) is not None:
            return landmarks
        if not (region and lines):
            return NO_LANDMARKS
        return self._detect_legacy_landmarks(image, region, lines, self._landmark_threshold)

    def _project_to_ground(
        self,
        percepts: FieldPercepts,
        image: CameraImage,
        geometry: CameraGeometry,
        robots: RobotDetections,
        circle_offset_m: complex | None,
    ) -> FieldPercepts:
        """Add the points in range. Positions are x + iy; `circle_offset_m` is the circle's center from the camera."""
        params, sensors, camera_position = self._params, self._sensors, complex(*geometry.position_m[:2])
        person_pixels = compute_foot_pixels(percepts.person_boxes, image)
        groups = robots.foot_pixels, person_pixels, percepts.landmark_pixels[:, U : V + 1], percepts.line_pixels
        positions_m, _ = geometry.intersect_plane(np.concatenate(groups))
        offsets = positions_m @ (1, 1j) - camera_position
        is_in_range = np.abs(offsets) < sensors.max_range_m
        robot_rows, person_rows, landmark_rows, line_rows = starmap(
            slice, pairwise(accumulate(map(len, groups), initial=0))
        )

        def project_obstacles(projector: ObstacleProjector, boxes: Float64Array, rows: slice) -> Float64Array:
            keep_mask = is_in_range[rows]
            return projector.make_points(
                boxes[keep_mask], offsets[rows][keep_mask], image.image.shape, percepts.field_of_view
            )

        exclusion_radius_m = _CENTER_EXCLUSION_RADII * self._field.circle_radius_m
        named_offsets = [] if circle_offset_m is None else [("circle", circle_offset_m)]
        for name, offset in zip(percepts.landmark_pixel_names, offsets[landmark_rows].tolist(), strict=True):
            is_central = circle_offset_m is not None and abs(offset - circle_offset_m) < exclusion_radius_m
            if name != "circle" and not is_central and abs(offset) < sensors.max_range_m:
                named_offsets.append((name, offset))
        landmark_positions = np.array([camera_position + offset for _, offset in named_offsets], complex)
        landmark_positions_m = landmark_positions.view(float).reshape(-1, 2)

        return replace(
            percepts,
            lines=sensors.make_points(positions_m[line_rows][is_in_range[line_rows]], percepts.field_of_view),
            robots=project_obstacles(self._robot_projector, robots.boxes, robot_rows),
            teammate_probabilities=robots.teammate_probabilities[is_in_range[robot_rows]],
            people=project_obstacles(self._person_projector, percepts.person_boxes, person_rows),
            landmarks=self._landmark_sensors.make_points(
                landmark_positions_m, percepts.field_of_view, params.landmark_sd_m
            ),
            landmark_names=tuple(name for name, _ in named_offsets),
        )
