"""Statistics of a run that need no ground truth: pose corrections, resets, ball disagreement, trust and packets."""

import math
from collections import defaultdict, deque
from statistics import median
from typing import NamedTuple

from pitchsense.geometry.pose2 import Pose2
from pitchsense.tools.evaluation.estimate_sampler import MIN_BIN_WIDTH_S, compute_bin_index
from pitchsense.types.estimates import PoseBelief, PoseState, World
from pitchsense.types.stamped import NS_PER_S, Stamped
from pitchsense.types.team import OutgoingPacket, ReceivedReport, TrustedReport

_MAX_BIN_COUNT, _MAX_EVENT_COUNT = 1000, 2000  # These bound the memory and the report's size.
# Chosen by hand.
_MAX_BALL_AGE_S = 0.3  # Older balls are not compared between teammates.
_MIRROR_TOLERANCE_M = 1  # A reset to within this pose distance of the mirror pose counts as mirroring.


class RunEvent(NamedTuple):
    t: float  # In seconds, as in estimates.csv.
    robot: int
    text: str


class BinnedSeries:
    """A sum and a count for each time bin. The bin width doubles whenever _MAX_BIN_COUNT is exceeded."""

    def __init__(self) -> None:
        self.bin_width_s = MIN_BIN_WIDTH_S
        self._bins: dict[int, tuple[float, float]] = {}

    def add_sample(self, time_s: float, value: float, count: float = 1) -> None:
        self._add_to_bin(compute_bin_index(time_s, self.bin_width_s), value, count)
        if len(self._bins) > _MAX_BIN_COUNT:
            narrow_bins, self._bins, self.bin_width_s = self._bins, {}, 2 * self.bin_width_s
            for index, sum_and_count in narrow_bins.items():
                self._add_to_bin((index + 1) // 2, *sum_and_count)

    def _add_to_bin(self, index: int, value: float, count: float) -> None:
        previous_sum, previous_count = self._bins.get(index, (0.0, 0.0))
        self._bins[index] = previous_sum + value, previous_count + count

    def compute_means(self) -> dict[float, float]:
        """Return each bin's mean, by the bin's end time."""
        bins = sorted(self._bins.items())
        return {index * self.bin_width_s: total / count for index, (total, count) in bins if count}

    def get_sums(self) -> dict[float, float]:
        """Return each bin's sum, by the bin's end time."""
        return {index * self.bin_width_s: total for index, (total, _) in sorted(self._bins.items())}


class RunStatistics:
    """An observer of the outputs of every robot's stages. Each attribute but `events` maps robots to series."""

    def __init__(self) -> None:
        # The pose distance from the prediction by odometry to the update by an image.
        self.pose_correction_m = defaultdict[int, BinnedSeries](BinnedSeries)
        # The fraction of percepts that match no line or landmark.
        self.outlier_ratio = defaultdict[int, BinnedSeries](BinnedSeries)
        # The median distance from the robot's local ball estimate to those of its teammates.
        self.ball_disagreement_m = defaultdict[int, BinnedSeries](BinnedSeries)
        # The fraction of the robot's received reports that its teammates trusted.
        self.accepted_report_fraction = defaultdict[int, BinnedSeries](BinnedSeries)
        self.sent_packets = defaultdict[int, BinnedSeries](BinnedSeries)
        self.events: deque[RunEvent] = deque(maxlen=_MAX_EVENT_COUNT)
        self._latest_beliefs: dict[int, PoseBelief] = {}
        self._latest_balls: dict[int, tuple[float, tuple[float, float]]] = {}  # Time, and position on the field.

    def observe_value(self, player: int, value: Stamped) -> None:
        time_s = value.stamp_ns / NS_PER_S
        if isinstance(value, ReceivedReport):  # The denominator. A TrustedReport follows if it is accepted.
            self.accepted_report_fraction[value.player].add_sample(time_s, 0)
        elif isinstance(value, TrustedReport):
            self.accepted_report_fraction[value.player].add_sample(time_s, 1, count=0)
        elif isinstance(value, PoseBelief):
            self._on_pose(time_s, player, value)
        elif isinstance(value, World):
            self._on_world(time_s, value)
        elif isinstance(value, OutgoingPacket):
            self.sent_packets[player].add_sample(time_s, 1)

    def _on_pose(self, time_s: float, player: int, belief: PoseBelief) -> None:
        previous, self._latest_beliefs[player] = self._latest_beliefs.get(player), belief
        if not previous:
            return
        predicted_pose = previous.pose.propagate_by_odometry(previous.integrated_odometry, belief.integrated_odometry)
        correction_m = predicted_pose.compute_distance_m(belief.pose)
        is_reset = belief.pose_epoch != previous.pose_epoch
        if not is_reset and belief.camera and belief.is_localized:
            self.pose_correction_m[player].add_sample(time_s, correction_m)
            self.outlier_ratio[player].add_sample(time_s, 1 - belief.inlier_ratio)
        if is_reset and belief.is_localized:
            mirror_distance_m = belief.pose.get_mirror_pose().compute_distance_m(previous.pose)
            is_mirrored = previous.is_localized and mirror_distance_m < _MIRROR_TOLERANCE_M < correction_m
            self.events.append(RunEvent(time_s, player, "mirrored" if is_mirrored else "reset"))
        elif previous.state == PoseState.TRACKING and belief.state != PoseState.TRACKING:
            self.events.append(RunEvent(time_s, player, belief.state.name.lower()))

    def _on_world(self, time_s: float, world: World) -> None:
        if world.state == PoseState.UNLOCALIZED or not world.own_ball:
            return
        ball = world.own_ball[0]
        if ball.time_since_detection_s > _MAX_BALL_AGE_S:
            return
        x_m, y_m, _ = world.pose @ Pose2(ball.x, ball.y)
        self._latest_balls[world.player] = time_s, (x_m, y_m)
        distances_m = [
            math.dist((x_m, y_m), position)
            for player, (ball_time_s, position) in self._latest_balls.items()
            if player != world.player and time_s - ball_time_s < _MAX_BALL_AGE_S
        ]
        if distances_m:
            self.ball_disagreement_m[world.player].add_sample(time_s, median(distances_m))
