"""Counts the percepts that a tracker cannot use, which otherwise look like an image without objects."""

from pitchsense.geometry.field_of_view import FieldOfView
from pitchsense.geometry.gaussian2d import Points
from pitchsense.tracking.hypothesis_generation import MAX_DETECTIONS
from pitchsense.types.stage import Stage


def count_unusable_points(stage: Stage, field_name: str, points: Points) -> None:
    """`field_name` is that of `points` in its message."""
    if len(points) > MAX_DETECTIONS:
        stage.count_dropped(
            "too_many_percepts", f"{field_name} has {len(points)} points, of which at most {MAX_DETECTIONS} are used"
        )
    for _, _, var_x, cov_xy, var_y in points[:MAX_DETECTIONS].tolist():
        if min(var_x, var_y) < 0 or cov_xy**2 > var_x * var_y:
            stage.count_dropped(
                "percept_covariance_not_positive_definite",
                f"a point of {field_name} has var_x, cov_xy, var_y = {var_x:g}, {cov_xy:g}, {var_y:g}",
            )


def count_missing_points(
    stage: Stage, field_name: str, points: Points, pixel_count: int, field_of_view: FieldOfView
) -> None:
    """With a `field_of_view`, the detector had a camera geometry, and may have found its objects to be out of range."""
    if pixel_count and not (len(points) or field_of_view.any()):
        stage.count_dropped(
            "percepts_without_ground_points",
            f"{field_name} is empty and view is zero, with {pixel_count} detections in pixels; "
            "the camera needs a calibration and a pose, and a detector's pixel boxes belong on camera.boxes_topic",
        )
