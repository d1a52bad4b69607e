"""The bundled ball models on real images, scored by the reference scorer."""

import pytest
from helpers import run_cli_in_process, run_reference_scorer


@pytest.mark.parametrize(
    ("name", "model", "min_ap50"),
    [("nao-val", "default", 0.9), ("humanoid-val", "default", 0.98), ("msl-val", "msl", 0.85)],
)
def test_detect_reaches_target_ap50_on_real_images(shared, tmp_path, name, model, min_ap50):
    dataset, output_file = shared / "data" / "frames" / name, tmp_path / "detections.json"
    run_cli_in_process("detect", dataset / "images", "--out", output_file, "--threshold", 0, "--model", model)
    assert run_reference_scorer(shared, "score_boxes.py", dataset / "labels.json", output_file)["ap50"] >= min_ap50
