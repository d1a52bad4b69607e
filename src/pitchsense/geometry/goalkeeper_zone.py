"""The rectangle in front of each goal in which a robot is taken to be its goalkeeper."""

from typing import NamedTuple

from pitchsense.geometry.field_model import Field


class GoalkeeperZone(NamedTuple):
    depth_m: float  # From the goal line.
    half_width_ratio: float  # Over the goal's width.

    def compute_bounds_m(self, field: Field) -> tuple[float, float]:
        """Return the minimum |x| and the maximum |y| of a position in the zone."""
        half_length_m, _ = field.half_size_m
        return half_length_m - self.depth_m, field.field.goal_width * self.half_width_ratio


# Both were chosen by hand. They differ because their errors have opposite costs.
# The tracker assumes that a robot in this zone hardly moves, which is wrong for a field player. So it is narrow.
TRACKING_GOALKEEPER_ZONE = GoalkeeperZone(0.9, 0.7)
# The symmetry resolver ignores robots in this zone. One goalkeeper is the other's mirror image, so a goalkeeper that is
# detected outside it is false evidence for a mirrored pose. So it is wide.
SYMMETRY_GOALKEEPER_ZONE = GoalkeeperZone(1.2, 1.0)
