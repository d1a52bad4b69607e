import cv2
import numpy as np

from pitchsense.tools.training.image_cache import ImageCache


def test_cache_evicts_in_lru_order_by_bytes(tmp_path):
    for name, side_px in {"a": 10, "b": 10, "large": 30}.items():
        cv2.imwrite(tmp_path / f"{name}.png", np.zeros((side_px, side_px, 3), np.uint8))
    cache = ImageCache(max_bytes=3000)
    first, second, *_ = (cache.read_image(tmp_path / f"{name}.png") for name in ("a", "b", "a", "large"))
    assert cache.read_image(tmp_path / "a.png") is first
    assert cache.read_image(tmp_path / "b.png") is not second
