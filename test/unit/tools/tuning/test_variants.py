import pytest

from pitchsense.common.errors import InputError
from pitchsense.tools.tuning.variants import read_study

VERSION_1_VARIANTS = """
variants:
  dotted: {parameters: {kalman_localizer.filters: kalman}, each_robot: true}
  nested: {parameters: {ball_filter: {lifetime_s: 2.5}}}
"""


@pytest.mark.parametrize("header", ["format_version: 1", ""])
def test_version_1_study_file_is_migrated(tmp_path, header):
    (tmp_path / "study.yaml").write_text(header + VERSION_1_VARIANTS)
    variants = read_study(str(tmp_path / "study.yaml"))
    assert variants["dotted"].parameters == {"localization.mode": "kalman"}
    assert variants["dotted"].each_robot
    assert variants["nested"].parameters == {"ball_filter.existence_half_life_s": 2.5}


def test_version_2_study_file_rejects_former_parameter_name(tmp_path):
    (tmp_path / "study.yaml").write_text("format_version: 2" + VERSION_1_VARIANTS)
    with pytest.raises(InputError, match=r"kalman_localizer\.filters is named localization\.mode"):
        read_study(str(tmp_path / "study.yaml"))
