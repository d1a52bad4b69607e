"""The base classes of the values that stages exchange."""

from dataclasses import dataclass

NS_PER_S = 1_000_000_000  # Stamps are integer nanoseconds, as in ROS, so that they can be compared exactly.


@dataclass(frozen=True, eq=False)
class Stamped:
    """An immutable value. Its arrays must not be modified either, since several stages may hold it."""

    stamp_ns: int


@dataclass(frozen=True, eq=False)
class ImageStamped(Stamped):
    """A value that is derived from a single image, which `stamp_ns` and `camera` identify."""

    camera: str  # The image's frame id. Empty for a belief that is derived from odometry alone.
