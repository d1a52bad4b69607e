"""Ray-casting kernels: one ray per pixel, antialiased by the fraction of the pixel that each surface covers.

`rays` holds each pixel's unit ray in the optical frame, `pixel_rad` is a pixel's angular size, and `depths` is the
depth buffer, in metres along the ray. The shading constants were chosen by hand.
"""

import math

import numpy as np

from pitchsense.common.array_types import AnyArray, Float32Array, Float64Array, UInt8Array
from pitchsense.common.jit import inline_kernel, kernel
from pitchsense.tools.simulation.rendering.capsules import (
    CAPSULE_BGR,
    CAPSULE_RADIUS,
    END_X,
    END_Y,
    END_Z,
    START_X,
    START_Y,
    START_Z,
)
from pitchsense.tools.simulation.rendering.scene import SHADOW_RADIUS, SHADOW_X, SHADOW_Y
from pitchsense.tools.simulation.rendering.venue import (
    ALBEDO,
    GRAIN_CELL_COUNT,
    GRAIN_CELL_M,
    GROUND_CELL_M,
    LINE_HALF_WIDTH,
    LINE_NORMAL_X,
    LINE_NORMAL_Y,
    LINE_OFFSET,
    LINE_OPACITY,
    WALL_CELL_M,
)

_CAMERA_SIGNATURE, _BUFFER_SIGNATURE = "f4[:, :, ::1], f8[:, ::1], f8", "u1[:, :, ::1], f4[:, ::1]"
_X, _Y, _Z = range(3)
_BLUE, _GREEN, _RED = range(3)
_MIN_DEPTH_M = 0.05
_DEPTH_SAMPLE_STRIDE = 16  # Columns. A shadow is skipped in a row whose sampled depths do not reach it.
_LINE_GREY_LEVEL = 225
_SHADOW_CENTER_LIGHT, _SHADOW_DEPTH = np.float32(0.55), np.float32(0.45)  # They sum to one, at the shadow's edge.
_AMBIENT_LIGHT, _TOP_LIGHT, _SIDE_LIGHT = 0.66, 0.3, 0.06
_GOLDEN_RATIO = (1 + math.sqrt(5)) / 2
_PATCH_EDGE = 0.945 * math.hypot(1, _GOLDEN_RATIO)  # The cosine of a patch's angular radius, times a vertex's norm.
_PATCH_ALBEDO, _PATCH_EDGE_ALBEDO, _PATCH_EDGE_SLOPE = 0.12, 0.55, 12


@inline_kernel
def _unpack_rotation(m: Float64Array) -> tuple[float, ...]:
    """Return the upper left 3x3 block in row-major order. Unlike an array, a tuple stays in registers."""
    return m[0, 0], m[0, 1], m[0, 2], m[1, 0], m[1, 1], m[1, 2], m[2, 0], m[2, 1], m[2, 2]


@inline_kernel
def _rotate_vector(rotation: tuple[float, ...], x: float, y: float, z: float) -> tuple[float, float, float]:
    xx, xy, xz, yx, yy, yz, zx, zy, zz = rotation
    return xx * x + xy * y + xz * z, yx * x + yy * y + yz * z, zx * x + zy * y + zz * z


@kernel(
    f"void({_CAMERA_SIGNATURE}, f4[:, :, ::1], f4[:, ::1], f4[:, ::1], f8[::1], f8[::1], u1[:, :, ::1], "
    f"UniTuple(f8, 2), UniTuple(f8, 2), f8[:, ::1], {_BUFFER_SIGNATURE})"
)
def draw_venue(
    rays: Float32Array,
    field_from_camera: Float64Array,
    pixel_rad: float,
    ground: Float32Array,
    illumination: Float32Array,
    grain: Float32Array,
    turf_bgr: Float64Array,
    floor_bgr: Float64Array,
    walls: UInt8Array,
    carpet_half_size_m: tuple[float, float],
    hall_half_size_m: tuple[float, float],
    shadows: Float64Array,
    image: UInt8Array,
    depths: Float32Array,
) -> None:
    """Fill `image` and `depths` with the ground and the walls."""
    (max_x, max_y), (camera_x, camera_y, camera_z) = carpet_half_size_m, field_from_camera[:3, 3]
    (wall_x, wall_y), (turf_blue, turf_green, turf_red) = hall_half_size_m, turf_bgr
    rotation, width, inverse_height = _unpack_rotation(field_from_camera), rays.shape[1], 1 / camera_z
    ray_x, ray_y, ray_z = np.empty(width, np.float32), np.empty(width, np.float32), np.empty(width, np.float32)
    ground_depths, shadow_factors = np.empty(width, np.float32), np.empty(width, np.float32)
    for v in range(len(rays)):
        for u in range(width):  # The first two passes over a row have no texture look-ups, so they vectorize.
            ray_x[u], ray_y[u], ray_z[u] = _rotate_vector(rotation, rays[v, u, _X], rays[v, u, _Y], rays[v, u, _Z])
            ground_depths[u], shadow_factors[u] = -camera_z / min(ray_z[u], -1e-6), 1
        min_depth = max_depth = ground_depths[0]
        for u in range(0, width, _DEPTH_SAMPLE_STRIDE):
            end_depth = ground_depths[min(u + _DEPTH_SAMPLE_STRIDE, width - 1)]
            min_depth, max_depth = min(min_depth, end_depth), max(max_depth, end_depth)
        for shadow in range(len(shadows)):
            offset_x = np.float32(camera_x - shadows[shadow, SHADOW_X])
            offset_y = np.float32(camera_y - shadows[shadow, SHADOW_Y])
            shadow_depth, radius = math.sqrt(offset_x**2 + offset_y**2 + camera_z**2), shadows[shadow, SHADOW_RADIUS]
            if not min_depth - radius < shadow_depth < max_depth + radius:
                continue
            inverse_radius_squared, one = np.float32(1 / radius**2), np.float32(1)
            for u in range(width):
                x, y = offset_x + ground_depths[u] * ray_x[u], offset_y + ground_depths[u] * ray_y[u]
                falloff = min((x * x + y * y) * inverse_radius_squared, one)
                shadow_factors[u] *= _SHADOW_CENTER_LIGHT + _SHADOW_DEPTH * falloff
        for u in range(width):
            dx, dy, depth = ray_x[u], ray_y[u], ground_depths[u]
            x, y = camera_x + depth * dx, camera_y + depth * dy
            if abs(x) < max_x - GROUND_CELL_M and abs(y) < max_y - GROUND_CELL_M:
                i, j = np.uint32((y + max_y) * (1 / GROUND_CELL_M)), np.uint32((x + max_x) * (1 / GROUND_CELL_M))
                normal_x, normal_y = ground[i, j, LINE_NORMAL_X], ground[i, j, LINE_NORMAL_Y]
                half_width, coverage = ground[i, j, LINE_HALF_WIDTH], 0.0
                line_distance = abs(normal_x * x + normal_y * y - ground[i, j, LINE_OFFSET])
                if line_distance < half_width + depth * pixel_rad * (1 + depth * inverse_height):
                    # The pixel's footprint across the line. It is longer in the direction of the ray.
                    elongation = (normal_x * dx + normal_y * dy) * depth / camera_z
                    footprint = depth * pixel_rad * math.sqrt(1 + elongation * elongation)
                    upper = min(line_distance + footprint / 2, half_width)
                    coverage = max(upper - max(line_distance - footprint / 2, -half_width), 0.0) / footprint
                    coverage *= ground[i, j, LINE_OPACITY]
                light = shadow_factors[u] * illumination[i, j]
                if len(grain):
                    grain_row = int((y + max_y) * (1 / GRAIN_CELL_M)) & GRAIN_CELL_COUNT - 1
                    grain_column = int((x + max_x) * (1 / GRAIN_CELL_M)) & GRAIN_CELL_COUNT - 1
                    # A pixel averages more fibres with distance, and paint flattens them.
                    contrast = (1 - 0.6 * coverage) / (1 + depth * pixel_rad * (1 / GRAIN_CELL_M))
                    light *= max(1 + contrast * grain[grain_row, grain_column], 0.0)
                turf_gain = light * ground[i, j, ALBEDO] * (1 - coverage)
                line_level = light * _LINE_GREY_LEVEL * coverage
                image[v, u, _BLUE] = min(turf_blue * turf_gain + line_level, 255.0)
                image[v, u, _GREEN] = min(turf_green * turf_gain + line_level, 255.0)
                image[v, u, _RED] = min(turf_red * turf_gain + line_level, 255.0)
            elif abs(x) < wall_x - GROUND_CELL_M and abs(y) < wall_y - GROUND_CELL_M:
                for channel in range(3):
                    image[v, u, channel] = floor_bgr[channel] * shadow_factors[u]
            else:
                depth = min((math.copysign(wall_x, dx) - camera_x) / dx, (math.copysign(wall_y, dy) - camera_y) / dy)
                x, y = camera_x + depth * dx, camera_y + depth * dy
                perimeter_m = wall_x + wall_y + x + y if x * wall_y > y * wall_x else 3 * (wall_x + wall_y) - x - y
                row = min(max(int((camera_z + depth * ray_z[u]) / WALL_CELL_M), 0), len(walls) - 1)
                column = min(max(int(perimeter_m / WALL_CELL_M), 0), walls.shape[1] - 1)
                for channel in range(3):
                    image[v, u, channel] = walls[row, column, channel]
            depths[v, u] = depth


@inline_kernel
def _compute_ball_albedo(ball_from_field: tuple[float, ...], nx: float, ny: float, nz: float) -> float:
    """Return the albedo at the surface normal n: a black patch lies at each of an icosahedron's twelve vertices."""
    x, y, z = _rotate_vector(ball_from_field, nx, ny, nz)
    x, y, z = abs(x), abs(y), abs(z)
    max_vertex_dot = max(x + _GOLDEN_RATIO * y, y + _GOLDEN_RATIO * z, z + _GOLDEN_RATIO * x)
    return min(max(_PATCH_EDGE_ALBEDO + _PATCH_EDGE_SLOPE * (_PATCH_EDGE - max_vertex_dot), _PATCH_ALBEDO), 1.0)


@kernel(f"void({_CAMERA_SIGNATURE}, f8[::1], i8[::1], f8[:, ::1], b1, {_BUFFER_SIGNATURE}, u1[:, ::1])")
def draw_capsule(
    rays: Float32Array,
    field_from_camera: Float64Array,
    pixel_rad: float,
    capsule: Float64Array,
    box: AnyArray,
    ball_rotation: Float64Array,
    is_ball: bool,
    image: UInt8Array,
    depths: Float32Array,
    instances: UInt8Array,
) -> None:
    """Draw `capsule` within the pixel `box` (left, top, right, bottom), and clear `instances` behind it.

    With the camera at the origin, the capsule's segment is a + s b and the ray is t d. They are closest at
    s = ((d.a)(d.b) - a.b) / (b.b - (d.b)^2), clamped to [0, 1], and t = d.a + s d.b. The capsule is then intersected
    as the sphere around that point of the segment.
    """
    (left, top, right, bottom), (camera_x, camera_y, camera_z) = box, field_from_camera[:3, 3]
    rotation, ball_from_field = _unpack_rotation(field_from_camera), _unpack_rotation(ball_rotation.T)
    radius = capsule[CAPSULE_RADIUS]
    ax, ay, az = capsule[START_X] - camera_x, capsule[START_Y] - camera_y, capsule[START_Z] - camera_z
    bx, by, bz = capsule[END_X] - capsule[START_X], capsule[END_Y] - capsule[START_Y], capsule[END_Z] - capsule[START_Z]
    b_dot_b, a_dot_b = bx * bx + by * by + bz * bz, ax * bx + ay * by + az * bz
    for v in range(top, bottom):
        for u in range(left, right):
            dx, dy, dz = _rotate_vector(rotation, rays[v, u, _X], rays[v, u, _Y], rays[v, u, _Z])
            d_dot_a, d_dot_b = dx * ax + dy * ay + dz * az, dx * bx + dy * by + dz * bz
            s = min(max((d_dot_a * d_dot_b - a_dot_b) / (b_dot_b - d_dot_b * d_dot_b + 1e-9), 0.0), 1.0)
            t = d_dot_a + s * d_dot_b
            offset_x, offset_y, offset_z = t * dx - ax - s * bx, t * dy - ay - s * by, t * dz - az - s * bz
            distance_squared = offset_x * offset_x + offset_y * offset_y + offset_z * offset_z
            if distance_squared > (radius + t * pixel_rad) ** 2:
                continue
            coverage = min(0.5 + (radius - math.sqrt(distance_squared)) / (t * pixel_rad), 1.0)
            half_chord = math.sqrt(max(radius * radius - distance_squared, 0.0))
            if coverage <= 0 or not _MIN_DEPTH_M < t - half_chord < depths[v, u]:
                continue
            nx, ny = (offset_x - half_chord * dx) / radius, (offset_y - half_chord * dy) / radius
            nz = (offset_z - half_chord * dz) / radius
            albedo = _compute_ball_albedo(ball_from_field, nx, ny, nz) if is_ball else 1.0
            shading = (_AMBIENT_LIGHT + _TOP_LIGHT * nz + _SIDE_LIGHT * nx) * albedo
            for channel in range(3):
                foreground = coverage * shading * capsule[CAPSULE_BGR + channel]
                image[v, u, channel] = min(foreground + (1 - coverage) * image[v, u, channel], 255)
            if coverage > 0.5:
                depths[v, u], instances[v, u] = t - half_chord, 0
