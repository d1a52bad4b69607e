"""The detections since this robot's last packet, with those of the same object merged into one row.

Each new detection z with covariance R is associated greedily with the unused row of the highest density, within a gate.
The object's motion over the row's age t adds v^2 t (t + 2 T) to the row's variances, for a speed v and an image
interval T. With the row's mean x and its covariance P after that, the two are fused by a Kalman update:

    S = P + R,  K = R S^-1,  x = z + K (x - z),  P = R - K R

The accumulator is cleared after each packet, so no detection is sent twice. All constants were chosen by hand.
"""

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.common.jit import inline_kernel, kernel
from pitchsense.geometry.gaussian2d import (
    POINT_COV_XY,
    POINT_VAR_X,
    POINT_VAR_Y,
    POINT_X,
    POINT_Y,
    compute_gated_density,
)
from pitchsense.types.detections import AGE_S, DETECTION_ROW_SIZE, HIT_COUNT, TEAMMATE_PROBABILITY
from pitchsense.types.stamped import NS_PER_S

_CAPACITY = 32  # At most 63, the bits of a mask.
_GATE = 12.0  # A squared Mahalanobis distance, which 99.75% of true pairs are within.
_MAX_AGE_S, _MAX_SINGLE_HIT_AGE_S = 6.0, 1.0  # A row from only one image may be clutter.
_IMAGE_INTERVAL_S = 0.1  # T.
# A row's priority is its hit count up to a maximum, less penalties for its age and for being a teammate.
_MAX_PRIORITY_HITS, _AGE_PER_PRIORITY_S, _TEAMMATE_PENALTY = 4, 3, 4


class DetectionAccumulator:
    def __init__(self, object_speed_mps: float) -> None:
        self._object_speed_mps = object_speed_mps
        self._rows, self._row_count, self._stamp_ns = np.empty((_CAPACITY, DETECTION_ROW_SIZE)), 0, 0

    def add_detections(self, stamp_ns: int, detections: Float64Array) -> None:
        elapsed_s = max(stamp_ns - self._stamp_ns, 0) / NS_PER_S
        self._row_count = _merge_detections(self._rows, self._row_count, elapsed_s, detections, self._object_speed_mps)
        self._stamp_ns = stamp_ns

    def get_detections(self) -> Float64Array:
        """Return a copy of the rows in descending priority. A teammate's is low, since it reports its own position."""
        rows = self._rows[: self._row_count]
        if self._row_count < 2:
            return rows.copy()
        priorities = (
            np.minimum(rows[:, HIT_COUNT], _MAX_PRIORITY_HITS)
            - rows[:, AGE_S] / _AGE_PER_PRIORITY_S
            - _TEAMMATE_PENALTY * rows[:, TEAMMATE_PROBABILITY]
        )
        return rows[np.argsort(-priorities, kind="stable")]

    def clear_detections(self) -> None:
        self._row_count = 0


@inline_kernel
def _age_rows(rows: Float64Array, row_count: int, elapsed_s: float) -> int:
    """Add `elapsed_s` to each age, and remove the rows that have expired. Return the new row count."""
    remaining_count = 0
    for index in range(row_count):
        rows[index, AGE_S] += elapsed_s
        if rows[index, AGE_S] < (_MAX_AGE_S if rows[index, HIT_COUNT] > 1 else _MAX_SINGLE_HIT_AGE_S):
            for column in range(DETECTION_ROW_SIZE):
                rows[remaining_count, column] = rows[index, column]
            remaining_count += 1
    return remaining_count


@inline_kernel
def _compute_innovation(
    row: Float64Array, detection: Float64Array, speed_mps: float
) -> tuple[float, float, float, float, float]:
    """Return z - x, then the entries xx, xy and yy of S."""
    motion_variance = speed_mps**2 * row[AGE_S] * (row[AGE_S] + 2 * _IMAGE_INTERVAL_S)
    return (
        detection[POINT_X] - row[POINT_X],
        detection[POINT_Y] - row[POINT_Y],
        row[POINT_VAR_X] + motion_variance + detection[POINT_VAR_X],
        row[POINT_COV_XY] + detection[POINT_COV_XY],
        row[POINT_VAR_Y] + motion_variance + detection[POINT_VAR_Y],
    )


@inline_kernel
def _fuse_detection(row: Float64Array, detection: Float64Array, speed_mps: float) -> None:
    _, _, s_xx, s_xy, s_yy = _compute_innovation(row, detection, speed_mps)
    r_xx, r_xy, r_yy = detection[POINT_VAR_X], detection[POINT_COV_XY], detection[POINT_VAR_Y]
    determinant = s_xx * s_yy - s_xy * s_xy
    k_xx, k_xy = (r_xx * s_yy - r_xy * s_xy) / determinant, (r_xy * s_xx - r_xx * s_xy) / determinant
    k_yx, k_yy = (r_xy * s_yy - r_yy * s_xy) / determinant, (r_yy * s_xx - r_xy * s_xy) / determinant
    dx, dy = row[POINT_X] - detection[POINT_X], row[POINT_Y] - detection[POINT_Y]
    row[POINT_X] = detection[POINT_X] + k_xx * dx + k_xy * dy
    row[POINT_Y] = detection[POINT_Y] + k_yx * dx + k_yy * dy
    row[POINT_VAR_X] = r_xx - k_xx * r_xx - k_xy * r_xy
    row[POINT_COV_XY] = r_xy - k_xx * r_xy - k_xy * r_yy
    row[POINT_VAR_Y] = r_yy - k_yx * r_xy - k_yy * r_yy
    row[AGE_S], row[HIT_COUNT] = detection[AGE_S], row[HIT_COUNT] + 1
    row[TEAMMATE_PROBABILITY] += (detection[TEAMMATE_PROBABILITY] - row[TEAMMATE_PROBABILITY]) / row[HIT_COUNT]


@kernel("i8(f8[:, ::1], i8, f8, f8[:, ::1], f8)")
def _merge_detections(
    rows: Float64Array, row_count: int, elapsed_s: float, detections: Float64Array, speed_mps: float
) -> int:
    """Fuse each detection with a row, or append it if there is capacity. Return the new row count."""
    existing_count = _age_rows(rows, row_count, elapsed_s)
    row_count, used_mask = existing_count, 0
    for detection in detections:
        best_index, best_density = -1, 0.0
        for index in range(existing_count):
            density = compute_gated_density(_compute_innovation(rows[index], detection, speed_mps), _GATE)
            if density > best_density and not used_mask >> index & 1:
                best_index, best_density = index, density
        if best_index >= 0:
            _fuse_detection(rows[best_index], detection, speed_mps)
            used_mask |= 1 << best_index
        elif row_count < len(rows):
            for column in range(DETECTION_ROW_SIZE):
                rows[row_count, column] = detection[column]
            row_count += 1
    return row_count
