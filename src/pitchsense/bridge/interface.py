"""The values that a node exchanges with its transport."""

import hashlib
from pathlib import Path
from typing import Any, NamedTuple

IDLE_BATCH_PERIOD_FACTOR = 4


class Qos(NamedTuple):
    depth: int
    is_reliable: bool = True
    is_transient_local: bool = False
    # The topic's messages are delivered with any other's, this long after another's, and otherwise at intervals of
    # IDLE_BATCH_PERIOD_FACTOR times this. None is lost while `depth` covers that interval. 0: each one at once.
    batch_period_s: float = 0.0


class NodeInfo(NamedTuple):
    name: str  # After remapping.
    namespace: str
    domain_id: int
    pid: int  # Of the process that runs the middleware.
    use_sim_time: bool
    parameter_overrides: dict[str, Any]  # From `-p` and `--params-file`, except rclpy's own such as use_sim_time.


class PublisherInfo(NamedTuple):
    node_name: str
    type_name: str
    is_reliable: bool
    is_transient_local: bool


class ParameterDeclaration(NamedTuple):
    name: str
    value: Any
    description: str
    is_read_only: bool
    has_dynamic_type: bool
    bounds: tuple[float, ...]  # Empty, or lower and upper. They are ints for an integer parameter.


class Sample(NamedTuple):
    subscription_id: int
    data: bytes  # CDR.
    arrival_ns: int  # On the node's clock.
    source_ns: int  # When it was published, on the publisher's system clock. 0 if unknown.


class Events(NamedTuple):
    samples: list[Sample]  # Those of batched subscriptions first, and then in the order of subscription.
    subscribed_publisher_ids: list[int]
    sim_time_ns: int | None  # None without use_sim_time.


def compute_interface_digest(message_directory: Path) -> str:
    """Return a hash of this package's sources and the .msg files, on which a bridge and its worker must agree."""
    paths = *sorted(Path(__file__).parent.glob("*.py")), *sorted(message_directory.glob("*.msg"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()
