"""Speed of the ball detector and tracker, compared with peers on the same images and on one thread."""

from itertools import count
from pathlib import Path

import cv2
import numpy as np

from benchmarks.peer_detectors import load_bhuman_networks, load_opencv_cascade
from benchmarks.timing import Task, TaskFactory, compare_with_peers
from pitchsense.common.array_types import AnyArray
from pitchsense.common.progress import MetricTable
from pitchsense.io.images import list_image_files, read_image
from pitchsense.types.game import GameParams
from pitchsense.types.sensors import CameraImage
from pitchsense.types.stamped import NS_PER_S
from pitchsense.vision.ball.detector import BallDetector, BallDetectorParams, propose_ball_candidates
from pitchsense.vision.ball.model import BallModel
from pitchsense.vision.ball.size_prior import BallSizePrior
from pitchsense.vision.ball.tracker import create_ball_stages

_MAX_IMAGE_COUNT = 100
_TRACKER_IMAGE_SIZE_PX = 320, 240  # As in the paper.
_FRAME_PERIOD_NS = NS_PER_S // 30


def measure_ball_speed(
    image_directory: Path,
    model: BallModel,
    size_range_px: tuple[float, float],
    cascade_file: Path | None,
    network_files: tuple[Path, Path] | None,
) -> MetricTable:
    """Return each implementation's mean time per image. Decoding the images is not timed."""
    needs_color = model.metadata.window.colour is not None
    images = [read_image(path, needs_color) for path in list_image_files(image_directory)[:_MAX_IMAGE_COUNT]]
    subjects = {
        "detect": _make_detector_factory(model, None),
        "detect, {:g} to {:g} px".format(*size_range_px): _make_detector_factory(model, size_range_px),
        "  cascade search only": _make_search_factory(model, size_range_px),
        "tracker step, {}x{}".format(*_TRACKER_IMAGE_SIZE_PX): _make_tracker_factory(model),
    }
    peers = {"OpenCV's cascade": load_opencv_cascade(cascade_file)} if cascade_file else {}
    if network_files:
        peers["B-Human's networks"] = load_bhuman_networks(*network_files)
    return compare_with_peers(subjects, peers, images)


def _make_detector_factory(model: BallModel, size_range_px: tuple[float, float] | None) -> TaskFactory[AnyArray]:
    detector = BallDetector(
        BallDetectorParams(size_range_px=size_range_px, full_search_interval=1), model, GameParams()
    )
    return lambda pixels: lambda: detector.step(CameraImage(0, "camera", pixels))


def _make_search_factory(model: BallModel, size_range_px: tuple[float, float]) -> TaskFactory[AnyArray]:
    def create_task(pixels: AnyArray) -> Task:
        size_prior = BallSizePrior(len(pixels), np.array([size_range_px] * 2))
        return lambda: propose_ball_candidates(model, CameraImage(0, "camera", pixels), size_prior, max_count=6)

    return create_task


def _make_tracker_factory(model: BallModel) -> TaskFactory[AnyArray]:
    """The detector runs first, untimed. The tracker reuses its image pyramid, as it does in the composed node."""
    detector, tracker = create_ball_stages(model, BallDetectorParams())
    stamps_ns = count(0, _FRAME_PERIOD_NS)

    def create_task(pixels: AnyArray) -> Task:
        resized: AnyArray = cv2.resize(pixels, _TRACKER_IMAGE_SIZE_PX, interpolation=cv2.INTER_AREA)
        image = CameraImage(next(stamps_ns), "camera", resized)
        candidates = detector.step(image)
        return lambda: tracker.step(image, candidates)

    return create_task
