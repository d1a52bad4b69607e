"""Simulated input files of any size, for timing the commands."""

from pathlib import Path

import numpy as np
import yaml

from benchmarks.overhead_accuracy import render_overhead_video
from pitchsense.geometry.field_of_view import FOV_FAR, FOV_HALF_ANGLE, FOV_HEIGHT
from pitchsense.io.episodes.description import EpisodeCamera, make_episode_description
from pitchsense.io.episodes.estimates import write_truth
from pitchsense.io.episodes.writer import write_episode
from pitchsense.io.images import write_image
from pitchsense.tools.simulation.percept_robot import NOMINAL_FIELD_OF_VIEW
from pitchsense.tools.simulation.percept_teams import SimulatedTeams
from pitchsense.tools.simulation.rendering.camera import make_camera_model
from pitchsense.tools.simulation.simulator import Simulation

_TEAM_SIZE = 5
_IMAGE_PLAYER = 2
_VIDEO_WIDTH_PX = 1280


def write_team_episode(directory: Path, duration_s: float, seed: int) -> None:
    """Write an episode of two teams of five, with ground truth."""
    teams, fov = SimulatedTeams(_TEAM_SIZE, "spl", seed=seed), NOMINAL_FIELD_OF_VIEW.tolist()
    camera = EpisodeCamera(height=fov[FOV_HEIGHT], fov_deg=np.degrees(2 * fov[FOV_HALF_ANGLE]), max_range=fov[FOV_FAR])
    directory.mkdir()
    with write_episode(directory, make_episode_description(teams.make_context(1), camera), exact=False) as writer:
        for player, value in teams.generate_inputs(duration_s):
            writer.add_value(player, value)
    write_truth(directory / "truth.csv.gz", teams.truth)


def write_rendered_image(path: Path, width_px: int, height_px: int) -> None:
    simulation = Simulation(0, seed=1, camera_model=make_camera_model(width_px, height_px))
    [frame] = next(simulation.render_steps([_IMAGE_PLAYER]))
    write_image(path, frame.readings.image)


def write_overhead_recording(directory: Path, duration_s: float) -> None:
    """Write video.mp4 and setup.yaml, the inputs of `truth`."""
    directory.mkdir()
    simulation = Simulation(duration_s, seed=1)
    setup = render_overhead_video(directory / "video.mp4", simulation, _VIDEO_WIDTH_PX, np.random.default_rng(1)).setup
    content = setup.model_dump(mode="json", exclude_defaults=True) | {"field": simulation.config.game.field}
    (directory / "setup.yaml").write_text(yaml.safe_dump(content))
