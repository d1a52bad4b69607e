"""Gives a bridge that publishes images enough shared memory for them, which Fast DDS's default profile does not."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from pitchsense.common.resources import get_share_directory
from pitchsense.ros.compat.shared_memory_port import DEPRECATED_PROFILES_VARIABLE, PROFILES_VARIABLE

_UDP_TRANSPORT = "<transport_id>udp</transport_id>"


@contextmanager
def provide_image_profile() -> Iterator[dict[str, str]]:
    """Yield the environment variable that selects config/fastdds.xml, or none if the user has chosen a profile."""
    if os.environ.get(PROFILES_VARIABLE) or os.environ.get(DEPRECATED_PROFILES_VARIABLE):
        yield {}
        return
    text = (get_share_directory() / "config" / "fastdds.xml").read_text("utf-8")
    distribution = os.environ.get("ROS_DISTRO", "rolling")  # The names are in alphabetical order.
    if distribution <= "humble" and os.environ.get("ROS_LOCALHOST_ONLY") == "1":
        # rmw then adds a UDP transport on loopback, and would keep this one on all interfaces beside it.
        descriptors, _, participant = text.rpartition(_UDP_TRANSPORT)
        text = descriptors + participant
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as profile:
        print(text, file=profile, flush=True)
        yield {DEPRECATED_PROFILES_VARIABLE if distribution < "kilted" else PROFILES_VARIABLE: profile.name}
