"""Searches for the ball, and shoots at the goal when it is the team's first robot to the ball.

uv run pitchsense launch team.launch.xml rviz:=false
uv run python examples/striker.py --ros-args -r __ns:=/robot3
"""

import cmath

from pitchsense.msg import Obstacle, World
from player import MAX_TURN_RADPS, Action, kick_ball, locate_ball, run_player, transform_to_robot, walk_to_target

SUPPORT_DISTANCE_M = 1.5


def choose_aim(world: World) -> complex:
    """Return the middle of the half of the goal that is further from any robot."""
    [goal] = world.opponent_goal
    posts = complex(goal.left_post_x, goal.left_post_y), complex(goal.right_post_x, goal.right_post_y)
    robots = [complex(each.x, each.y) for each in world.obstacles if each.category == Obstacle.ROBOT]
    aims = [(complex(goal.x, goal.y) + post) / 2 for post in posts]
    return max(aims, key=lambda aim: min((abs(aim - robot) for robot in robots), default=0))


def choose_action(world: World) -> Action:
    ball = locate_ball(world)
    if ball is None and world.ball_search_position:
        target = transform_to_robot(world, *world.ball_search_position)
        return walk_to_target(world, target, target)
    if ball is None or not world.opponent_goal:  # The goals are empty without a pose: look around.
        return Action(turn_radps=MAX_TURN_RADPS)
    if world.first_to_ball not in (0, world.player):
        return walk_to_target(world, ball - cmath.rect(SUPPORT_DISTANCE_M, cmath.phase(ball)), ball)
    return kick_ball(world, ball, choose_aim(world))


if __name__ == "__main__":
    run_player("striker", choose_action)
