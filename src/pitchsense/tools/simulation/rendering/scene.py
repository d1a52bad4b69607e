"""Everything that one image shows, and the scene of a match's state. The constants were chosen by hand."""

from typing import NamedTuple

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.tools.simulation.figures.colors import JERSEYS_BGR, Color
from pitchsense.tools.simulation.figures.people import sample_person_build
from pitchsense.tools.simulation.figures.poses import compute_gait_angles
from pitchsense.tools.simulation.figures.robots import STYLE_WEIGHTS, sample_robot_build
from pitchsense.tools.simulation.figures.skeleton import Figure, pose_figure
from pitchsense.tools.simulation.match import AWAY_TEAM, HOME_TEAM, NO_TEAM, MatchState, Player
from pitchsense.tools.simulation.rendering.venue import Venue
from pitchsense.types.game import GameParams

SHADOW_X, SHADOW_Y, SHADOW_RADIUS = range(3)
BALL_INDEX = 0  # Among a scene's capsules.
TEAM_JERSEYS_BGR = {HOME_TEAM: JERSEYS_BGR["blue"], AWAY_TEAM: JERSEYS_BGR["red"]}

_ROBOT_HEIGHT_RANGE_M = 0.9, 1.0  # The head is at the camera's height.
_MAX_STRIDE_RAD, _STRIDE_RAD_PER_MPS = 0.22, 0.8
_ROBOT_SHADOW_RADII, _BALL_SHADOW_RADII = 1.6, 1.3
_BALL_BGR = 245, 245, 245


class Scene(NamedTuple):
    venue: Venue
    capsules: Float64Array  # The ball, then the venue's.
    ball_rotation: Float64Array
    figures: list[Figure]  # The robots and people on the carpet. At most 255.
    shadows: Float64Array  # Circles, as rows with the SHADOW_ columns.


def assemble_scene(
    venue: Venue,
    ball: tuple[complex, float, Color],
    ball_rotation: Float64Array,
    figures: list[Figure],
    shadows: list[tuple[complex, float]],
) -> Scene:
    """`ball` is a position, a radius and a colour. `shadows` are centres and radii, to which the ball's is added."""
    position, radius_m, bgr = ball
    center = position.real, position.imag, radius_m
    capsules = np.vstack(((*center, *center, radius_m, *bgr), venue.capsules))
    circles = [
        (point.real, point.imag, size_m) for point, size_m in (*shadows, (position, _BALL_SHADOW_RADII * radius_m))
    ]
    return Scene(venue, capsules, ball_rotation, figures, np.array(circles))


class MatchSceneBuilder:
    """Holds a match's venue, and a random build for each team and for the referee. The teams differ in style."""

    def __init__(self, venue: Venue, game: GameParams, rng: np.random.Generator) -> None:
        self.venue, self._game, styles = venue, game, list(STYLE_WEIGHTS)
        self.builds = {
            side: sample_robot_build(rng, styles[style_index], rng.uniform(*_ROBOT_HEIGHT_RANGE_M), jersey_bgr)
            for (side, jersey_bgr), style_index in zip(
                TEAM_JERSEYS_BGR.items(), rng.permutation(len(styles)), strict=False
            )
        }
        self.builds[NO_TEAM] = sample_person_build(rng, is_referee=True)

    def build_scene(self, state: MatchState, viewer: Player | None) -> Scene:
        """Return the scene with the players other than `viewer`, in their order, and then the referee."""
        players = [*state.players, state.referee] if state.referee else state.players
        figures = [self._pose_player(player) for player in players if player is not viewer]
        shadows = [(player.position, _ROBOT_SHADOW_RADII * self._game.robot_radius_m) for player in players]
        ball = state.ball, self._game.ball_radius_m, _BALL_BGR
        return assemble_scene(self.venue, ball, state.ball_rotation, figures, shadows)

    def _pose_player(self, player: Player) -> Figure:
        build, stride_rad = self.builds[player.side], min(_STRIDE_RAD_PER_MPS * abs(player.velocity), _MAX_STRIDE_RAD)
        angles_rad = compute_gait_angles(build, player.gait_phase_rad / build.height_m, stride_rad, player.pan_rad)
        return pose_figure(build, angles_rad, player.position, player.heading_rad)
