"""Poses that an external system has measured, from a bag or a CSV table."""

import math
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from pitchsense.common.errors import InputError, InvalidReadingError, translate_errors
from pitchsense.conversions.decode import get_stamp_ns, make_transform
from pitchsense.conversions.message_type_names import TRANSFORM_TYPES
from pitchsense.geometry.transform3 import check_transform, convert_to_matrix
from pitchsense.io.bags.reader import count_invalid_message, open_single_bag
from pitchsense.io.episodes.csv_table import read_blocks
from pitchsense.tools.ground_truth.setup_file import GroundTruthSetup
from pitchsense.tools.ground_truth.trajectories import Trajectories, build_trajectories
from pitchsense.types.stamped import NS_PER_S

type _Samples = defaultdict[str, array[float]]  # By name: the flattened rows of time, x, y and heading.

_SINGLE_POSE_TYPES = "PoseStamped", "PoseWithCovarianceStamped", "Odometry", "TransformStamped", "PointStamped"
_NAMED_POSES_TYPES = *TRANSFORM_TYPES, "RigidBodies"
# A robot's estimates of its pose are not ground truth. Unless `objects` names them, these are ignored.
_ONBOARD_TOPIC_SUFFIXES = "/odom", "/initialpose", "/amcl_pose"
_ONBOARD_FRAME_SUFFIXES = "odom", "_frame", "base_footprint", "base_link"


class _NamedPose(NamedTuple):
    name: str
    stamp_ns: int
    position: Any  # A Point or a Vector3.
    orientation: Any  # A Quaternion, or None.


def read_pose_table(path: Path, setup: GroundTruthSetup) -> Trajectories:
    """An object's name is made of its `kind`, or else its `name`, and its `id`."""
    samples: _Samples = defaultdict(lambda: array("d"))
    for block in read_blocks(path, ("t", "x", "y"), ("kind", "id", "name", "theta", "z")):
        if not {"kind", "id", "name"} & block.cells.keys():
            raise InputError(path, "has no column that identifies each row's object: name, or kind and id")
        if setup.up == "y" and "z" not in block.cells:
            raise InputError(path, "has no column z, which `up: y` requires")
        prefixes, ids = block.parse_texts("kind" if "kind" in block.cells else "name"), block.parse_texts("id")
        names = (f"{prefix} {text.removesuffix('.0')}".strip() for prefix, text in zip(prefixes, ids, strict=True))
        times_s, x, headings_rad = map(block.parse_numbers, ("t", "x", "theta"))
        y = -block.parse_numbers("z") if setup.up == "y" else block.parse_numbers("y")
        for name, *sample in zip(names, times_s, x, y, headings_rad, strict=True):
            samples[name].extend(sample)
    if not samples:
        raise InputError(path, "has no rows")
    return _convert_samples(path, samples, setup)


def read_motion_capture(path: Path, setup: GroundTruthSetup, dropped: Counter[str]) -> Trajectories:
    """An object's name is that of its topic, its rigid body or its coordinate frame."""
    bag = open_single_bag(path)
    samples: _Samples = defaultdict(lambda: array("d"))
    topics = bag.list_topics(*_SINGLE_POSE_TYPES, *_NAMED_POSES_TYPES)
    topics = [topic for topic in topics if not topic.endswith("_static")]
    if not setup.objects:
        namespaces = tuple(topic.removesuffix("world") for topic in bag.list_topics("World"))
        topics = [
            topic for topic in topics if not (topic.endswith(_ONBOARD_TOPIC_SUFFIXES) or topic.startswith(namespaces))
        ]
    for topic, recorded_ns, message in bag.read_messages(topics, dropped):
        for pose in _extract_poses(topic, message):
            try:
                planar_pose = _project_to_ground(pose, setup.up)
            except InvalidReadingError as error:
                count_invalid_message(dropped, error)
            else:
                if setup.objects or not pose.name.endswith(_ONBOARD_FRAME_SUFFIXES):
                    samples[pose.name].extend(((pose.stamp_ns or recorded_ns) / NS_PER_S, *planar_pose))
    if not samples:
        cause = "has no poses except the robots' estimates; to use one, name it under `objects` in --setup"
        raise InputError(path, f"{cause}; {bag.topic_summary}")
    return _convert_samples(path, samples, setup)


def _convert_samples(path: Path, samples: _Samples, setup: GroundTruthSetup) -> Trajectories:
    with translate_errors(path):
        objects = setup.identify_objects(samples)
        return build_trajectories({tracked: samples[name] for name, tracked in objects.items()}, setup)


def _extract_poses(topic: str, message: Any) -> Iterator[_NamedPose]:
    match vars(message):
        case {"transforms": stamped_transforms}:
            for stamped in stamped_transforms:
                transform = stamped.transform
                yield _NamedPose(
                    stamped.child_frame_id, get_stamp_ns(stamped), transform.translation, transform.rotation
                )
        case {"rigidbodies": bodies}:
            for body in bodies:
                yield _NamedPose(body.rigid_body_name, get_stamp_ns(message), body.pose.position, body.pose.orientation)
        case {"transform": transform}:
            yield _NamedPose(topic, get_stamp_ns(message), transform.translation, transform.rotation)
        case {"point": point}:
            yield _NamedPose(topic, get_stamp_ns(message), point, None)
        case {"pose": pose}:
            pose = getattr(pose, "pose", pose)  # A PoseWithCovariance contains the Pose.
            yield _NamedPose(topic, get_stamp_ns(message), pose.position, pose.orientation)


def _project_to_ground(pose: _NamedPose, up_axis: str) -> tuple[float, float, float]:
    """Return x, y, and the heading of the body's x axis, which is NaN without an orientation."""
    position, forward_x, forward_y, forward_z = pose.position, math.nan, math.nan, math.nan
    if pose.orientation:
        source_from_body = convert_to_matrix(check_transform(make_transform(position, pose.orientation)))
        (forward_x, forward_y, forward_z, _), *_ = source_from_body.T.tolist()
    if up_axis == "y":
        return position.x, -position.z, math.atan2(-forward_z, forward_x)
    return position.x, position.y, math.atan2(forward_y, forward_x)
