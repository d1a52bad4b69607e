"""Ray-casting kernels for solids. The shading constants were chosen by hand."""

import math

import numpy as np

from pitchsense.common.array_types import AnyArray, Float32Array, Float64Array, UInt8Array
from pitchsense.common.jit import inline_kernel, kernel
from pitchsense.tools.simulation.rendering.solids import (
    AXIAL,
    AXIS_X,
    AXIS_Y,
    AXIS_Z,
    CENTER,
    FOLDS,
    GLOSS,
    HALF_SIZE,
    NET,
    PANELS,
    PATTERN,
    PATTERN_CONTRAST,
    PATTERN_SIZE,
    PRINT,
    RADIAL,
    SCREWS,
    SMOOTHING,
    SOLID_BGR,
    STRIPES,
    TAPER,
)

type Vector3 = tuple[float, float, float]

# Columns of a silhouette: its inclusive pixel bounds and its area, with the parts that other objects occlude.
LEFT, TOP, RIGHT, BOTTOM, PIXEL_COUNT, SILHOUETTE_SIZE = range(6)
# Elements of a light: the unit direction to it, the ambient and diffuse gains, and the colour that the carpet reflects.
LIGHT_DIRECTION, AMBIENT, DIFFUSE, BOUNCE_BGR = 0, 3, 4, 5

_X, _Y, _Z = range(3)
_BLUE, _GREEN, _RED = range(3)
_CURVED_FACE = 3  # The flat faces are numbered by their axis.
_NEAR_PLANE_M = 0.03
_NET_CORD_FRACTION = 0.07  # Of the mesh size.


@inline_kernel
def _get_vector(row: AnyArray, start: int) -> Vector3:
    return row[start], row[start + 1], row[start + 2]


@inline_kernel
def _compute_dot(a: Vector3, b: Vector3) -> float:
    return a[_X] * b[_X] + a[_Y] * b[_Y] + a[_Z] * b[_Z]


@inline_kernel
def _add_scaled(a: Vector3, scale: float, b: Vector3) -> Vector3:
    return a[_X] + scale * b[_X], a[_Y] + scale * b[_Y], a[_Z] + scale * b[_Z]


@inline_kernel
def _multiply_elements(a: Vector3, b: Vector3) -> Vector3:
    return a[_X] * b[_X], a[_Y] * b[_Y], a[_Z] * b[_Z]


@inline_kernel
def _normalize_vector(a: Vector3) -> Vector3:
    scale = 1 / math.sqrt(_compute_dot(a, a) + 1e-18)
    return a[_X] * scale, a[_Y] * scale, a[_Z] * scale


@inline_kernel
def _project_on_axes(axes: tuple[Vector3, Vector3, Vector3], a: Vector3) -> Vector3:
    return _compute_dot(axes[_X], a), _compute_dot(axes[_Y], a), _compute_dot(axes[_Z], a)


@inline_kernel
def _get_axes(solid: Float64Array) -> tuple[Vector3, Vector3, Vector3]:
    return _get_vector(solid, AXIS_X), _get_vector(solid, AXIS_Y), _get_vector(solid, AXIS_Z)


@inline_kernel
def _get_inverse_size(solid: Float64Array) -> Vector3:
    x, y, z = _get_vector(solid, HALF_SIZE)
    return 1 / x, 1 / y, 1 / z


@inline_kernel
def _intersect_unit_solid(origin: Vector3, ray: Vector3, quadric: Vector3) -> tuple[float, int]:
    """Return the ray's parameter where it enters the solid, or infinity, and the face there."""
    (ox, oy, oz), (dx, dy, dz), (radial, axial, taper) = origin, ray, quadric
    near, far, face = -math.inf, math.inf, _CURVED_FACE
    if radial > 0:
        a = radial * (dx * dx + dy * dy) + axial * dz * dz + 1e-12
        half_b = radial * (ox * dx + oy * dy) + (axial * oz + taper / 2) * dz
        discriminant = half_b * half_b - a * (radial * (ox * ox + oy * oy) + (axial * oz + taper) * oz - 1)
        if discriminant < 0:
            return math.inf, face
        root, inverse_a = math.sqrt(discriminant), 1 / a
        near, far = (-half_b - root) * inverse_a, (root - half_b) * inverse_a
    inverse_x, inverse_y, inverse_z = 1 / (dx + 1e-12), 1 / (dy + 1e-12), 1 / (dz + 1e-12)
    near_x, near_y = -ox * inverse_x - abs(inverse_x), -oy * inverse_y - abs(inverse_y)
    near_z = -oz * inverse_z - abs(inverse_z)
    far = min(far, near_x + 2 * abs(inverse_x), near_y + 2 * abs(inverse_y), near_z + 2 * abs(inverse_z))
    entry = max(near, near_x, near_y, near_z)
    if entry > far or entry < _NEAR_PLANE_M:
        return math.inf, face
    return entry, _X if entry == near_x else _Y if entry == near_y else _Z if entry == near_z else face


@inline_kernel
def _compute_normal(point: Vector3, face: int, quadric: Vector3, inverse_size: Vector3, smoothing: float) -> Vector3:
    """Return the unit normal in the solid's frame, blended with that of the superellipsoid x^6 + y^6 + z^6 = 1."""
    (x, y, z), (radial, axial, taper) = point, quadric
    if face == _CURVED_FACE:
        normal = _normalize_vector(_multiply_elements((radial * x, radial * y, axial * z + taper / 2), inverse_size))
    else:
        normal = x * (face == _X), y * (face == _Y), z * (face == _Z)
    fillet = _normalize_vector(_multiply_elements((x**5, y**5, z**5), inverse_size))
    return _normalize_vector(_add_scaled(normal, smoothing, _add_scaled(fillet, -1.0, normal)))


@inline_kernel
def _hash_cell(x: float, y: float, z: float, seed: int) -> float:
    """Return a value in [0, 1) that is constant within each unit cell."""
    bits = math.floor(x) * 73856093 ^ math.floor(y) * 19349663 ^ math.floor(z) * 83492791 ^ seed
    return (((bits ^ bits >> 13) * 1274126177 >> 16) & 1023) / 1024


@inline_kernel
def _compute_wave(phase: float) -> float:
    """Return a smooth wave in [-1, 1] of period 1. It costs less than a sine."""
    ramp = 2 * (phase - math.floor(phase)) - 1
    return 4 * ramp * (1 - abs(ramp))


@inline_kernel
def _sample_pattern(pattern: int, point: Vector3, face: int, seed: int) -> tuple[float, float]:
    """Return a relative change of albedo, and the weight of a contrasting colour. `point` is in pattern cells."""
    x, y, z = point
    if pattern == FOLDS:
        phase = seed % 97 / 97
        warp = _compute_wave(0.5 * x + 0.23 * z + phase) + _compute_wave(0.6 * y - 0.17 * z)
        return _compute_wave(0.8 * z + 0.4 * warp + phase) * _compute_wave(0.21 * z + 0.4 * (x + y) + phase), 0.0
    if pattern == PANELS:
        row = 0.5 * z + 0.15 * abs(x) + seed % 7 / 7
        is_seam = row - math.floor(row) < 0.06
        return -1.5 if is_seam else 0.5 * _hash_cell(0.4 * x, 0.0, row, seed) - 0.35, 0.0
    if pattern == SCREWS:
        u, v = y if face == _X else x, y if face == _Z else z
        value = _hash_cell(u, v, 0.0, seed)
        is_screw = value > 0.72 and (u - math.floor(u) - 0.5) ** 2 + (v - math.floor(v) - 0.5) ** 2 < 0.07
        return 2 * _hash_cell(0.45 * u + 0.3, 0.7 * v, 1.0, seed) - 1, 1.0 * is_screw
    if pattern == PRINT:
        return 0.0, 1.0 * (_hash_cell(0.0 if face == _X else x, 0.0 if face == _Y else y, 0.6 * z, seed) > 0.55)
    if pattern == STRIPES:
        return 0.0, 1.0 * (_compute_wave(y if seed % 2 else z) > 0)
    return 0.0, 0.0


@inline_kernel
def _compute_net_coverage(point: Vector3, face: int, footprint: float) -> float:
    """Return the fraction of a pixel that the cords cover. `point` and the pixel's `footprint` are in meshes."""
    x, y, z = point
    u, v = y if face == _X else x, y if face == _Z else z
    distance = min(abs(u - math.floor(u) - 0.5), abs(v - math.floor(v) - 0.5))
    width = min(max(footprint, _NET_CORD_FRACTION), 1.0)
    return max(1 - distance / width, 0.0) * _NET_CORD_FRACTION / width


@inline_kernel
def _compute_tangent_bounds(center: Vector3, edges: tuple[Vector3, Vector3, Vector3]) -> tuple[float, ...]:
    """Return the minimum and maximum x/z, then y/z, of a box in the optical frame. They are empty behind the camera."""
    min_x, max_x, min_y, max_y = math.inf, -math.inf, math.inf, -math.inf
    if center[_Z] + abs(edges[_X][_Z]) + abs(edges[_Y][_Z]) + abs(edges[_Z][_Z]) < _NEAR_PLANE_M:
        return min_x, max_x, min_y, max_y
    for corner in range(8):
        point = _add_scaled(center, (corner & 1) * 2 - 1.0, edges[_X])
        x, y, z = _add_scaled(_add_scaled(point, (corner & 2) - 1.0, edges[_Y]), (corner & 4) / 2 - 1, edges[_Z])
        inverse_z = 1 / max(z, 1e-4)
        min_x, max_x = min(min_x, x * inverse_z), max(max_x, x * inverse_z)
        min_y, max_y = min(min_y, y * inverse_z), max(max_y, y * inverse_z)
        if z < _NEAR_PLANE_M:  # An edge crosses the image plane, on a side that its corners do not determine.
            reach_x = abs(edges[_X][_X]) + abs(edges[_Y][_X]) + abs(edges[_Z][_X])
            reach_y = abs(edges[_X][_Y]) + abs(edges[_Y][_Y]) + abs(edges[_Z][_Y])
            min_x, max_x = -math.inf if center[_X] < reach_x else min_x, math.inf if center[_X] > -reach_x else max_x
            min_y, max_y = -math.inf if center[_Y] < reach_y else min_y, math.inf if center[_Y] > -reach_y else max_y
    return min_x, max_x, min_y, max_y


@kernel(
    "void(f4[:, :, ::1], f4[:, :, ::1], f4[:, ::1], f8[:, ::1], f8, f8[::1], f8[:, ::1], i8[::1], i8, "
    "u1[:, :, ::1], f4[:, ::1], u1[:, ::1], u1[:, ::1], i8[::1])"
)
def draw_solids(
    rays: Float32Array,
    tangents: Float32Array,
    row_tangent_ranges: Float32Array,
    field_from_camera: Float64Array,
    pixel_rad: float,
    light: Float64Array,
    solids: Float64Array,
    order: AnyArray,
    instance: int,
    image: UInt8Array,
    depths: Float32Array,
    instances: UInt8Array,
    last_instances: UInt8Array,
    silhouette: AnyArray,
) -> None:
    """Draw one object's `solids` in `order`, write `instance` where it is visible, and accumulate its `silhouette`.

    `tangents` holds x/z and y/z of each ray, and `row_tangent_ranges` the minima and maxima of y/z in each row.
    `last_instances` has the last object that covered each pixel, visibly or not.
    """
    pose, width = field_from_camera.T, rays.shape[1]
    camera_axes = _get_vector(pose[_X], 0), _get_vector(pose[_Y], 0), _get_vector(pose[_Z], 0)
    camera_position = _get_vector(pose[3], 0)
    up = _project_on_axes(camera_axes, (0.0, 0.0, 1.0))
    to_light = _project_on_axes(camera_axes, _get_vector(light, LIGHT_DIRECTION))
    ambient, diffuse, bounce_bgr = light[AMBIENT], light[DIFFUSE], _get_vector(light, BOUNCE_BGR)
    for index in order:
        solid = solids[index]
        offset = _add_scaled(_get_vector(solid, CENTER), -1.0, camera_position)
        center, field_axes = _project_on_axes(camera_axes, offset), _get_axes(solid)
        axes = (
            _project_on_axes(camera_axes, field_axes[_X]),
            _project_on_axes(camera_axes, field_axes[_Y]),
            _project_on_axes(camera_axes, field_axes[_Z]),
        )
        size, inverse_size, zero = _get_vector(solid, HALF_SIZE), _get_inverse_size(solid), (0.0, 0.0, 0.0)
        edges = (
            _add_scaled(zero, size[_X], axes[_X]),
            _add_scaled(zero, size[_Y], axes[_Y]),
            _add_scaled(zero, size[_Z], axes[_Z]),
        )
        min_x, max_x, min_y, max_y = _compute_tangent_bounds(center, edges)
        if min_x > tangents[0, width - 1, _X] + 1 or max_x < tangents[0, 0, _X] - 1:
            continue
        origin = _multiply_elements(_project_on_axes(axes, _add_scaled(zero, -1.0, center)), inverse_size)
        local_up, local_light = _project_on_axes(axes, up), _project_on_axes(axes, to_light)
        quadric, bgr = (solid[RADIAL], solid[AXIAL], solid[TAPER]), _get_vector(solid, SOLID_BGR)
        pattern, contrast, gloss = int(solid[PATTERN]), solid[PATTERN_CONTRAST], solid[GLOSS]
        cells_per_m, smoothing = 1 / solid[PATTERN_SIZE], solid[SMOOTHING]
        cell_counts = _add_scaled(zero, cells_per_m, size)
        seed = int(1e6 * (size[_X] + 3 * size[_Y] + 7 * size[_Z]))
        contrast_level = 235.0 if bgr[0] + bgr[1] + bgr[2] < 400 else 20.0
        to_center = _project_on_axes(axes, _normalize_vector(center))
        min_depth = math.sqrt(_compute_dot(center, center)) - _compute_dot(
            size, (abs(to_center[_X]), abs(to_center[_Y]), abs(to_center[_Z]))
        )
        top, bottom = np.searchsorted(row_tangent_ranges[1], min_y), np.searchsorted(row_tangent_ranges[0], max_y)
        left = np.searchsorted(tangents[min(int(top), len(rays) - 1), :, _X], min_x)
        for v in range(np.uint64(top), np.uint64(bottom)):  # Unsigned indices need no wraparound.
            while left > 0 and tangents[v, left - 1, _X] >= min_x:  # Distortion moves the first column in each row.
                left -= 1
            while left < width and tangents[v, left, _X] < min_x:
                left += 1
            for u in range(np.uint64(left), np.uint64(width)):
                if tangents[v, u, _X] > max_x:
                    break
                if not min_y <= tangents[v, u, _Y] <= max_y:
                    continue
                if depths[v, u] < min_depth and last_instances[v, u] == instance:
                    continue
                view = _project_on_axes(axes, (rays[v, u, _X], rays[v, u, _Y], rays[v, u, _Z]))
                ray = _multiply_elements(view, inverse_size)
                depth, face = _intersect_unit_solid(origin, ray, quadric)
                if depth == math.inf:
                    continue
                if last_instances[v, u] != instance:
                    last_instances[v, u], column, row = instance, np.int64(u), np.int64(v)
                    silhouette[LEFT], silhouette[RIGHT] = min(silhouette[LEFT], column), max(silhouette[RIGHT], column)
                    silhouette[TOP], silhouette[BOTTOM] = min(silhouette[TOP], row), max(silhouette[BOTTOM], row)
                    silhouette[PIXEL_COUNT] += 1
                if depth >= depths[v, u]:
                    continue
                point = _add_scaled(origin, depth, ray)
                cell, footprint = _multiply_elements(point, cell_counts), depth * pixel_rad * cells_per_m
                if pattern == NET:
                    coverage = min(contrast * _compute_net_coverage(cell, face, footprint), 1.0)
                    for channel in range(3):
                        image[v, u, channel] = coverage * bgr[channel] + (1 - coverage) * image[v, u, channel]
                    continue
                depths[v, u], instances[v, u] = depth, instance
                normal = _compute_normal(point, face, quadric, inverse_size, smoothing)
                albedo_change, print_weight = _sample_pattern(pattern, cell, face, seed)
                visible_contrast = contrast / (1 + footprint * footprint)  # A pattern below pixel size would alias.
                albedo, print_weight = max(1 + visible_contrast * albedo_change, 0.0), visible_contrast * print_weight
                upward, facing = _compute_dot(normal, local_up), -_compute_dot(normal, view)
                # Light reaches neither the gaps at a part's ends nor its grazing sides in full.
                occlusion = (1 - 0.25 * point[_Z] ** 8 * (face != _Z)) * (0.75 + 0.25 * facing)
                shading = ambient * (0.8 + 0.2 * upward) + diffuse * max(_compute_dot(normal, local_light), 0.0)
                reflection = _add_scaled(view, 2 * facing, normal)
                highlight = max(_compute_dot(reflection, local_light), 0.0) ** 16
                sheen = gloss * (190 * highlight + 45 * max(_compute_dot(reflection, local_up), 0.0) ** 2)
                printed = contrast_level * print_weight
                color = _add_scaled((printed, printed, printed), albedo * (1 - print_weight), bgr)
                irradiance = _add_scaled((shading, shading, shading), 1 - upward, bounce_bgr)
                blue, green, red = _add_scaled((sheen, sheen, sheen), occlusion, _multiply_elements(color, irradiance))
                image[v, u, _BLUE], image[v, u, _GREEN] = min(blue, 255.0), min(green, 255.0)
                image[v, u, _RED] = min(red, 255.0)


@kernel("f8[::1](f8[:, ::1], f8[::1], f8[:, ::1])")
def measure_hit_distances(solids: Float64Array, origin: Float64Array, rays: Float64Array) -> Float64Array:
    """Return the distance along each of the unit `rays` (N, 3) from `origin` to an opaque solid, or infinity."""
    distances_m = np.full(len(rays), math.inf)
    for solid in solids:
        if solid[PATTERN] == NET:
            continue
        axes, inverse_size = _get_axes(solid), _get_inverse_size(solid)
        offset = _add_scaled(_get_vector(origin, 0), -1.0, _get_vector(solid, CENTER))
        local_origin = _multiply_elements(_project_on_axes(axes, offset), inverse_size)
        for index in range(len(rays)):
            ray = _multiply_elements(_project_on_axes(axes, _get_vector(rays[index], 0)), inverse_size)
            distance_m, _ = _intersect_unit_solid(local_origin, ray, (solid[RADIAL], solid[AXIAL], solid[TAPER]))
            distances_m[index] = min(distances_m[index], distance_m)
    return distances_m
