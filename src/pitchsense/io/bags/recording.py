"""A bag, or a directory with one bag for each robot, as the input of a replay."""

import heapq
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from os.path import commonpath
from pathlib import Path
from typing import Any, NamedTuple

from pitchsense.common.array_types import UInt8Array
from pitchsense.common.errors import InputError, InvalidReadingError
from pitchsense.config.cameras import CameraParams
from pitchsense.config.robot import ParameterLookup, make_config
from pitchsense.conversions.image_stream import StampedImage
from pitchsense.conversions.sensor_inputs import SensorReader
from pitchsense.conversions.topics import TOPICS
from pitchsense.io.bags.clock_alignment import RobotClock, align_clocks
from pitchsense.io.bags.images import stream_images
from pitchsense.io.bags.parameter_resolver import ParameterResolver
from pitchsense.io.bags.paths import is_run_directory
from pitchsense.io.bags.reader import BagMessage, BagReader, count_invalid_message, find_bags
from pitchsense.io.bags.robot_stream import BagPreview, RobotStream
from pitchsense.io.bags.run_selection import select_runs
from pitchsense.io.bags.topic_discovery import BagOptions, TopicFinder
from pitchsense.io.episodes.ordering import make_sort_key, reorder_inputs
from pitchsense.io.episodes.percept_table import MAX_PLAYER
from pitchsense.pipeline.stage_registry import ESTIMATOR_STAGES, VISION_STAGES, StageContext
from pitchsense.types.sensors import CameraImage, InitialPose
from pitchsense.types.stamped import Stamped
from pitchsense.types.team import LocalReport, ReceivedReport


class _RobotSource(NamedTuple):
    bag: BagReader
    namespace: str


class _ImageMatch(NamedTuple):
    time_difference_ns: int
    stamp_ns: int  # On the team clock.
    image: StampedImage


class BagRecording:
    """A team's recording. docs/replay.md describes how robots, their topics and their clock offsets are found."""

    def __init__(
        self,
        path: Path,
        overrides: ParameterLookup,
        options: BagOptions | None = None,
        parameter_files: Sequence[Path] = (),
    ) -> None:
        """`overrides` replace the values in `parameter_files`, and those replace the recorded ones."""
        self.path, self._options = path, options or BagOptions()
        self._resolver = ParameterResolver(path, parameter_files, overrides)
        self._values_by_name: dict[str, dict[str, Any]] = {}
        self.dropped: Counter[str] = Counter()
        self.notes: list[str] = []  # Assumptions and automatic selections, for the user.
        self._topic_finders = self._open_bags()
        self.robot_streams = dict(sorted(self._create_robot_streams().items()))
        robots = list(self.robot_streams.values())
        self.field = robots[0].context.field
        self.stages = (*_select_vision_stages(robots), *ESTIMATOR_STAGES)
        offsets_s = {self._find_player(name): offset_s for name, offset_s in self._options.offsets_s}
        self._shifts_ns, clock_notes = align_clocks(robots, offsets_s)
        self.notes += clock_notes
        self.notes += [f"robot {robot.player} has no odometry" for robot in robots if not robot.has_odometry]
        for bag in self._topic_finders:
            self.notes += [f"{file} is truncated; its readable part is used" for file in bag.truncated_files]
        for robot in robots:
            for topic in robot.topics.unused_images:
                self.dropped[f"image on {topic}, a camera that no parameter names"] = robot.bag.message_counts[topic]
            for topic, cause in robot.topics.unused_inputs.items():
                self.dropped[f"message on {topic}, {cause}"] = robot.bag.message_counts[topic]
            self.notes += [f"{robot.bag.path} has no boxes on {topic}" for topic in robot.list_missing_boxes_topics()]
            self.notes += [f"{robot.bag.path} {note}" for note in robot.list_replaced_topics()]

    def get_context(self, player: int) -> StageContext:
        return self.robot_streams[player].context

    def get_parameters(self, name: str) -> dict[str, Any]:
        """Return the values, from all sources, for the robot called `name`."""
        return self._values_by_name.get(name) or self._resolver.apply_user_values(name, {})

    def read_inputs(self) -> Iterator[tuple[int, Stamped]]:
        """Yield each input with its player number, in the same order as an episode."""
        streams = [reorder_inputs(self._read_bag_inputs(bag), self.dropped) for bag in self._topic_finders]
        is_empty = True
        for item in heapq.merge(*streams, key=lambda item: make_sort_key(*item)):
            is_empty = False
            yield item
        if is_empty or all(robot.lacks_camera_geometry for robot in self.robot_streams.values()):
            cause = "has no valid percepts and no image with a camera geometry"
            raise InputError(self.path, "; ".join((cause, *self.dropped)))

    def find_nearest_images(self, requests: Sequence[tuple[int, int]]) -> Iterator[tuple[int, int, UInt8Array]]:
        """For each (player, stamp_ns), yield the player, stamp and pixels of its first camera's nearest image."""
        for bag in self._topic_finders:
            players_by_topic = {
                robot.topics.images[0]: robot.player
                for robot in self.robot_streams.values()
                if robot.bag is bag and robot.topics.images
            }
            nearest: dict[tuple[int, int], _ImageMatch] = {}
            for topic, image in stream_images(bag, players_by_topic, Counter()):
                stamp_ns = image.stamp_ns + self._shifts_ns[players_by_topic[topic]]
                for player, requested_ns in requests:
                    if player == players_by_topic[topic]:
                        best, difference_ns = nearest.get((player, requested_ns)), abs(stamp_ns - requested_ns)
                        if not best or difference_ns < best.time_difference_ns:
                            nearest[player, requested_ns] = _ImageMatch(difference_ns, stamp_ns, image)
            for (player, _), match in nearest.items():
                with suppress(InvalidReadingError):
                    yield player, match.stamp_ns, match.image.load_pixels()

    def _open_bags(self) -> dict[BagReader, TopicFinder]:
        """Return the bags that contain robots. A directory may have others too, such as one of motion capture."""
        bags = find_bags(self.path)
        for name in self._options.topics:
            if not any(BagOptions((name,)).select_topics(bag.types) for bag in bags):
                raise InputError(self.path, f"has no messages on {name}; {bags[0].topic_summary}")
        finders = {bag: self._make_topic_finder(bag) for bag in bags}
        cause = "has no images" if self._options.use_images else "has neither images nor percepts"
        skipped_bags = [bag for bag in bags if not finders[bag].namespaces]
        if skipped_bags == bags:
            raise InputError(bags[0].path, f"{cause}; {bags[0].topic_summary}")
        self.notes += [f"skipped {bag.path}, which {cause}" for bag in skipped_bags]
        finders = {bag: finder for bag, finder in finders.items() if bag not in skipped_bags}
        runs = self._select_runs({bag: finders.pop(bag) for bag in list(finders) if is_run_directory(bag.path)})
        return finders | {bag: self._make_topic_finder(bag) for bag in runs}

    def _make_topic_finder(self, bag: BagReader) -> TopicFinder:
        return TopicFinder(bag, self._options, partial(self._resolve_cameras, bag))

    def _resolve_cameras(self, bag: BagReader, namespace: str) -> CameraParams:
        return make_config(self._resolver.resolve_parameters(bag, namespace, namespace).values, bag.path).camera

    def _select_runs(self, finders: dict[BagReader, TopicFinder]) -> list[BagReader]:
        """Runs belong to one robot if they have the same parent directory, namespace and player number."""
        namespaces = {bag: finder.namespaces[0] for bag, finder in finders.items()}
        resolver = ParameterResolver(self.path, (), lambda _: {})  # The user's files may renumber the robots.
        values = {bag: resolver.resolve_parameters(bag, name, name).values for bag, name in namespaces.items()}
        robot_keys = {bag: (bag.path.parent, name, values[bag].get("team.player")) for bag, name in namespaces.items()}
        # Each run has a copy of the field file, so its directory differs even after a respawn.
        comparable = {bag: values[bag] | {"game.field": Path(values[bag].get("game.field", "")).name} for bag in values}
        runs, notes = select_runs(robot_keys, comparable)
        self.notes += notes
        return runs

    def _get_bag_name(self, bag: BagReader) -> str:
        """A run's name is the first component of its path that is not common to all bags."""
        root = Path(commonpath([other.path for other in self._topic_finders]))
        return bag.path.relative_to(root).parts[0] if is_run_directory(bag.path) and bag.path != root else bag.name

    def _assign_robot_names(self) -> dict[_RobotSource, str]:
        """A robot's name is its namespace if that identifies it, and otherwise the name of its bag."""
        sources = [
            _RobotSource(bag, namespace)
            for bag, finder in self._topic_finders.items()
            for namespace in finder.namespaces
        ]
        namespace_counts = Counter(source.namespace for source in sources)
        return {
            source: source.namespace
            if namespace_counts[source.namespace] == 1 and (source.namespace or len(sources) == 1)
            else f"/{self._get_bag_name(source.bag)}"
            for source in sources
        }

    def _create_robot_streams(self) -> dict[int, RobotStream]:
        names = self._assign_robot_names()
        default_players, robots = _infer_player_numbers(names), dict[int, RobotStream]()
        for bag, finder in self._topic_finders.items():
            resolved = {
                source: self._resolver.resolve_parameters(*source, name)
                for source, name in names.items()
                if source.bag is bag
            }
            topics = {
                source: finder.find_robot_topics(source.namespace, make_config(parameters.values, bag.path))
                for source, parameters in resolved.items()
            }
            preview = BagPreview(bag, topics.values())
            for source, parameters in resolved.items():
                self._values_by_name[names[source]] = parameters.values
                values = {"team.player": default_players[source]} | parameters.values
                robot = RobotStream(*source, names[source], topics[source], values, parameters.field, preview)
                for message in parameters.describe_assumptions(robot.context.config, bool(robot.topics.cameras)):
                    if (note := f"{bag.path} {message}") not in self.notes:
                        self.notes.append(note)
                if duplicate := robots.get(robot.player):
                    both_names = f"{duplicate.name or '/'} and {robot.name or '/'}"
                    raise InputError(self.path, f"its robots {both_names} both have team.player {robot.player}")
                robots[robot.player] = robot
        return robots

    def _find_player(self, name: str) -> int:
        """Return the player number of the robot whose name or number is `name`."""
        for player, robot in self.robot_streams.items():
            if name.strip("/") in (str(player), robot.name.lstrip("/")):
                return player
        names = " ".join(robot.name.lstrip("/") or str(player) for player, robot in self.robot_streams.items())
        raise InputError(self.path, f"has no robot {name}; its robots: {names}")

    def _read_bag_inputs(self, bag: BagReader) -> Iterator[tuple[int, Stamped]]:
        """Yield each input with its player number, in recording order and stamped on the team clock."""
        robots = [robot for robot in self.robot_streams.values() if robot.bag is bag]
        clocks = {robot: RobotClock(robot, self._shifts_ns[robot.player]) for robot in robots}
        for robot, topic, recorded_ns, value in self._read_bag_values(bag, robots):
            if isinstance(value, ReceivedReport) and value.player in self.robot_streams:
                continue  # The sender is replayed too, and generates its reports again.
            if isinstance(value, CameraImage):
                robot.record_geometry_status(value, self.dropped)
            if isinstance(value, InitialPose):  # rviz stamps it with another computer's clock.
                stamp_ns: int | None = clocks[robot].predict_stamp_ns(recorded_ns)
            else:
                stamp_ns = clocks[robot].update(value.stamp_ns, recorded_ns)
            if stamp_ns is None:
                self.dropped[f"message on {topic} stamped by another clock"] += 1
            else:
                yield robot.player, value if stamp_ns == value.stamp_ns else replace(value, stamp_ns=stamp_ns)
        self.dropped += Counter(
            {f"jump of robot {robot.player}'s clock": clock.jump_count for robot, clock in clocks.items()}
        )

    def _read_bag_values(
        self, bag: BagReader, robots: list[RobotStream]
    ) -> Iterator[tuple[RobotStream, str, int, Stamped]]:
        """Yield each value after its robot, and the topic and recording time of the message that completed it."""
        readers: defaultdict[str, list[tuple[RobotStream, SensorReader]]] = defaultdict(list)
        for robot in robots:
            for topic, reader in robot.create_readers(self.dropped):
                readers[topic].append((robot, reader))
        recorded_ns = bag.start_ns
        for topic, recorded_ns, message in bag.read_messages(readers, self.dropped):
            for robot, reader in readers[topic]:
                for value in self._convert_message(bag, reader, BagMessage(topic, recorded_ns, message)):
                    yield robot, topic, recorded_ns, value
        for robot in robots:
            yield from ((robot, robot.topics.clock_topic, recorded_ns, each) for each in robot.release_waiting_values())
            notes = (f"robot {robot.player}: {note}" for note in robot.notes)
            self.notes += [note for note in notes if note not in self.notes]

    def _convert_message(self, bag: BagReader, reader: SensorReader, message: BagMessage) -> Iterable[Stamped]:
        topic, recorded_ns, content = message
        try:
            return reader(content, recorded_ns)
        except AttributeError as error:
            if not hasattr(error.obj, "__msgtype__"):  # Not a missing field of a deserialized message, so a bug.
                raise
            raise InputError(bag.path, f"the {bag.types[topic]} on {topic} has no field {error.name}") from error
        except InvalidReadingError as error:
            count_invalid_message(self.dropped, error)
            return ()


def _select_vision_stages(robots: list[RobotStream]) -> tuple[str, ...]:
    """A robot with both cameras and percepts has the ball percepts of the user's own detector."""
    with_cameras = [robot.topics for robot in robots if robot.topics.cameras]
    if all(topics.percepts for topics in with_cameras):
        return ("field_detector",) if with_cameras else ()
    return VISION_STAGES


def _infer_player_numbers(names: dict[_RobotSource, str]) -> dict[_RobotSource, int]:
    """Return the first valid and distinct of: the reported numbers, the last number in each name, and 1, 2, ..."""
    reported = {source: _read_reported_player(*source) for source in names}
    from_names = {source: int((re.findall(r"\d+", name) or [0])[-1]) for source, name in names.items()}
    for players in (reported, from_names):
        if len({player for player in players.values() if 1 <= player <= MAX_PLAYER}) == len(names):
            return players
    return {source: player for player, source in enumerate(names, 1)}


def _read_reported_player(bag: BagReader, namespace: str) -> int:
    """Return the player number in the robot's first team report, or 0 if it has none."""
    topics = {f"{namespace}/{TOPICS[LocalReport].name}"} & set(bag.list_topics(TOPICS[LocalReport].message))
    return next((int(message.content.player) for message in bag.read_messages(topics)), 0)
