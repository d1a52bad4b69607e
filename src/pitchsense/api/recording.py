"""Bags and episodes: their frames, their other inputs and their ground truth."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from pitchsense.api.arguments import (
    Overrides,
    PathLike,
    describe_value,
    parse_number,
    parse_optional_path,
    parse_overrides,
    parse_parameter_file,
    parse_path,
    parse_strings,
)
from pitchsense.api.camera import Camera
from pitchsense.common.array_types import UInt8Array
from pitchsense.common.errors import InputError
from pitchsense.geometry.pose2 import Pose2
from pitchsense.io.bags.topic_discovery import BagOptions
from pitchsense.io.episodes.estimate_arrays import Table, convert_truth_to_table
from pitchsense.io.episodes.reader import Episode
from pitchsense.io.loader import LoadedRecording, open_recording
from pitchsense.types.sensors import CameraImage, Odometry
from pitchsense.types.stamped import NS_PER_S, Stamped

_MAX_CLOCK_OFFSET_S = 2**31  # The range of the seconds in a ROS timestamp.
_MAX_ODOMETRY_GAP_NS = NS_PER_S // 2  # Odometry is not interpolated across a longer one. Chosen by hand.


class Frame(NamedTuple):
    """One image of a recording, with what Pipeline.step needs beside it."""

    robot: int  # Its player number.
    stamp_ns: int
    image: UInt8Array  # BGR or grey.
    camera: Camera | None  # None if the recording has no calibration or no camera pose at this stamp.
    odometry: Pose2 | None  # Interpolated to this stamp. None if there is none around it.


class Recording:
    """A bag, a directory of bags or an episode, as docs/replay.md lists them. It is streamed, any number of times."""

    def __init__(
        self,
        path: PathLike,
        *,
        parameters: PathLike | None = None,
        overrides: Overrides | None = None,
        truth: PathLike | None = None,
        topics: Sequence[str] = (),
        use_images: bool = False,
        offsets_s: Mapping[str, float] | Mapping[int, float] | None = None,
    ) -> None:
        """Open the recording.

        parameters, overrides: a parameter file, and values that replace its own. Both replace the recorded ones.
        truth: a ground truth file. Default: the one beside the recording.
        topics: the topics to use where several match, by full name or suffix.
        use_images: run vision on the images in a replay, even if the bag has percepts.
        offsets_s: seconds to add to a robot's stamps, by its name or player number.
        """
        self.path, self._truth_file = parse_path("path", path), parse_optional_path("truth", truth)
        self._parameter_file, self._overrides = parse_parameter_file(parameters), parse_overrides(overrides)
        self._options = BagOptions(parse_strings("topics", topics), bool(use_images), _parse_offsets(offsets_s))
        self._loaded = self._load(self._options)
        self._is_unread = True
        if isinstance(source := self._loaded.recording, Episode):
            source.get_context(1)  # Validates the parameters now, as opening a bag does.

    def __repr__(self) -> str:
        return f"Recording({str(self.path)!r})"

    @cached_property
    def robots(self) -> tuple[int, ...]:
        """The player numbers. For an episode, this reads all of it."""
        if isinstance(source := self._loaded.recording, Episode):
            return tuple(sorted({player for player, _ in self.read_inputs()}))
        return tuple(source.robot_streams)

    @property
    def notes(self) -> tuple[str, ...]:
        """What was assumed or selected automatically, such as the field or a clock offset."""
        return tuple(self._loaded.recording.notes)

    @property
    def truth(self) -> Table | None:
        """The ground truth as a structured array with the columns t, kind, id, x, y and theta, if there is any."""
        return convert_truth_to_table(self._loaded.truth) if self._loaded.truth else None

    def read_frames(self, robot: int | None = None) -> Iterator[Frame]:
        """Yield the images of the player `robot`, or of all robots. Each robot's are in time order.

        Like a replay of the images, it needs the camera's calibration and pose, from the bag or from the parameters.
        """
        if isinstance(self._loaded.recording, Episode):
            raise InputError(self.path, "is an episode, which has percepts and no images: use read_inputs")
        self._check_robot(robot)
        loaded = self._start_pass() if self._options.use_images else self._load(replace(self._options, use_images=True))
        return _assemble_frames(_select_robot(loaded.recording.read_inputs(), robot))

    def read_inputs(self, robot: int | None = None) -> Iterator[tuple[int, Stamped]]:
        """Yield the player number and the value of each input that a replay gives to the stages, in time order."""
        self._check_robot(robot)
        return _select_robot(self._start_pass().recording.read_inputs(), robot)

    def _start_pass(self) -> LoadedRecording:
        """Return a reader that has not been used. Each has state, such as its counts of dropped messages."""
        is_unread, self._is_unread = self._is_unread, False
        return self._loaded if is_unread else self._load(self._options)

    def _load(self, options: BagOptions) -> LoadedRecording:
        return open_recording(self.path, self._parameter_file, self._overrides, options, self._truth_file)

    def _check_robot(self, robot: int | None) -> None:
        if robot is not None and robot not in self.robots:
            raise InputError("robot", f"must be one of the player numbers {self.robots}, got {describe_value(robot)}")


def _parse_offsets(offsets_s: Mapping[str, float] | Mapping[int, float] | None) -> tuple[tuple[str, float], ...]:
    if not isinstance(offsets_s, Mapping | None):
        raise InputError("offsets_s", f"must map robots to seconds, got {describe_value(offsets_s)}")
    return tuple(
        (str(robot), parse_number("offsets_s", offset_s, -_MAX_CLOCK_OFFSET_S, _MAX_CLOCK_OFFSET_S, "s"))
        for robot, offset_s in (offsets_s or {}).items()
    )


def _select_robot(inputs: Iterable[tuple[int, Stamped]], robot: int | None) -> Iterator[tuple[int, Stamped]]:
    return ((player, value) for player, value in inputs if robot in (None, player))


def _assemble_frames(inputs: Iterable[tuple[int, Stamped]]) -> Iterator[Frame]:
    """Each image waits for the next odometry reading of its robot, for at most _MAX_ODOMETRY_GAP_NS."""
    readings: dict[int, Odometry] = {}  # The latest, by player.
    pending: dict[int, deque[CameraImage]] = {}
    for player, value in inputs:
        before, images = readings.get(player), pending.setdefault(player, deque())
        if isinstance(value, Odometry):
            readings[player] = value
            while images:
                image = images.popleft()
                yield _make_frame(player, image, _interpolate_odometry(before, value, image.stamp_ns))
        elif isinstance(value, CameraImage):
            images.append(value)
            is_exact = before is not None and before.stamp_ns == value.stamp_ns
            while images and (is_exact or value.stamp_ns - images[0].stamp_ns > _MAX_ODOMETRY_GAP_NS):
                yield _make_frame(player, images.popleft(), before.odom_from_robot if before and is_exact else None)
    yield from (_make_frame(player, image, None) for player, images in pending.items() for image in images)


def _interpolate_odometry(before: Odometry | None, after: Odometry, stamp_ns: int) -> Pose2 | None:
    if not before or not 0 < (interval_ns := after.stamp_ns - before.stamp_ns) <= _MAX_ODOMETRY_GAP_NS:
        return None
    return before.odom_from_robot.interpolate_to(after.odom_from_robot, (stamp_ns - before.stamp_ns) / interval_ns)


def _make_frame(player: int, image: CameraImage, odometry: Pose2 | None) -> Frame:
    camera = Camera._from_corrected_geometry(image.geometry, image.camera) if image.geometry else None
    return Frame(player, image.stamp_ns, image.image, camera, odometry)
