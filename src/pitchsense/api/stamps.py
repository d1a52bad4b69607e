"""Validation of the stamps that a caller gives to a stateful object."""

from pitchsense.api.arguments import parse_integer
from pitchsense.common.errors import InputError
from pitchsense.types.stamped import NS_PER_S

# Chosen by hand. Stamps in micro- or milliseconds give a shorter period, at any frame rate above 2 Hz.
_MIN_FIRST_IMAGE_PERIOD_NS = NS_PER_S // 2000
_MAX_GAP_NS = 3600 * NS_PER_S


def parse_stamp(stamp_ns: object) -> int:
    return parse_integer("stamp_ns", stamp_ns, advice=" in nanoseconds, such as round(seconds * 1e9)")


class StampValidator:
    """The stamps of each stream must increase, and all streams must have one clock."""

    def __init__(self) -> None:
        self.last_stamps_ns: dict[str | None, int] = {}  # By a camera's frame id. None is odometry.
        self._has_image_period = False

    def accept_stamp(self, stamp_ns: int, *streams: str | None) -> None:
        """Record `stamp_ns` for all `streams`, or raise InputError and record nothing."""
        newest_ns = max(self.last_stamps_ns.values(), default=stamp_ns)
        if abs(stamp_ns - newest_ns) > _MAX_GAP_NS:
            raise InputError(
                "stamp_ns",
                f"{stamp_ns} is over an hour from the newest stamp, {newest_ns}: all stamps must be nanoseconds of "
                "one clock. For another recording, make a new object",
            )
        periods_ns = {each: stamp_ns - self.last_stamps_ns[each] for each in streams if each in self.last_stamps_ns}
        for stream, period_ns in periods_ns.items():
            if period_ns <= 0:
                name = "odometry" if stream is None else f"image of the camera {stream!r}"
                last_ns = self.last_stamps_ns[stream]
                raise InputError("stamp_ns", f"must be after that of the previous {name}, {last_ns}, got {stamp_ns}")
            if stream is not None and not self._has_image_period and period_ns < _MIN_FIRST_IMAGE_PERIOD_NS:
                raise InputError("stamp_ns", f"must be in nanoseconds, but two images are only {period_ns} ns apart")
        self._has_image_period |= any(stream is not None for stream in periods_ns)
        self.last_stamps_ns |= dict.fromkeys(streams, stamp_ns)
