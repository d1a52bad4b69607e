import pytest

from pitchsense.common.errors import InvalidReadingError
from pitchsense.types.stage import Stage, count_invalid_readings


class FailingStage(Stage):
    @count_invalid_readings
    def step(self, error):
        raise error


def test_invalid_reading_is_counted_by_key():
    stage = FailingStage()
    assert [stage.step(InvalidReadingError("value_out_of_range", f"got {value}")) for value in (1, 2)] == [None, None]
    assert stage.dropped == {"value_out_of_range": 2}


def test_other_value_error_propagates():
    stage = FailingStage()
    with pytest.raises(ValueError, match="a bug"):
        stage.step(ValueError("a bug"))
    assert not stage.dropped
