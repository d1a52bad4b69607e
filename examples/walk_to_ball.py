"""Walks to the ball, using only the `world` topic.

uv run pitchsense launch team.launch.xml rviz:=false
uv run python examples/walk_to_ball.py --ros-args -r __ns:=/robot1
"""

import math
from contextlib import suppress

import rclpy
from geometry_msgs.msg import Twist
from pitchsense.msg import World
from rclpy.executors import ExternalShutdownException

STOP_DISTANCE_M, MAX_SPEED_MPS, MAX_TURN_RADPS = 0.5, 0.6, 1.0
GAIN_PER_S = 2  # Of the proportional controllers for distance and bearing.
BALL_TIMEOUT_S = 1


def locate_ball(world: World) -> tuple[float, float] | None:
    """Return the ball's distance and bearing. `own_ball` is in the robot frame; the team's `ball` requires a pose."""
    if world.own_ball and world.own_ball[0].unseen_s < BALL_TIMEOUT_S:
        ball = world.own_ball[0]
        return math.hypot(ball.x, ball.y), math.atan2(ball.y, ball.x)
    if world.ball and world.state == World.TRACKING:
        x, y, heading = world.pose
        dx, dy = world.ball[0].x - x, world.ball[0].y - y
        return math.hypot(dx, dy), math.remainder(math.atan2(dy, dx) - heading, math.tau)
    return None


def compute_velocity(world: World) -> Twist:
    twist = Twist()
    if not (ball := locate_ball(world)):
        twist.angular.z = MAX_TURN_RADPS  # Turn on the spot to search for the ball.
        return twist
    distance_m, bearing_rad = ball
    twist.angular.z = max(-MAX_TURN_RADPS, min(GAIN_PER_S * bearing_rad, MAX_TURN_RADPS))
    speed_mps = min(GAIN_PER_S * max(distance_m - STOP_DISTANCE_M, 0), MAX_SPEED_MPS)
    twist.linear.x = speed_mps * max(math.cos(bearing_rad), 0.0)
    return twist


with suppress(KeyboardInterrupt, ExternalShutdownException), rclpy.init():
    node = rclpy.create_node("walk_to_ball")
    publisher = node.create_publisher(Twist, "cmd_vel", 1)
    node.create_subscription(World, "world", lambda world: publisher.publish(compute_velocity(world)), 1)
    rclpy.spin(node)
