"""Writes a replay's world models and the ground truth to a bag, for rviz or Foxglove."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pitchsense.conversions.messages import ColorRGBA, Marker, MarkerArray, Point, TFMessage, Vector3
from pitchsense.conversions.topics import TOPICS
from pitchsense.io.bags.writer import WriteMessage, record_parameters, write_bag
from pitchsense.io.episodes.estimates import GroundTruth
from pitchsense.pipeline.stage_registry import StageContext
from pitchsense.ros.encode import (
    convert_to_transform3,
    encode_message,
    encode_transform,
    encode_world_pose,
    make_header,
    serialize_for_bag,
)
from pitchsense.ros.markers import WorldMarkers
from pitchsense.types.estimates import PoseState, World
from pitchsense.types.stamped import NS_PER_S, Stamped

# Markers take longer to build than the estimates do. Just under 0.1 s, so that they are written at about 10 Hz.
_MIN_MARKER_PERIOD_NS = NS_PER_S // 11
_MAX_TRUTH_AGE_S = 1  # Ground truth that precedes a world model by more than this is not written.
_TRUTH_COLORS = {"teammate": (0.6, 0.8, 1.0), "opponent": (1.0, 0.7, 0.7), "ball": (1.0, 1.0, 0.6)}
_TRUTH_MARKER_HEIGHT_M, _TRUTH_MARKER_SIZE_M = 0.6, 0.1


class _EstimateBagWriter:
    def __init__(
        self, write_message: WriteMessage, get_context: Callable[[int], StageContext], truth: GroundTruth
    ) -> None:
        self._write_message, self._get_context, self._truth = write_message, get_context, truth
        self._pending_truth_times_s = sorted(truth, reverse=True)
        self._markers: dict[int, WorldMarkers] = {}  # By player.
        self._last_marker_stamps_ns: dict[int, int] = {}

    def add_value(self, player: int, world: Stamped) -> None:
        """Write a World's messages. Values of other types are ignored."""
        if not isinstance(world, World):
            return
        context, stamp_ns, namespace = self._get_context(player), world.stamp_ns, f"/robot{player}"
        frame_ids = context.config.frames
        self._write_truth_until(stamp_ns, frame_ids.map)
        self._write_topic(f"{namespace}/{TOPICS[World].name}", stamp_ns, encode_message(world, frame_ids))
        if world.state != PoseState.UNLOCALIZED:
            base_frame_id = f"robot{player}/base_footprint"
            transform = encode_transform(stamp_ns, frame_ids.map, base_frame_id, convert_to_transform3(world.pose))
            self._write_topic("/tf", stamp_ns, TFMessage(transforms=[transform]))
            self._write_topic(f"{namespace}/pose", stamp_ns, encode_world_pose(world, frame_ids))
        if stamp_ns - self._last_marker_stamps_ns.get(player, -math.inf) >= _MIN_MARKER_PERIOD_NS:
            if player not in self._markers:
                self._markers[player] = WorldMarkers(context)
                record_parameters(self._write_message, f"robot{player}", context, max(stamp_ns, 0))
            self._last_marker_stamps_ns[player] = stamp_ns
            self._write_topic(f"{namespace}/markers", stamp_ns, self._markers[player].build_markers(world))

    def _write_topic(self, topic: str, stamp_ns: int, message: Any) -> None:
        self._write_message(topic, max(stamp_ns, 0), *serialize_for_bag(message))

    def _write_truth_until(self, stamp_ns: int, frame_id: str) -> None:
        times_s = self._pending_truth_times_s
        while times_s and (truth_stamp_ns := round(times_s[-1] * NS_PER_S)) <= stamp_ns:
            if (time_s := times_s.pop()) > stamp_ns / NS_PER_S - _MAX_TRUTH_AGE_S:
                self._write_topic("/truth/markers", truth_stamp_ns, self._build_truth_markers(time_s, frame_id))

    def _build_truth_markers(self, time_s: float, frame_id: str) -> Any:
        markers = []
        for category, (red, green, blue) in _TRUTH_COLORS.items():
            objects = self._truth[time_s].get(category, ())
            points = [Point(x=true_object.x, y=true_object.y, z=_TRUTH_MARKER_HEIGHT_M) for true_object in objects]
            markers.append(
                Marker(
                    header=make_header(round(time_s * NS_PER_S), frame_id),
                    ns=category,
                    type=Marker.SPHERE_LIST,
                    action=Marker.ADD if points else Marker.DELETE,
                    scale=Vector3(x=_TRUTH_MARKER_SIZE_M, y=_TRUTH_MARKER_SIZE_M, z=_TRUTH_MARKER_SIZE_M),
                    color=ColorRGBA(r=red, g=green, b=blue, a=1.0),
                    points=points,
                )
            )
        return MarkerArray(markers=markers)


@contextmanager
def write_estimate_bag(
    directory: Path, get_context: Callable[[int], StageContext], truth: GroundTruth | None
) -> Iterator[Callable[[int, Stamped], None]]:
    """Open the bag, and yield a function that takes a player number and any value of that player's stages."""
    with write_bag(directory) as write_message:
        yield _EstimateBagWriter(write_message, get_context, truth or {}).add_value
