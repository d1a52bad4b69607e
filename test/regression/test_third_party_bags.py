"""Bags that other projects recorded."""

import pytest

from pitchsense.common.errors import InputError
from pitchsense.io.loader import open_recording


def test_third_party_bags_are_rejected_with_their_missing_input(shared):
    bags = [path for path in (shared / "data" / "bags").glob("[a-z]*") if path.is_dir()]
    assert len(bags) >= 10
    for bag in bags:
        cause = "no CameraInfo" if bag.name == "ait_images" else "has neither images nor percepts"
        with pytest.raises(InputError, match=f"{bag.name}.*{cause}"):
            open_recording(bag)
