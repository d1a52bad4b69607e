"""Projection between pixels and horizontal planes, for a camera with a known pose above the ground.

A pixel's unit ray r, in the robot frame, from a camera at c meets the plane z = h at c + r (c_z - h) / -r_z.
"""

import math
from dataclasses import dataclass

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.geometry.camera_model import CameraIntrinsics

_Z = 2
_HORIZON_DISTANCE_M = 1000.0  # Assigned to rays that do not meet the plane before it.
_MIN_HEIGHT_ABOVE_PLANE_M = 1e-3
_MIN_DEPRESSION_RAD = 1e-6
_NADIR_DEPRESSION_RAD = math.radians(80)  # A camera that looks down more steeply is taken to see all bearings.


@dataclass(frozen=True, eq=False)
class CameraGeometry:
    """A camera's intrinsics and extrinsics."""

    intrinsics: CameraIntrinsics
    robot_from_camera: Float64Array  # 4x4, from the optical frame to a frame on the ground.

    @property
    def position_m(self) -> Float64Array:
        return self.robot_from_camera[:3, 3]

    def compute_rays(self, pixels: Float64Array) -> Float64Array:
        """Return the unit rays (N, 3) through `pixels` (N, 2), in the robot frame."""
        return self.intrinsics.compute_rays(pixels) @ self.robot_from_camera[:3, :3].T

    def intersect_plane(self, pixels: Float64Array, height_m: float = 0.0) -> tuple[Float64Array, Float64Array]:
        """Return the positions (N, 2) at which the pixels' rays meet the plane z = `height_m`, and the rays' lengths.

        A ray above the horizon has a length of 1 km.
        """
        rays = self.compute_rays(pixels)
        distances_m = self._compute_ray_lengths_m(rays[:, _Z], height_m)
        return self.position_m[:_Z] + rays[:, :_Z] * distances_m[:, None], distances_m

    def project_points(self, positions_m: Float64Array) -> Float64Array:
        """Return the pixels of `positions_m` (N, 3) in the robot frame, as CameraIntrinsics.project_rays does."""
        return self.intrinsics.project_rays((positions_m - self.position_m) @ self.robot_from_camera[:3, :3])

    def compute_ball_radii_px(self, centres: Float64Array | None, radius_m: float) -> Float64Array:
        """Return the apparent radius of a ball on the ground at each pixel; with None, at each ray of the grid."""
        intrinsics = self.intrinsics
        rays, px_per_rad = (
            intrinsics.grid_rays_and_scales if centres is None else intrinsics.compute_rays_and_scales(centres)
        )
        return px_per_rad * radius_m / self._compute_ray_lengths_m(rays @ self.robot_from_camera[_Z, :3], radius_m)

    def compute_field_of_view(self, max_range_m: float) -> Float64Array:
        """Return the visible sector of the ground in the robot frame; see field_of_view.

        The camera may have any roll, and may look straight down.
        """
        (_, _, axis_x, x_m), (_, _, axis_y, y_m), (up_x, up_y, up_z, height_m), _ = self.robot_from_camera.tolist()
        edge_angles_rad, down_deg = self.intrinsics.edge_angles_rad, round(math.degrees(math.atan2(-up_y, -up_x)))
        below, left, above, right = (edge_angles_rad.item((down_deg + offset) % 360) for offset in (0, 90, 180, 270))
        depression_rad, half_angle_rad = math.atan2(-up_z, math.hypot(up_x, up_y)), (left + right) / 2
        if depression_rad > _NADIR_DEPRESSION_RAD:
            above, below, half_angle_rad = min(above, below, left, right), math.pi, math.pi
        near_m, far_m = (
            min(height_m / math.tan(min(max(edge_rad, _MIN_DEPRESSION_RAD), math.pi / 2)), max_range_m)
            for edge_rad in (depression_rad + below, depression_rad - above)
        )
        return np.array([x_m, y_m, height_m, math.atan2(axis_y, axis_x), half_angle_rad, near_m, far_m])

    def _compute_ray_lengths_m(self, ray_z: Float64Array, height_m: float) -> Float64Array:
        height_above_plane_m = max(self.robot_from_camera.item(_Z, 3) - height_m, _MIN_HEIGHT_ABOVE_PLANE_M)
        return height_above_plane_m / np.maximum(-ray_z, height_above_plane_m / _HORIZON_DISTANCE_M)
