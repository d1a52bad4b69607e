"""Plays recorded messages to a robot's nodes, from the robot's own Python. Usage: robot_player.py DIRECTORY.

DIRECTORY/steps.pickle has a list of (stamp_ns, [(topic, type name, CDR bytes)]). Each step ends with an image, and the
next follows once there is a World for it. The World messages are saved in DIRECTORY/worlds.pickle.
"""

import pickle
import sys
import time
from importlib import import_module
from pathlib import Path

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from pitchsense.msg import World
from rclpy.serialization import deserialize_message
from rclpy.time import Time
from rosgraph_msgs.msg import Clock

START_TIMEOUT_S = 300
STEP_TIMEOUT_S = 10  # After this long, a message was lost because its publisher had not discovered the subscriber.


class RobotPlayer:
    def __init__(self, steps):
        self._node, self._steps = rclpy.create_node("robot"), steps
        self._clock_publisher, self._publishers = self._node.create_publisher(Clock, "/clock", 1), {}
        for topic, type_name in {(topic, type_name) for _, messages in steps for topic, type_name, _ in messages}:
            package, _, name = type_name.split("/")
            message_class = getattr(import_module(f"{package}.msg"), name)
            self._publishers[topic] = self._node.create_publisher(message_class, topic, 10)

    def play_steps(self):
        """Return the serialized World messages."""
        worlds, reports = [], []
        self._node.create_subscription(World, "/robot1/world", worlds.append, 1000, raw=True)
        self._node.create_subscription(DiagnosticArray, "/diagnostics", reports.append, 10)

        def is_connected():
            has_subscribers = all(publisher.get_subscription_count() for publisher in self._publishers.values())
            return has_subscribers and len(reports) > 1 and "waiting" not in reports[-1].status[0].message

        def get_world_stamp_ns():
            return Time.from_msg(deserialize_message(worlds[-1], World).header.stamp).nanoseconds if worlds else 0

        assert self._spin_until(is_connected, START_TIMEOUT_S), reports[-1:]
        for stamp_ns, messages in self._steps:
            self._clock_publisher.publish(Clock(clock=Time(nanoseconds=stamp_ns).to_msg()))
            for topic, _, data in messages:
                self._publishers[topic].publish(data)
            self._spin_until(lambda stamp_ns=stamp_ns: get_world_stamp_ns() >= stamp_ns, STEP_TIMEOUT_S)
        return worlds

    def _spin_until(self, condition, timeout_s):
        deadline_s = time.monotonic() + timeout_s
        while not condition() and time.monotonic() < deadline_s:
            rclpy.spin_once(self._node, timeout_sec=0.1)
        return condition()


if __name__ == "__main__":
    directory = Path(sys.argv[1])
    rclpy.init()
    player = RobotPlayer(pickle.loads((directory / "steps.pickle").read_bytes()))
    (directory / "worlds.pickle").write_bytes(pickle.dumps(player.play_steps()))
