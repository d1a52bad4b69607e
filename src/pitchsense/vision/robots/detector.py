"""Robot detection in one image: boxes, foot points and team membership."""

from typing import NamedTuple

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.common.parameters import Params, declare_number, declare_parameter
from pitchsense.types.game import GameParams
from pitchsense.types.percepts import BOX_SCORE, BOX_SIZE
from pitchsense.types.sensors import CameraImage
from pitchsense.vision.common.image_pyramid import get_bgr_pyramid
from pitchsense.vision.objects.field_source import FieldSource
from pitchsense.vision.objects.parameters import MODEL_CHOICES
from pitchsense.vision.objects.sources import ModelLoader
from pitchsense.vision.robots.foot_points import compute_foot_pixels, filter_by_boundary
from pitchsense.vision.robots.jersey_classifier import JerseyClassifier, JerseyColor
from pitchsense.vision.scene.tracker import SceneTracker


class RobotDetectorParams(Params):
    model: str = declare_parameter("default", f"The robot model: {MODEL_CHOICES}.")
    threshold: float = declare_number(0.3, 0, 1, "Minimum score of a robot detection.")
    range_m: float = declare_number(
        7.0,
        0.5,
        100,
        "With a robot model of release 0.2.0 and camera geometry, the range up to which robots are searched for.",
    )
    max_verified_candidates: int = declare_number(
        8, 1, 64, "With such a model and camera geometry, the maximum number of proposals verified in an image."
    )
    teammate_jerseys: tuple[JerseyColor, ...] | None = declare_parameter(
        None, "Names of the team's jersey colors, such as [blue, yellow]."
    )
    opponent_jerseys: tuple[JerseyColor, ...] | None = declare_parameter(None, "Names of the opponents' jersey colors.")


class RobotDetections(NamedTuple):
    boxes: Float64Array  # (N, 5): left, top, width, height (px) and probability, by descending probability.
    foot_pixels: Float64Array  # (N, 2): where the near side of each robot touches the ground.
    teammate_probabilities: Float64Array  # (N,): 0 for an opponent, 1 for a teammate, 0.5 if unknown.


_NO_ROBOTS = RobotDetections(np.empty((0, BOX_SIZE)), np.empty((0, 2)), np.empty(0))


class RobotDetector:
    def __init__(
        self,
        params: RobotDetectorParams,
        game: GameParams,
        loader: ModelLoader | None = None,
        tracker: SceneTracker | None = None,
    ) -> None:
        loader = loader or ModelLoader()
        self._params, self.source = params, FieldSource("robot", params.model, loader, tracker)
        self._jersey_classifier = JerseyClassifier(params.teammate_jerseys or (), params.opponent_jerseys or ())
        if self.source.is_legacy:
            from pitchsense.vision.legacy.robot_detector import TwoStageRobotDetector
            from pitchsense.vision.legacy.robot_model import load_robot_model

            model = loader.load_model(load_robot_model, params.model)
            limits = params.range_m, params.max_verified_candidates
            self._legacy_detector = TwoStageRobotDetector(model, game.robot_radius_m, *limits)

    def detect_robots(
        self, image: CameraImage, boundary_rows: Float64Array | None, threshold: float | None = None
    ) -> RobotDetections:
        return self.describe_robots(image, self.detect_boxes(image, boundary_rows, threshold))

    def detect_boxes(
        self, image: CameraImage, boundary_rows: Float64Array | None, threshold: float | None = None
    ) -> Float64Array:
        """Return the robots on the field whose probability is at least `threshold`, by default that of the parameters.

        `boundary_rows` has, for each image column, the row at which the field begins. None accepts the whole image.
        It does not apply to the user's own detector.
        """
        _, width = image.image.shape[:2]
        if boundary_rows is not None and boundary_rows.shape != (width,):
            raise ValueError(f"boundary_rows must have the shape {(width,)}, got {boundary_rows.shape}")
        threshold = self._params.threshold if threshold is None else threshold
        if (class_boxes := self.source.box_source.detect_boxes(image)) is not None:
            # The boundary would remove more true than false ones. The tracker ignores those outside the field.
            return class_boxes.boxes.compress(class_boxes.boxes[:, BOX_SCORE] >= threshold, axis=0)
        if self.source.scene_model:
            boxes = self.source.detect_scene(image).robots
        else:
            boxes = self._legacy_detector.detect_boxes(image, boundary_rows)
        return filter_by_boundary(boxes[boxes[:, BOX_SCORE] >= threshold], boundary_rows)

    def describe_robots(self, image: CameraImage, boxes: Float64Array) -> RobotDetections:
        """Add the foot pixel and the team of each box."""
        if not len(boxes):
            return _NO_ROBOTS
        probabilities = self._jersey_classifier.compute_teammate_probabilities(get_bgr_pyramid(image), boxes)
        return RobotDetections(boxes, compute_foot_pixels(boxes, image), probabilities)
