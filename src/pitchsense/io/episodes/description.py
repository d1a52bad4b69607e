"""episode.yaml: the field, platform, camera and robots of an episode. The models' field names are its stored keys."""

from pathlib import Path
from typing import Any

import pydantic

from pitchsense.common.parameters import parse_model
from pitchsense.common.yaml_loader import read_yaml
from pitchsense.geometry.field_model import Field
from pitchsense.pipeline.stage_registry import StageContext

DESCRIPTION_FILE = "episode.yaml"


class EpisodeCamera(pydantic.BaseModel, allow_inf_nan=False):
    height: float = pydantic.Field(0.0, ge=0)  # Metres. Zero if ranges do not come from projection to the ground.
    fov_deg: float = pydantic.Field(gt=0, le=360)
    max_range: float = pydantic.Field(gt=0)  # Metres.


class EpisodeRobots(pydantic.BaseModel):
    radius: float  # Metres.
    max_speed: float  # Metres per second.
    max_opponents: int


class EpisodeDescription(Field, frozen=True):
    platform: str
    camera: EpisodeCamera
    robots: EpisodeRobots

    @property
    def parameters(self) -> dict[str, Any]:
        """The parameter values that the description implies, by dotted name."""
        return {
            "platform": self.platform,
            "game.robot_radius_m": self.robots.radius,
            "game.max_speed_mps": self.robots.max_speed,
            "game.max_opponents": self.robots.max_opponents,
        }


def make_episode_description(context: StageContext, camera: EpisodeCamera) -> EpisodeDescription:
    game = context.config.game
    robots = EpisodeRobots(radius=game.robot_radius_m, max_speed=game.max_speed_mps, max_opponents=game.max_opponents)
    return EpisodeDescription(
        platform=context.config.bundled_platform,
        field=context.field.field,
        landmarks=context.field.landmarks,
        camera=camera,
        robots=robots,
    )


def read_episode_description(directory: Path) -> EpisodeDescription:
    path = directory / DESCRIPTION_FILE
    return parse_model(EpisodeDescription, read_yaml(path), path)
