"""Camera calibration files in YAML, as ROS's camera_calibration or OpenCV's FileStorage writes them."""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pydantic
from pydantic import AliasChoices

from pitchsense.common.errors import translate_errors
from pitchsense.common.parameters import parse_model
from pitchsense.common.yaml_loader import read_yaml
from pitchsense.geometry.camera_model import CameraIntrinsics

_EQUIDISTANT_COEFFICIENT_COUNT = 4  # A plumb_bob model without k3 has as many.
_PLUMB_BOB_COEFFICIENT_COUNT = 5


def _unwrap_matrix(value: Any) -> Any:
    """Accept both a flat list and {rows, cols, data}."""
    return value.get("data") if isinstance(value, dict) else value


def _declare_aliased_field(*keys: str, **constraints: Any) -> Any:
    return pydantic.Field(validation_alias=AliasChoices(*keys), **constraints)


type _FlatMatrix = Annotated[list[float], pydantic.BeforeValidator(_unwrap_matrix)]


class _CalibrationFile(pydantic.BaseModel):
    camera_matrix: _FlatMatrix = _declare_aliased_field(
        "camera_matrix", "cameraMatrix", "K", min_length=9, max_length=9
    )
    distortion: _FlatMatrix = _declare_aliased_field(
        "distortion_coefficients", "distortionCoefficients", "dist_coeffs", "distCoeffs", "D"
    )
    resolution: _FlatMatrix = pydantic.Field([0, 0], min_length=2, max_length=2)
    image_width: int = 0
    image_height: int = 0
    distortion_model: str = ""


def read_calibration(path: Path) -> CameraIntrinsics:
    """Raises InputError, which gives the lines to add if the image size or the distortion model is undetermined."""
    file = parse_model(_CalibrationFile, read_yaml(path), path)
    with translate_errors(path, OverflowError):
        resolution_x, resolution_y = file.resolution
        width_px, height_px = file.image_width or int(resolution_x), file.image_height or int(resolution_y)
        missing = []
        if not (width_px and height_px):
            missing.append("the image size: add the lines `image_width: PIXELS` and `image_height: PIXELS`")
        if not file.distortion_model and len(file.distortion) == _EQUIDISTANT_COEFFICIENT_COUNT:
            missing.append(
                "the distortion model, which is ambiguous with 4 coefficients: add the line "
                "`distortion_model: equidistant` for a fisheye lens, or `distortion_model: plumb_bob` for a pinhole"
            )
        if missing:
            raise ValueError(f"does not specify {'; nor '.join(missing)}")
        inferred_model = "rational_polynomial" if len(file.distortion) > _PLUMB_BOB_COEFFICIENT_COUNT else "plumb_bob"
        camera_matrix, distortion = np.reshape(file.camera_matrix, (3, 3)), np.array(file.distortion)
        return CameraIntrinsics(width_px, height_px, camera_matrix, distortion, file.distortion_model or inferred_model)
