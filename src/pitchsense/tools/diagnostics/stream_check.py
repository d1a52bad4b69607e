"""Checks that each camera delivers new frames often enough."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from pitchsense.geometry.pose2 import Pose2
from pitchsense.tools.calibration.camera_mount.observations import interpolate_odometry
from pitchsense.tools.diagnostics.context import DiagnosticContext, Finding
from pitchsense.tools.diagnostics.visual_odometry import get_planar_pose
from pitchsense.types.sensors import CameraImage
from pitchsense.types.stamped import NS_PER_S

# All chosen by hand.
MIN_RATE_HZ = 4
_MIN_FROZEN_NS = NS_PER_S  # A driver may send an image several times to keep its rate.
_MIN_FROZEN_MOTION_M = 0.15
_MIN_STOPPED_NS = 2 * NS_PER_S


def compute_rate_hz(stamps_ns: Sequence[int]) -> float:
    """Return the rate by the median interval, which a few lost messages do not change. It is 0 without an interval."""
    intervals_ns = np.diff(np.unique(stamps_ns))
    return NS_PER_S / float(np.median(intervals_ns)) if len(intervals_ns) else 0.0


def check_image_stream(context: DiagnosticContext) -> Iterator[Finding]:
    for feed in context.feeds:
        topic, images = context.get_image_topic(feed.params), context.list_images(feed.frame_id)
        rate_hz = compute_rate_hz([image.stamp_ns for image in images])
        odometry_span_ns = context.odometry[-1].stamp_ns - context.odometry[0].stamp_ns if context.odometry else 0
        if len(context.snapshot.get_messages(topic)) == 1 and odometry_span_ns > _MIN_STOPPED_NS:
            yield Finding(f"only one image was received on {topic}", "restart the driver, and check its frame rate")
        elif len(images) < 2:
            yield Finding(f"the frame rate of {topic}: fewer than two of its images could be used")
        elif not rate_hz:
            yield Finding(f"all images on {topic} have the same stamp", "stamp each with the time of its exposure")
        elif rate_hz < MIN_RATE_HZ:
            fix = "raise the driver's rate; if it is higher already, images are lost on the way or while recording"
            yield Finding(f"the frame rate of {topic} is {rate_hz:.1f} Hz, below the minimum of {MIN_RATE_HZ} Hz", fix)
        elif repeated_images := _find_longest_repetition(images):
            if _compute_camera_motion_m(context, repeated_images) > _MIN_FROZEN_MOTION_M:
                problem = f"{feed.frame_id} is frozen: it repeats one frame"
                yield Finding(problem, "restart its driver, and check its cable")
            else:
                cause = "it is frozen, or simulated without noise; move the robot to tell"
                yield Finding(f"{feed.frame_id} repeats one frame while at rest: {cause}")


def _find_longest_repetition(images: list[CameraImage]) -> list[CameraImage]:
    """Return the longest run of identical images, or none if it is shorter than _MIN_FROZEN_NS."""
    runs = [images[:1]]
    for before, after in pairwise(images):
        if not np.array_equal(before.image, after.image):
            runs.append([])
        runs[-1].append(after)
    longest = max(runs, key=len)
    return longest if longest[-1].stamp_ns - longest[0].stamp_ns >= _MIN_FROZEN_NS else []


def _compute_camera_motion_m(context: DiagnosticContext, images: list[CameraImage]) -> float:
    """Return how far odometry and the transform move the camera during `images`, by Pose2.compute_distance_m."""
    robot_poses = [interpolate_odometry(context.line_fitter.odometry, image.stamp_ns) for image in images]
    camera_poses = [get_planar_pose(image.geometry) for image in images if image.geometry]
    trajectories: tuple[list[Pose2], ...] = list(filter(None, robot_poses)), camera_poses
    return max((pose.compute_distance_m(poses[0]) for poses in trajectories for pose in poses), default=0.0)
