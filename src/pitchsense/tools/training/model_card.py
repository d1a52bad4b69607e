"""Model cards: a model's training data and its metrics on the held-out images, in Markdown."""

import math
from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from pitchsense.common.array_types import AnyArray
from pitchsense.io.datasets.labelled_image import LabelledImage
from pitchsense.io.datasets.scene_labels import SceneImage
from pitchsense.io.images import read_reduced_image
from pitchsense.tools.training.dataset_split import DatasetSplit
from pitchsense.tools.training.detection_metrics import DetectionMatches, MatchedLabel
from pitchsense.tools.training.options import TrainingOptions
from pitchsense.vision.ball.model import BallModel
from pitchsense.vision.common.boxes import BOX_CORNER, BOX_EXTENT
from pitchsense.vision.common.model_file import MODEL_FORMAT_VERSION
from pitchsense.vision.common.score_calibration import convert_to_probabilities

_PROBABILITY_THRESHOLDS = (0.01, 0.03, 0.1, 0.3, 0.5, 0.7, 0.9, 0.97, 0.99)
_WORST_MISS_COUNT = 10
_TILE_PX = 128
_TILE_SIDE_IN_BOX_SIZES = 2.5


def format_model_card(
    model: BallModel,
    options_text: str,
    splits: Sequence[DatasetSplit[LabelledImage]],
    credits: Sequence[str],
    matches: DetectionMatches,
) -> str:
    """Return the card of a ball model. `matches` are those on the held-out images."""
    lines = _format_common_sections(model.metadata.category, model.input_description, options_text, splits, credits)
    if not matches.labels:
        return "\n".join([*lines, "\nNo labels were held out, so the model has not been evaluated or calibrated.\n"])

    lines.append("\n## Results on the held-out images\n\nThe scores were calibrated on the same images.")
    return "\n".join([*lines, *_format_matches(matches)]) + "\n"


def format_scene_card(
    role: str,
    options: TrainingOptions,
    splits: Sequence[DatasetSplit[SceneImage]],
    credits: Sequence[str],
    matches: DetectionMatches,
    landmark_metrics: Mapping[str, Mapping[str, float]],
    tolerance_fraction: float,
) -> str:
    """Return the card of a scene model. `tolerance_fraction` is a landmark's match radius over the image width."""
    lines = _format_common_sections(role, "colour", options.format_values(options.labels or [role]), splits, credits)
    if not (matches.labels or landmark_metrics):
        return "\n".join([*lines, "\nNo labels were held out, so the model has not been evaluated.\n"])
    if landmark_metrics:
        lines += [
            "\n## Landmarks in the held-out images",
            "\nAt the default threshold."
            f" A detection is a true positive within {tolerance_fraction:.1%} of the image width from its label.",
            "\n| | labels | recall | precision |\n|---|---|---|---|",
            *(f"| {name} | {' | '.join(map(str, row.values()))} |" for name, row in landmark_metrics.items()),
        ]
    if matches.labels:
        lines += [
            f"\n## {'People' if role == 'person' else 'Robots'} in the held-out images",
            *_format_matches(matches),
        ]
    return "\n".join(lines) + "\n"


def _format_matches(matches: DetectionMatches) -> list[str]:
    curve = [matches.compute_operating_point(math.log(p / (1 - p))) for p in _PROBABILITY_THRESHOLDS]
    lines = [
        f"\nAP50 {matches.compute_average_precision():.3f} over {len(matches.labels)} labels.",
        "\n| threshold | recall | false positives per image |\n|---|---|---|",
        *(
            f"| {threshold} | {point.recall:.3f} | {point.false_positives_per_image:.3f} |"
            for threshold, point in zip(_PROBABILITY_THRESHOLDS, curve, strict=True)
        ),
        '\n```mermaid\nxychart-beta\n  title "Recall (upper) and false positives per image (lower)"',
        f'  x-axis "threshold" [{", ".join(f'"{p}"' for p in _PROBABILITY_THRESHOLDS)}]\n  y-axis 0 --> 1',
        *(f"  line {[round(min(value, 1), 3) for value in series]}" for series in zip(*curve, strict=True)),
        "```\n\n## Worst misses\n\n| image | size (px) | score |\n|---|---|---|",
    ]
    for score, image, box in _select_worst_misses(matches):
        probability = convert_to_probabilities(np.array([score])).item()
        score_text = f"{probability:.3f}" if math.isfinite(score) else "not detected"
        lines.append(f"| {_escape_markdown(image.path.name)} | {box[BOX_EXTENT].max():.0f} | {score_text} |")
    return lines


def draw_worst_misses(matches: DetectionMatches) -> AnyArray:
    """Return crops of the labels with the lowest scores, side by side in the order of the card's table."""
    tiles = []
    for _, image, box in _select_worst_misses(matches):
        zoom = _TILE_PX / (_TILE_SIDE_IN_BOX_SIZES * box[BOX_EXTENT].max())
        center = box[BOX_CORNER] + box[BOX_EXTENT] / 2
        tile_from_image = np.column_stack((zoom * np.eye(2), _TILE_PX / 2 - zoom * center))
        tiles.append(cv2.warpAffine(read_reduced_image(image.path), tile_from_image, (_TILE_PX, _TILE_PX)))
    return np.hstack(tiles)


def _format_common_sections[I: (LabelledImage, SceneImage)](
    category: str, input_description: str, options_text: str, splits: Sequence[DatasetSplit[I]], credits: Sequence[str]
) -> list[str]:
    lines: list[str] = [
        f"# Model card: {_escape_markdown(category)}",
        f"\nFormat version {MODEL_FORMAT_VERSION}. Input: {input_description}."
        f" Trained with {_escape_markdown(options_text)}.",
        "\n## Data\n\n| set | use | training images | labels | held out |\n|---|---|---|---|---|",
    ]
    for name, is_background, training_images, held_out_images in splits:
        recordings = _escape_markdown(", ".join(sorted({image.recording for image in held_out_images})))
        label_count = sum(
            each.count_labels(category) if isinstance(each, SceneImage) else len(each.boxes) for each in training_images
        )
        use, label_count = ("background only", 0) if is_background else ("examples", label_count)
        held_out = f"{len(held_out_images)} images" + (f": {recordings}" if recordings else "")
        lines.append(f"| {_escape_markdown(name)} | {use} | {len(training_images)} | {label_count} | {held_out} |")
    return [*lines, "\n## Credits\n", *(f"- {_escape_markdown(credit)}" for credit in credits or ["None were given."])]


def _select_worst_misses(matches: DetectionMatches) -> list[MatchedLabel]:
    return sorted(matches.labels, key=lambda label: label.score)[:_WORST_MISS_COUNT]


def _escape_markdown(text: str) -> str:
    return "".join(f"&#{ord(character)};" if character in "<>&[]|`*\\\r\n" else character for character in text)
