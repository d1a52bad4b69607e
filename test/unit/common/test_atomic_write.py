import pytest

from pitchsense.common.atomic_write import write_directory_atomically, write_file_atomically
from pitchsense.common.errors import InputError


def test_directory_write_leaves_no_files_after_exception(tmp_path):
    def write_and_fail():
        with write_directory_atomically(tmp_path / "new" / "out") as staging:
            (staging / "partial").write_text("x")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_and_fail()
    assert list(tmp_path.iterdir()) == []


def test_directory_write_replaces_only_written_and_stale_entries(tmp_path):
    for name in ("user.txt", "stale.json", "result"):
        (tmp_path / name).write_text("old")
    with write_directory_atomically(tmp_path, stale_names=("stale.json",)) as staging:
        (staging / "result").write_text("new")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"user.txt": "old", "result": "new"}


def test_file_write_rejects_directory_path(tmp_path):
    with pytest.raises(InputError, match="is a directory"), write_file_atomically(tmp_path):
        pass
