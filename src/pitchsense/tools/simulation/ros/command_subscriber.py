"""The topics by which behaviour code controls a simulated robot. docs/simulator.md describes them."""

import time
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

from pitchsense.bridge.interface import Qos
from pitchsense.conversions.messages import load_message_class
from pitchsense.ros.node import Node, ReceivedMessage
from pitchsense.tools.simulation.match import RobotCommand

_PAN_JOINT, _TILT_JOINT = "head_pan", "head_tilt"
_MAX_MAGNITUDE = 1e6  # Far above any limit of the robot, and far below an overflow.
_WARNING_PERIOD_S = 5.0


class CommandSubscriber:
    """Writes each valid message to `command`. An invalid one is logged, and changes nothing."""

    def __init__(self, node: Node, namespace: str) -> None:
        self.command = RobotCommand()
        self.message_counts = Counter[str]()  # By topic, with the invalid ones.
        self._node, self._namespace = node, namespace
        self._next_warning_s = 0.0  # On the monotonic clock.
        self._subscribe_topic("geometry_msgs/msg/Twist", "cmd_vel", self._apply_velocity)
        self._subscribe_topic("sensor_msgs/msg/JointState", "cmd_head", self._apply_head_angles)
        self._subscribe_topic("geometry_msgs/msg/Vector3", "cmd_kick", self._apply_kick)

    def _subscribe_topic(self, type_name: str, name: str, apply_message: Callable[[Any], None]) -> None:
        topic = f"/{self._namespace}/{name}"

        def on_message(received: ReceivedMessage) -> None:
            self.message_counts[name] += 1
            try:
                apply_message(received.deserialize())
            except ValueError as error:
                if time.monotonic() >= self._next_warning_s:
                    self._next_warning_s = time.monotonic() + _WARNING_PERIOD_S
                    self._node.log_warning(f"{topic}: {error}")

        self._node.create_subscription(load_message_class(type_name), topic, on_message, Qos(1))

    def _apply_velocity(self, twist: Any) -> None:
        _check_magnitudes("linear.x, linear.y and angular.z", (twist.linear.x, twist.linear.y, twist.angular.z))
        self.command.velocity = complex(twist.linear.x, twist.linear.y), twist.angular.z

    def _apply_head_angles(self, joints: Any) -> None:
        if len(joints.name) != len(joints.position) or not {_PAN_JOINT, _TILT_JOINT}.intersection(joints.name):
            raise ValueError(
                f"name must include {_PAN_JOINT} or {_TILT_JOINT}, with one position for each name, "
                f"got {list(joints.name)} and {len(joints.position)} positions"
            )
        _check_magnitudes("position", joints.position.tolist())
        angles_rad = dict(zip(joints.name, joints.position.tolist(), strict=True))
        self.command.pan_rad = angles_rad.get(_PAN_JOINT, self.command.pan_rad)
        self.command.tilt_rad = angles_rad.get(_TILT_JOINT, self.command.tilt_rad)

    def _apply_kick(self, velocity: Any) -> None:
        _check_magnitudes("x and y", (velocity.x, velocity.y))
        self.command.kick_velocity = complex(velocity.x, velocity.y)


def _check_magnitudes(field_names: str, values: Iterable[float]) -> None:
    if not all(abs(value) < _MAX_MAGNITUDE for value in values):
        raise ValueError(f"{field_names} must be finite and below {_MAX_MAGNITUDE:g}, got {list(values)}")
