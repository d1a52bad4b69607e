"""Writes scores.json, cost.json and report.html, for `demo`, `replay` and `score`."""

import json
from pathlib import Path

from pitchsense.common.parameters import parse_model
from pitchsense.common.yaml_loader import read_yaml
from pitchsense.geometry.field_model import Field
from pitchsense.tools.evaluation.cost import CostParams
from pitchsense.tools.evaluation.metrics import Scores
from pitchsense.tools.evaluation.report.writer import RunResults, write_report
from pitchsense.tools.evaluation.run_scores import RunScores, score_run


def write_json(path: Path, content: object) -> None:
    path.write_text(json.dumps(content, indent=1) + "\n")


def read_truth_field(truth_path: Path) -> Field | None:
    """Return the field of the episode.yaml beside the ground truth, if any. `truth_path` may be its directory."""
    episode_file = (truth_path if truth_path.is_dir() else truth_path.parent) / "episode.yaml"
    return parse_model(Field, read_yaml(episode_file), episode_file) if episode_file.exists() else None


def write_results(directory: Path, run: RunResults, cost: CostParams, with_report: bool = True) -> Scores | None:
    """Score `run` and write the result files to `directory`. Return the metrics, or None without ground truth."""
    scores = score_run(run.truth, run.estimates, cost) if run.truth else None
    write_scored_results(directory, run, scores, with_report)
    return scores.metrics if scores else None


def write_scored_results(directory: Path, run: RunResults, scores: RunScores | None, with_report: bool = True) -> None:
    if scores:
        write_json(directory / "scores.json", scores.metrics)
        write_json(directory / "cost.json", scores.cost)
    if with_report:
        metrics, cost_table = (scores.metrics, scores.cost_table) if scores else (None, None)
        write_report(directory / "report.html", run, metrics, cost_table)
