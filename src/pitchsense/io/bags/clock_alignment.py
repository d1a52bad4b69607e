"""Alignment of the clocks of a team's robots with the team clock, which is that of the first robot.

Robot i's stamp t maps to the team clock as t + s_i. The model is a constant shift s_i without drift; `RobotClock`
handles steps in it. Unless the user gives s_i, it comes from the first of these that applies, where robot j is aligned
already, t_i is the stamp of robot i's first message and r_i is the time at which that message was recorded:

    same bag         s_i = s_j + (t_j - t_i) - (r_j - r_i), because one recorder received both messages
    team reports     s_i = s_j + median_k(a_k - b_k), where a_k and b_k are the stamps of report k in the recordings of
                     robots j and i; a sent report and its received copy are matched by their pose
    no overlap       s_i = s_j + (t_j - t_i), so that both bags start together
    otherwise        s_i = 0

The first two estimates include a transport latency. An offset that latency alone could explain is taken as zero.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from statistics import median_low
from typing import NamedTuple

import numpy as np

from pitchsense.conversions.decode import get_stamp_ns
from pitchsense.conversions.topics import TOPICS
from pitchsense.geometry.gaussian2d import POINT_POSITION
from pitchsense.io.bags.robot_stream import RobotStream
from pitchsense.types.stamped import NS_PER_S
from pitchsense.types.team import LocalReport, ReceivedReport, TeamReport

_MAX_POSE_DIFFERENCE = 0.002  # Metres and radians. A packet quantizes the position to 1 mm and the heading to 0.1 mrad.
# The remaining constants are chosen by hand.
_MAX_RECORDER_LATENCY_NS = NS_PER_S // 2  # Two robots' latencies to a recorder may differ this much.
_MAX_NETWORK_LATENCY_NS = NS_PER_S // 20  # A smaller offset is indistinguishable from the wireless network's latency.
_INLIER_TOLERANCE_NS = 2 * _MAX_NETWORK_LATENCY_NS  # Of one report's offset from the median.
_MAX_REPORT_COUNT = 200  # Each sent report is compared with this many received ones.
_MIN_INLIER_COUNT = 5
_MAX_MATCHES_PER_INLIER = 3  # At least a third of the matched reports must be inliers.
_JUMP_THRESHOLD_NS = 2 * NS_PER_S  # Both the size of a clock jump and the time for which it must persist.


class _ReportedPose(NamedTuple):
    stamp_ns: int
    pose: tuple[float, ...]  # x, y (m) and heading (rad).


def align_clocks(robots: Sequence[RobotStream], offsets_s: dict[int, float]) -> tuple[dict[int, int], list[str]]:
    """Return each player's shift (ns), and a note for each nonzero estimate. `offsets_s` replaces the estimates."""
    shifts_ns: dict[int, int] = {}
    notes = []
    for index, robot in enumerate(robots):
        if robot.player in offsets_s:
            shift_ns, reason = round(offsets_s[robot.player] * NS_PER_S), ""
        else:
            shift_ns, reason = _estimate_shift(robot, robots[:index], shifts_ns) if index else (0, "")
        shifts_ns[robot.player] = shift_ns
        if shift_ns and reason:
            notes.append(f"shifted the stamps of robot {robot.player} by {shift_ns / NS_PER_S:+.3f} s, {reason}")
    return shifts_ns, notes


def _estimate_shift(robot: RobotStream, aligned: Sequence[RobotStream], shifts_ns: dict[int, int]) -> tuple[int, str]:
    """Return the shift (ns) of `robot` and the reason for it. `shifts_ns` has those of the `aligned` robots."""
    reference = next((peer for peer in aligned if peer.bag is robot.bag), aligned[0])
    start_difference_ns = reference.first_stamp_ns - robot.first_stamp_ns
    if reference.bag is robot.bag:
        offset_ns = start_difference_ns - (reference.first_recorded_ns - robot.first_recorded_ns)
        is_significant = abs(offset_ns) > _MAX_RECORDER_LATENCY_NS
        return shifts_ns[reference.player] + offset_ns * is_significant, "estimated from the recorder's clock"
    for peer in aligned:
        for receiver, sender, sign in ((peer, robot, 1), (robot, peer, -1)):
            if (report_offset_ns := _estimate_report_offset_ns(receiver, sender)) is not None:
                is_significant = abs(report_offset_ns) > _MAX_NETWORK_LATENCY_NS
                shift_ns = shifts_ns[peer.player] + sign * report_offset_ns * is_significant
                return shift_ns, "estimated from the team's packets"
    start_difference_ns += shifts_ns[reference.player]
    if -reference.bag.duration_ns < start_difference_ns < robot.bag.duration_ns:
        return 0, ""
    return start_difference_ns, "so that bags that do not overlap in time start together; --offset overrides this"


def _estimate_report_offset_ns(receiver: RobotStream, sender: RobotStream) -> int | None:
    """Return the receiver's clock minus the sender's, or None if too few matched reports agree on it."""
    received = list(islice(_read_reported_poses(receiver, ReceivedReport, sender.player), _MAX_REPORT_COUNT))
    if not received:
        return None
    received_poses = np.array([report.pose for report in received])
    best_differences, offsets_ns = np.full(len(received), _MAX_POSE_DIFFERENCE), dict[int, int]()
    for sent in _read_reported_poses(sender, LocalReport, sender.player):
        differences = np.abs(received_poses - sent.pose).max(axis=1)
        for index in np.flatnonzero(differences < best_differences).tolist():
            offsets_ns[index] = received[index].stamp_ns - sent.stamp_ns
        best_differences = np.fmin(best_differences, differences)
    if not offsets_ns:
        return None
    median_ns = median_low(offsets_ns.values())
    inlier_count = sum(abs(offset_ns - median_ns) <= _INLIER_TOLERANCE_NS for offset_ns in offsets_ns.values())
    return median_ns if inlier_count >= max(_MIN_INLIER_COUNT, len(offsets_ns) / _MAX_MATCHES_PER_INLIER) else None


def _read_reported_poses(robot: RobotStream, report_type: type[TeamReport], player: int) -> Iterator[_ReportedPose]:
    """Skip the reports of an unlocalized `player`, whose poses may all be equal."""
    topic = TOPICS[report_type]
    topics = {f"{robot.namespace}/{topic.name}"} & set(robot.bag.list_topics(topic.message))
    for _, _, message in robot.bag.read_messages(topics):
        if message.player == player and message.place_known:
            yield _ReportedPose(get_stamp_ns(message), (*message.position[POINT_POSITION], message.heading_rad))


class RobotClock:
    """Maps one robot's stamps to the team clock, which stays continuous when the robot's clock jumps."""

    def __init__(self, robot: RobotStream, shift_ns: int) -> None:
        self._shift_ns = shift_ns
        self._last_stamp_ns, self._last_recorded_ns = robot.first_stamp_ns + shift_ns, robot.first_recorded_ns
        self.jump_count = 0

    def predict_stamp_ns(self, recorded_ns: int) -> int:
        """Return the team time at the recorder's time `recorded_ns`, extrapolated from the last accepted stamp."""
        return self._last_stamp_ns + recorded_ns - self._last_recorded_ns

    def update(self, stamp_ns: int, recorded_ns: int) -> int | None:
        """Accept `stamp_ns` and return it on the team clock, or return None for an outlier.

        Simulated time may run slower than the recorder's clock, so any time from the last accepted stamp to the
        predicted one is expected. Once no stamp has been accepted for _JUMP_THRESHOLD_NS, an outlier is a clock jump.
        """
        earliest_ns, latest_ns = sorted((self._last_stamp_ns, self.predict_stamp_ns(recorded_ns)))
        if not earliest_ns - _JUMP_THRESHOLD_NS <= stamp_ns + self._shift_ns <= latest_ns + _JUMP_THRESHOLD_NS:
            if recorded_ns - self._last_recorded_ns < _JUMP_THRESHOLD_NS:
                return None
            self._shift_ns = latest_ns - stamp_ns
            self.jump_count += 1
        self._last_stamp_ns, self._last_recorded_ns = stamp_ns + self._shift_ns, recorded_ns
        return self._last_stamp_ns
