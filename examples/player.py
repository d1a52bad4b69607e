"""What keeper.py and striker.py share. Positions and velocities are complex, x + iy, in the robot's frame."""

import cmath
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import rclpy
from geometry_msgs.msg import Twist, Vector3
from pitchsense.msg import RefereeState, World
from rclpy.executors import ExternalShutdownException
from sensor_msgs.msg import JointState

MAX_SPEED_MPS, MAX_TURN_RADPS, GAIN_PER_S = 0.5, 1.0, 2.5
CLEARANCE_M = 0.5  # From this robot's centre to an obstacle's surface.
KICK_DISTANCE_M, KICK_SPEED_MPS = 0.33, 3.0
BALL_TIMEOUT_S = 1


class Action(NamedTuple):
    velocity: complex = 0j
    turn_radps: float = 0.0
    kick: complex = 0j  # The velocity to give the ball.


def transform_to_robot(world: World, x: float, y: float) -> complex:
    robot_x, robot_y, heading = map(float, world.pose)
    return complex(x - robot_x, y - robot_y) * cmath.rect(1, -heading)


def locate_ball(world: World) -> complex | None:
    if world.own_ball and world.own_ball[0].unseen_s < BALL_TIMEOUT_S:
        return complex(world.own_ball[0].x, world.own_ball[0].y)
    if world.ball and world.state == World.TRACKING:
        return transform_to_robot(world, world.ball[0].x, world.ball[0].y)
    return None


def avoid_circle(velocity: complex, centre: complex, radius_m: float) -> complex:
    """Return `velocity`, turned to the circle's tangent if it points into a circle within a metre."""
    if not 0 < abs(centre) < radius_m + 1:
        return velocity
    offset_rad, half_angle_rad = cmath.phase(velocity / centre), cmath.asin(min(radius_m / abs(centre), 1)).real
    if abs(offset_rad) >= half_angle_rad:
        return velocity
    return cmath.rect(abs(velocity), cmath.phase(centre) + (half_angle_rad if offset_rad > 0 else -half_angle_rad))


def walk_to_target(world: World, target: complex, facing: complex) -> Action:
    """Walk to `target` around the obstacles that are nearer than it, and turn towards `facing`."""
    velocity = cmath.rect(min(GAIN_PER_S * abs(target), MAX_SPEED_MPS), cmath.phase(target))
    for obstacle in reversed(world.obstacles):  # The nearest comes last, so it has the last effect.
        centre, radius_m = complex(obstacle.x, obstacle.y), obstacle.radius_m + CLEARANCE_M
        if abs(centre) - radius_m < abs(target):
            velocity = avoid_circle(velocity, centre, radius_m)
    return Action(velocity, max(-MAX_TURN_RADPS, min(GAIN_PER_S * cmath.phase(facing), MAX_TURN_RADPS)))


def kick_ball(world: World, ball: complex, goal: complex) -> Action:
    """Walk around the ball until it is between this robot and `goal`, and kick it there."""
    direction = cmath.rect(1, cmath.phase(goal - ball))
    if abs(cmath.phase(ball / direction)) > 0.6:
        behind_ball = ball - 2 * KICK_DISTANCE_M * direction
        return walk_to_target(world, avoid_circle(behind_ball, ball, 1.5 * KICK_DISTANCE_M), ball)
    action = walk_to_target(world, ball - KICK_DISTANCE_M * direction, ball)
    return action._replace(kick=KICK_SPEED_MPS * direction) if abs(ball) < 2 * KICK_DISTANCE_M else action


def run_player(name: str, choose_action: Callable[[World], Action]) -> None:
    """Answer each world with one command on each topic. Without a referee, the robot plays."""
    may_move = True

    def publish_action(action: Action) -> None:
        linear, angular = Vector3(x=action.velocity.real, y=action.velocity.imag), Vector3(z=action.turn_radps)
        velocity_publisher.publish(Twist(linear=linear, angular=angular))
        kick_publisher.publish(Vector3(x=action.kick.real, y=action.kick.imag))

    def on_world(world: World) -> None:
        publish_action(choose_action(world) if may_move else Action())
        head_publisher.publish(JointState(name=["head_pan", "head_tilt"], position=world.gaze.tolist()))

    def on_referee(referee: RefereeState) -> None:
        nonlocal may_move
        may_move = referee.state == RefereeState.PLAYING and not (referee.stopped or referee.penalised)
        if not may_move:  # At once, without waiting for an image.
            publish_action(Action())

    with suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.init()
        node = rclpy.create_node(name)
        velocity_publisher = node.create_publisher(Twist, "cmd_vel", 1)
        head_publisher = node.create_publisher(JointState, "cmd_head", 1)
        kick_publisher = node.create_publisher(Vector3, "cmd_kick", 1)
        node.create_subscription(RefereeState, "referee", on_referee, 1)
        node.create_subscription(World, "world", on_world, 1)
        rclpy.spin(node)
