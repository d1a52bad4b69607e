"""Selects one camera's calibration, and fits it to the size of its images."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from pitchsense.common.errors import InputError, InvalidReadingError
from pitchsense.config.camera_calibration import read_calibration
from pitchsense.config.cameras import SingleCameraParams
from pitchsense.conversions.camera_info import CameraCalibration, check_principal_point
from pitchsense.geometry.camera_model import CameraIntrinsics

MAX_ASPECT_ERROR = 0.025  # It allows rounding, as from 1280x720 to 848x480. Chosen by hand.


class IntrinsicsSource:
    """Uses the first that is valid of: the last CameraInfo, the file `calibration`, and the parameter `intrinsics`."""

    def __init__(self, params: SingleCameraParams) -> None:
        self._params = params
        self._calibration: CameraCalibration | None = None
        self._intrinsics: CameraIntrinsics | None = None  # For the size of the last image. It caches lookup tables.

    def add_camera_info(self, info: Any, is_rectified: bool) -> None:
        if (calibration := CameraCalibration.from_message(info, is_rectified)) != self._calibration:
            self._calibration, self._intrinsics = calibration, None

    def get_intrinsics(self, width_px: int, height_px: int, encoding: str) -> CameraIntrinsics:
        """Raises InvalidReadingError, whose message quotes `encoding` if the image's shape is at fault."""
        intrinsics = self._intrinsics
        if intrinsics is None or (intrinsics.width_px, intrinsics.height_px) != (width_px, height_px):
            model, binning = self._select_model(width_px, height_px)
            intrinsics = self._intrinsics = self._fit_model(model, binning, width_px, height_px, encoding)
        return intrinsics

    @cached_property
    def _file_model(self) -> CameraIntrinsics | InputError | None:
        """It is read only when needed, since a bag may be replayed where the robot's file does not exist."""
        try:
            return read_calibration(Path(self._params.calibration)) if self._params.calibration else None
        except InputError as error:
            return error

    def _select_model(self, width_px: int, height_px: int) -> tuple[CameraIntrinsics, tuple[int, int]]:
        """Return the model, and the binning of its images."""
        error = InvalidReadingError("invalid_calibration", "no CameraInfo has arrived")
        if calibration := self._calibration:
            if not any((*calibration.size_px, *calibration.roi_px)):  # Some drivers fill in only K and D.
                calibration = calibration._replace(size_px=(width_px, height_px), roi_px=(0, 0, width_px, height_px))
            try:
                return calibration.build_camera_model(), calibration.binning
            except InvalidReadingError as calibration_error:
                error = calibration_error
        if isinstance(self._file_model, InputError):
            raise InvalidReadingError("invalid_calibration", f"{error}; {self._file_model}")
        if not (model := self._file_model or self._params.build_configured_intrinsics(width_px, height_px)):
            raise error
        check_principal_point(model.camera_matrix.ravel().tolist(), model.width_px, model.height_px)
        return model, (1, 1)

    def _fit_model(
        self, model: CameraIntrinsics, binning: tuple[int, int], width_px: int, height_px: int, encoding: str
    ) -> CameraIntrinsics:
        binning_x, binning_y = binning
        scale_x, scale_y = binning_x * width_px / model.width_px, binning_y * height_px / model.height_px
        if abs(scale_x / scale_y - 1) <= MAX_ASPECT_ERROR or self._params.aspect_mismatch == "stretch":
            return model.scale_to_size(width_px, height_px)
        if self._params.aspect_mismatch == "reject":
            raise InvalidReadingError(
                "image_size_mismatch",
                f"the {' '.join(filter(None, (encoding[:40], 'image')))} has {width_px}x{height_px} pixels, which is "
                f"not the aspect ratio of its calibration (CameraInfo), {model.width_px // binning_x}x"
                f"{model.height_px // binning_y}: calibrate for that size, or set the camera's aspect_mismatch",
            )
        scale = max(scale_x, scale_y)
        whole = model.scale_to_size(round(width_px * scale / scale_x), round(height_px * scale / scale_y))
        left_px, top_px = (whole.width_px - width_px) / 2, (whole.height_px - height_px) / 2
        camera_matrix = whole.camera_matrix - np.array([[0, 0, left_px], [0, 0, top_px], [0, 0, 0]])
        return replace(whole, width_px=width_px, height_px=height_px, camera_matrix=camera_matrix)
