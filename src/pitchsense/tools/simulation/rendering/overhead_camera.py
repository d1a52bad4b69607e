"""A simulated ceiling camera, with an ArUco marker drawn on each robot's head. The constants were chosen by hand."""

import cmath
import math

import cv2
import numpy as np

from pitchsense.common.array_types import AnyArray
from pitchsense.geometry.camera_model import CameraIntrinsics
from pitchsense.geometry.ground_projection import CameraGeometry
from pitchsense.geometry.transform3 import convert_rpy_to_matrix
from pitchsense.tools.simulation.match import AWAY_TEAM, MatchState, Player
from pitchsense.tools.simulation.rendering.camera import Renderer
from pitchsense.tools.simulation.rendering.scene import MatchSceneBuilder

MARKER_HEIGHT_M, _MARKER_SIDE_M = 0.98, 0.18
_MARKER_CELL_COUNT, _MARKER_CELL_PX = 6, 16  # Per side, excluding the white margin of one cell.
_MARKER_ROLL_AMPLITUDE_RAD, _MARKER_HEIGHT_SD_M = 0.06, 0.003  # Caused by the gait.
_AWAY_MARKER_ID_OFFSET = 10
_BLACK_LEVEL, _WHITE_LEVEL = 35, 225
_SUPERSAMPLING_FACTOR = 4


def get_marker_id(player: Player) -> int:
    return player.number + _AWAY_MARKER_ID_OFFSET * (player.side == AWAY_TEAM)


class OverheadCamera:
    """A wide-angle camera with random errors in position, orientation, principal point and distortion."""

    def __init__(self, scene_builder: MatchSceneBuilder, width_px: int, rng: np.random.Generator) -> None:
        self._scene_builder, self._rng = scene_builder, rng
        height_px, focal_px = width_px * 9 // 16, 0.48 * width_px
        center_u, center_v = rng.normal((width_px / 2, height_px / 2), 0.004 * width_px)
        camera_matrix = np.array([[focal_px, 0, center_u], [0, focal_px, center_v], [0, 0, 1]])
        distortion = np.array([rng.uniform(-0.14, -0.08), 0.02, *rng.normal(0, 3e-4, 2), 0])
        intrinsics = CameraIntrinsics(width_px, height_px, camera_matrix, distortion)
        position_m = (*rng.normal(0, 0.2, 2), rng.uniform(5.9, 6.3))
        field_from_camera = convert_rpy_to_matrix(position_m, rng.normal((math.pi, 0, 0), 0.02))
        self.geometry = CameraGeometry(intrinsics, field_from_camera)
        self._renderer = Renderer(rng, intrinsics)

    def render_image(self, state: MatchState) -> AnyArray:
        scene = self._scene_builder.build_scene(state, None)
        image = self._renderer.draw_scene(self.geometry.robot_from_camera, scene).image
        for player in state.players:
            self._draw_marker(image, player)
        return self._renderer.apply_sensor_effects(image, 0.0)

    def _compute_marker_corners(self, player: Player) -> AnyArray:
        """Return the pixels (4, 2) of the corners of the marker's white margin."""
        corner_signs = np.array([[1, 1, -1, -1], [1, -1, -1, 1]])
        forward_m, left_m = corner_signs * _MARKER_SIDE_M / 2 * (_MARKER_CELL_COUNT + 2) / _MARKER_CELL_COUNT
        positions = player.position + cmath.rect(1, player.heading_rad) * (forward_m + 1j * left_m)
        roll_rad = _MARKER_ROLL_AMPLITUDE_RAD * math.sin(player.gait_phase_rad)
        heights_m = MARKER_HEIGHT_M + roll_rad * left_m + self._rng.normal(0, _MARKER_HEIGHT_SD_M)
        return self.geometry.project_points(np.column_stack((positions.real, positions.imag, heights_m)))

    def _draw_marker(self, image: AnyArray, player: Player) -> None:
        """Draw the player's marker with supersampling, unless part of it is outside `image`."""
        corners = self._compute_marker_corners(player)
        left, top = np.floor(corners.min(axis=0)).astype(int) - 1
        right, bottom = np.ceil(corners.max(axis=0)).astype(int) + 2
        if min(left, top) < 0 or right > image.shape[1] or bottom > len(image):
            return
        dictionary = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50)
        pattern = dictionary.generateImageMarker(get_marker_id(player), _MARKER_CELL_COUNT * _MARKER_CELL_PX)
        pattern = np.pad(pattern, _MARKER_CELL_PX, constant_values=255)
        marker = np.dstack([np.where(pattern, _WHITE_LEVEL, _BLACK_LEVEL).astype(np.uint8)] * 3)
        source_corners = np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * len(pattern) - 0.5
        target_corners = (corners - (left, top) + 0.5) * _SUPERSAMPLING_FACTOR - 0.5
        homography = cv2.getPerspectiveTransform(source_corners.astype(np.float32), target_corners.astype(np.float32))
        region = image[top:bottom, left:right]
        patch = cv2.resize(
            region, None, fx=_SUPERSAMPLING_FACTOR, fy=_SUPERSAMPLING_FACTOR, interpolation=cv2.INTER_NEAREST
        )
        cv2.warpPerspective(marker, homography, patch.shape[1::-1], patch, borderMode=cv2.BORDER_TRANSPARENT)
        region[:] = cv2.resize(patch, (right - left, bottom - top), interpolation=cv2.INTER_AREA)
