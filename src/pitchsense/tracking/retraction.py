"""Retraction of a teammate's detections, once its pose is found to have been wrong."""

import math

from pitchsense.geometry.gaussian2d import POINT_POSITION
from pitchsense.tracking.mht import MultipleHypothesisTracker
from pitchsense.types.estimates import PoseState
from pitchsense.types.stamped import NS_PER_S
from pitchsense.types.team import TEAMMATE_TIMEOUT_S, ReceivedReport, TrustedReport

_MAX_AGE_NS = TEAMMATE_TIMEOUT_S * NS_PER_S  # A later change of pose is no evidence about the last trusted report.


class Retraction:
    def __init__(self, tracker: MultipleHypothesisTracker) -> None:
        self._tracker = tracker
        self._trusted: dict[int, TrustedReport] = {}
        self._received: dict[int, ReceivedReport] = {}

    def on_trusted_report(self, report: TrustedReport) -> None:
        self._trusted[report.player] = report

    def on_received_report(self, report: ReceivedReport) -> None:
        """Delete the tracks that only this teammate has detected, if it has mirrored its pose or lost trust."""
        previous, self._received[report.player] = self._received.get(report.player), report
        if not (trusted := self._trusted.get(report.player)):
            return
        # A trusted report follows the received one, so it is missing for certain only when the next arrives.
        is_wrong = bool(previous and previous.state == PoseState.TRACKING and previous.stamp_ns > trusted.stamp_ns)
        has_new_pose = trusted.pose_epoch != report.pose_epoch and report.is_localized
        if has_new_pose:
            old_m, new_m = trusted.position[POINT_POSITION], report.position[POINT_POSITION]
            is_wrong |= math.dist(-old_m, new_m) < math.dist(old_m, new_m)
        if is_wrong and report.stamp_ns - trusted.stamp_ns < _MAX_AGE_NS:
            self._tracker.retract_observer(report.player)
        if is_wrong or has_new_pose:
            del self._trusted[report.player]
