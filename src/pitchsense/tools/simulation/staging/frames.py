"""The sequence of staged frames. Every third venue is that of a simulated match; the others are random."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count, islice
from typing import NamedTuple

import numpy as np

from pitchsense.common.array_types import AnyArray, Float64Array
from pitchsense.geometry.field_model import Field
from pitchsense.geometry.pose2 import Pose2
from pitchsense.geometry.transform3 import convert_to_matrix
from pitchsense.tools.simulation.match import START_POSES, simulate_match
from pitchsense.tools.simulation.rendering.camera import Drawing, Renderer
from pitchsense.tools.simulation.rendering.scene import MatchSceneBuilder, Scene
from pitchsense.tools.simulation.simulator import RenderedFrame, Simulation, make_camera_transform
from pitchsense.tools.simulation.staging.cameras import degrade_image, sample_camera_model, sample_camera_pose
from pitchsense.tools.simulation.staging.scenes import apply_ambient_occlusion, sample_scene
from pitchsense.tools.simulation.staging.venues import sample_field, sample_light, sample_venue
from pitchsense.types.sensors import SensorReadings

# Chosen by hand.
_IMAGES_PER_VENUE, _MATCH_VENUE_PERIOD = 12, 3
_MATCH_STEP_STRIDE = 25
_RANDOM_SCENE_PROBABILITY = 0.3  # In a match's venue.


class StagedFrame(NamedTuple):
    frame: RenderedFrame  # Of its readings, only the image and the intrinsics are meaningful.
    drawing: Drawing
    field: Field
    venue_name: str


def render_staged_frames(image_count: int, seed: int) -> Iterator[StagedFrame]:
    return islice(_render_venues(seed), image_count)


def _render_venues(seed: int) -> Iterator[StagedFrame]:
    for venue_index in count():
        rng = np.random.default_rng((seed, venue_index))
        if venue_index % _MATCH_VENUE_PERIOD == 1:
            frames = _render_match_venue(f"match-{seed}-{venue_index}", rng)
        else:
            frames = _render_random_venue(f"random-{seed}-{venue_index}", rng)
        yield from islice(frames, _IMAGES_PER_VENUE)


def _render_random_venue(name: str, rng: np.random.Generator) -> Iterator[StagedFrame]:
    field, renderer = sample_field(rng), Renderer(rng, sample_camera_model(rng))
    venue, half_fov_rad = sample_venue(field, rng), _get_half_fov_rad(renderer)
    while True:
        turf_bgr = venue.turf_bgr * rng.uniform(0.85, 1.15, 3)
        relit_venue = replace(venue, turf_bgr=turf_bgr, light=sample_light(turf_bgr, rng))
        field_from_camera, yaw_rad = sample_camera_pose(field, half_fov_rad, rng)
        scene = sample_scene(relit_venue, complex(*field_from_camera[:2, 3]), yaw_rad, half_fov_rad, rng)
        drawing = renderer.draw_scene(field_from_camera, scene)
        image = renderer.apply_sensor_effects(apply_ambient_occlusion(drawing, rng), rng.laplace(0, 0.9))
        image = degrade_image(image, rng)
        yield StagedFrame(_make_frame(image, field_from_camera, scene, renderer), drawing, field, name)


def _render_match_venue(name: str, rng: np.random.Generator) -> Iterator[StagedFrame]:
    """Yield views of a match through its robots' camera, with new builds in each, and some random scenes."""
    simulation = Simulation(0, int(rng.integers(1 << 32)))
    field, game, renderer = simulation.field, simulation.config.game, simulation.renderer
    venue = simulation.scene_builder.venue
    for state in islice(simulate_match(field, game, rng), 0, None, _MATCH_STEP_STRIDE):
        viewer = state.players[rng.integers(len(START_POSES))]
        position, yaw_rad = viewer.position, viewer.heading_rad + viewer.pan_rad
        field_from_camera = convert_to_matrix(make_camera_transform(position.real, position.imag, yaw_rad))
        if rng.random() < _RANDOM_SCENE_PROBABILITY:
            scene = sample_scene(venue, position, yaw_rad, _get_half_fov_rad(renderer), rng)
        else:
            scene = MatchSceneBuilder(venue, game, rng).build_scene(state, viewer)
        drawing = renderer.draw_scene(field_from_camera, scene)
        image = renderer.apply_sensor_effects(drawing.image, rng.normal())
        yield StagedFrame(_make_frame(image, field_from_camera, scene, renderer), drawing, field, name)


def _get_half_fov_rad(renderer: Renderer) -> float:
    """Return half of the horizontal field of view."""
    return float(renderer.camera_model.edge_angles_rad[0])


def _make_frame(image: AnyArray, field_from_camera: Float64Array, scene: Scene, renderer: Renderer) -> RenderedFrame:
    readings = SensorReadings(0, 1, image, renderer.camera_model, make_camera_transform(0, 0, 0), Pose2())
    return RenderedFrame(readings, field_from_camera, scene, renderer)
