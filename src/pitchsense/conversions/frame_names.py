"""What the conventional names of coordinate frames say (REP 105 and REP 120). A name may have a robot's prefix."""

import re
from collections.abc import Collection, Mapping
from posixpath import basename, dirname, join
from typing import Any

from pitchsense.geometry.transform_buffer import list_ancestors

FOOTPRINT_FRAME, BASE_LINK_FRAME = "base_footprint", "base_link"
SOLE_FRAMES = "l_sole", "r_sole"

_GROUND_NAME = re.compile(r"footprint|ground", re.IGNORECASE)
_BODY_NAME = re.compile(r"base|torso|trunk|pelvis|body|chassis", re.IGNORECASE)


def is_ground_frame(frame: str) -> bool:
    return bool(_GROUND_NAME.search(basename(frame)))


def is_body_frame(frame: str) -> bool:
    """Return whether the name is that of a robot's base or torso, which has the robot's heading."""
    return is_ground_frame(frame) or bool(_BODY_NAME.search(basename(frame)))


def get_sibling_frame(frame: str, name: str) -> str:
    """Return `name` with the prefix of `frame`."""
    return join(dirname(frame), name)


def select_base_frame(frames: Collection[str], odometry_child: str, prefix: str = "") -> str | None:
    """Return the first that is among `frames` of: base_footprint, a body that odometry describes, and base_link."""
    prefixes = dirname(odometry_child), prefix, ""
    candidates = (
        *(join(each, FOOTPRINT_FRAME) for each in prefixes if each),
        FOOTPRINT_FRAME,
        odometry_child if is_body_frame(odometry_child) else "",
        *(join(each, BASE_LINK_FRAME) for each in prefixes if each),
        BASE_LINK_FRAME,
        odometry_child,
    )
    return next((frame for frame in candidates if frame and frame in frames), None)


def find_odometry_frame(frame: str, parents: Mapping[str, str]) -> str | None:
    """Return the ancestor of `frame` with `odom` in its name that is nearest to the root."""
    _, *ancestors = list_ancestors(frame, parents)
    return next((each for each in reversed(ancestors) if "odom" in basename(each).lower()), None)


def infer_frame_parameters(
    parents: Mapping[str, str], camera_frame: str, odometry: Any | None, prefix: str = ""
) -> dict[str, str]:
    """Return `frames.base` and `frames.odom`, as far as the tf tree and a message of the odometry topic show them."""
    child_frame = getattr(odometry, "child_frame_id", "").lstrip("/")
    body_frame = next(filter(is_body_frame, list_ancestors(camera_frame, parents)[1:]), "")
    frames = {*parents, *parents.values()}
    base_frame = select_base_frame(frames, child_frame, dirname(body_frame) or prefix) or body_frame or child_frame
    odometry_frame = find_odometry_frame(base_frame, parents)
    if odometry and child_frame and (header_frame := odometry.header.frame_id.lstrip("/")):
        odometry_frame = find_odometry_frame(header_frame, parents) or header_frame
    return {name: frame for name, frame in (("frames.base", base_frame), ("frames.odom", odometry_frame)) if frame}
