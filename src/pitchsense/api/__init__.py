"""pitchsense as a library: detection, projection, one robot's pipeline, recordings, replay and scores.

It needs no ROS, writes no files and modifies no argument. Invalid input raises InputError. Only the names in `__all__`
are public. Each is imported on first use, because that loads its compiled kernels. docs/library.md has examples.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "Ball",
    "BallPercepts",
    "BallTracker",
    "Camera",
    "CameraIntrinsics",
    "Detections",
    "Detector",
    "FieldPercepts",
    "Frame",
    "GroundDetections",
    "GroundPoint",
    "InputError",
    "Landmark",
    "Line",
    "ObstacleBox",
    "Odometry",
    "Pipeline",
    "Pose2",
    "PoseState",
    "Recording",
    "ReplayResult",
    "RunScores",
    "Track",
    "World",
    "make_intrinsics",
    "read_image",
    "read_intrinsics",
    "replay_recording",
    "score_estimates",
]

if TYPE_CHECKING:
    from pitchsense.api.camera import Camera, make_intrinsics, read_intrinsics
    from pitchsense.api.detections import Ball, Detections, GroundDetections, GroundPoint, Landmark, Line, ObstacleBox
    from pitchsense.api.detector import BallTracker, Detector
    from pitchsense.api.images import read_image
    from pitchsense.api.pipeline import Pipeline
    from pitchsense.api.recording import Frame, Recording
    from pitchsense.api.replay import ReplayResult, replay_recording
    from pitchsense.api.scoring import score_estimates
    from pitchsense.common.errors import InputError
    from pitchsense.geometry.camera_model import CameraIntrinsics
    from pitchsense.geometry.pose2 import Pose2
    from pitchsense.tools.evaluation.run_scores import RunScores
    from pitchsense.types.estimates import PoseState, Track, World
    from pitchsense.types.percepts import BallPercepts, FieldPercepts
    from pitchsense.types.sensors import Odometry
else:
    _NAMES_BY_MODULE = {
        "api.camera": ("Camera", "make_intrinsics", "read_intrinsics"),
        "api.detections": ("Ball", "Detections", "GroundDetections", "GroundPoint", "Landmark", "Line", "ObstacleBox"),
        "api.detector": ("BallTracker", "Detector"),
        "api.images": ("read_image",),
        "api.pipeline": ("Pipeline",),
        "api.recording": ("Frame", "Recording"),
        "api.replay": ("ReplayResult", "replay_recording"),
        "api.scoring": ("score_estimates",),
        "common.errors": ("InputError",),
        "geometry.camera_model": ("CameraIntrinsics",),
        "geometry.pose2": ("Pose2",),
        "tools.evaluation.run_scores": ("RunScores",),
        "types.estimates": ("PoseState", "Track", "World"),
        "types.percepts": ("BallPercepts", "FieldPercepts"),
        "types.sensors": ("Odometry",),
    }

    def __getattr__(name: str) -> object:
        for module, names in _NAMES_BY_MODULE.items():
            if name in names:
                return globals().setdefault(name, getattr(import_module(f"pitchsense.{module}"), name))
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}", name=name, obj=import_module(__name__))

    def __dir__() -> list[str]:
        return list(__all__)
