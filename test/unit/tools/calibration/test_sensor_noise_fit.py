import numpy as np
import pytest
from helpers import run_cli_in_process

from pitchsense.config.robot import make_config, read_parameters
from pitchsense.io.episodes.description import EpisodeCamera, EpisodeDescription, EpisodeRobots
from pitchsense.io.episodes.estimates import GroundTruthObject, write_truth
from pitchsense.io.episodes.writer import write_episode
from pitchsense.tools.simulation.percept_robot import SimulatedRobot
from pitchsense.types.sensors import InitialPose
from pitchsense.types.stamped import NS_PER_S

TRUE_PARAMETERS = {
    "odometry.distance_scale": 1.15,
    "odometry.distance_scale_sd": 0.001,
    "sensors.shake_tilt_sd_rad": 0.005,
}


@pytest.mark.parametrize("truth_option", ["--truth", "--no-truth"])
def test_calibrate_sensors_recovers_simulated_parameters(field, rng, tmp_path, truth_option):
    robot, true_poses = SimulatedRobot(field, make_config(TRUE_PARAMETERS), rng), {}
    camera = EpisodeCamera(height=0.5, fov_deg=60, max_range=4.2)
    robots = EpisodeRobots(radius=0.15, max_speed=0.4, max_opponents=0)
    description = EpisodeDescription(platform="nao", field=field.field, camera=camera, robots=robots)
    with write_episode(tmp_path, description, exact=False) as episode:
        episode.add_value(1, InitialPose(0, robot.pose))
        for value in robot.generate_inputs(450):
            episode.add_value(1, value)
            true_poses[value.stamp_ns / NS_PER_S] = {"teammate": [GroundTruthObject(1, *robot.pose)]}
    write_truth(tmp_path / "truth.csv.gz", true_poses)
    run_cli_in_process("calibrate", "sensors", tmp_path, "--out", tmp_path / "fitted.yaml", "--rounds", 1, truth_option)
    fitted = make_config(read_parameters(tmp_path / "fitted.yaml"))
    assert fitted.odometry.distance_scale == pytest.approx(1.15, abs=0.06)
    assert np.log(fitted.sensors.shake_tilt_sd_rad / 0.005) == pytest.approx(0, abs=0.4)
