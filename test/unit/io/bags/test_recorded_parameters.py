"""Recordings that contain their parameters and field."""

import json
import shutil

import pytest
import yaml
from helpers import PROJECT_DIRECTORY, run_cli_in_process
from rosbags.convert import convert
from scenarios.sample_bags import make_messages, make_parameters_message, read_ticks, write_messages_to_bag, write_run

from pitchsense.common.errors import InputError
from pitchsense.common.parameters import iter_declarations
from pitchsense.config.parameter_file import list_input_paths
from pitchsense.config.robot import RobotConfig, make_config
from pitchsense.conversions.messages import load_typestore
from pitchsense.geometry.field_model import load_field
from pitchsense.io.bags.reader import open_single_bag
from pitchsense.io.bags.topic_discovery import BagOptions
from pitchsense.io.bags.writer import write_bag
from pitchsense.io.loader import open_recording


@pytest.fixture
def robot_values(tmp_path):
    """The parameters of a robot with a team key, and with custom files in a directory that a test may delete."""
    (home := tmp_path / "home").mkdir()
    field = yaml.safe_load((PROJECT_DIRECTORY / "config" / "fields" / "spl.yaml").read_text())
    field["field"] |= {"length": 7.3, "measured_to": "outer_edges"}
    (home / "lab.yaml").write_text(yaml.safe_dump(field | {"landmarks": [{"name": "door", "x": 1, "y": 4}]}))
    (home / "platform.yaml").write_text("game.robot_radius_m: 0.31")
    values = {"team.key": "our secret", "team.player": 4, "camera.second.name": "chin", "camera.second.latency_s": 0.1}
    paths = {"platform": "platform.yaml", "game.field": "lab.yaml", "recorder.output_directory": "flights"}
    paths |= {"camera.source": "video.mp4", "camera.second.calibration": "lens.yaml", "ball_detector.model": "ball.npz"}
    return values | {name: str(home / file_name) for name, file_name in paths.items()}


def write_sample_bag(path, configs=None):
    return write_messages_to_bag(path, make_messages(range(10)), configs)


def assert_robot_is_restored(path, expected_field):
    recording = open_recording(path).recording
    config = recording.get_context(4).config
    assert (config.game.robot_radius_m, config.camera.second.latency_s) == (0.31, 0.1)
    assert recording.field.model_dump() == expected_field.model_dump()
    assert not [note for note in recording.notes if "assumed" in note]


def test_each_flight_file_restores_robot_on_another_machine_after_eviction(tmp_path, robot_values):
    run = write_run(tmp_path / "run", range(300), robot_values, max_bytes=40_000)
    field = load_field(robot_values["game.field"])
    shutil.rmtree(tmp_path / "home")
    files = sorted(run.glob("*.mcap"))
    assert len(files) > 1
    assert files[0].name != "flight_00001.mcap"
    files[-1].write_bytes(files[-1].read_bytes()[:-100])  # As after a power cut.
    for path in (run, *files):
        assert_robot_is_restored(path, field)


@pytest.mark.parametrize("storage", ["directory", "file", "sqlite3"])
def test_bag_restores_robot_on_another_machine(tmp_path, robot_values, storage):
    bag = write_sample_bag(tmp_path / "match", {"robot1": make_config(robot_values)})
    field = load_field(robot_values["game.field"])
    shutil.rmtree(tmp_path / "home")
    if storage == "sqlite3":
        convert([bag], tmp_path / storage, storage, 8, None, "file", None, None, (), (), (), ())
    assert_robot_is_restored({"directory": bag, "file": bag / "match.mcap"}.get(storage, tmp_path / storage), field)


def test_recording_contains_neither_team_key_nor_paths(tmp_path, robot_values):
    text_names = [name for name, info in iter_declarations(RobotConfig) if info.annotation is str]
    candidates = dict.fromkeys(text_names, f"{tmp_path}/home/file")
    (tmp_path / "all.yaml").write_text(yaml.safe_dump({name: f"/{name}" for name in candidates}))
    path_names = [path.name for path in list_input_paths(tmp_path / "all.yaml")]
    values = {name: candidates[name] for name in path_names} | robot_values
    run = write_run(tmp_path / "run", range(10), values | {"camera.third.name": "a", "camera.fourth.name": "b"})
    [message] = open_single_bag(run).read_messages({"/robot1/recorded_parameters"})
    for text in (message.content.data, *(file.read_text() for file in run.glob("*.yaml"))):
        assert "our secret" not in text
        assert str(tmp_path) not in text


def test_files_override_recorded_values_individually(tmp_path, robot_values):
    bag = write_sample_bag(tmp_path / "match", {"robot1": make_config(robot_values)})
    (bag / "params.yaml").write_text("{game.field: msl, camera.second.latency_s: 0.2, game.max_opponents: 2}")
    (tmp_path / "mine.yaml").write_text("game.max_opponents: 3")
    context = open_recording(bag, tmp_path / "mine.yaml").recording.get_context(4)
    assert (context.config.game.robot_radius_m, context.config.camera.second.latency_s) == (0.31, 0.2)
    assert (context.config.game.max_opponents, context.field.field) == (3, load_field("msl").field)


@pytest.mark.parametrize(
    ("overrides", "assumptions"),
    [
        ({}, ["platform generic and game.field spl"]),
        ({"platform": "msl"}, ["game.field msl"]),
        ({"platform": "msl", "game.field": "spl"}, []),
    ],
)
def test_assumed_platform_and_field_are_named(tmp_path, overrides, assumptions):
    recording = open_recording(write_sample_bag(tmp_path / "match"), overrides=overrides).recording
    assert [note.partition("assumed ")[2].partition(". ")[0] for note in recording.notes] == assumptions
    assert read_ticks(recording) == {1: list(range(10))}


def test_omitted_model_is_named_when_vision_runs(tmp_path, match_bag):
    config = make_config({"platform": "sim", "ball_detector.model": "/home/nao/ball.npz"})
    source = open_single_bag(match_bag / "bag")
    with write_bag(tmp_path / "match", {"robot1": config}) as write_message:
        topics = {"/tf", "/robot1/camera/camera_info", "/robot1/camera/image_raw"}
        for (topic, time_ns, message), _ in zip(source.read_messages(topics), range(20), strict=False):
            write_message(
                topic, time_ns, source.types[topic], load_typestore().serialize_cdr(message, source.types[topic])
            )
    notes = open_recording(tmp_path / "match", options=BagOptions(use_images=True)).recording.notes
    assert any("with the file ball.npz as ball_detector.model; assumed the default" in note for note in notes)


def write_bag_with_recorded_parameters(directory, content):
    return write_messages_to_bag(directory, [make_parameters_message(json.dumps(content)), *make_messages(range(2))])


def test_version_1_parameters_are_migrated(tmp_path):
    parameters = {"platform": "nao", "game.field": "spl", "ball_filter.lifetime_s": 7.5}
    content = {"format_version": 1, "parameters": parameters, "field": load_field("spl").model_dump(mode="json")}
    recording = open_recording(write_bag_with_recorded_parameters(tmp_path / "match", content)).recording
    assert recording.get_context(1).config.ball_filter.existence_half_life_s == 7.5


def test_later_format_version_is_rejected(tmp_path):
    bag = write_bag_with_recorded_parameters(tmp_path / "match", {"format_version": 3})
    with pytest.raises(InputError, match="/robot1/recorded_parameters: format_version: Input should be 1 or 2"):
        open_recording(bag)


def test_simulated_bag_replays_identically_without_its_parameter_file(tmp_path, match_bag):
    (tmp_path / "copy.mcap").symlink_to(match_bag / "bag" / "bag.mcap")
    run_cli_in_process("replay", match_bag, "--out", tmp_path / "expected", "--no-report")
    result = run_cli_in_process("replay", tmp_path / "copy.mcap", "--out", tmp_path / "actual", "--no-report")
    assert (tmp_path / "actual" / "estimates.csv").read_bytes() == (
        tmp_path / "expected" / "estimates.csv"
    ).read_bytes()
    assert "assumed" not in result.stderr
