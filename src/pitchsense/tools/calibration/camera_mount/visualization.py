"""Draws a mount fit, before and after: the field lines over one image, and all line pixels on the field."""

from collections.abc import Sequence

import cv2
import numpy as np

from pitchsense.common.array_types import AnyArray
from pitchsense.geometry.field_model import Field
from pitchsense.tools.calibration.camera_mount.bundle_adjustment import BundleAdjustment
from pitchsense.tools.calibration.camera_mount.columns import X, Y
from pitchsense.tools.calibration.camera_mount.fit import MountFit
from pitchsense.tools.calibration.camera_mount.observations import LineObservation

_WIDTH_PX = 800
_FIELD_BGR, _WHITE_BGR, _LINE_PIXEL_BGR, _PROJECTED_LINE_BGR = (45, 70, 40), (255,) * 3, (40, 190, 255), (255, 0, 255)
_POINTS_PER_STROKE = 200  # A distorting lens bends straight lines.
_SUBPIXEL_BITS = 4


def compute_median_residual_px(bundle: BundleAdjustment) -> float:
    """Return the median distance in the image from a line pixel to its field line."""
    _, residuals_px = bundle.project_line_pixels()
    return float(np.median(residuals_px))


def draw_mount_fit(fit: MountFit, observations: Sequence[LineObservation], field: Field) -> AnyArray:
    """The lines are drawn over the image with the highest inlier count."""
    image_index = int(np.bincount(fit.after.image_indices, fit.after.is_inlier).argmax())
    columns = [
        np.vstack(
            (
                _draw_caption(f"{title}: median distance from a line {compute_median_residual_px(bundle):.1f} px"),
                _draw_line_overlay(bundle, image_index, observations[image_index], field),
                _draw_caption("Line pixels of all frames, from above"),
                _draw_top_view(bundle, field),
            )
        )
        for title, bundle in (("Before", fit.before), ("After", fit.after))
    ]
    return np.hstack([np.pad(column, ((0, 6), (3, 3), (0, 0))) for column in columns])


def _draw_caption(text: str) -> AnyArray:
    image = np.zeros((40, _WIDTH_PX, 3), np.uint8)
    return cv2.putText(image, text, (8, 27), cv2.FONT_HERSHEY_SIMPLEX, 0.7, _WHITE_BGR, 1, cv2.LINE_AA)


def _draw_line_overlay(
    bundle: BundleAdjustment, image_index: int, observation: LineObservation, field: Field
) -> AnyArray:
    intrinsics = observation.geometry.intrinsics
    height_px = max(1, round(_WIDTH_PX * intrinsics.height_px / intrinsics.width_px))
    intrinsics = intrinsics.scale_to_size(_WIDTH_PX, height_px)
    image = cv2.resize(np.asarray(cv2.imdecode(observation.jpeg, cv2.IMREAD_COLOR)), (_WIDTH_PX, height_px))
    rotation, camera_position_m = (array[image_index] for array in bundle.compute_camera_poses())
    for start, end in field.strokes:
        points_m = np.pad(np.linspace(start, end, _POINTS_PER_STROKE), ((0, 0), (0, 1)))
        pixels = intrinsics.project_rays((points_m - camera_position_m) @ rotation)
        segments = np.stack((pixels[:-1], pixels[1:]), axis=1)
        segments = segments[(np.abs(segments) < 3 * _WIDTH_PX).all(axis=(1, 2))]
        fixed_point_segments = list((2**_SUBPIXEL_BITS * segments).astype(np.int32))
        cv2.polylines(image, fixed_point_segments, False, _PROJECTED_LINE_BGR, 1, cv2.LINE_AA, shift=_SUBPIXEL_BITS)
    return image


def _draw_top_view(bundle: BundleAdjustment, field: Field) -> AnyArray:
    half_size_m = np.array(field.half_size_m) + 0.15 * max(field.half_size_m)
    px_per_m = _WIDTH_PX / 2 / half_size_m[X]
    image = np.full((round(2 * half_size_m[Y] * px_per_m), _WIDTH_PX, 3), _FIELD_BGR, np.uint8)
    positions_m, _ = bundle.project_line_pixels()
    strokes, pixels = (
        ((points_m * (1, -1) + half_size_m) * px_per_m).round().astype(np.int32)
        for points_m in (field.strokes, positions_m)
    )
    cv2.polylines(image, list(strokes), False, _WHITE_BGR, 1, cv2.LINE_AA)
    for u, v in pixels.tolist():
        cv2.circle(image, (u, v), 1, _LINE_PIXEL_BGR, cv2.FILLED)
    return image
