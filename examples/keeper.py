"""Stands between the ball and our goal, blocks shots, and clears a ball to which it is the team's first robot.

uv run pitchsense launch team.launch.xml rviz:=false
uv run python examples/keeper.py --ros-args -r __ns:=/robot1
"""

import cmath

from pitchsense.msg import World
from player import MAX_TURN_RADPS, Action, kick_ball, locate_ball, run_player, transform_to_robot, walk_to_target

GUARD_DISTANCE_M = 0.7  # From the goal line.
MIN_GOAL_PROBABILITY = 0.1


def choose_action(world: World) -> Action:
    if not world.own_goal:  # The goals are empty without a pose: look around.
        return Action(turn_radps=MAX_TURN_RADPS)
    guarded, opponent_goal = (complex(goal.x, goal.y) for goal in (*world.own_goal, *world.opponent_goal))
    ball = locate_ball(world)
    if world.goal_line_crossing and world.goal_line_crossing[0].goal_probability > MIN_GOAL_PROBABILITY:
        guarded = transform_to_robot(world, world.goal_line_crossing[0].x, world.goal_line_crossing[0].y)
    elif ball is not None and world.first_to_ball == world.player:
        return kick_ball(world, ball, opponent_goal)
    threat = opponent_goal if ball is None else ball
    return walk_to_target(world, guarded + cmath.rect(GUARD_DISTANCE_M, cmath.phase(threat - guarded)), threat)


if __name__ == "__main__":
    run_player("keeper", choose_action)
