"""Speed of the field detector, compared with OpenCV's cascade on the same images and on one thread."""

from pathlib import Path

from benchmarks.peer_detectors import load_opencv_cascade
from benchmarks.timing import Task, TaskFactory, compare_with_peers
from pitchsense.common.progress import MetricTable
from pitchsense.geometry.field_model import load_field
from pitchsense.geometry.sensor_noise import SensorModel
from pitchsense.io.datasets.markings import MarkedImage
from pitchsense.types.game import GameParams
from pitchsense.types.sensors import CameraImage
from pitchsense.vision.field.detector import FieldDetector, FieldDetectorParams
from pitchsense.vision.field.field_boundary import detect_field_region
from pitchsense.vision.robots.detector import RobotDetector, RobotDetectorParams


def measure_field_speed(images: list[MarkedImage], cascade_file: Path | None) -> MetricTable:
    """Return the mean time per image of the whole stage, and of its robot detector."""
    game = GameParams()
    field_detector = FieldDetector(FieldDetectorParams(), load_field(game.field), game, SensorModel())
    robot_detector = RobotDetector(RobotDetectorParams(), game)

    def create_stage_task(marked_image: MarkedImage) -> Task:
        image = _make_camera_image(marked_image)
        return lambda: field_detector.step(image)

    def create_robot_task(marked_image: MarkedImage) -> Task:
        image, field_region = _make_camera_image(marked_image), detect_field_region(marked_image.read_image())
        return lambda: field_region and robot_detector.detect_robots(image, field_region.boundary_rows)

    peers: dict[str, TaskFactory[MarkedImage]] = {}
    if cascade_file:
        create_cascade_task = load_opencv_cascade(cascade_file)
        peers["OpenCV's cascade"] = lambda marked_image: create_cascade_task(marked_image.read_image())
    return compare_with_peers({"field_detector": create_stage_task, "  robots only": create_robot_task}, peers, images)


def _make_camera_image(marked_image: MarkedImage) -> CameraImage:
    image = CameraImage(0, "camera", marked_image.read_image(), marked_image.geometry)
    _ = image.grey  # On a robot the ball detector has already cached the greyscale image.
    return image
