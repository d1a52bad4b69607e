"""Checks that each camera's images get a calibration and a plausible pose, as the nodes would give them."""

import math
from collections.abc import Iterator

import numpy as np

from pitchsense.conversions.image_assembler import CameraFeed
from pitchsense.tools.diagnostics.context import DiagnosticContext, Finding

# All chosen by hand.
_MAX_MISSING_GEOMETRY_FRACTION = 0.25
_MIN_CAMERA_HEIGHT_M = 0.02
_MAX_UPWARD_COMPONENT = math.sin(math.radians(30))  # Of the optical frame's y and z axes, which should not point up.
_MAX_LISTED_FRAMES = 30

_POSE_CAUSE_TEXTS = "no transform from", "is not above"  # In CameraFeed.warning. Other causes are the calibration's.
_CALIBRATION_FIX = "calibrate the camera with ROS's camera_calibration, and configure the driver with that file"
_HEIGHT_FIX = "set frames.base_height_m if frames.base is not on the ground; check the transform's direction too"
_OPTICAL_FRAME_FIX = "images need an optical frame: z along the axis, x right, y down (REP 103)"


def check_calibration(context: DiagnosticContext) -> Iterator[Finding]:
    snapshot = context.snapshot
    for section, feed in zip(context.config.camera.by_section, context.feeds, strict=True):
        topic, cause = context.get_info_topic(feed.params), _find_missing_geometry_cause(context, feed)
        if not cause or any(text in cause for text in _POSE_CAUSE_TEXTS):
            continue
        if not snapshot.get_messages(topic):
            fix = "configure the camera's driver to publish it"
            if other_topics := " ".join(snapshot.list_received_topics("CameraInfo")):
                fix = f"set {section}.info_topic; CameraInfo is published on {other_topics}"
            yield Finding(f"no CameraInfo on {topic}", fix)
        else:
            yield Finding(f"the calibration on {topic} is unusable: {cause}", _CALIBRATION_FIX)


def check_transforms(context: DiagnosticContext) -> Iterator[Finding]:
    for section, feed in zip(context.config.camera.by_section, context.feeds, strict=True):
        cause = _find_missing_geometry_cause(context, feed)
        if slow_links := feed.describe_slow_links():
            yield from (Finding(problem, fix) for problem, _, fix in (each.rpartition(": ") for each in slow_links))
        elif "is not above" in cause:
            yield Finding(cause, _HEIGHT_FIX)
        elif cause:
            parents = context.snapshot.get_frame_parents()
            known_frames = " ".join(sorted({*parents, *parents.values()})[:_MAX_LISTED_FRAMES]) or "no frames"
            fix = f"publish it at the camera's rate, correct frames.base, or set {section}.mount_xyz_m"
            fix += f"; /tf has {known_frames}"
            if feed.params.pose_topic:
                fix = f"publish the head's pose at the camera's rate, or correct {section}.pose_topic"
            yield Finding(cause, fix)
        else:
            yield from _check_orientation(context, feed)
    if warning := context.inputs.ground_frame.imu.warning:
        yield Finding(warning, "the camera's tilt comes from the transforms alone", is_note=True)


def _find_missing_geometry_cause(context: DiagnosticContext, feed: CameraFeed) -> str:
    """Return why many images lack geometry, if they do. Only the later half counts: inputs do not start together."""
    images = context.list_images(feed.frame_id)
    later_images = images[len(images) // 2 :]
    if sum(not image.geometry for image in later_images) <= _MAX_MISSING_GEOMETRY_FRACTION * len(later_images):
        return ""
    return context.geometry_warnings[feed].partition(": ")[2]


def _check_orientation(context: DiagnosticContext, feed: CameraFeed) -> Iterator[Finding]:
    poses = [image.geometry.robot_from_camera for image in context.list_images(feed.frame_id) if image.geometry]
    if not poses:
        yield Finding(f"the transform of {feed.params.name}: none of its images could be used")
        return
    # The third row of robot_from_camera holds the upward components of the camera's three axes, then its height.
    _, _, (_, y_axis_upward, z_axis_upward, height_m), _ = np.median(poses, axis=0)
    if height_m <= _MIN_CAMERA_HEIGHT_M:
        yield Finding(f"{feed.frame_id} is {height_m:.2f} m above {context.config.frames.base}", _HEIGHT_FIX)
    elif z_axis_upward > _MAX_UPWARD_COMPONENT:
        yield Finding(f"according to its transform, {feed.frame_id} points upwards", _OPTICAL_FRAME_FIX)
    elif y_axis_upward > _MAX_UPWARD_COMPONENT:
        fix = (
            f"if it is mounted that way, rotate its images and its frame in the driver; otherwise, {_OPTICAL_FRAME_FIX}"
        )
        yield Finding(f"according to its transform, {feed.frame_id} is upside down", fix)
