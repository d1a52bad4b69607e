"""Detection of the robots' ArUco markers and of the ball in the video of a fixed overhead camera."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from pitchsense.common.array_types import AnyArray, Float64Array
from pitchsense.common.errors import InputError, translate_errors
from pitchsense.config.camera_calibration import read_calibration
from pitchsense.config.robot import RobotConfig
from pitchsense.geometry.field_model import Field, load_field
from pitchsense.geometry.ground_projection import CameraGeometry
from pitchsense.geometry.pose2 import Pose2
from pitchsense.io.video import Video
from pitchsense.tools.ground_truth.ball_viterbi import DETECTION_POSITION, DETECTION_SIZE, select_ball_detections
from pitchsense.tools.ground_truth.overhead_calibration import (
    OverheadCalibration,
    calibrate_overhead_camera,
    draw_calibration,
)
from pitchsense.tools.ground_truth.setup_file import GroundTruthSetup, TrackedObject
from pitchsense.tools.ground_truth.trajectories import Trajectories, build_trajectories
from pitchsense.types.percepts import CIRCLE_SCORE, CIRCLE_U, CIRCLE_V
from pitchsense.types.sensors import CameraImage
from pitchsense.vision.ball.detector import propose_ball_candidates, suppress_duplicate_balls, verify_ball_candidates
from pitchsense.vision.ball.model import BallModel, load_ball_model
from pitchsense.vision.ball.size_prior import BallSizePrior

# All are chosen by hand.
_BACKGROUND_FRAME_COUNT = 11  # The median of these frames is the empty field.
_MIN_FRAME_INTERVAL_S = 0.06  # A higher frame rate does not improve a ground truth at 5 Hz.
_FIELD_MARGIN_M = 0.7  # A ball further outside the lines is a spare one.
_BALL_SIZE_TOLERANCE = 1.3  # A factor of the expected radius.
_MAX_BALL_CANDIDATES = 24  # More than a robot has time to verify.
_MIN_BALL_LOG_ODDS = -1.0
_MIN_MARKER_PERIMETER_RATIO = 0.015  # Of the image's longer side. Half of OpenCV's default, for distant markers.

# Each turns one corner's offset from a marker's centre to face forward. The corners go clockwise from the upper left.
_CORNER_ROTATIONS = np.exp(1j * math.pi / 4 * np.array([-1, 1, 3, 5]))


class VideoMeasurement(NamedTuple):
    trajectories: Trajectories  # On the video's clock.
    calibration: OverheadCalibration
    calibration_image: AnyArray


def measure_video(
    path: Path,
    setup: GroundTruthSetup,
    config: RobotConfig,
    field: Field,
    dropped: Counter[str],
    report_progress: Callable[[float], None],
) -> VideoMeasurement:
    """`config` and `field` give the values that `setup` omits. `report_progress` gets the fraction that is done."""
    camera, video = setup.camera, Video(path, setup.camera.rate_hz)
    field = load_field(setup.field) if setup.field else field
    intrinsics = read_calibration(Path(camera.calibration)) if camera.calibration else None
    model = load_ball_model(camera.ball_model or config.ball_detector.model)
    with translate_errors(path):
        marker_detector = _MarkerDetector(setup)
        background = np.median(video.sample_images(_BACKGROUND_FRAME_COUNT), axis=0).astype(np.uint8)
        calibration = calibrate_overhead_camera(background, field, camera, intrinsics)
    geometry, ball_radius_m = calibration.geometry, camera.ball_radius_m or config.game.ball_radius_m
    samples = defaultdict[TrackedObject, list[tuple[float, ...]]](list)
    ball_detections, limits_m = [np.empty((0, DETECTION_SIZE))], np.add(field.half_size_m, _FIELD_MARGIN_M)
    for time_s, pixels, progress in video.read_frames(_MIN_FRAME_INTERVAL_S, dropped):
        report_progress(progress)
        image = CameraImage(0, "overhead", pixels, geometry)
        for tracked, pose in marker_detector.detect_poses(image.grey, geometry, dropped):
            samples[tracked].append((time_s, *pose))
        detections = _detect_balls(model, image, geometry, ball_radius_m, time_s)
        ball_detections.append(detections[(np.abs(detections[:, DETECTION_POSITION]) < limits_m).all(axis=1)])
    if not any(tracked.kind == "teammate" for tracked in samples):
        cause = f"shows no teammate's marker of the dictionary {camera.dictionary}"
        raise InputError(path, "; ".join((cause, *dropped)))
    ball_path = select_ball_detections(np.concatenate(ball_detections)).tolist()
    samples[TrackedObject(kind="ball")] = [(time_s, x, y, math.nan) for time_s, x, y, _ in ball_path]
    with translate_errors(path):
        trajectories = build_trajectories(samples)
    return VideoMeasurement(trajectories, calibration, draw_calibration(background, field, geometry))


class _MarkerDetector:
    def __init__(self, setup: GroundTruthSetup) -> None:
        """Raises ValueError unless `setup` names a dictionary and describes the markers."""
        name = setup.camera.dictionary.upper().removeprefix("DICT_")
        if not hasattr(cv2.aruco, f"DICT_{name}"):
            raise ValueError(f"camera.dictionary {name} is not one of OpenCV's, such as 4X4_50 or APRILTAG_36H11")
        if not setup.objects or not all(
            key.isdecimal() and tracked.height_m is not None for key, tracked in setup.objects.items()
        ):
            raise ValueError("needs a --setup file whose `objects` gives each marker's number, kind, id and height_m")
        self._objects_by_marker = {int(key): tracked for key, tracked in setup.objects.items()}
        parameters = cv2.aruco.DetectorParameters()
        parameters.cornerRefinementMethod = cv2.aruco.CORNER_REFINE_SUBPIX
        parameters.minMarkerPerimeterRate = _MIN_MARKER_PERIMETER_RATIO
        dictionary = cv2.aruco.getPredefinedDictionary(getattr(cv2.aruco, f"DICT_{name}"))
        self._detector = cv2.aruco.ArucoDetector(dictionary, parameters)

    def detect_poses(
        self, grey: AnyArray, geometry: CameraGeometry, dropped: Counter[str]
    ) -> Iterator[tuple[TrackedObject, Pose2]]:
        """Yield each marker's pose on the field. Its heading points from its centre to its upper edge."""
        all_corners_px, id_array, _ = self._detector.detectMarkers(grey)
        marker_ids = [] if id_array is None else [*map(int, id_array.flat)]
        for marker_id, corners_px in zip(marker_ids, all_corners_px, strict=True):
            if not (tracked := self._objects_by_marker.get(marker_id)):
                dropped[f"marker {marker_id}, which is not in `objects`"] += 1
            elif marker_ids.count(marker_id) > 1:
                dropped[f"marker {marker_id}, detected twice in one frame"] += 1
            else:
                corners_m, _ = geometry.intersect_plane(corners_px.reshape(4, 2).astype(float), tracked.height_m or 0)
                corners = corners_m @ (1, 1j)  # As complex numbers.
                # The rotations sum to zero, so the centre cancels.
                centre, forward = corners.mean(), corners @ _CORNER_ROTATIONS
                yield tracked, Pose2(centre.real, centre.imag, float(np.angle(forward)))


def _detect_balls(
    model: BallModel, image: CameraImage, geometry: CameraGeometry, radius_m: float, time_s: float
) -> Float64Array:
    """Return rows with the DETECTION_* columns of ball_viterbi."""
    size_prior = BallSizePrior.from_geometry(geometry, radius_m, _BALL_SIZE_TOLERANCE, math.inf)
    circles = propose_ball_candidates(model, image, size_prior, _MAX_BALL_CANDIDATES)
    circles = verify_ball_candidates(model, image, circles)
    circles = verify_ball_candidates(model, image, circles)  # Again, on the circles that the first pass has refined.
    circles = suppress_duplicate_balls(circles[circles[:, CIRCLE_SCORE] > _MIN_BALL_LOG_ODDS], _MAX_BALL_CANDIDATES)
    positions_m, _ = geometry.intersect_plane(circles[:, CIRCLE_U : CIRCLE_V + 1], radius_m)
    return np.column_stack((np.full(len(circles), time_s), positions_m, circles[:, CIRCLE_SCORE]))
