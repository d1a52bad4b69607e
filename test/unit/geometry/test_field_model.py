import numpy as np
import pytest
import yaml

from pitchsense.common.errors import InputError
from pitchsense.common.resources import get_share_directory
from pitchsense.geometry.field_model import LANDMARK_CLASS, LANDMARK_X, LANDMARK_Y, Field, load_field
from pitchsense.io.episodes.description import read_episode_description

BUNDLED_FIELD_NAMES = sorted(path.stem for path in (get_share_directory() / "config" / "fields").iterdir())
OUTLINE = [[-3, -2, 3, -2], [3, -2, 3, 2], [3, 2, -3, 2], [-3, 2, -3, -2]]


def get_landmark_positions(field, name):
    [landmark_class] = field.get_landmark_classes((name,))
    return field.landmark_rows[field.landmark_rows[:, LANDMARK_CLASS] == landmark_class][:, [LANDMARK_X, LANDMARK_Y]]


def load_custom_field(tmp_path, landmarks=(), **sizes):
    sizes = {"measured_to": "line_centres", "length": 6, "width": 4} | sizes
    content = {"field": {name: size for name, size in sizes.items() if size}, "landmarks": list(landmarks)}
    (tmp_path / "pitch.yaml").write_text(yaml.safe_dump(content))
    return load_field(str(tmp_path / "pitch.yaml"))


@pytest.mark.parametrize("name", BUNDLED_FIELD_NAMES)
def test_bundled_field_is_symmetric_and_round_trips_through_json(name):
    field = load_field(name)
    assert field.is_symmetric
    assert np.abs(field.strokes).max(axis=(0, 1)) == pytest.approx(field.half_size_m)
    assert len(get_landmark_positions(field, "post")) == 4
    assert Field.model_validate(field.model_dump(mode="json")).landmark_rows == pytest.approx(field.landmark_rows)


@pytest.mark.parametrize("name", BUNDLED_FIELD_NAMES)
def test_junctions_match_stroke_intersections(name):
    field = load_field(name)
    start, end = (field.strokes @ (1, 1j)).T
    expected = {"L": set(), "T": set(), "X": set()}
    for position in np.concatenate((start, end)):
        is_touching = np.abs(position - start) + np.abs(position - end) < np.abs(end - start) + 1e-9
        arms = [
            arm / abs(arm)
            for arm in np.concatenate((start[is_touching], end[is_touching])) - position
            if abs(arm) > 1e-6
        ]
        if len(arms) > 2 or abs(arms[0] + arms[1]) > 1:
            expected["LTX"[len(arms) - 2]].add((round(position.real, 4), round(position.imag, 4)))
    assert expected == {
        landmark_name: set(map(tuple, get_landmark_positions(field, landmark_name).round(4)))
        for landmark_name in expected
    }


def test_spl_field_has_expected_landmarks(field):
    expected_counts = {"post": 4, "L": 12, "T": 10, "X": 2, "circle": 1, "mark": 2}
    assert {name: len(get_landmark_positions(field, name)) for name in expected_counts} == expected_counts
    assert np.abs(get_landmark_positions(field, "post")) == pytest.approx(np.tile((4.5, 0.8), (4, 1)))
    assert field.get_landmark_classes(("flag",)) == [-1]


def test_outer_edge_sizes_are_converted_to_line_centres():
    field = load_field("msl")
    assert (field.half_size_m, field.circle_radius_m) == ((10.9375, 6.9375), 1.9375)
    assert (field.field.penalty_area, field.field.goal_width) == ((2.125, 6.775), 2.525)
    assert field.penalty_marks[1] == pytest.approx((11 - 3.6, 0))
    assert field.corner_arcs[-1] == pytest.approx((10.9375, 6.9375, 0.625))


def test_listed_posts_replace_derived_posts(tmp_path):
    field = load_custom_field(tmp_path, [{"name": "post", "x": 3, "y": y} for y in (-1, 1)], goal_width=2)
    assert get_landmark_positions(field, "post").tolist() == [[3, -1], [3, 1]]
    assert not field.is_symmetric


@pytest.mark.parametrize(
    ("sizes", "expected_message"),
    [
        ({"measured_to": None}, "add `measured_to: line_centres` or"),
        ({"measured_to": "inner"}, "'line_centres' or 'outer_edges'"),
        ({"length": 9000}, "length.*60"),
        ({"line_width": 5}, "line_width"),
        ({"circle_diameter": 4}, "circle_diameter must be less"),
        ({"penalty_area": [3.5, 1]}, r"penalty_area is \[depth, width\]"),
        ({"penalty_area": [1, 2], "goal_area": [0.5, 3]}, "goal_area.*inside penalty_area"),
        ({"penalty_mark": 3.2}, "from the goal line"),
        ({"corner_arc": 2}, "corner_arc"),
        ({"goal_inner_width": 3.95}, "goal must be narrower"),
        ({"goal_inner_width": 1, "goal_width": 1}, "either goal_width"),
        ({"circle": 1}, "circle: Extra"),
    ],
)
def test_load_field_rejects_invalid_sizes(tmp_path, sizes, expected_message):
    with pytest.raises(InputError, match=f"pitch.yaml: .*{expected_message}"):
        load_custom_field(tmp_path, **sizes)


def test_recorded_episodes_have_expected_fields(shared):
    directory = shared / "data" / "episodes"
    assert read_episode_description(directory / "nao-a").landmark_rows == pytest.approx(load_field("spl").landmark_rows)
    assert read_episode_description(directory / "msl-a").half_size_m == (9, 6)
    unlined = read_episode_description(directory / "mrclam-1")
    assert (len(unlined.landmark_rows), len(unlined.strokes)) == (len(unlined.landmarks), 0)


def test_segments_replace_default_lines_and_define_junctions(tmp_path):
    extra_lines = [[0, -2, 0, 2], [-1, 1, 1, 1], [1, 1, 1, 1.97]]  # The last was measured 3 cm short.
    field = load_custom_field(tmp_path, segments=OUTLINE + extra_lines, penalty_area=[1, 2])
    assert field.strokes.reshape(-1, 4) == pytest.approx(np.array(OUTLINE + extra_lines))
    assert {name: sorted(get_landmark_positions(field, name).tolist()) for name in "LTX"} == {
        "L": [[-3, -2], [-3, 2], [1, 1], [3, -2], [3, 2]],
        "T": [[0, -2], [0, 2], [1, 2]],
        "X": [[0, 1]],
    }
    assert not field.is_symmetric
    assert Field.model_validate(field.model_dump(mode="json")).strokes == pytest.approx(field.strokes)


@pytest.mark.parametrize("name", BUNDLED_FIELD_NAMES)
def test_landmarks_are_unchanged_by_order_and_direction_of_segments(name, rng):
    field = load_field(name)
    lines = [
        line[:: rng.choice([-1, 1])].ravel().tolist() for line in rng.permutation(field.strokes[: len(field.segments)])
    ]
    listed = Field(field=field.field.model_dump() | {"segments": lines}, landmarks=field.landmarks)
    for landmark_name in ("L", "T", "X", "circle", "mark", "post"):
        assert sorted(get_landmark_positions(listed, landmark_name).tolist()) == sorted(
            get_landmark_positions(field, landmark_name).tolist()
        )
    assert listed.is_symmetric


@pytest.mark.parametrize(("mirrored_x_m", "is_symmetric"), [(-1, True), (-1.04, True), (-1.3, False)])
def test_symmetry_holds_only_within_tolerance(tmp_path, mirrored_x_m, is_symmetric):
    lines = [[1, 0.5, 1, 1.5], [mirrored_x_m, -0.5, mirrored_x_m, -1.5]]
    assert load_custom_field(tmp_path, segments=OUTLINE + lines).is_symmetric == is_symmetric


@pytest.mark.parametrize(
    ("segments", "expected_message"),
    [
        ([[1, 1, 1, 1]], "segment 1.*longer than line_width"),
        ([*OUTLINE, [0, 0, 6, 0]], "segment 5.*outside length and width"),
        ([[0, 0, 1]], "segments"),
        (OUTLINE * 26, "at most 100"),
    ],
)
def test_load_field_rejects_invalid_segments(tmp_path, segments, expected_message):
    with pytest.raises(InputError, match=f"pitch.yaml: .*{expected_message}"):
        load_custom_field(tmp_path, segments=segments)
