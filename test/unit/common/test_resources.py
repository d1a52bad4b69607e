from pitchsense.common.resources import find_resource, list_visible_entries


def test_find_resource_ignores_case_unless_user_file_has_that_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert find_resource("SPL", "config/fields", ".yaml").name == "spl.yaml"
    (tmp_path / "SPL").touch()
    assert find_resource("SPL", "config/fields", ".yaml").name == "SPL"


def test_list_visible_entries_skips_macos_metadata_files(tmp_path):
    for name in ("b.jpg", "._a.jpg", "a.jpg"):
        (tmp_path / name).touch()
    assert [path.name for path in list_visible_entries(tmp_path)] == ["a.jpg", "b.jpg"]
