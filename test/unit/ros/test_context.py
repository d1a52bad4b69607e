import sys

import pytest

from pitchsense.common.errors import InputError
from pitchsense.ros.context import open_node


def test_pure_wheel_without_sourced_workspace_names_the_remedy(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "pitchsense.msg", None)
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path))
    with pytest.raises(InputError, match="source the colcon workspace"), open_node("composed"):
        pass
