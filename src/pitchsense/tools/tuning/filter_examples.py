"""Training examples for the observation filter: each detection's features, labelled from the ground truth."""

import math
from array import array
from bisect import bisect_left
from collections import defaultdict

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.geometry.field_model import Field
from pitchsense.geometry.gaussian2d import POINT_POSITION, POINT_X, POINT_Y
from pitchsense.geometry.measurement_model import transform_points_to_field
from pitchsense.io.episodes.estimates import Estimate, GroundTruth, GroundTruthObject
from pitchsense.pipeline.synchronizer import ExactTimeSynchronizer
from pitchsense.tools.evaluation.cost import MatchRegion
from pitchsense.tracking.observation_filter import FEATURE_NAMES, FeatureExtractor, compute_detection_features
from pitchsense.types.estimates import PoseBelief, PoseState
from pitchsense.types.percepts import BallPercepts, FieldPercepts
from pitchsense.types.stamped import NS_PER_S, Stamped

type FilterExamples = dict[str, Float64Array]  # For "balls" and "robots": one row per detection.

LABEL_COLUMN = len(FEATURE_NAMES)  # 1 for a false positive, otherwise 0.
FEATURE_COLUMNS = slice(LABEL_COLUMN)

# Chosen by hand.
_MAX_TRUTH_GAP_S = 0.5  # Ground truth is not interpolated over a longer gap.
_FIELD_MARGIN_M = 0.6


class DetectionLabeller:
    """A replay observer. A detection is a false positive if, under the estimated pose, it matches no true object.

    Detections of goalposts, of penalty marks, and outside the field are skipped: the trackers model those themselves.
    """

    def __init__(self, truth: GroundTruth, field: Field, region: MatchRegion) -> None:
        self._truth, self._truth_times, self._region = truth, sorted(truth), region
        self._max_position_m = np.add(field.half_size_m, _FIELD_MARGIN_M)
        posts = [(landmark.x, landmark.y) for landmark in field.landmarks if landmark.name == "post"]
        self._static_clutter = {
            category: [GroundTruthObject(0, x, y, 0) for x, y in positions]
            for category, positions in (("balls", field.penalty_marks.tolist()), ("robots", posts))
        }
        self._synchronizers = defaultdict[int, ExactTimeSynchronizer](
            lambda: ExactTimeSynchronizer(PoseBelief, (BallPercepts, FieldPercepts), lambda *_: None)
        )
        self._feature_extractors = defaultdict[int, FeatureExtractor](FeatureExtractor)
        self._flat_rows = {category: array("d") for category in self._static_clutter}

    def observe_value(self, player: int, value: Stamped) -> None:
        if not isinstance(value, PoseBelief | BallPercepts | FieldPercepts):
            return
        for belief, balls, percepts in self._synchronizers[player].add_value(value):
            if not (isinstance(belief, PoseBelief) and isinstance(percepts, FieldPercepts)):
                continue
            features = self._feature_extractors[player].step(belief, percepts.field_of_view)
            if belief.state != PoseState.TRACKING:
                continue
            time_s = belief.stamp_ns / NS_PER_S
            if (
                isinstance(balls, BallPercepts)
                and len(balls.on_ground)
                and (true_balls := self._interpolate_truth(time_s, "ball"))
            ):
                self._add_examples("balls", belief, balls.field_of_view, balls.on_ground, features, true_balls)
            if len(percepts.robots) and (teammates := self._interpolate_truth(time_s, "teammate")):
                true_robots = teammates + self._interpolate_truth(time_s, "opponent")
                self._add_examples("robots", belief, percepts.field_of_view, percepts.robots, features, true_robots)

    def get_examples(self) -> FilterExamples:
        return {category: np.array(rows).reshape(-1, LABEL_COLUMN + 1) for category, rows in self._flat_rows.items()}

    def _add_examples(
        self,
        category: str,
        belief: PoseBelief,
        field_of_view: Float64Array,
        points: Float64Array,
        frame_features: dict[str, float],
        objects: list[GroundTruthObject],
    ) -> None:
        points_in_field = transform_points_to_field(belief.mean, belief.covariance, field_of_view, points)
        detections = [Estimate._make((*point, math.nan)) for point in points_in_field.tolist()]
        matches = self._region.match_objects(detections, objects + self._static_clutter[category])
        object_indices = {match.estimate_index: object_index for object_index, match in matches.items()}
        is_on_field = (np.abs(points_in_field[:, POINT_POSITION]) <= self._max_position_m).all(axis=1)
        for row in np.flatnonzero(is_on_field).tolist():
            is_false_positive = row not in object_indices
            if is_false_positive or object_indices[row] < len(objects):
                x_m, y_m = points[row, POINT_X], points[row, POINT_Y]
                features = frame_features | compute_detection_features(x_m, y_m, field_of_view)
                self._flat_rows[category].extend((*(features[name] for name in FEATURE_NAMES), is_false_positive))

    def _interpolate_truth(self, time_s: float, category: str) -> list[GroundTruthObject]:
        """Return the true objects at `time_s` by linear interpolation, or none outside the ground truth's coverage."""
        index = max(bisect_left(self._truth_times, time_s), 1)
        if index == len(self._truth_times):
            return []
        start_s, end_s = self._truth_times[index - 1 : index + 1]
        if time_s < start_s or end_s - start_s > _MAX_TRUTH_GAP_S:
            return []
        alpha = (time_s - start_s) / (end_s - start_s)
        ends_by_id = {end.id: end for end in self._truth[end_s].get(category, [])}
        pairs = ((start, ends_by_id.get(start.id, start)) for start in self._truth[start_s].get(category, []))
        return [
            start._replace(x=start.x + alpha * (end.x - start.x), y=start.y + alpha * (end.y - start.y))
            for start, end in pairs
        ]
