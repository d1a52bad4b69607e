"""The simulated camera: ray casting through a distorting lens, then blur, vignetting and noise.

    output = vignette * (G * image) + n,  vignette = cos(angle to the optical axis)^0.8,  n from N(0, _NOISE_SD^2)

G is a Gaussian blur with deviation _BLUR_SD_PX. Yaw smears a point over L = |yaw rate| EXPOSURE_S f pixels, for a focal
length f, which adds L^2 / 12, the variance of a uniform distribution, to the horizontal variance of G.
The constants were chosen by hand.
"""

from typing import NamedTuple

import cv2
import numpy as np

from pitchsense.common.array_types import AnyArray, Float64Array
from pitchsense.geometry.camera_model import CameraIntrinsics
from pitchsense.tools.simulation.rendering.capsules import CAPSULE_ENDPOINTS, CAPSULE_RADIUS
from pitchsense.tools.simulation.rendering.raycast import draw_capsule, draw_venue
from pitchsense.tools.simulation.rendering.scene import BALL_INDEX, Scene
from pitchsense.tools.simulation.rendering.solid_raycast import draw_solids
from pitchsense.tools.simulation.rendering.solids import SOLID_CENTER
from pitchsense.tools.simulation.rendering.venue import GROUND_CELL_M

DEFAULT_CAMERA_MODEL = CameraIntrinsics(
    640, 480, np.array([[410.0, 0, 322], [0, 410, 237], [0, 0, 1]]), np.array([-0.12, 0.02, 0, 0, 0])
)
EXPOSURE_S = 0.008
OPTICAL_AXIS = 2  # The index of z in a vector in the optical frame.
_BLUR_SD_PX = 0.6
_VIGNETTE_EXPONENT = 0.8
_NOISE_SD, _NOISE_OFFSET = 2.5, 16  # Grey levels. The offset lets uint8 hold negative noise.
_NEAR_PLANE_M = 0.02


def make_camera_model(width_px: int, height_px: int) -> CameraIntrinsics:
    """Return a model with square pixels, and the horizontal field of view and distortion of DEFAULT_CAMERA_MODEL."""
    focal_px = DEFAULT_CAMERA_MODEL.focal_px * width_px / DEFAULT_CAMERA_MODEL.width_px
    matrix = np.array([[focal_px, 0, width_px / 2], [0, focal_px, height_px / 2], [0, 0, 1]])
    return CameraIntrinsics(width_px, height_px, matrix, DEFAULT_CAMERA_MODEL.distortion)


class Drawing(NamedTuple):
    image: AnyArray  # BGR, without blur, vignetting or noise.
    depths: AnyArray  # In metres along each ray.
    instances: AnyArray  # For each pixel, one more than the index of the figure that is visible there, or zero.
    silhouettes: AnyArray  # A row for each figure, with the columns that solid_raycast names.


class Renderer:
    def __init__(self, rng: np.random.Generator, camera_model: CameraIntrinsics = DEFAULT_CAMERA_MODEL) -> None:
        self.camera_model, self._rng, self._focal_px = camera_model, rng, camera_model.focal_px
        self._shape = height, width = camera_model.height_px, camera_model.width_px
        pixels = np.mgrid[:height, :width][::-1].reshape(2, -1).T.astype(float)
        self._rays = camera_model.compute_rays(pixels).reshape(height, width, 3).astype(np.float32)
        axis_cosines = self._rays[:, :, OPTICAL_AXIS:]
        self._vignette = np.repeat(255 * axis_cosines**_VIGNETTE_EXPONENT, 3, axis=2).astype(np.uint8)
        # Sampling noise for each image would take longer than rendering it, so each uses a random slice of this buffer.
        self._noise = rng.normal(_NOISE_OFFSET + 0.5, _NOISE_SD, 2 * self._vignette.size).clip(0).astype(np.uint8)
        # The minimum and maximum of x/z in each column, then of y/z in each row. They differ because of distortion.
        self._tangents = tangents = self._rays[:, :, :OPTICAL_AXIS] / axis_cosines
        self._tangent_ranges = [
            (tangents[..., axis].min(axis=axis), tangents[..., axis].max(axis=axis)) for axis in (0, 1)
        ]
        _, row_ranges = self._tangent_ranges
        self._row_tangent_ranges = np.array(row_ranges)

    def render_image(self, field_from_camera: Float64Array, scene: Scene, yaw_rate_radps: float) -> AnyArray:
        return self.apply_sensor_effects(self.draw_scene(field_from_camera, scene).image, yaw_rate_radps)

    def draw_scene(self, field_from_camera: Float64Array, scene: Scene) -> Drawing:
        venue, pixel_rad, (height, width) = scene.venue, 1 / self._focal_px, self._shape
        camera = self._rays, field_from_camera, pixel_rad
        image, depths = np.empty((height, width, 3), np.uint8), np.empty(self._shape, np.float32)
        draw_venue(
            self._rays,
            field_from_camera,
            pixel_rad,
            venue.ground,
            venue.illumination,
            venue.grain,
            venue.turf_bgr,
            venue.floor_bgr,
            venue.walls,
            venue.carpet_half_size_m,
            venue.hall_half_size_m,
            scene.shadows,
            image,
            depths,
        )

        instances, last_instances = np.zeros((2, height, width), np.uint8)
        silhouettes = np.tile((width, height, -1, -1, 0), (len(scene.figures) + 1, 1))
        view = self._rays, self._tangents, self._row_tangent_ranges, field_from_camera, pixel_rad, venue.light
        buffers = image, depths, instances, last_instances
        for instance, figure in enumerate(scene.figures, 1):
            # Front to back, so that few occluded pixels are shaded.
            order = np.argsort(np.square(figure.solids[:, SOLID_CENTER] - field_from_camera[:3, 3]).sum(axis=1))
            draw_solids(*view, figure.solids, order, instance, *buffers, silhouettes[instance])
        # The venue is last, and in its own order, because its nets are translucent.
        draw_solids(*view, venue.solids, np.arange(len(venue.solids)), 0, *buffers, silhouettes[0])

        boxes, distances_m = self.compute_bounding_boxes(field_from_camera, scene.capsules)
        for index in np.argsort(-distances_m):  # Back to front, so that antialiased edges blend with the background.
            capsule, is_ball = scene.capsules[index], index == BALL_INDEX
            draw_capsule(*camera, capsule, boxes[index], scene.ball_rotation, is_ball, image, depths, instances)
        return Drawing(image, depths, instances, silhouettes[1:])

    def draw_carpet_mask(self, field_from_camera: Float64Array, scene: Scene) -> AnyArray:
        """Return 255 where a pixel's ray meets the carpet, whatever stands on it, and 0 elsewhere."""
        camera_x, camera_y, camera_z = field_from_camera[:3, 3].tolist()
        ray_x, ray_y, ray_z = cv2.split(cv2.transform(self._rays, field_from_camera[:3, :3]))
        depths, (max_x, max_y) = -camera_z / np.minimum(ray_z, -1e-6), scene.venue.carpet_half_size_m
        is_inside_x = np.abs(camera_x + depths * ray_x) < max_x - GROUND_CELL_M
        return np.asarray(is_inside_x & (np.abs(camera_y + depths * ray_y) < max_y - GROUND_CELL_M), np.uint8) * 255

    def apply_sensor_effects(self, image: AnyArray, yaw_rate_radps: float) -> AnyArray:
        motion_blur_px = abs(yaw_rate_radps) * EXPOSURE_S * self._focal_px
        horizontal_sd_px = float(np.hypot(_BLUR_SD_PX, motion_blur_px / 12**0.5))
        blurred = cv2.GaussianBlur(image, (0, 0), sigmaX=horizontal_sd_px, sigmaY=_BLUR_SD_PX)
        noise_start = self._rng.integers(image.size)
        noise = self._noise[noise_start : noise_start + image.size].reshape(image.shape)
        return cv2.addWeighted(cv2.multiply(blurred, self._vignette, scale=1 / 255), 1, noise, 1, -_NOISE_OFFSET)

    def compute_bounding_boxes(
        self, field_from_camera: Float64Array, capsules: Float64Array
    ) -> tuple[AnyArray, Float64Array]:
        """Return a conservative pixel box (left, top, right, bottom) for each capsule, and its distance."""
        endpoints = capsules[:, CAPSULE_ENDPOINTS].reshape(-1, 2, 3)
        endpoints = (endpoints - field_from_camera[:3, 3]) @ field_from_camera[:3, :3]
        signed_radii = capsules[:, CAPSULE_RADIUS, None, None] * np.array([-1, 1])
        depths = np.maximum(endpoints[:, :, OPTICAL_AXIS:] + signed_radii, _NEAR_PLANE_M)
        boxes = np.empty((len(capsules), 4), np.int64)
        for axis, (min_tangents, max_tangents) in enumerate(self._tangent_ranges):
            tangents = (endpoints[:, :, axis, None] + signed_radii)[..., None] / depths[:, :, None]
            first_pixels = np.searchsorted(max_tangents, tangents.min(axis=(1, 2, 3))) - 1
            end_pixels = np.searchsorted(min_tangents, tangents.max(axis=(1, 2, 3))) + 1
            boxes[:, axis], boxes[:, axis + 2] = first_pixels.clip(0), end_pixels.clip(0, len(min_tangents))
        boxes[depths.max(axis=(1, 2)) <= _NEAR_PLANE_M] = 0
        return boxes, np.linalg.norm(endpoints.mean(axis=1), axis=1)
