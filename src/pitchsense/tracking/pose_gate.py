"""Which of this robot's own detections may enter a tracker in the field frame, by the state of its pose."""

from pitchsense.common.array_types import Float64Array
from pitchsense.geometry.field_of_view import NO_FIELD_OF_VIEW, transform_field_of_view
from pitchsense.geometry.measurement_model import correct_field_of_view, transform_points_to_field
from pitchsense.tracking.mht import MultipleHypothesisTracker
from pitchsense.types.detections import AGE_S, NO_DETECTIONS
from pitchsense.types.estimates import PoseBelief, PoseState
from pitchsense.types.stamped import NS_PER_S

# A reset by more than this distance, this soon after a pose was used, shows that the pose was wrong.
_MAX_RESET_DISTANCE_M, _INVALIDATION_WINDOW_NS = 1.0, 8 * NS_PER_S


class PoseGate:
    def __init__(self, tracker: MultipleHypothesisTracker, covariance_inflation: float) -> None:
        self._tracker, self._covariance_inflation = tracker, covariance_inflation
        self._last_used: PoseBelief | None = None

    def on_pose(self, belief: PoseBelief) -> None:
        """Clear the tracks if a reset shows that the pose which they were built from was wrong."""
        last = self._last_used
        if last and belief.is_localized and belief.pose_epoch != last.pose_epoch:
            distance_m = last.pose.propagate_by_odometry(
                last.integrated_odometry, belief.integrated_odometry
            ).compute_distance_m(belief.pose)
            if belief.stamp_ns - last.stamp_ns < _INVALIDATION_WINDOW_NS and distance_m > _MAX_RESET_DISTANCE_M:
                self._tracker.clear_tracks()
            self._last_used = None
        if is_pose_usable(belief):
            self._last_used = belief

    def transform_to_field(
        self, belief: PoseBelief, detections: Float64Array, field_of_view: Float64Array
    ) -> tuple[Float64Array, Float64Array]:
        """Return both in the field frame, with the pose's covariance. Teammates use them to resolve the side."""
        if not belief.is_localized or belief.image_stale:
            return NO_DETECTIONS, NO_FIELD_OF_VIEW
        if len(detections):
            covariance = self._covariance_inflation * belief.covariance
            detections = transform_points_to_field(belief.mean, covariance, field_of_view, detections)
            detections[:, AGE_S] = belief.latency_s
        return detections, transform_field_of_view(belief.image_pose, correct_field_of_view(belief.mean, field_of_view))


def is_pose_usable(belief: PoseBelief) -> bool:
    return belief.state == PoseState.TRACKING
