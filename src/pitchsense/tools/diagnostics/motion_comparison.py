"""Compares odometry with visual odometry, for translation and for rotation.

Steps are summed over short windows. With odometry's sums o and the visual sums v, complex for translation and real for
rotation, the least-squares solution of v = k o and its coherence are

    k = sum(conj(o) v) / sum(|o|^2)        c = |k| sqrt(sum(|o|^2) / sum(|v|^2))

|k| reveals wrong units, and arg(k) wrong axes, but only if c is near 1. Each latency of the images is tried, both with
the camera's transform delayed equally and with it in step with the images.
"""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from pitchsense.common.array_types import AnyArray
from pitchsense.localization.odometry_model import OdometryModel
from pitchsense.tools.calibration.camera_mount.observations import interpolate_odometry
from pitchsense.tools.diagnostics.visual_odometry import VisualStep, get_planar_pose
from pitchsense.types.sensors import CameraImage, Odometry
from pitchsense.types.stamped import NS_PER_S

# All chosen by hand.
_LATENCIES_NS = range(-2 * NS_PER_S // 10, NS_PER_S, NS_PER_S // 20)
_WINDOW_NS, _MIN_WINDOW_COUNT = NS_PER_S // 2, 3
_OMITTED_STEP_COUNT = 2  # The longest steps of odometry, which may span a reset.


class ComponentFit(NamedTuple):
    """The totals are sums of absolute values over the windows, in metres or radians."""

    odometry_total: float
    visual_total: float
    residual_total: float  # Of v - o.
    visual_extent: float  # The diameter of the cumulative sum of v, in which a gait's sway and the noise cancel.
    ratio: complex  # k.
    coherence: float  # c.


class MotionComparison(NamedTuple):
    latency_s: float
    duration_s: float  # Of the compared steps.
    translation: ComponentFit
    rotation: ComponentFit


def iter_comparisons(
    odometry: Sequence[Odometry],
    images: Sequence[CameraImage],
    visual_steps: Sequence[VisualStep],
    model: OdometryModel,
) -> Iterator[MotionComparison]:
    """Yield a comparison for each latency at which enough of `visual_steps`, those of `images`, have odometry."""
    camera_poses = [Odometry(image.stamp_ns, get_planar_pose(image.geometry)) for image in images if image.geometry]
    for latency_ns, is_transform_delayed in product(_LATENCIES_NS, (False, True)):
        rows = []
        for start_ns, end_ns, motion in visual_steps:
            stamps_ns = start_ns, end_ns
            start, end = (interpolate_odometry(odometry, stamp_ns - latency_ns) for stamp_ns in stamps_ns)
            camera_start, camera_end = (
                interpolate_odometry(camera_poses, stamp_ns - latency_ns * is_transform_delayed)
                for stamp_ns in stamps_ns
            )
            is_covered = max(odometry[0].stamp_ns, camera_poses[0].stamp_ns) <= start_ns - latency_ns
            is_covered &= end_ns - latency_ns <= min(odometry[-1].stamp_ns, camera_poses[-1].stamp_ns)
            if is_covered and start and end and camera_start and camera_end:
                window_index, duration_s = (start_ns - images[0].stamp_ns) // _WINDOW_NS, (end_ns - start_ns) / NS_PER_S
                robot_motion = camera_start @ motion @ camera_end.inverse()
                step_length_m = start.compute_distance_m(end)
                rows.append((step_length_m, window_index, duration_s, *start.inverse() @ end, *robot_motion))
        rows.sort()
        _, *columns = np.reshape(rows[:-_OMITTED_STEP_COUNT], (-1, 9)).T
        window_indices, durations_s, odometry_x, odometry_y, odometry_turn, visual_x, visual_y, visual_turn = columns
        odometry_translations = model.distance_scale * (odometry_x + 1j * model.sideways_scale * odometry_y)
        is_in_window = np.unique(window_indices)[:, None] == window_indices
        if len(is_in_window) >= _MIN_WINDOW_COUNT:
            yield MotionComparison(
                latency_ns / NS_PER_S,
                float(durations_s.sum()),
                _fit_component(is_in_window @ odometry_translations, is_in_window @ (visual_x + 1j * visual_y)),
                _fit_component(is_in_window @ odometry_turn * model.turn_scale, is_in_window @ visual_turn),
            )


def _fit_component(odometry_sums: AnyArray, visual_sums: AnyArray) -> ComponentFit:
    odometry_norm, visual_norm = (max(float(np.linalg.norm(sums)), 1e-9) for sums in (odometry_sums, visual_sums))
    ratio = complex(np.vdot(odometry_sums, visual_sums)) / odometry_norm**2
    odometry_total, visual_total, residual_total = (
        float(np.abs(sums).sum()) for sums in (odometry_sums, visual_sums, visual_sums - odometry_sums)
    )
    coherence = min(abs(ratio) * odometry_norm / visual_norm, 1.0)
    path = np.append(0, visual_sums.cumsum())
    visual_extent = float(np.abs(path[:, None] - path).max())
    return ComponentFit(odometry_total, visual_total, residual_total, visual_extent, ratio, coherence)
