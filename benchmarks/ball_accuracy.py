"""Accuracy of the ball detector and tracker: cross-validation, rendered kicks, and the paper's experiments."""

import json
import time
from collections.abc import Iterable, Mapping, Sequence
from itertools import compress
from pathlib import Path
from statistics import mean
from typing import NamedTuple

import cv2
import numpy as np
from scipy.special import logit

from pitchsense.common.array_types import AnyArray, Float64Array, UInt8Array
from pitchsense.common.progress import MetricTable, ProgressCallback
from pitchsense.io.datasets.coco import find_coco_files
from pitchsense.io.datasets.labelled_image import LabelledImage
from pitchsense.io.datasets.loader import read_labelled_images
from pitchsense.io.images import read_image
from pitchsense.tools.simulation.kick_sequences import STATIONARY_FRAME_COUNT, render_kick
from pitchsense.tools.simulation.rendering.labels import compute_ball_label
from pitchsense.tools.simulation.simulator import Simulation
from pitchsense.tools.training.ball.cascade_trainer import DEFAULT_SEARCH_WINDOW
from pitchsense.tools.training.ball.haar_features import FeaturePool, compute_bin_upper_edges, compute_binned_features
from pitchsense.tools.training.ball.paper_preset import PAPER_SEARCH_WINDOW, sample_paper_windows, train_paper_model
from pitchsense.tools.training.ball.priors import fit_size_prior
from pitchsense.tools.training.ball.sampler import BallSampler
from pitchsense.tools.training.ball.trainer import train_ball_model
from pitchsense.tools.training.detection_metrics import DetectionMatches
from pitchsense.types.sensors import CameraImage
from pitchsense.types.stamped import NS_PER_S
from pitchsense.vision.ball.detector import BallDetectorParams
from pitchsense.vision.ball.model import BallModel
from pitchsense.vision.ball.soft_cascade import SoftCascade
from pitchsense.vision.ball.tracker import create_ball_stages
from pitchsense.vision.common.boxes import compute_pairwise_iou, convert_circles_to_boxes

_FRAME_RATE_HZ = 30
_MIN_IOU = 0.5
_KICK_COUNT, _KICK_SPEEDS_MPS = 6, (1, 2, 4, 8)  # The count is per speed.
_SEQUENCE_COUNT = 12
_NEGATIVE_WINDOW_COUNT = 5000  # The false positive rate is reported per this many windows.
_MINING_EFFORT = 0.1  # Of the weak detector that selects the negative test windows.
_NO_BALL_LABEL = [0.0] * 4, 0.0  # An empty box, and its visible fraction.
_ROOT_NODE = 0  # A decision stump's only node.


class _TrackerSetup(NamedTuple):
    model: BallModel
    use_paper_preset: bool


def read_venue_images(dataset: Path) -> dict[str, list[LabelledImage]]:
    """Group the images by the `venue` of their COCO entry. An image without one is grouped by its recording."""
    entries = [entry for path in find_coco_files(dataset) for entry in json.loads(path.read_bytes())["images"]]
    venues_by_name = {Path(entry["file_name"]).name: entry.get("venue") for entry in entries}
    images_by_venue: dict[str, list[LabelledImage]] = {}
    for image in read_labelled_images(dataset, "ball"):
        images_by_venue.setdefault(venues_by_name.get(image.path.name) or image.recording, []).append(image)
    return images_by_venue


def cross_validate_detector(
    images_by_venue: Mapping[str, Sequence[LabelledImage]],
    additional_images: Sequence[LabelledImage],
    background_images: Sequence[LabelledImage],
    fold_count: int,
    effort: float,
    report_progress: ProgressCallback,
) -> MetricTable:
    """Split the venues into folds, and evaluate each venue with a new, uncalibrated model of all other images.

    The row `all` pools the detections of the venues.
    """
    folds: list[list[str]] = [[] for _ in range(min(fold_count, len(images_by_venue)))]
    for venue in sorted(images_by_venue, key=lambda name: -len(images_by_venue[name])):
        min(folds, key=lambda fold: sum(len(images_by_venue[name]) for name in fold)).append(venue)
    matches_by_venue: dict[str, DetectionMatches] = {}
    for index, test_venues in enumerate(folds):
        rng = np.random.default_rng(index)
        training_images = [
            image for venue, images in images_by_venue.items() if venue not in test_venues for image in images
        ]
        sampler = BallSampler([*training_images, *additional_images], background_images, DEFAULT_SEARCH_WINDOW, rng)
        model = train_ball_model(sampler, "ball", effort, rng, report_progress)
        matches_by_venue |= {venue: DetectionMatches.from_model(model, images_by_venue[venue]) for venue in test_venues}
    matches_by_venue["all"] = sum(matches_by_venue.values(), DetectionMatches())
    return {venue: _summarize_matches(matches) for venue, matches in matches_by_venue.items()}


def _summarize_matches(matches: DetectionMatches) -> dict[str, float]:
    recall, false_per_frame = matches.compute_operating_point(float(logit(BallDetectorParams().threshold)))
    metrics = {"ap50": matches.compute_average_precision(), "recall": recall, "false a frame": false_per_frame}
    return {"labels": len(matches.labels)} | {name: round(value, 3) for name, value in metrics.items()}


def reproduce_paper_experiments(
    images: Sequence[LabelledImage],
    sequence: Sequence[LabelledImage],
    default_model: BallModel,
    report_progress: ProgressCallback,
) -> MetricTable:
    """As in the paper, train on every second of `images` and test on the rest, and track twelve parts of `sequence`.

    Tracking is at half the resolution: 320x240 for images of 640x480. Returns a column for each tracker.
    """
    rng, training_images, test_images = np.random.default_rng(0), images[::2], images[1::2]

    def train_model(effort: float) -> BallModel:
        sampler = BallSampler(training_images, (), PAPER_SEARCH_WINDOW, rng)
        return train_paper_model(sampler, "ball", effort, rng, report_progress)

    start_s = time.perf_counter()
    paper_model = train_model(1.0)
    training_s = time.perf_counter() - start_s
    mining_cascade = train_model(_MINING_EFFORT).cascade
    positives, negatives = sample_paper_windows(BallSampler(test_images, (), PAPER_SEARCH_WINDOW, rng), mining_cascade)
    false_positive_count = _NEGATIVE_WINDOW_COUNT * _compute_acceptance_rate(paper_model.cascade, negatives)

    trackers = {"paper": _TrackerSetup(paper_model, True), "ours": _TrackerSetup(default_model, False)}
    columns = _measure_kick_recall(trackers, report_progress)
    columns["paper"] |= {
        "detection": _compute_acceptance_rate(paper_model.cascade, positives),
        f"false in {_NEGATIVE_WINDOW_COUNT}": false_positive_count,
        "training s": training_s,
    }
    trackers["paper"] = _TrackerSetup(paper_model.replace_metadata(sizes=fit_size_prior(sequence)), True)
    frames = [(cv2.resize(read_image(image.path, False), None, fx=0.5, fy=0.5), image.boxes / 2) for image in sequence]
    for name, tracker in trackers.items():
        columns[name] |= _measure_sequence_tracking(tracker, frames)
    return {
        metric: {name: round(column[metric], 3) for name, column in columns.items() if metric in column}
        for metric in columns["paper"]
    }


def _measure_kick_recall(trackers: Mapping[str, _TrackerSetup], report_progress: ProgressCallback) -> MetricTable:
    """Return, by tracker and ball speed, the recall over the frames in which the moving ball is fully visible."""
    simulation, table = Simulation(0, seed=0), {name: dict[str, float]() for name in trackers}
    for speed_index, speed_mps in enumerate(_KICK_SPEEDS_MPS):
        hits_by_tracker = {name: list[bool]() for name in trackers}
        for seed in range(_KICK_COUNT):
            report_progress("rendering kicks", (speed_index + seed / _KICK_COUNT) / len(_KICK_SPEEDS_MPS))
            frames, is_evaluated = [], []
            for index, frame in enumerate(render_kick(simulation, speed_mps, np.random.default_rng(seed))):
                box, visible_fraction = compute_ball_label(frame) or _NO_BALL_LABEL
                frames.append((frame.readings.image, np.array([box])))
                is_evaluated.append(index >= STATIONARY_FRAME_COUNT and visible_fraction == 1)
            for name, tracker in trackers.items():
                # As in the paper, its tracker gets one second to acquire the stationary ball.
                lead_in = frames[:1] * _FRAME_RATE_HZ if tracker.use_paper_preset else []
                hits, _ = _track_sequence(tracker, lead_in + frames, seed)
                hits_by_tracker[name] += compress(hits[len(lead_in) :], is_evaluated)
        for name, hits in hits_by_tracker.items():
            table[name][f"{speed_mps:g} m/s"] = round(mean(hits), 3)
    return table


def _measure_sequence_tracking(
    tracker: _TrackerSetup, frames: Sequence[tuple[AnyArray, Float64Array]]
) -> dict[str, float]:
    """Track equal parts of `frames` separately. A part is lost if its second half has no hit."""
    length = len(frames) // _SEQUENCE_COUNT
    runs = [
        _track_sequence(tracker, frames[index * length : (index + 1) * length], seed=index)
        for index in range(_SEQUENCE_COUNT)
    ]
    acquisition_frame_counts = [hits.index(True) + 1 for hits, _ in runs if any(hits[length // 2 :])]
    return {
        "step ms": 1000 * mean(step_s for _, step_s in runs),
        "lock-on frames": mean(acquisition_frame_counts or [np.nan]),
        f"lost of {_SEQUENCE_COUNT}": _SEQUENCE_COUNT - len(acquisition_frame_counts),
        "frames with the ball": mean(hit for hits, _ in runs for hit in hits),
    }


def _track_sequence(
    setup: _TrackerSetup, frames: Iterable[tuple[AnyArray, Float64Array]], seed: int
) -> tuple[list[bool], float]:
    """Run a new tracker on images with their labelled boxes. Return whether each is a hit, and the mean step time."""
    detector, tracker = create_ball_stages(setup.model, BallDetectorParams(), setup.use_paper_preset, seed)
    hits, step_times_s = [], []
    for index, (pixels, labelled_boxes) in enumerate(frames):
        image = CameraImage(index * NS_PER_S // _FRAME_RATE_HZ, "camera", pixels)
        start_s = time.perf_counter()
        best_circles = tracker.step(image, None if setup.use_paper_preset else detector.step(image)).in_image[:1]
        step_times_s.append(time.perf_counter() - start_s)
        ious = compute_pairwise_iou(convert_circles_to_boxes(best_circles, pixels.shape), labelled_boxes)
        hits.append(bool((ious >= _MIN_IOU).any()))
    return hits, mean(step_times_s)


def _compute_acceptance_rate(stumps: SoftCascade, windows: UInt8Array) -> float:
    """Return the fraction of `windows` for which the sum of all the decision stumps is not negative."""
    features = FeaturePool(stumps.rectangles[:, _ROOT_NODE], stumps.weights[:, _ROOT_NODE].copy())
    bins = compute_binned_features(features, windows, PAPER_SEARCH_WINDOW)
    is_above_threshold = compute_bin_upper_edges(bins - 0.5) > stumps.thresholds  # At each bin's centre.
    scores_below, scores_above = np.hsplit(stumps.leaves, [1])
    return float((np.where(is_above_threshold, scores_above, scores_below).sum(axis=0) >= 0).mean())
