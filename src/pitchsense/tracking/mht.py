"""A multiple-hypothesis tracker (MHT) of objects on the ground, from this robot's scans and its teammates'.

hypothesis_generation has the association equations, imm each track's filter, detection_model the sensor model, and
track_management the decay and deletion of tracks.
"""

import copy
import math

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.common.parameters import declare_number
from pitchsense.geometry.field_model import Field
from pitchsense.geometry.field_of_view import NO_FIELD_OF_VIEW
from pitchsense.geometry.gaussian2d import POINT_VAR_X, POINT_VAR_Y
from pitchsense.geometry.goalkeeper_zone import TRACKING_GOALKEEPER_ZONE
from pitchsense.tracking.clusters import SLOT_COUNT, HypothesisStore, make_empty_store
from pitchsense.tracking.detection_model import (
    AssociationParams,
    append_valid_detections,
    compute_detection_probabilities,
)
from pitchsense.tracking.hypothesis_generation import MAX_DETECTIONS, process_scan
from pitchsense.tracking.motion_models import MotionParams
from pitchsense.tracking.track_estimates import ESTIMATE_EXISTENCE, TrackEstimate, fill_estimates
from pitchsense.tracking.track_management import TrackManagementParams, predict_tracks, prune_tracks
from pitchsense.tracking.track_state import DETECTION_SIZE, EXISTENCE, OBSERVER_BIT, OBSERVER_MASK
from pitchsense.types.detections import AGE_S
from pitchsense.types.estimates import Track
from pitchsense.types.game import GameParams
from pitchsense.types.stamped import NS_PER_S
from pitchsense.types.team import TEAMMATE_STATE_TIMEOUT_S

_MAX_DELAY_S = 2.0  # A scan with a longer delay is ignored.
_MAX_MISS_DELAY_S = 0.3  # After a longer delay, a scan's field of view is ignored, since the objects have moved.
# A teammate's own position is never clutter, confirms a track at once, and says nothing about a jersey.
_REPORTER_ATTRIBUTES = 3.0, 0.5, 0.0  # HIT_COUNT, TEAMMATE_PROBABILITY and CLUTTER_DENSITY.
_OBSERVER_BIT_COUNT = 50  # A float holds 53.
_TRACK_ID_MODULUS = 2**31


class TrackerParams(MotionParams):
    max_hypotheses: int = declare_number(8, 1, 100, "Maximum number of global hypotheses in each cluster of tracks.")
    n_scan_depth: int = declare_number(
        16, 1, 100, "N-scan depth: after this many scans, the best hypothesis's associations are final."
    )
    min_hypothesis_weight_ratio: float = declare_number(
        0.003, 1e-9, 1, "Minimum ratio of a hypothesis's weight to the best one's."
    )
    gate_mahalanobis_squared: float = declare_number(
        16.0, 1, 100, "Maximum squared Mahalanobis distance between a detection and its track."
    )
    detection_probability: float = declare_number(
        0.5, 0.01, 0.99, "Detection probability at close range. Keep it low: misses are correlated."
    )
    detection_half_range_m: float = declare_number(4.0, 0.1, 30, "Range at which the detection probability has halved.")
    clutter_per_m2: float = declare_number(0.01, 1e-6, 10, "Density of false detections in a scan.")
    birth_per_m2: float = declare_number(0.0005, 1e-6, 10, "Density of first detections of real objects in a scan.")
    landmark_confusion_probability: float = declare_number(
        0.3, 0, 1, "Probability that a goalpost or penalty mark in view is a false detection."
    )
    existence_half_life_s: float = declare_number(
        30.0, 0.1, 600, "Half-life of an undetected track's existence probability."
    )
    min_report_probability: float = declare_number(
        0.6, 0, 1, "Minimum probability that a reported track exists and is within 0.9 m."
    )
    margin_m: float = declare_number(0.6, 0, 5, "Detections further than this outside the field's lines are ignored.")
    pose_covariance_inflation: float = declare_number(
        3.0, 1, 50, "Factor on the pose's and camera's covariance in a detection: the number of images that share it."
    )
    shared_sd_m: float = declare_number(
        0.02, 0, 1, "Deviation of the error that all detections share, added to every track's."
    )


class MultipleHypothesisTracker:
    def __init__(
        self,
        params: TrackerParams,
        game: GameParams,
        object_radius_m: float,
        field: Field | None,
        goalkeeper_noise_scale: float = 1.0,
        in_play_margin_m: float = math.inf,
    ) -> None:
        """Without a `field`, no position is outside it.

        An object further than `in_play_margin_m` outside the lines is tracked, but is not one of `max_object_count`.
        """
        self._params, self._models = params, params.build_model_table()
        half_length_m, half_width_m = field.half_size_m if field else (math.inf, math.inf)
        self._limits_m = half_length_m + params.margin_m, half_width_m + params.margin_m
        goalkeeper_min_x_m, goalkeeper_max_y_m = (
            TRACKING_GOALKEEPER_ZONE.compute_bounds_m(field) if field else (math.inf, 0.0)
        )
        # As plain tuples, which numba types faster than named ones.
        self._association_values = AssociationParams(
            max_detection_probability=params.detection_probability,
            detection_half_range_m=params.detection_half_range_m,
            birth_density_per_m2=params.birth_per_m2,
            gate_mahalanobis_squared=params.gate_mahalanobis_squared,
            min_log_weight_ratio=math.log(params.min_hypothesis_weight_ratio),
            robot_radius_m=game.robot_radius_m,
        )[:]
        self._management_values = TrackManagementParams(
            existence_half_life_s=params.existence_half_life_s,
            object_radius_m=object_radius_m,
            identity_timeout_s=TEAMMATE_STATE_TIMEOUT_S,
            goalkeeper_noise_scale=goalkeeper_noise_scale,
            goalkeeper_min_x_m=goalkeeper_min_x_m,
            goalkeeper_max_y_m=goalkeeper_max_y_m,
            in_play_max_x_m=half_length_m + in_play_margin_m,
            in_play_max_y_m=half_width_m + in_play_margin_m,
        )[:]
        self._scan = np.zeros((MAX_DETECTIONS, DETECTION_SIZE))
        self._estimates, self._slots = (
            np.empty((SLOT_COUNT, len(TrackEstimate._fields))),
            np.empty(SLOT_COUNT, np.int64),
        )
        self._stamp_ns: int | None = None
        self._next_track_id = 1
        self.max_object_count = SLOT_COUNT  # Not including identified teammates.
        self.clear_tracks()

    def clear_tracks(self) -> None:
        self.store: HypothesisStore = make_empty_store(self._params.max_hypotheses, self._params.n_scan_depth)

    def is_before(self, stamp_ns: int) -> bool:
        """Return whether the tracks' time is earlier than `stamp_ns`."""
        return self._stamp_ns is not None and self._stamp_ns < stamp_ns

    def predict(self, stamp_ns: int) -> float:
        """Predict to `stamp_ns` if it is later than the tracks' time. Return by how many seconds it is earlier."""
        if self._stamp_ns is not None and stamp_ns > self._stamp_ns:
            elapsed_s = (stamp_ns - self._stamp_ns) / NS_PER_S
            predict_tracks(self.store, self._models, elapsed_s, self.max_object_count, self._management_values)
        if self._stamp_ns is None or stamp_ns > self._stamp_ns:
            self._stamp_ns = stamp_ns
        return (self._stamp_ns - stamp_ns) / NS_PER_S

    def update(
        self,
        stamp_ns: int,
        detections: Float64Array,
        field_of_view: Float64Array,
        clutter_sources: Float64Array,
        occluders_m: Float64Array,
        player_id: int = 0,
        player_position: Float64Array | None = None,
    ) -> None:
        """Process one scan of the robot `player_id`. With its `player_position`, a point, it is tracked too."""
        delay_s = self.predict(stamp_ns)
        if delay_s > _MAX_DELAY_S:
            return
        row_count, self._scan[:, OBSERVER_BIT] = 0, _get_observer_bit(player_id)
        if player_position is not None:
            row = self._scan[row_count]
            row[:AGE_S], row[AGE_S:OBSERVER_BIT] = player_position, (delay_s, *_REPORTER_ATTRIBUTES, player_id)
            row[POINT_VAR_X] += self._params.shared_sd_m**2
            row[POINT_VAR_Y] += self._params.shared_sd_m**2
            row_count += 1
        clutter_model = self._params.clutter_per_m2, self._params.landmark_confusion_probability
        row_count = append_valid_detections(
            detections, delay_s, clutter_sources, self._limits_m, clutter_model, self._scan, row_count
        )
        scan, first_id = self._scan[:row_count], self._next_track_id
        field_of_view = field_of_view if delay_s <= _MAX_MISS_DELAY_S else NO_FIELD_OF_VIEW
        process_scan(self.store, scan, field_of_view, occluders_m, self._models, first_id, self._association_values)
        self._next_track_id = (first_id + row_count) % _TRACK_ID_MODULUS

    def compute_detection_probabilities(
        self, positions_m: Float64Array, sd_m: float, field_of_view: Float64Array, occluders_m: Float64Array
    ) -> Float64Array:
        return compute_detection_probabilities(positions_m, sd_m, field_of_view, occluders_m, self._association_values)

    def retract_observer(self, player_id: int) -> None:
        """Delete the tracks that only this robot has detected."""
        tracks, _, _, _ = self.store
        tracks[..., EXISTENCE] *= tracks[..., OBSERVER_MASK] != _get_observer_bit(player_id)

    def get_estimates(self, min_existence: float) -> list[TrackEstimate]:
        return self._select_estimates(fill_estimates(self.store, self._estimates, self._slots), min_existence)

    def prune_tracks(self, min_existence: float) -> list[TrackEstimate]:
        """Delete duplicates and stale identities. Return the remaining estimates that are above `min_existence`."""
        count = prune_tracks(self.store, self._management_values, self._estimates, self._slots)
        return self._select_estimates(count, min_existence)

    def compute_predicted_estimates(self, stamp_ns: int, min_existence: float) -> list[TrackEstimate]:
        """Return the pruned estimates at `stamp_ns`, from a copy of the tracks."""
        (tracks, cluster_ids, hypothesis_counts, log_weights), predicted = self.store, copy.copy(self)
        predicted.store = tracks.copy(), cluster_ids, hypothesis_counts, log_weights
        predicted.predict(stamp_ns)
        return predicted.prune_tracks(min_existence)

    def convert_to_track(self, estimate: TrackEstimate, existence: float) -> Track:
        shared_variance = self._params.shared_sd_m**2
        state = estimate.x, estimate.y, estimate.vx, estimate.vy
        covariance = estimate.var_x + shared_variance, estimate.cov_xy, estimate.var_y + shared_variance
        return Track(int(estimate.id), *state, *covariance, existence, estimate.time_since_detection_s)

    def _select_estimates(self, count: int, min_existence: float) -> list[TrackEstimate]:
        rows = self._estimates[:count].tolist()
        return [TrackEstimate._make(row) for row in rows if row[ESTIMATE_EXISTENCE] > min_existence]


def _get_observer_bit(player_id: int) -> int:
    return 1 << player_id % _OBSERVER_BIT_COUNT


def make_isotropic_points(positions_m: Float64Array, sd_m: float) -> Float64Array:
    return np.column_stack((positions_m, np.tile((sd_m**2, 0.0, sd_m**2), (len(positions_m), 1))))
