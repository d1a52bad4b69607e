"""A camera's intrinsics and its pose on the robot, and projection between its image and the ground."""

import math
import warnings
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from pitchsense.api.arguments import PathLike, check_type, parse_array, parse_integer, parse_number, parse_path
from pitchsense.api.images import parse_image
from pitchsense.common.array_types import Float64Array
from pitchsense.common.errors import InputError, translate_errors
from pitchsense.common.process import MAX_IMAGE_PIXELS
from pitchsense.config.camera_calibration import read_calibration
from pitchsense.config.cameras import CameraParams
from pitchsense.conversions.camera_info import check_principal_point
from pitchsense.geometry.camera_model import CameraIntrinsics
from pitchsense.geometry.ground_projection import CameraGeometry
from pitchsense.geometry.transform3 import BODY_FROM_OPTICAL, convert_rpy_to_matrix
from pitchsense.types.sensors import CameraImage

_DEFAULT_FRAME_ID = "camera"
_X, _Y, _Z, _TRANSLATION = range(4)
# These limits reject a value in the wrong unit. All were chosen by hand.
_FIELD_OF_VIEW_RANGE_DEG = 5, 170
_MIN_FOCAL_LENGTH_WIDTHS = 0.04
_MAX_OFFSET_M = 10
_MAX_ROTATION_ERROR = 1e-2
# The vertical components of the y and z axes that suggest a body frame: y is to the left, and z is upward.
_MAX_BODY_Y_UP, _MIN_BODY_Z_UP = 0.2, 0.3


def read_intrinsics(path: PathLike) -> CameraIntrinsics:
    """Read a calibration file of ROS's camera_calibration or of OpenCV."""
    return read_calibration(parse_path("path", path))


def make_intrinsics(
    width_px: int,
    height_px: int,
    *,
    camera_matrix: ArrayLike | None = None,
    horizontal_fov_deg: float | None = None,
    distortion: ArrayLike = (),
    distortion_model: str = "plumb_bob",
) -> CameraIntrinsics:
    """Return intrinsics from either `camera_matrix` (K, in pixels) or the field of view of a centred pinhole.

    `distortion` and `distortion_model` are those of sensor_msgs/CameraInfo.
    """
    width_px = parse_integer("width_px", width_px, 1, MAX_IMAGE_PIXELS)
    height_px = parse_integer("height_px", height_px, 1, MAX_IMAGE_PIXELS)
    if camera_matrix is not None and horizontal_fov_deg is None:
        matrix = parse_array("camera_matrix", camera_matrix, (3, 3), (9,)).reshape(3, 3)
    elif horizontal_fov_deg is not None and camera_matrix is None:
        fov_deg = parse_number("horizontal_fov_deg", horizontal_fov_deg, *_FIELD_OF_VIEW_RANGE_DEG, "degrees")
        focal_px = width_px / 2 / math.tan(math.radians(fov_deg) / 2)
        matrix = np.array([[focal_px, 0, (width_px - 1) / 2], [0, focal_px, (height_px - 1) / 2], [0, 0, 1]])
    else:
        raise InputError("make_intrinsics", "needs exactly one of camera_matrix and horizontal_fov_deg")
    (focal_x_px, _, _), (_, focal_y_px, _), last_row = matrix.tolist()
    if last_row != [0, 0, 1] or min(focal_x_px, focal_y_px) < _MIN_FOCAL_LENGTH_WIDTHS * width_px:
        raise InputError(
            "camera_matrix", f"must be [[fx, 0, cx], [0, fy, cy], [0, 0, 1]] in pixels, got {matrix.tolist()}"
        )
    with translate_errors("camera_matrix"):
        check_principal_point(matrix.ravel().tolist(), width_px, height_px)
    coefficients = parse_array("distortion", distortion, (-1,), (1, -1), (-1, 1)).ravel()
    with translate_errors("distortion"):
        return CameraIntrinsics(width_px, height_px, matrix, coefficients, distortion_model)


class Camera:
    """A camera at one pose in the robot frame, which lies on the ground with x forward, y left and z up.

    Make a new one from the same `intrinsics` whenever the head moves.
    """

    def __init__(
        self,
        intrinsics: CameraIntrinsics,
        *,
        xyz_m: ArrayLike | None = None,
        rpy_deg: ArrayLike | None = None,
        robot_from_camera: ArrayLike | None = None,
        frame_id: str = _DEFAULT_FRAME_ID,
    ) -> None:
        """The pose is either `xyz_m` with `rpy_deg`, or `robot_from_camera`.

        rpy_deg: roll, pitch (positive: down) and yaw (positive: left). Default: level and forward.
        robot_from_camera: a 4x4 transform from the optical frame (x right, y down, z forward), in metres.
        frame_id: identifies the camera among several of one robot.
        """
        check_type("intrinsics", intrinsics, CameraIntrinsics)
        if xyz_m is not None and robot_from_camera is None:
            rpy_rad = np.radians(parse_array("rpy_deg", (0, 0, 0) if rpy_deg is None else rpy_deg, (3,)))
            matrix = convert_rpy_to_matrix(parse_array("xyz_m", xyz_m, (3,)).tolist(), rpy_rad) @ BODY_FROM_OPTICAL
        elif robot_from_camera is not None and xyz_m is None and rpy_deg is None:
            matrix = _parse_transform(robot_from_camera)
        else:
            raise InputError("Camera", "needs either xyz_m, with or without rpy_deg, or robot_from_camera")
        geometry = CameraGeometry(intrinsics, matrix)
        x_m, y_m, z_m = position_m = geometry.position_m.tolist()
        if not (0 < z_m < _MAX_OFFSET_M and math.hypot(x_m, y_m) < _MAX_OFFSET_M):
            raise InputError(
                "robot_from_camera" if xyz_m is None else "xyz_m",
                f"the camera must be above the ground and within {_MAX_OFFSET_M} m, got the position {position_m} m",
            )
        self._geometry, self._frame_id, self._is_corrected = geometry, check_type("frame_id", frame_id, str), False

    @classmethod
    def _from_corrected_geometry(cls, geometry: CameraGeometry, frame_id: str) -> Self:
        """`geometry` has been validated, and includes `camera.correction`."""
        camera = cls.__new__(cls)
        camera._geometry, camera._frame_id, camera._is_corrected = geometry, frame_id, True
        return camera

    def __repr__(self) -> str:
        size = f"{self.intrinsics.width_px}x{self.intrinsics.height_px}"
        return f"<Camera {self._frame_id!r}, {size}, at {self._geometry.position_m.round(3).tolist()} m>"

    @property
    def intrinsics(self) -> CameraIntrinsics:
        return self._geometry.intrinsics

    @property
    def robot_from_camera(self) -> Float64Array:
        """A copy of the 4x4 transform from the optical frame."""
        return self._geometry.robot_from_camera.copy()

    @property
    def frame_id(self) -> str:
        return self._frame_id

    def project_to_ground(self, pixels: ArrayLike, height_m: float = 0.0) -> Float64Array:
        """Return x and y (m) in the robot frame of the points at `height_m` that appear at `pixels`, (2,) or (N, 2).

        A pixel is (u, v), to the right and down from the first pixel's centre. One above the horizon gives NaN.
        """
        points_px = parse_array("pixels", pixels, (2,), (-1, 2), (0,))
        camera_height_m = self._geometry.position_m.item(_Z)
        height_m = parse_number("height_m", height_m, 0, camera_height_m, "m, the camera's height")
        rows_px = points_px.reshape(-1, 2)
        positions_m, _ = self._geometry.intersect_plane(rows_px, height_m)
        positions_m[self._geometry.compute_rays(rows_px)[:, _Z] >= 0] = np.nan
        return positions_m.ravel() if points_px.shape == (2,) else positions_m

    def project_to_image(self, positions_m: ArrayLike, height_m: float = 0.0) -> Float64Array:
        """Invert `project_to_ground`. A result may lie outside the image, and is NaN behind the camera."""
        points_m = parse_array("positions_m", positions_m, (2,), (-1, 2), (0,), allow_nan=True)
        height_m = parse_number("height_m", height_m, 0, _MAX_OFFSET_M, "m")
        rows_m = points_m.reshape(-1, 2)
        pixels = self._geometry.project_points(np.column_stack((rows_m, np.full(len(rows_m), height_m))))
        return pixels.ravel() if points_m.shape == (2,) else pixels


def make_camera_image(stamp_ns: int, image: object, camera: Camera | None, params: CameraParams | None) -> CameraImage:
    """Return the stages' input. The camera's `correction` in `params` is applied, unless its pose includes one."""
    pixels = parse_image(image)
    if camera is None:
        return CameraImage(stamp_ns, _DEFAULT_FRAME_ID, pixels)
    geometry = check_type("camera", camera, Camera)._geometry
    intrinsics, (height_px, width_px, *_) = geometry.intrinsics, pixels.shape
    if (width_px, height_px) != (intrinsics.width_px, intrinsics.height_px):
        raise InputError(
            "image",
            f"has {width_px}x{height_px} pixels, but the camera's intrinsics are for {intrinsics.width_px}x"
            f"{intrinsics.height_px}; for a resized image, use intrinsics.scale_to_size({width_px}, {height_px})",
        )
    if params and not camera._is_corrected:
        if (section := params.find_section(camera.frame_id)) is None:
            frame_ids = ", ".join(each.frame_id for each in params.by_section.values())
            raise InputError("camera", f"frame_id must be one of the parameters' {frame_ids}, got {camera.frame_id!r}")
        corrected = params.by_section[section].correction.correct_transform(geometry.robot_from_camera)
        geometry = CameraGeometry(intrinsics, corrected)
    return CameraImage(stamp_ns, camera.frame_id, pixels, geometry)


def _parse_transform(robot_from_camera: ArrayLike) -> Float64Array:
    matrix = parse_array("robot_from_camera", robot_from_camera, (4, 4))
    rotation = matrix[:_TRANSLATION, :_TRANSLATION]
    is_rotation = np.abs(rotation @ rotation.T - np.eye(3)).max() < _MAX_ROTATION_ERROR and np.linalg.det(rotation) > 0
    if not is_rotation or np.abs(matrix[_TRANSLATION] - (0, 0, 0, 1)).max() > _MAX_ROTATION_ERROR:
        raise InputError(
            "robot_from_camera",
            f"must be a rotation and a translation above the row [0, 0, 0, 1], got {matrix.round(3).tolist()}",
        )
    if abs(rotation[_Z, _Y]) < _MAX_BODY_Y_UP and rotation[_Z, _Z] > _MIN_BODY_Z_UP:  # Valid for a fallen robot.
        warnings.warn(
            "robot_from_camera looks upward and lies on its side: it must be from the optical frame (x right, y down, "
            "z forward), not from a body frame (x forward, z up)",
            RuntimeWarning,
            stacklevel=3,
        )
    return matrix
