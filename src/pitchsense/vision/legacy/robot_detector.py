"""The two-stage robot detector: proposals from an image pyramid, then verification of each."""

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.types.percepts import BOX_SCORE, BOX_SIZE
from pitchsense.types.sensors import CameraImage
from pitchsense.vision.common.image_pyramid import get_bgr_pyramid
from pitchsense.vision.common.nms import suppress_boxes
from pitchsense.vision.common.score_calibration import convert_to_probabilities
from pitchsense.vision.legacy.robot_model import RobotModel
from pitchsense.vision.legacy.robot_proposals import search_bands
from pitchsense.vision.legacy.robot_scale_prior import RobotScalePrior
from pitchsense.vision.legacy.robot_verification import (
    DUPLICATE_IOU_THRESHOLD,
    rank_robot_candidates,
    suppress_and_calibrate,
    verify_boxes,
)
from pitchsense.vision.robots.foot_points import filter_by_boundary

_MIN_PROPOSAL_LOG_ODDS = -1.5  # For verification, with camera geometry. Chosen by hand.


class TwoStageRobotDetector:
    def __init__(self, model: RobotModel, radius_m: float, range_m: float, max_verified_count: int) -> None:
        self._model, self._radius_m = model, radius_m
        self._range_m, self._max_verified_count = range_m, max_verified_count

    def detect_boxes(self, image: CameraImage, boundary_rows: Float64Array | None) -> Float64Array:
        """Return every candidate, by descending probability."""
        if image.geometry:
            shape = _, width = image.image.shape[:2]
            boundary_rows = np.zeros(width) if boundary_rows is None else np.require(boundary_rows, float, ("C", "W"))
            prior = RobotScalePrior(image.geometry, shape, self._radius_m, boundary_rows)
            boxes = self._rank_with_prior(image, prior, boundary_rows)
        else:
            boxes = rank_robot_candidates(self._model, image)
        boxes[:, BOX_SCORE] = convert_to_probabilities(boxes[:, BOX_SCORE])
        return boxes

    def _rank_with_prior(self, image: CameraImage, prior: RobotScalePrior, boundary_rows: Float64Array) -> Float64Array:
        """Like `rank_robot_candidates`, but only where `prior` allows robots, and with one verification pass."""
        if not (bands := prior.compute_search_bands(self._range_m)):
            return np.empty((0, BOX_SIZE))
        pyramid = get_bgr_pyramid(image)
        boxes = search_bands(self._model.proposal_network, pyramid, bands, _MIN_PROPOSAL_LOG_ODDS)
        boxes = prior.filter_by_size(filter_by_boundary(boxes, boundary_rows))
        boxes = suppress_boxes(boxes, DUPLICATE_IOU_THRESHOLD, self._max_verified_count)
        return suppress_and_calibrate(self._model, verify_boxes(self._model.verifier, pyramid, boxes))
