"""Converts a sensor_msgs/CameraInfo to the intrinsics of its images, following REP 104."""

import math
from collections.abc import Sequence
from posixpath import basename
from typing import Any, NamedTuple, Self

import numpy as np

from pitchsense.common.errors import InvalidReadingError
from pitchsense.geometry.camera_model import CameraIntrinsics

_MAX_CENTRE_LOG_SCALE = math.log(1.35)  # Chosen by hand.


def is_rectified(image_topic: str) -> bool:
    """Return whether the topic's name marks its images as rectified, as image_rect_color does. No message says so."""
    return not {"rect", "rectified"}.isdisjoint(basename(image_topic.removesuffix("/compressed")).split("_"))


class CameraCalibration(NamedTuple):
    """The content of a CameraInfo as tuples. One arrives with each image, so comparing two must be fast."""

    roi_px: tuple[int, int, int, int]  # The region of interest: left, top, width, height.
    camera_matrix: tuple[float, ...]  # K, in row-major order.
    distortion: tuple[float, ...]
    distortion_model: str
    size_px: tuple[int, int]  # Width and height of the whole image at its calibration.
    binning: tuple[int, int]

    @classmethod
    def from_message(cls, info: Any, rectified: bool = False) -> Self:
        """For `rectified` images, K is the left 3x3 block of the projection matrix P, and there is no distortion."""
        k, d, p = (info.K, info.D, info.P) if hasattr(info, "K") else (info.k, info.d, info.p)  # Upper case in ROS 1.
        roi = info.roi
        roi_px = roi.x_offset, roi.y_offset, roi.width or info.width, roi.height or info.height
        shape = (info.width, info.height), (info.binning_x or 1, info.binning_y or 1)
        if rectified and p[0]:  # P[0, 0] is the focal length, or zero if P is unset.
            return cls(roi_px, tuple(np.reshape(p, (3, 4))[:, :3].ravel().tolist()), (), "plumb_bob", *shape)
        return cls(roi_px, tuple(k.tolist()), tuple(d.tolist()), info.distortion_model, *shape)

    def build_camera_model(self) -> CameraIntrinsics:
        """Return the intrinsics of the region of interest. `CameraIntrinsics.scale_to_size` accounts for binning.

        Raises InvalidReadingError if the camera is not calibrated, or if K belongs to another size.
        """
        left, top, width, height = self.roi_px
        camera_matrix = np.reshape(self.camera_matrix, (3, 3)) - [[0, 0, left], [0, 0, top], [0, 0, 0]]
        model = CameraIntrinsics(width, height, camera_matrix, np.array(self.distortion), self.distortion_model)
        check_principal_point(self.camera_matrix, *self.size_px)
        return model


def check_principal_point(camera_matrix: Sequence[float], width_px: int, height_px: int) -> None:
    """Raise InvalidReadingError if the point is the centre of a larger or smaller image of the same shape."""
    _, _, centre_x_px, _, _, centre_y_px, *_ = camera_matrix
    if min(centre_x_px, centre_y_px, width_px, height_px) <= 0:
        return
    log_scale_x, log_scale_y = math.log(2 * centre_x_px / width_px), math.log(2 * centre_y_px / height_px)
    is_off_centre = min(abs(log_scale_x), abs(log_scale_y)) > _MAX_CENTRE_LOG_SCALE
    if is_off_centre and abs(log_scale_x - log_scale_y) < _MAX_CENTRE_LOG_SCALE:
        raise InvalidReadingError(
            "invalid_calibration",
            f"the camera matrix is for another image size: its principal point {centre_x_px:.0f}, {centre_y_px:.0f} "
            f"is far from the centre of {width_px}x{height_px}",
        )
