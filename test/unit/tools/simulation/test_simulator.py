from itertools import islice

import numpy as np

from pitchsense.geometry.pose2 import Pose2
from pitchsense.tools.simulation.match import AWAY_TEAM, HOME_TEAM, simulate_match
from pitchsense.tools.simulation.simulator import Simulation, get_true_objects


def render_first_image(seed):
    frame, *_ = next(Simulation(1, seed).render_steps())
    return frame.readings.image


def test_simulation_is_determined_by_seed():
    image = render_first_image(seed=3)
    assert np.array_equal(image, render_first_image(seed=3))
    assert not np.array_equal(image, render_first_image(seed=4))


def test_odometry_drift_is_nonzero_and_bounded(shots):
    simulation, frames = shots
    last_readings = frames[-1].readings
    first_pose, *_, last_pose = (
        Pose2(robot.x, robot.y, robot.theta)
        for objects in simulation.truth.values()
        for robot in objects["teammate"]
        if robot.id == last_readings.player
    )
    assert 0.005 < (first_pose @ last_readings.odom_from_robot).compute_distance_m(last_pose) < 0.4


def test_teams_have_different_builds(shots):
    simulation, _ = shots
    home, away = (simulation.scene_builder.builds[side] for side in (HOME_TEAM, AWAY_TEAM))
    assert home.jersey_bgr != away.jersey_bgr
    assert not np.allclose(home.joint_offsets_m, away.joint_offsets_m, atol=0.01)


def test_referee_walks_on_field_and_is_absent_from_truth(shots, rng):
    simulation, _ = shots
    states = list(islice(simulate_match(simulation.field, simulation.config.game, rng), 600))
    half_length_m, half_width_m = simulation.field.half_size_m
    positions = np.array([state.referee.position for state in states])
    assert np.ptp(positions.real) > 1
    assert np.mean((abs(positions.real) < half_length_m) & (abs(positions.imag) < half_width_m)) > 0.9
    assert min(abs(state.referee.position - player.position) for state in states for player in state.players) > 0.5
    assert len(get_true_objects(states[-1])["opponent"]) == 3
    figures = simulation.scene_builder.build_scene(states[-1], None).figures
    assert [figure.build.category for figure in figures] == ["robot"] * 6 + ["person"]
