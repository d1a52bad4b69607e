"""Parts of the robot's own body that its detector takes for a ball.

A foot stays at one position in the robot's frame, but so does a ball that is dribbled or stood behind. There is only
one ball, though. So a position gains evidence of being clutter while the ball is seen elsewhere, and loses some while a
teammate sees a ball there too.
"""

import math
from dataclasses import dataclass

from pitchsense.geometry.pose2 import Pose2
from pitchsense.types.stamped import NS_PER_S

BODY_RANGE_M = 1.0  # A detection further from its observer is no part of it.
_SOURCE_RADIUS_M = 0.08
_MAX_SOURCES = 16
_CLUTTER_EVIDENCE, _MAX_EVIDENCE = 5.0, 60.0  # In images.
_CONFIRMATION_EVIDENCE = -0.5
_HALF_LIFE_S = 60.0
_ATTACHED_MOTION_M = 1.0  # A ball on the ground does not keep its position in the frame of a robot that moves this far.


@dataclass
class _Source:
    position: complex  # In the robot's frame.
    stamp_ns: int
    first_travelled: Pose2
    evidence: float = 0.0
    is_attached: bool = False


class SelfClutter:
    def __init__(self) -> None:
        self._sources: list[_Source] = []

    def classify_detection(
        self, position: complex, stamp_ns: int, travelled: Pose2, is_ball_elsewhere: bool, is_confirmed: bool
    ) -> tuple[bool, bool]:
        """Take a detection within BODY_RANGE_M. Return whether it is probably clutter, and whether certainly."""
        source = next((each for each in self._sources if abs(each.position - position) < _SOURCE_RADIUS_M), None)
        if source is None:
            if is_confirmed or not is_ball_elsewhere:
                return False, False
            source = _Source(position, stamp_ns, travelled)
            self._sources = [*sorted(self._sources, key=lambda each: -each.evidence)[: _MAX_SOURCES - 1], source]
        source.evidence *= math.exp2(-abs(stamp_ns - source.stamp_ns) / NS_PER_S / _HALF_LIFE_S)
        source.stamp_ns = stamp_ns
        if is_confirmed:
            source.evidence = max(source.evidence + _CONFIRMATION_EVIDENCE, 0.0)
        elif is_ball_elsewhere:
            source.evidence = min(source.evidence + 1, _MAX_EVIDENCE)
            source.position += (position - source.position) / (source.evidence + 1)
            source.is_attached |= travelled.compute_distance_m(source.first_travelled) > _ATTACHED_MOTION_M
        is_clutter = source.evidence >= _CLUTTER_EVIDENCE and not is_confirmed
        return is_clutter, is_clutter and source.is_attached
