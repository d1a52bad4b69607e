"""Export of a replayed recording as an episode whose replay gives the same estimates."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import yaml

from pitchsense.config.migration import PARAMETER_FORMAT_VERSION
from pitchsense.config.robot import RobotConfig, compute_overrides
from pitchsense.io.bags.paths import PARAMETERS_FILE
from pitchsense.io.episodes.description import EpisodeCamera, EpisodeDescription, make_episode_description
from pitchsense.io.episodes.writer import EpisodeWriter, write_episode
from pitchsense.pipeline.stage_registry import VISION_STAGES, StageContext
from pitchsense.types.stamped import Stamped

_UNUSED_PREFIXES = tuple(f"{name}." for name in ("camera", "frames", "network", "topics", "recorder", *VISION_STAGES))
_CAMERA_TIMING_KEYS = "latency_s", "name", "frame_id"  # The localizer looks up a camera's latency by its frame id.
_IMPLIED_PARAMETERS = "platform", "team.player", "game.field", "vendor"  # The episode defines or replaces these.
_NOMINAL_FOV_DEG = 360  # Each frame row has the actual field of view.


@contextmanager
def export_episode(
    directory: Path, get_context: Callable[[int], StageContext]
) -> Iterator[Callable[[int, Stamped], None]]:
    """Yield a function to call with each player's inputs and outputs, in replay order."""
    directory.mkdir()
    contexts: dict[int, StageContext] = {}
    writer: EpisodeWriter | None = None
    with ExitStack() as stack:

        def add_value(player: int, value: Stamped) -> None:
            nonlocal writer
            contexts[player] = get_context(player)
            if not writer:  # A source episode has no list of robots, so the description needs a first value.
                writer = stack.enter_context(write_episode(directory, _make_description(contexts[player]), exact=True))
            writer.add_value(player, value)

        yield add_value
    base_values = _make_description(next(iter(contexts.values()))).parameters
    sections = {
        f"/robot{player}/**": {
            "ros__parameters": {"format_version": PARAMETER_FORMAT_VERSION}
            | _compute_estimator_overrides(context.config, base_values)
        }
        for player, context in sorted(contexts.items())
    }
    (directory / PARAMETERS_FILE).write_text(yaml.safe_dump(sections, sort_keys=False))


def _make_description(context: StageContext) -> EpisodeDescription:
    camera = EpisodeCamera(fov_deg=_NOMINAL_FOV_DEG, max_range=context.config.sensors.max_range_m)
    return make_episode_description(context, camera)


def _compute_estimator_overrides(config: RobotConfig, base_values: dict[str, Any]) -> dict[str, Any]:
    """Return the estimators' parameters whose values in `config` differ from those that `base_values` give."""
    cameras = config.camera.by_section
    has_latency = any(camera.latency_s for camera in cameras.values())
    timing_names = {f"{section}.{key}" for section in cameras for key in _CAMERA_TIMING_KEYS if has_latency}
    return {
        name: value
        for name, value in compute_overrides(config, base_values).items()
        if name in timing_names or not (name in _IMPLIED_PARAMETERS or name.startswith(_UNUSED_PREFIXES))
    }
