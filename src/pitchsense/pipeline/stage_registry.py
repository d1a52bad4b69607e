"""The constructor, parameters, input types and output types of each pipeline stage.

Separate nodes, the composed node and replay all run from this table. A stage receives every value of its input types.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Concatenate

import numpy as np

from pitchsense.config.robot import RobotConfig
from pitchsense.geometry.field_model import Field
from pitchsense.localization.kalman_localizer import KalmanLocalizer
from pitchsense.localization.particle_localizer import ParticleLocalizer
from pitchsense.team.fusion.team_fusion import TeamFusion
from pitchsense.team.gaze.gaze_planner import GazePlanner
from pitchsense.team.link.team_link import TeamLink
from pitchsense.team.referee.game_controller import GameController
from pitchsense.tracking.ball_filter import BallFilter
from pitchsense.tracking.local_robot_tracker import LocalRobotTracker
from pitchsense.tracking.opponent_tracker import OpponentTracker
from pitchsense.types.estimates import BallBelief, OpponentTracks, PoseBelief, PoseModes, PoseReset, SideDecision, World
from pitchsense.types.percepts import BallCandidates, BallPercepts, FieldPercepts
from pitchsense.types.referee import FallState, RefereePacket, RefereeReply, RefereeState
from pitchsense.types.sensors import CameraImage, ExternalPose, InitialPose, Odometry
from pitchsense.types.stage import Stage
from pitchsense.types.stamped import Stamped
from pitchsense.types.team import (
    IncomingPacket,
    LocalMessage,
    LocalReport,
    OutgoingPacket,
    ReceivedMessage,
    ReceivedReport,
    TrustedReport,
)
from pitchsense.vision.ball.detector import BallDetector, load_cascade_model
from pitchsense.vision.ball.tracker import BallTracker
from pitchsense.vision.field.detector import FieldDetector
from pitchsense.vision.objects.sources import ModelLoader

type StageOutput = Stamped | tuple[Stamped, ...] | None
type _Handlers[S] = dict[type[Stamped], Callable[[S, Any], StageOutput]]


@dataclass(frozen=True)
class StageContext:
    """The parameters, field and models from which one robot's stages are built."""

    config: RobotConfig
    field: Field

    @cached_property
    def model_loader(self) -> ModelLoader:
        return ModelLoader(self.config.vision)


@dataclass(frozen=True)
class StageSpec[S: Stage]:
    build: Callable[[StageContext, np.random.Generator], S]
    parameter_sections: tuple[str, ...]  # The sections of RobotConfig that `build` reads.
    step: Callable[Concatenate[S, ...], StageOutput]  # An unbound method.
    synchronized_inputs: tuple[type[Stamped], ...]  # The arguments of `step`, which derive from one image.
    outputs: tuple[type[Stamped], ...]
    # For each other input type, the unbound method that receives a value as soon as it arrives.
    async_handlers: _Handlers[S] = field(default_factory=dict)

    @property
    def primary_input(self) -> type[Stamped]:
        """The input that triggers `step`. The other synchronized inputs are None if they are missing."""
        return self.synchronized_inputs[0]

    @property
    def inputs(self) -> tuple[type[Stamped], ...]:
        return *self.synchronized_inputs, *self.async_handlers


def _route_input[S: Stage, V: Stamped](input_type: type[V], handler: Callable[[S, V], StageOutput]) -> _Handlers[S]:
    """Return one entry of `async_handlers`. Unlike a dict literal, it lets mypy check that `handler` takes the type."""
    return {input_type: handler}


def _build_ball_detector(context: StageContext, rng: np.random.Generator) -> BallDetector:
    params, loader = context.config.ball_detector, context.model_loader
    box_source = loader.create_box_source("ball", params.model)
    return BallDetector(params, load_cascade_model(params, loader), context.config.game, box_source)


def _build_ball_tracker(context: StageContext, rng: np.random.Generator) -> BallTracker:
    config, loader = context.config, context.model_loader
    model = load_cascade_model(config.ball_detector, loader)
    box_source = loader.create_box_source("ball", config.ball_detector.model) if model else None
    return BallTracker(config.ball_tracker, config.ball_detector, model, config.game, config.sensors, rng, box_source)


def _build_field_detector(context: StageContext, rng: np.random.Generator) -> FieldDetector:
    config = context.config
    return FieldDetector(config.field_detector, context.field, config.game, config.sensors, context.model_loader)


def _build_kalman_localizer(context: StageContext, rng: np.random.Generator) -> KalmanLocalizer:
    config = context.config
    return KalmanLocalizer(
        config.kalman_localizer,
        config.localization.mode,
        context.field,
        config.game,
        config.sensors,
        config.odometry,
        config.camera.get_latency_s,
    )


def _build_particle_localizer(context: StageContext, rng: np.random.Generator) -> ParticleLocalizer:
    config = context.config
    return ParticleLocalizer(
        config.particle_localizer, config.localization.mode, context.field, config.sensors, config.odometry, rng
    )


def _build_ball_filter(context: StageContext, rng: np.random.Generator) -> BallFilter:
    config = context.config
    return BallFilter(config.ball_filter, context.field, config.game, config.observation_filter)


def _build_opponent_tracker(context: StageContext, rng: np.random.Generator) -> OpponentTracker:
    config = context.config
    return OpponentTracker(config.opponent_tracker, context.field, config.game, config.team, config.observation_filter)


def _build_team_fusion(context: StageContext, rng: np.random.Generator) -> TeamFusion:
    config, cameras = context.config, context.config.camera
    gaze_planner = GazePlanner(
        config.gaze, context.field, config.game, lambda frame_id: cameras.find_section(frame_id) == "camera"
    )
    return TeamFusion(config.team_fusion, context.field, config.game, config.team, gaze_planner)


def _build_team_link(context: StageContext, rng: np.random.Generator) -> TeamLink:
    config = context.config
    summarizer = LocalRobotTracker(config.opponent_tracker, context.field, config.game, config.team.size)
    return TeamLink(config.team, config.game, rng, summarizer)


def _build_game_controller(context: StageContext, rng: np.random.Generator) -> GameController:
    return GameController(context.config.game_controller, context.config.team)


STAGES: dict[str, StageSpec[Any]] = {
    "ball_detector": StageSpec[BallDetector](
        _build_ball_detector,
        parameter_sections=("ball_detector", "vision", "game"),
        step=BallDetector.step,
        synchronized_inputs=(CameraImage,),
        outputs=(BallCandidates,),
    ),
    "ball_tracker": StageSpec[BallTracker](
        _build_ball_tracker,
        parameter_sections=("ball_tracker", "ball_detector", "vision", "game", "sensors"),
        step=BallTracker.step,
        synchronized_inputs=(CameraImage, BallCandidates),
        outputs=(BallPercepts,),
    ),
    "field_detector": StageSpec[FieldDetector](
        _build_field_detector,
        parameter_sections=("field_detector", "vision", "game", "sensors"),
        step=FieldDetector.step,
        synchronized_inputs=(CameraImage,),
        outputs=(FieldPercepts,),
    ),
    "kalman_localizer": StageSpec[KalmanLocalizer](
        _build_kalman_localizer,
        parameter_sections=("kalman_localizer", "localization", "game", "sensors", "odometry", "camera"),
        step=KalmanLocalizer.step,
        synchronized_inputs=(FieldPercepts,),
        async_handlers={
            **_route_input(Odometry, KalmanLocalizer.on_odometry),
            **_route_input(InitialPose, KalmanLocalizer.on_initial_pose),
            **_route_input(PoseReset, KalmanLocalizer.on_reset),
            **_route_input(PoseModes, KalmanLocalizer.on_modes),
            **_route_input(SideDecision, KalmanLocalizer.on_side_decision),
            **_route_input(TrustedReport, KalmanLocalizer.on_trusted_report),
            **_route_input(ReceivedReport, KalmanLocalizer.on_received_report),
            **_route_input(RefereeState, KalmanLocalizer.on_referee),
            **_route_input(ExternalPose, KalmanLocalizer.on_external_pose),
        },
        outputs=(PoseBelief,),
    ),
    "particle_localizer": StageSpec[ParticleLocalizer](
        _build_particle_localizer,
        parameter_sections=("particle_localizer", "localization", "sensors", "odometry"),
        step=ParticleLocalizer.step,
        synchronized_inputs=(PoseBelief, FieldPercepts),
        async_handlers=_route_input(RefereeState, ParticleLocalizer.on_referee),
        outputs=(PoseModes, PoseReset),
    ),
    "ball_filter": StageSpec[BallFilter](
        _build_ball_filter,
        parameter_sections=("ball_filter", "observation_filter", "game"),
        step=BallFilter.step,
        synchronized_inputs=(PoseBelief, BallPercepts),
        async_handlers={
            **_route_input(TrustedReport, BallFilter.on_trusted_report),
            **_route_input(ReceivedReport, BallFilter.on_received_report),
            **_route_input(OpponentTracks, BallFilter.on_robots),
            **_route_input(RefereeState, BallFilter.on_referee),
        },
        outputs=(BallBelief,),
    ),
    "opponent_tracker": StageSpec[OpponentTracker](
        _build_opponent_tracker,
        parameter_sections=("opponent_tracker", "observation_filter", "game", "team"),
        step=OpponentTracker.step,
        synchronized_inputs=(PoseBelief, FieldPercepts),
        async_handlers={
            **_route_input(TrustedReport, OpponentTracker.on_trusted_report),
            **_route_input(ReceivedReport, OpponentTracker.on_received_report),
        },
        outputs=(OpponentTracks,),
    ),
    "team_fusion": StageSpec[TeamFusion](
        _build_team_fusion,
        parameter_sections=("team_fusion", "gaze", "camera", "game", "team"),
        step=TeamFusion.step,
        synchronized_inputs=(PoseBelief, BallBelief, OpponentTracks, FieldPercepts),
        async_handlers={
            **_route_input(ReceivedReport, TeamFusion.on_received_report),
            **_route_input(FallState, TeamFusion.on_fallen),
            **_route_input(RefereeState, TeamFusion.on_referee),
        },
        outputs=(World, LocalReport, TrustedReport, SideDecision),
    ),
    "team_link": StageSpec[TeamLink](
        _build_team_link,
        parameter_sections=("team", "game", "opponent_tracker"),
        step=TeamLink.step,
        synchronized_inputs=(LocalReport,),
        async_handlers={
            **_route_input(IncomingPacket, TeamLink.on_packet),
            **_route_input(LocalMessage, TeamLink.on_message),
            **_route_input(RefereeState, TeamLink.on_referee),
            **_route_input(OpponentTracks, TeamLink.on_opponents),
        },
        outputs=(OutgoingPacket, ReceivedReport, ReceivedMessage),
    ),
    "game_controller": StageSpec[GameController](
        _build_game_controller,
        parameter_sections=("game_controller", "team"),
        step=GameController.step,
        synchronized_inputs=(RefereePacket,),
        async_handlers={
            **_route_input(World, GameController.on_world),
            **_route_input(FallState, GameController.on_fallen),
        },
        outputs=(RefereeState, RefereeReply),
    ),
}
VISION_STAGES = tuple(name for name, spec in STAGES.items() if CameraImage in spec.inputs)
ESTIMATOR_STAGES = tuple(name for name in STAGES if name not in (*VISION_STAGES, "game_controller"))

# The sections that may change during play. The stages that read them are rebuilt, and recover within a few frames.
_RECONFIGURABLE_SECTIONS = frozenset(
    {"ball_detector", "ball_tracker", "field_detector", "ball_filter", "opponent_tracker", "observation_filter"}
)


def get_reconfigured_stages(parameter_name: str) -> tuple[str, ...]:
    """Return the stages to rebuild when the parameter changes. Empty: the parameter is read-only."""
    section, _, _ = parameter_name.partition(".")
    if section not in _RECONFIGURABLE_SECTIONS:
        return ()
    return tuple(name for name, spec in STAGES.items() if section in spec.parameter_sections)
