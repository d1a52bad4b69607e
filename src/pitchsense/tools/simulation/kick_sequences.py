"""Image sequences of a kicked ball that crosses the view of a panning camera, at 30 Hz and with motion blur."""

import cmath
import math
from collections.abc import Iterator

import numpy as np

from pitchsense.geometry.pose2 import Pose2
from pitchsense.geometry.transform3 import convert_to_matrix
from pitchsense.tools.simulation.match import AWAY_TEAM, HOME_TEAM, MatchState, Player, convert_rotation_vector
from pitchsense.tools.simulation.rendering.camera import DEFAULT_CAMERA_MODEL, EXPOSURE_S
from pitchsense.tools.simulation.simulator import START_STAMP_NS, RenderedFrame, Simulation, make_camera_transform
from pitchsense.types.sensors import SensorReadings
from pitchsense.types.stamped import NS_PER_S

STATIONARY_FRAME_COUNT = 3
_FRAME_PERIOD_S = 1 / 30
_MAX_MOVING_FRAME_COUNT, _MAX_ROLL_DISTANCE_M = 30, 2.5  # The sequence ends at whichever comes first.
_SUBFRAME_COUNT = 5  # Images averaged over the exposure time, for motion blur.


def render_kick(simulation: Simulation, speed_mps: float, rng: np.random.Generator) -> Iterator[RenderedFrame]:
    """Yield STATIONARY_FRAME_COUNT frames of a ball at rest, then frames as it rolls at `speed_mps` past two robots."""
    game, start_side = simulation.config.game, rng.choice((-1, 1))
    viewer = Player(HOME_TEAM, 1, complex(-2.5, rng.uniform(-1, 1)), 0.0)
    players = [viewer, *(Player(AWAY_TEAM, 1, complex(*rng.uniform((2, -2), (3.5, 2))), math.pi) for _ in range(2))]
    start_position = viewer.position + cmath.rect(rng.uniform(1.5, 3.5), start_side * 0.5)
    velocity, pan_rate_radps = cmath.rect(speed_mps, -start_side * rng.uniform(1.2, 1.9)), rng.uniform(-0.3, 0.3)
    angular_velocity = np.array([-velocity.imag, velocity.real, 0.0]) / game.ball_radius_m
    moving_frame_count = min(_MAX_MOVING_FRAME_COUNT, round(_MAX_ROLL_DISTANCE_M / speed_mps / _FRAME_PERIOD_S))
    for frame_index in range(STATIONARY_FRAME_COUNT + moving_frame_count):
        pan_rad = pan_rate_radps * frame_index * _FRAME_PERIOD_S
        field_from_camera = convert_to_matrix(
            make_camera_transform(viewer.position.real, viewer.position.imag, pan_rad)
        )
        subframes, scenes = [], []
        for offset_s in np.linspace(-EXPOSURE_S / 2, EXPOSURE_S / 2, _SUBFRAME_COUNT):
            roll_time_s = max((frame_index - STATIONARY_FRAME_COUNT + 0.5) * _FRAME_PERIOD_S + offset_s, 0)
            ball_rotation = convert_rotation_vector(angular_velocity * roll_time_s)
            state = MatchState(0.0, players, start_position + velocity * roll_time_s, ball_rotation)
            scenes.append(simulation.scene_builder.build_scene(state, viewer))
            subframes.append(simulation.renderer.render_image(field_from_camera, scenes[-1], 0))
        image = np.mean(subframes, axis=0, dtype=np.float32).astype(np.uint8)
        stamp_ns = START_STAMP_NS + round(frame_index * _FRAME_PERIOD_S * NS_PER_S)
        robot_from_camera = make_camera_transform(0, 0, pan_rad)
        readings = SensorReadings(stamp_ns, viewer.number, image, DEFAULT_CAMERA_MODEL, robot_from_camera, Pose2())
        yield RenderedFrame(readings, field_from_camera, scenes[_SUBFRAME_COUNT // 2], simulation.renderer)
