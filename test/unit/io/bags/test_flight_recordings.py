"""Flight recordings with write failures, and in the recorder's directory layout."""

import resource
from contextlib import closing, contextmanager

import pytest
from scenarios.sample_bags import make_messages, make_rolling_writer, read_ticks, write_messages_to_bag, write_run

from pitchsense.common.errors import InputError
from pitchsense.io.loader import open_recording


@contextmanager
def limit_file_size(size_bytes):
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size_bytes, hard_limit))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, (soft_limit, hard_limit))


def make_run_name(minute, process_id=100):
    return f"2027-01-08_10-{minute:02}-00_{process_id}"


@pytest.mark.parametrize("free_bytes", [-10_000, 0, 300])
def test_failed_writes_leave_no_partial_file_and_no_duplicate(tmp_path, free_bytes):
    with closing(make_rolling_writer(tmp_path)) as writer:
        writer.write_messages(make_messages(range(20)), ())
        [first_file] = tmp_path.glob("*/*.mcap")
        messages, size_bytes = make_messages(range(20, 400)), first_file.stat().st_size
        for _ in range(3):
            with pytest.raises(OSError, match="too large"), limit_file_size(max(size_bytes + free_bytes, 0)):
                writer.write_messages(messages, ())
        assert (list(tmp_path.glob("*/*.mcap")), first_file.stat().st_size) == ([first_file], size_bytes)
        writer.write_messages(messages, ())
    recording = open_recording(first_file.parent).recording
    assert read_ticks(recording) == {1: list(range(400))}
    assert not recording.dropped


def write_split_bag(directory, name_format, file_count=6):
    directory.mkdir()
    for index in range(file_count):
        messages = make_messages(range(30 * index, 30 * index + 30))
        bag = write_messages_to_bag(directory.with_name(f"part{index}"), messages)
        next(bag.glob("*.mcap")).rename(directory / name_format.format(index))
    return sorted(directory.iterdir())


@pytest.mark.parametrize("name_format", ["flight_{:05}.mcap", "match_{}.mcap"])
@pytest.mark.parametrize("truncated_bytes", [0, 1000, None])
def test_split_bag_replays_as_one_robot_despite_unreadable_or_deleted_files(tmp_path, name_format, truncated_bytes):
    for file in write_split_bag(tmp_path / "run", name_format)[2:4]:
        file.unlink() if truncated_bytes is None else file.write_bytes(file.read_bytes()[:truncated_bytes])
    (tmp_path / "run" / "params.yaml").touch()  # As a full disk left it in release 0.2.0.
    recording = open_recording(tmp_path / "run").recording
    assert read_ticks(recording) == {1: [*range(60), *range(120, 180)]}
    expected_counts = [] if truncated_bytes is None else [2]
    assert [count for cause, count in recording.dropped.items() if "unreadable file" in cause] == expected_counts


def test_recording_without_readable_file_is_rejected(tmp_path):
    (tmp_path / "flight_00001.mcap").write_bytes(b"\x89MCAP0\r\n")
    with pytest.raises(InputError, match=r"flight_00001\.mcap: cannot be read as a bag"):
        open_recording(tmp_path)


@pytest.mark.parametrize(
    ("layout", "namespace"),
    [("robot{}", "/robot{}"), ("nao{}", "/robot1"), ("nao{}/robot1", "/robot1"), (".", "/robot{}"), (".", "/robot1")],
)
def test_team_replays_from_recorder_directory_layout(tmp_path, layout, namespace):
    for player in (2, 3):
        values = {"team.player": player, "game.ball_radius_m": player / 100}
        write_run(
            tmp_path / layout.format(player) / make_run_name(0, player), range(30), values, namespace.format(player)
        )
    recording = open_recording(tmp_path).recording
    assert read_ticks(recording) == {2: list(range(30)), 3: list(range(30))}
    assert [recording.get_context(player).config.game.ball_radius_m for player in (2, 3)] == [0.02, 0.03]
    assert not recording.notes


def test_latest_overlapping_runs_are_selected_and_joined_across_respawn(tmp_path):
    earlier, match, later = range(-9000, -8980), range(100), range(9000, 9020)
    runs = {1: [earlier, match[:30], match[60:]], 2: [earlier, match, later]}
    for player, tick_ranges in runs.items():
        for minute, ticks in enumerate(tick_ranges):
            write_run(
                tmp_path / f"robot{player}" / make_run_name(minute), ticks, {"team.player": player}, f"/robot{player}"
            )
    recording = open_recording(tmp_path).recording
    assert read_ticks(recording) == {1: [*match[:30], *match[60:]], 2: list(match)}
    assert [note.split()[1] for note in recording.notes] == [
        str(tmp_path / f"robot{player}" / make_run_name(1)) for player in runs
    ]
    assert read_ticks(open_recording(tmp_path / "robot2").recording) == {2: list(later)}


def test_restart_with_different_parameters_is_separate_recording(tmp_path):
    write_run(tmp_path / make_run_name(0), range(30), {"platform": "nao"})
    write_run(tmp_path / make_run_name(1), range(60, 90), {"platform": "msl"})
    recording = open_recording(tmp_path).recording
    assert (read_ticks(recording), recording.get_context(1).config.platform) == ({1: list(range(60, 90))}, "msl")
