"""Extraction of fixed-size patches around boxes and circles, as input for classifiers."""

import cv2
import numpy as np

from pitchsense.common.array_types import Float64Array, UInt8Array
from pitchsense.vision.common.boxes import BOX_GEOMETRY, CIRCLE_GEOMETRY
from pitchsense.vision.common.image_pyramid import WARP_FLAGS, ImagePyramid


def extract_box_patches(pyramid: ImagePyramid, boxes: Float64Array, side_px: int, object_px: int) -> UInt8Array:
    """Return (N, side_px, side_px, 3) patches, each centered on a box that is scaled to a square of `object_px`."""
    patches = np.empty((len(boxes), side_px, side_px, 3), np.uint8)
    margin_px = (side_px - object_px) / 2
    for patch, (left, top, width, height) in zip(patches, boxes[:, BOX_GEOMETRY].tolist(), strict=True):
        scale_u, scale_v = width / object_px, height / object_px
        pyramid.warp_patch((scale_u, 0, left - margin_px * scale_u, 0, scale_v, top - margin_px * scale_v), patch)
    return patches


def extract_circle_patches(
    channels: list[ImagePyramid], circles: Float64Array, side_px: int, object_px: int
) -> UInt8Array:
    """Return (N, channels, side_px, side_px) patches, each centered on a circle whose diameter becomes `object_px`."""
    patches = np.empty((len(circles), len(channels), side_px, side_px), np.uint8)
    center_px = (side_px - 1) / 2
    for patch, (u, v, radius) in zip(patches, circles[:, CIRCLE_GEOMETRY].tolist(), strict=True):
        for patch_channel, pyramid in zip(patch, channels, strict=True):
            octave, factor = pyramid.select_octave(2 * radius / object_px)
            scale = 2 * radius / object_px / factor
            left, top = (u + 0.5) / factor - 0.5 - scale * center_px, (v + 0.5) / factor - 0.5 - scale * center_px
            octave_from_patch = np.array(((scale, 0, left), (0, scale, top)))
            cv2.warpAffine(octave, octave_from_patch, patch.shape[1:], patch_channel, WARP_FLAGS, cv2.BORDER_REPLICATE)
    return patches
