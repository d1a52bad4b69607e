"""The vision stages with boxes from the user's node or YOLO file."""

import numpy as np
import pytest
from helpers import make_camera_image
from yolo_files import write_yolo_file

from pitchsense.config.robot import make_config
from pitchsense.geometry.field_of_view import NO_FIELD_OF_VIEW
from pitchsense.geometry.gaussian2d import POINT_POSITION, POINT_VAR_X, POINT_VAR_Y, POINT_X
from pitchsense.geometry.ground_projection import CameraGeometry
from pitchsense.geometry.transform3 import convert_to_matrix
from pitchsense.pipeline.stage_registry import STAGES, VISION_STAGES, StageContext
from pitchsense.tools.simulation.rendering.camera import DEFAULT_CAMERA_MODEL
from pitchsense.tools.simulation.simulator import make_camera_transform
from pitchsense.types.percepts import BOX_SIZE, ClassBoxes
from pitchsense.types.sensors import CameraImage
from pitchsense.vision.common.boxes import CIRCLE_GEOMETRY, convert_boxes_to_circles

GEOMETRY = CameraGeometry(DEFAULT_CAMERA_MODEL, convert_to_matrix(make_camera_transform(0, 0, 0)))
BOUNDARY_ROW = 120
MODEL_PARAMETERS = "ball_detector.model", "field_detector.robots.model", "field_detector.landmark_model"
EXTERNAL_VALUES = dict.fromkeys(MODEL_PARAMETERS, "external") | {"camera.boxes_topic": "boxes"}


class VisionStages:
    def __init__(self, field, values):
        context, rng = StageContext(make_config(values), field), np.random.default_rng(0)
        self.ball_detector, self.ball_tracker, self.field_detector = (
            STAGES[name].build(context, rng) for name in VISION_STAGES
        )

    def step(self, image):
        return self.ball_tracker.step(image, self.ball_detector.step(image)), self.field_detector.step(image)


def make_class_boxes(named_boxes):
    boxes = np.array([(*box, 0.9)[:BOX_SIZE] for _, box in named_boxes], float).reshape(-1, BOX_SIZE)
    return ClassBoxes(boxes, tuple(name for name, _ in named_boxes))


def make_image(*named_boxes, stamp_ns=0, has_message=True, has_field=True):
    """Return an empty field below a red wall."""
    pixels = np.full((480, 640, 3), (50, 120, 45), np.uint8)
    pixels[: BOUNDARY_ROW if has_field else None] = 40, 40, 255
    return CameraImage(stamp_ns, "camera", pixels, GEOMETRY, make_class_boxes(named_boxes) if has_message else None)


def make_standing_box(x_m, width_px=60, height_px=110):
    [(u, v)] = GEOMETRY.project_points(np.array([(x_m, 0, 0)])) + 0.5
    return u - width_px / 2, v - height_px, width_px, height_px


def make_ball_box(x_m, radius_m=0.05):
    [(u, v)] = centers = GEOMETRY.project_points(np.array([(x_m, 0, radius_m)]))
    [radius_px] = GEOMETRY.compute_ball_radii_px(centers, radius_m)
    return u + 0.5 - radius_px, v + 0.5 - radius_px, 2 * radius_px, 2 * radius_px


@pytest.fixture
def stages(field):
    return VisionStages(field, EXTERNAL_VALUES | {"game.ball_radius_m": 0.05, "field_detector.foot_to_centre_m": 0})


def test_external_boxes_are_projected_to_the_ground(stages):
    [(u, v)] = GEOMETRY.project_points(np.array([(1.5, 0.5, 0)])) + 0.5
    boxes = (
        ("sports ball", make_ball_box(1)),
        ("NAO", make_standing_box(1.4)),
        ("referee", make_standing_box(3, 20, 150)),
    )
    balls, percepts = stages.step(make_image(*boxes, ("T-Intersection", (u - 5, v - 5, 10, 10))))
    actual = np.vstack((balls.on_ground, percepts.robots, percepts.people, percepts.landmarks))[:, POINT_POSITION]
    assert actual == pytest.approx(np.array([(1, 0), (1.4, 0), (3, 0), (1.5, 0.5)]), abs=0.02)
    assert percepts.landmark_names == ("T",)


def test_ball_keeps_its_track_across_images_that_the_node_skipped(stages):
    first, _ = stages.step(make_image(("ball", make_ball_box(1))))
    skipped, _ = stages.step(make_image(stamp_ns=10**8, has_message=False))
    last, _ = stages.step(make_image(("ball", make_ball_box(1.05)), stamp_ns=2 * 10**8))
    assert (first.track_id, last.track_id, len(skipped.in_image)) == (1, 1, 0)
    np.testing.assert_equal(skipped.field_of_view, NO_FIELD_OF_VIEW)


def test_unusable_boxes_are_counted(stages):
    balls, _ = stages.step(make_image(("cone", (0, 0, 9, 9)), ("ball", (200, 130, 150, 150))))
    assert (len(balls.on_ground), stages.ball_detector.dropped) == (0, {"oversized_ball": 1})
    assert stages.field_detector.dropped == {"unmapped_class": 1}
    assert "'cone'" in stages.field_detector.drop_details["unmapped_class"]


def test_spectator_is_dropped_and_person_is_not_also_a_robot(stages):
    box = make_standing_box(2)
    spectator = 20, 0, 40, BOUNDARY_ROW - 15
    _, percepts = stages.step(make_image(("person", box), ("robot", (*box, 0.6)), ("person", spectator)))
    assert (len(percepts.robots), len(percepts.people), len(percepts.person_boxes)) == (0, 1, 1)


def test_person_masks_lines_and_landmarks(stages):
    image = make_image(("person", (250, 130, 100, 300)), ("L", (295, 295, 10, 10)))
    image.image[150:400, 296:304] = 240
    _, masked = stages.step(image)
    _, unmasked = stages.step(
        CameraImage(1, "camera", image.image, None, make_class_boxes([("L", (295, 295, 10, 10))]))
    )
    assert (len(masked.segment_pixels), len(masked.landmark_pixels)) == (0, 0)
    assert (len(unmasked.segment_pixels), len(unmasked.landmark_pixels)) == (1, 1)


@pytest.mark.parametrize("has_field", [True, False])
def test_covariance_of_robot_with_feet_below_image_covers_all_nearer_ranges(stages, has_field):
    [(edge_m, _)], _ = GEOMETRY.intersect_plane(np.array([(320.0, 479.5)]))
    _, percepts = stages.step(make_image(("robot", (200, -50, 240, 600)), has_field=has_field))
    [point] = percepts.robots
    assert point[POINT_X] < edge_m - 0.05
    assert point[POINT_VAR_X] > point[POINT_VAR_Y]
    assert np.abs(np.array((0.3, edge_m)) - point[POINT_X]).max() < 2 * np.sqrt(point[POINT_VAR_X])


def test_circle_of_truncated_ball_extends_beyond_image():
    circles = convert_boxes_to_circles(np.array([(100, 450, 80, 30, 1), (0, 100, 20, 60, 1)]), (480, 640))
    assert circles[:, CIRCLE_GEOMETRY] + (0.5, 0.5, 0) == pytest.approx(np.array([(140, 490, 40), (-10, 130, 30)]))


def test_node_replaces_only_the_roles_that_it_has_sent(shots):
    simulation, rendered_frames = shots
    stages = VisionStages(simulation.field, {})
    image = next(each for each in map(make_camera_image, rendered_frames) if len(stages.step(each)[1].robot_boxes))
    _, expected = stages.step(image)
    for named_boxes in ([("ball", (10, 400, 30, 30))], []):
        balls, percepts = stages.step(
            CameraImage(image.stamp_ns, "camera", image.image, image.geometry, make_class_boxes(named_boxes))
        )
        assert balls.in_image[:, CIRCLE_GEOMETRY].tolist() == [[24.5, 414.5, 15]] * len(named_boxes)
        np.testing.assert_equal(percepts.robot_boxes, expected.robot_boxes)


def test_yolo_file_serves_every_role_with_class_map_and_jerseys(field, tmp_path):
    boxes = [(0, 10, 40, 12, 42, 0.9), (1, 28, 24, 36, 44, 0.8), (2, 28, 24, 36, 44, 0.7), (3, 50, 40, 52, 42, 0.9)]
    path = write_yolo_file(
        tmp_path / "team.onnx", ["ball", "ours", "theirs", "mark", "person"], [*boxes, (4, 2, 10, 8, 40, 0.9)]
    )
    values = dict.fromkeys(MODEL_PARAMETERS, str(path)) | {"vision.class_map": ["ours=robot", "theirs=robot"]}
    image = make_image(has_message=False)
    image.image[160:360, 280:360], image.image[200:260, 280:360] = 220, (220, 40, 20)
    balls, percepts = VisionStages(field, values | {"field_detector.robots.teammate_jerseys": ["blue"]}).step(image)
    assert (len(balls.on_ground), len(percepts.people), percepts.landmark_names) == (1, 1, ("mark",))
    [teammate_probability] = percepts.teammate_probabilities
    assert teammate_probability > 0.8
