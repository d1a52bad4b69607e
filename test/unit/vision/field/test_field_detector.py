import cv2
import numpy as np
import pytest
from helpers import run_benchmark

from pitchsense.geometry.field_model import LANDMARK_CLASS, LANDMARK_X, LANDMARK_Y
from pitchsense.geometry.gaussian2d import POINT_POSITION, POINT_SIZE
from pitchsense.geometry.ground_projection import CameraGeometry
from pitchsense.geometry.transform3 import convert_to_matrix
from pitchsense.tools.simulation.rendering.camera import DEFAULT_CAMERA_MODEL
from pitchsense.tools.simulation.simulator import make_camera_transform
from pitchsense.types.sensors import CameraImage
from pitchsense.vision.field.detector import FieldDetector
from pitchsense.vision.field.field_boundary import detect_field_region
from pitchsense.vision.field.line_segments import detect_line_segments

LINE_ENDPOINTS_PX = np.array([(40.0, 210.3), (600.0, 330.8)])
LINE_U_PX, LINE_V_PX = LINE_ENDPOINTS_PX.T


@pytest.fixture(scope="module")
def simulation(shots):
    simulation, _ = shots
    return simulation


@pytest.fixture(scope="module")
def detector(simulation):
    config = simulation.config
    return FieldDetector(config.field_detector, simulation.field, config.game, config.sensors)


@pytest.fixture(scope="module")
def all_percepts(shots, detector):
    """Percepts in the field frame: the camera geometry is each camera's true pose on the field."""
    simulation, rendered_frames = shots
    views = [(each.readings.image, each.field_from_camera) for each in rendered_frames[::3]]
    ball_and_goals = rendered_frames[0].scene._replace(figures=[], shadows=np.empty((0, 3)))
    for pose in ((2.0, 0.5, 0.0), (2.5, -1.5, 0.6), (-1.8, 0.3, 0.0), (0.5, 2.0, -1.8)):
        field_from_camera = convert_to_matrix(make_camera_transform(*pose))
        pixels = simulation.renderer.render_image(field_from_camera, ball_and_goals, 0.0)
        views.append((pixels, field_from_camera))
    return [
        detector.step(CameraImage(0, "camera", pixels, CameraGeometry(DEFAULT_CAMERA_MODEL, field_from_camera)))
        for pixels, field_from_camera in views
    ]


def compute_distances_m(points, strokes):
    """Return the distance from each point to each stroke."""
    starts, ends = (strokes @ (1, 1j)).T
    offsets, directions = (points[:, POINT_POSITION] @ (1, 1j))[:, None] - starts, ends - starts
    return np.abs(offsets - directions * (offsets / directions).real.clip(0, 1))


def make_field_image(rng, field_bgr=(50, 120, 45), line_bgr=(230, 230, 230), boundary_row=120):
    """Return an image of one line on a noisy field, below a red wall with a white bar."""
    pixels = np.full((480, 640, 3), field_bgr, np.uint8)
    pixels[:boundary_row] = 40, 40, 160
    pixels[40:50] = 240
    corners = np.vstack((np.subtract(LINE_ENDPOINTS_PX, (0, 4)), np.add(LINE_ENDPOINTS_PX[::-1], (0, 4))))
    cv2.fillPoly(pixels, [(16 * corners).round().astype(np.int32)], line_bgr, cv2.LINE_AA, 4)
    return (pixels + rng.normal(0, 2, pixels.shape)).clip(0, 255).astype(np.uint8)


def detect_confident_segments(pixels):
    image = CameraImage(0, "camera", pixels)
    lines = detect_line_segments(image, detect_field_region(image.bgr))
    return lines.get_scored_endpoints(lines.scores > 0.3)


def test_line_points_lie_on_line_centers(simulation, all_percepts):
    points = np.concatenate([percepts.lines for percepts in all_percepts])
    assert max(len(percepts.lines) for percepts in all_percepts) == 60
    assert np.percentile(compute_distances_m(points, simulation.field.strokes).min(axis=1), 95) < 0.012


def test_each_segment_lies_on_one_straight_line(simulation, all_percepts):
    straight_lines = simulation.field.strokes[: len(simulation.field.segments)]
    segments = np.concatenate([percepts.segments for percepts in all_percepts]).reshape(-1, 2, POINT_SIZE)
    errors_m = [compute_distances_m(endpoints, straight_lines).max(axis=0).min() for endpoints in segments]
    assert len(segments) > 4 * len(all_percepts)
    assert np.percentile(errors_m, 98) < 0.1


@pytest.mark.parametrize("name", ["L", "T", "X", "circle", "mark", "post"])
def test_landmark_positions_match_field_model(simulation, all_percepts, name):
    field = simulation.field
    landmarks = field.landmark_rows[field.landmark_rows[:, LANDMARK_CLASS] == field.get_landmark_classes((name,))]
    positions_m = [
        point[POINT_POSITION]
        for percepts in all_percepts
        for point, detected_name in zip(percepts.landmarks, percepts.landmark_names, strict=True)
        if detected_name == name
    ]
    errors_m = np.linalg.norm(np.array(positions_m)[:, None] - landmarks[:, [LANDMARK_X, LANDMARK_Y]], axis=2).min(
        axis=1
    )
    assert len(positions_m) >= 3
    assert np.median(errors_m) < (0.22 if name == "mark" else 0.05)  # Most marks are distant and partly occluded.
    assert np.mean(errors_m < 0.25) >= 0.9


@pytest.mark.parametrize(
    ("field_bgr", "line_bgr"),
    [
        ((50, 120, 45), (230,) * 3),
        ((110, 105, 15), (220, 210, 190)),
        ((5, 45, 30), (8, 75, 70)),
        ((12, 25, 10), (55,) * 3),
    ],
    ids=["green", "teal", "orange light", "dark"],
)
def test_segment_has_subpixel_accuracy_for_any_field_color(rng, field_bgr, line_bgr):
    [(start_u, start_v, end_u, end_v, _)] = detect_confident_segments(make_field_image(rng, field_bgr, line_bgr))
    assert sorted((start_u, end_u)) == pytest.approx(LINE_U_PX, abs=8)
    assert [start_v, end_v] == pytest.approx(np.polyval(np.polyfit(LINE_U_PX, LINE_V_PX, 1), (start_u, end_u)), abs=0.5)


def test_segment_is_detected_in_grayscale_image(rng):
    gray = cv2.cvtColor(make_field_image(rng, field_bgr=(70, 170, 60)), cv2.COLOR_BGR2GRAY)
    [(start_u, _, end_u, _, _)] = detect_confident_segments(gray)
    assert sorted((start_u, end_u)) == pytest.approx(LINE_U_PX, abs=8)


def test_boundary_excludes_neighboring_field(rng):
    pixels = make_field_image(rng, boundary_row=180)
    pixels[:120] = pixels[360:]
    pixels[60:64] = 230
    assert detect_field_region(pixels).boundary_rows == pytest.approx(180, abs=4)
    assert len(detect_confident_segments(pixels)) == 1


def test_boundary_excludes_hall_in_blue_daylight(rng):
    pixels = make_field_image(rng)
    pixels[:370] = 200, 185, 150
    assert detect_field_region(pixels).boundary_rows == pytest.approx(370, abs=4)


def test_boundary_excludes_black_curtain_with_green_tint(rng):
    pixels = make_field_image(rng)
    pixels[:120] = 6, 16, 5
    assert detect_field_region(pixels).boundary_rows == pytest.approx(120, abs=4)


def test_band_of_sunlight_is_not_detected_as_line(rng):
    pixels = make_field_image(rng)
    pixels[400:420] = 1.8 * pixels[400:420]
    assert len(detect_confident_segments(pixels)) == 1


@pytest.mark.parametrize("bgr", [(0, 0, 0), (60, 90, 170), (200, 90, 40)])
def test_percepts_are_empty_for_image_without_field(detector, bgr):
    pixels = np.full((480, 640, 3), bgr, np.uint8)
    pixels[300:310] = 255
    geometry = CameraGeometry(DEFAULT_CAMERA_MODEL, convert_to_matrix(make_camera_transform(0, 0, 0)))
    percepts = detector.step(CameraImage(0, "camera", pixels, geometry))
    nonempty_names = [name for name, value in vars(percepts).items() if isinstance(value, np.ndarray) and len(value)]
    assert nonempty_names == ["field_of_view"]


def parse_table_row(output, name):
    [row] = [line.removeprefix(name).split() for line in output.splitlines() if line.startswith(f"{name}  ")]
    return [float(cell) for cell in row]


def test_line_recall_is_high_on_real_images(shared):
    output = run_benchmark("field-lines", shared / "data" / "frames" / "nao-lines").stdout
    for name in ("unchanged", "mirrored and darkened"):
        recall, _, max_covered_fraction = parse_table_row(output, name)
        assert recall > 0.95
        assert max_covered_fraction < 0.1


def test_landmark_recall_and_precision_are_high_on_real_images(shared):
    directory = shared / "data" / "frames" / "nao-poses"
    output = run_benchmark("field-landmarks", directory, "--recording", "straightwalk").stdout
    for name in ("junctions", "post"):
        _, *metrics = parse_table_row(output, name)
        assert min(metrics) >= 0.8


def test_field_benchmarks_reject_dataset_without_required_labels(frames):
    for command in ("field-lines", "field-landmarks"):
        assert "has no" in run_benchmark(command, frames, expected_status=2).stderr


def test_worn_line_is_detected_on_artificial_turf(rng):
    pixels = np.full((480, 640, 3), (50, 110, 60), float)
    pixels[:, 300:330] += 45, 25, 50
    blades = cv2.resize(rng.normal(0, 16, (240, 320)), (640, 480))
    segments = detect_confident_segments((pixels + blades[..., None]).clip(0, 255).astype(np.uint8))
    assert np.abs(segments[:, [0, 2]] - 314.5).max() < 8
    assert np.abs(segments[:, 1] - segments[:, 3]).sum() > 330


def test_field_is_detected_when_warm_light_makes_it_redder_than_green(rng):
    pixels = make_field_image(rng, (58, 70, 74), (130, 135, 145))
    pixels[:120] = 230, 200, 240
    assert len(detect_confident_segments(pixels)) == 1


def test_given_boundary_selects_field_color_of_the_pixels_below_it(rng):
    pixels = make_field_image(rng, (100, 82, 40), (200, 160, 110), boundary_row=190)
    pixels[:190] = 40, 200, 40
    image, boundary_rows = CameraImage(0, "camera", pixels), np.full(640, 190.0)
    lines = detect_line_segments(image, detect_field_region(pixels, boundary_rows))
    [(start_u, _, end_u, _, _)] = lines.get_scored_endpoints(lines.scores > 0.3)
    assert sorted((start_u, end_u)) == pytest.approx(LINE_U_PX, abs=8)
