import pytest

from pitchsense.common.atomic_write import write_file_atomically
from pitchsense.common.errors import InputError
from pitchsense.common.output_guard import OutputGuard, OutputSpec, active_guard
from pitchsense.common.output_manifest import MANIFEST_NAME


def write_result(path, text="result", concurrent_action=lambda: None):
    guard = OutputGuard([OutputSpec(path.parent, path.name, "result")], [], force=False)
    guard.check_outputs()
    with active_guard.set(guard), write_file_atomically(path) as staged:
        staged.write_text(text)
        concurrent_action()


def test_guard_protects_file_created_during_write(tmp_path):
    path = tmp_path / "result"
    with pytest.raises(InputError, match="not a recorded output"):
        write_result(path, concurrent_action=lambda: path.write_text("user content"))
    assert [each.read_text() for each in tmp_path.iterdir()] == ["user content"]


def test_guard_detects_edit_of_same_length(tmp_path):
    write_result(tmp_path / "result", "1.0")
    (tmp_path / "result").write_text("2.0")
    with pytest.raises(InputError, match="was changed"):
        write_result(tmp_path / "result")


def test_overlapping_commands_share_manifest(tmp_path):
    for text in ("first", "second"):
        write_result(tmp_path / "a", text, concurrent_action=lambda text=text: write_result(tmp_path / "b", text))
    assert [(tmp_path / name).read_text() for name in "ab"] == ["second", "second"]


@pytest.mark.parametrize("manifest", ["", "[]", '{"format_version": 1, "outputs": {"result": 3}}'])
def test_guard_protects_output_if_manifest_is_corrupt(tmp_path, manifest):
    write_result(tmp_path / "result")
    (tmp_path / MANIFEST_NAME).write_text(manifest)
    with pytest.raises(InputError, match="not a recorded output"):
        write_result(tmp_path / "result")


def test_guard_rejects_path_under_file_before_writing(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="file: is a file, where a directory is needed"):
        OutputGuard([OutputSpec(tmp_path / "file" / "out", "result", "result")], [], force=True).check_outputs()
