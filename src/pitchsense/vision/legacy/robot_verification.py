"""Verification of robot proposals: a larger network scores a patch around each box, and refines the box.

The constants were chosen by hand.
"""

import cv2
import numpy as np

from pitchsense.common.array_types import AnyArray, Float64Array
from pitchsense.types.percepts import BOX_HEIGHT, BOX_SCORE, BOX_WIDTH
from pitchsense.types.sensors import CameraImage
from pitchsense.vision.common.image_pyramid import ImagePyramid, get_bgr_pyramid
from pitchsense.vision.common.network import Network
from pitchsense.vision.common.nms import suppress_boxes
from pitchsense.vision.common.patches import extract_box_patches
from pitchsense.vision.legacy.robot_box_regression import decode_refined_boxes
from pitchsense.vision.legacy.robot_model import (
    OUTPUT_BOTTOM,
    OUTPUT_LEFT,
    OUTPUT_LOG_ODDS,
    OUTPUT_RIGHT,
    OUTPUT_TOP,
    VERIFIER_BOX_PX,
    VERIFIER_PATCH_PX,
    RobotModel,
    normalize_patches,
)
from pitchsense.vision.legacy.robot_proposals import propose_robot_boxes

DUPLICATE_IOU_THRESHOLD = 0.35

_MAX_CANDIDATES = 32
_MIN_REVERIFICATION_LOG_ODDS = -4.0  # A second pass does not recover a box with a lower score.
# Mirroring a patch swaps and negates the deltas of the left and the right edge.
_MIRRORED_OUTPUTS = OUTPUT_LOG_ODDS, OUTPUT_RIGHT, OUTPUT_TOP, OUTPUT_LEFT, OUTPUT_BOTTOM
_MIRRORED_SIGNS = np.array((1, -1, 1, -1, 1), np.float32)


def verify_boxes(
    network: Network, pyramid: ImagePyramid, boxes: Float64Array, is_mirrored: bool = False
) -> Float64Array:
    """Return the refined boxes with the verifier's log odds. With `is_mirrored`, its input is flipped horizontally."""
    if not len(boxes):
        return boxes
    patches: AnyArray = extract_box_patches(pyramid, boxes, VERIFIER_PATCH_PX, VERIFIER_BOX_PX)
    if is_mirrored:
        patches = cv2.flip(patches.reshape(-1, VERIFIER_PATCH_PX, 3), 1).reshape(patches.shape)
    outputs = network.run(normalize_patches(patches))
    if is_mirrored:
        outputs = outputs.take(_MIRRORED_OUTPUTS, axis=1) * _MIRRORED_SIGNS
    return decode_refined_boxes(boxes, outputs, pyramid.shape)


def suppress_and_calibrate(model: RobotModel, boxes: Float64Array) -> Float64Array:
    """Return one box for each robot, by descending calibrated log odds."""
    maxima = suppress_boxes(boxes, DUPLICATE_IOU_THRESHOLD, len(boxes))
    sizes_px = np.maximum(maxima[:, BOX_WIDTH], maxima[:, BOX_HEIGHT])
    maxima[:, BOX_SCORE] = model.calibrate_scores(maxima[:, BOX_SCORE], sizes_px)
    return maxima.take(np.argsort(-maxima[:, BOX_SCORE]), axis=0)


def rank_robot_candidates(model: RobotModel, image: CameraImage) -> Float64Array:
    """Return every candidate in the whole image as a box, by descending log odds."""
    pyramid = get_bgr_pyramid(image)
    boxes = verify_boxes(model.verifier, pyramid, propose_robot_boxes(model.proposal_network, pyramid, _MAX_CANDIDATES))
    is_reverified = boxes[:, BOX_SCORE] > _MIN_REVERIFICATION_LOG_ODDS
    # The first pass has refined the boxes, so the patches of the second are better centered.
    reverified = verify_boxes(model.verifier, pyramid, boxes[is_reverified], is_mirrored=True)
    if len(reverified) == is_reverified.sum():  # The rows correspond unless a box has become degenerate.
        reverified[:, BOX_SCORE] = (reverified[:, BOX_SCORE] + boxes[is_reverified, BOX_SCORE]) / 2
    return suppress_and_calibrate(model, np.concatenate((reverified, boxes[~is_reverified])))
