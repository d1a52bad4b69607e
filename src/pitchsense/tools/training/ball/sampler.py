"""Training samples for the ball detector: patches of labelled balls, and random or mined negatives.

The limits and distributions were chosen by hand.
"""

import math
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import cv2
import numpy as np

from pitchsense.common.array_types import AnyArray, Float64Array, UInt8Array
from pitchsense.common.errors import InputError
from pitchsense.common.resampling import resample_systematic
from pitchsense.io.datasets.labelled_image import LabelledImage
from pitchsense.tools.training.augmentation.clutter import render_clutter_image
from pitchsense.tools.training.ball.background_augmentation import augment_background
from pitchsense.tools.training.image_cache import ImageCache
from pitchsense.types.percepts import CIRCLE_RADIUS
from pitchsense.types.sensors import CameraImage
from pitchsense.vision.ball.model import SearchWindow
from pitchsense.vision.ball.scale_pyramid import MIN_LEVEL_DIAMETER_PX
from pitchsense.vision.common.boxes import BOX_CORNER, BOX_EXTENT, CIRCLE_CENTER, CIRCLE_GEOMETRY
from pitchsense.vision.common.image_pyramid import get_channel_pyramids
from pitchsense.vision.common.patches import extract_circle_patches

type CircleProposer = Callable[[CameraImage], Float64Array]
type PatchExtractor = Callable[[CameraImage, Float64Array], UInt8Array]

# A stored patch has more resolution and context than a network's input, which augmentation samples from it.
STORED_PATCH_PX, STORED_DIAMETER_PX = 56, 24

_IMAGE_CACHE_BYTES = 64 << 20  # The images of a larger dataset are decoded again when they are needed.
_MAX_THREAD_COUNT = 8
_MIN_BALL_SIZE_PX = 9
_MAX_ASPECT_RATIO = 2.5  # A more elongated label shows too little of the ball to locate its center.
_MIN_COMPLETE_SIZE_PX, _MAX_COMPLETE_ASPECT_RATIO = 20, 1.15
_GRAY_WEIGHT_CONCENTRATIONS = 1, 2.5, 1.5  # Of the Dirichlet distribution of B, G and R's weights in gray.
_SURROUNDING_CANDIDATE_COUNT, _SURROUNDING_ROW_SD_RADII, _MIN_SURROUNDING_OFFSET_RADII = 6, 2, 3
_CLUTTER_PROBABILITY = 0.06
_RANDOM_CIRCLE_COUNT = 64
_MEAN_LOG_RADIUS_RATIO, _MAX_RADIUS_RATIO = 0.55, 16  # Of a random circle, to the pyramid's smallest radius.


class MatchTolerance(NamedTuple):
    offset_radii: float  # In units of the larger radius.
    radius_ratio: float


_PROPOSAL_TOLERANCE = MatchTolerance(0.5, 1.6)  # What the verifier can correct.
_IGNORE_TOLERANCE = MatchTolerance(0.9, 1.9)  # A circle beyond this from every ball is a negative.


class BallPatches(NamedTuple):
    """Stored patches have the shape (N, channels, STORED_PATCH_PX, STORED_PATCH_PX)."""

    balls: UInt8Array
    surroundings: UInt8Array  # For each ball, a patch without one, at about the same distance from the camera.
    is_complete: AnyArray  # Whether the ball is large, round and inside the image, so that it can be re-textured.


class _Label(NamedTuple):
    image: LabelledImage
    box_index: int


class BallSampler:
    """Draws a recording in proportion to the square root of its size, because its images are correlated."""

    def __init__(
        self,
        images: Sequence[LabelledImage],
        backgrounds: Sequence[LabelledImage],
        window: SearchWindow,
        rng: np.random.Generator,
    ) -> None:
        """The labels of `backgrounds` are ignore regions: they give neither positives nor negatives."""
        self.window, self._rng, self._images = window, rng, (*images, *backgrounds)
        self._read_image = ImageCache(_IMAGE_CACHE_BYTES).read_image
        self._labels = [
            _Label(image, index)
            for image in images
            for index, (short_side, long_side) in enumerate(np.sort(image.boxes[:, BOX_EXTENT]).tolist())
            if _MIN_BALL_SIZE_PX <= long_side <= _MAX_ASPECT_RATIO * short_side
        ]
        if not self._labels:
            raise InputError(
                images[0].path.parent,
                f"has no labels of {_MIN_BALL_SIZE_PX} px or more with an aspect ratio of at most {_MAX_ASPECT_RATIO}",
            )

    def iter_balls(self, max_count: int | None = None) -> Iterator[tuple[CameraImage, Float64Array]]:
        """Yield the image and the circle, of the shape (1, 3), of all usable labels or of evenly spaced ones."""
        for image, box_index in self._labels[:: math.ceil(len(self._labels) / max_count) if max_count else 1]:
            pixels = self._read_image(image.path)
            yield CameraImage(0, "", pixels), _convert_boxes_to_circles(image.boxes[[box_index]], pixels.shape)

    def extract_windows(self, image: CameraImage, circles: Float64Array) -> UInt8Array:
        """Return the cascade's input at each of `circles`, with one more row and column than the search window."""
        search_channel = get_channel_pyramids(image, self.window.colour)[-1:]
        patches = extract_circle_patches(search_channel, circles, self.window.side_px + 2, self.window.object_px)
        return patches.squeeze(axis=1)[:, 1:, 1:]

    def extract_patches(self, image: CameraImage, circles: Float64Array) -> UInt8Array:
        """Return the stored patch at each of `circles`."""
        channels = get_channel_pyramids(image, self.window.colour)
        return extract_circle_patches(channels, circles, STORED_PATCH_PX, STORED_DIAMETER_PX)

    def sample_positives(self, count: int) -> BallPatches:
        """Return the patches of `count` labels, which are drawn with replacement."""
        indices = self._sample_indices([label.image for label in self._labels], count)
        samples = self._map_in_threads(self._extract_positive, [self._labels[index] for index in indices])
        return BallPatches(*map(np.array, zip(*samples, strict=True)))

    def sample_negatives(
        self,
        image_count: int,
        propose_circles: CircleProposer | None,
        max_per_image: int,
        extract: PatchExtractor,
        augment: bool = True,
    ) -> UInt8Array:
        """Return `extract` of a random subset of the circles that match no label, in each of `image_count` images.

        Without `propose_circles`, the circles are random. With `augment`, a few of the images are synthetic clutter.
        """

        def sample_image(labelled_image: LabelledImage, rng: np.random.Generator) -> UInt8Array:
            pixels = self._read_image(labelled_image.path)
            balls = _convert_boxes_to_circles(labelled_image.boxes, pixels.shape)
            if augment and rng.random() < _CLUTTER_PROBABILITY:
                pixels, balls = render_clutter_image(rng), balls[:0]
            image = CameraImage(0, "", pixels)
            if augment:
                image, balls = augment_background(self._mix_channels(pixels, rng), balls, rng)
            circles = propose_circles(image) if propose_circles else _sample_random_circles(image, rng)
            circles = circles[rng.permutation(len(circles))[: 2 * max_per_image], CIRCLE_GEOMETRY]
            return extract(image, circles[~compute_match_mask(circles, balls, _IGNORE_TOLERANCE)][:max_per_image])

        images = [self._images[index] for index in self._sample_indices(self._images, image_count)]
        return np.concatenate(self._map_in_threads(sample_image, images))

    def _sample_indices(self, images: Sequence[LabelledImage], count: int) -> AnyArray:
        """The result is sorted, so that the draws of one image follow each other and share its decoding."""
        recording_sizes = Counter(image.recording for image in images)
        weights = np.array([recording_sizes[image.recording] for image in images]) ** -0.5
        return resample_systematic(weights / weights.sum(), count, self._rng)

    def _map_in_threads[T, R](self, function: Callable[[T, np.random.Generator], R], items: Sequence[T]) -> list[R]:
        """Each item has its own generator, so that the result does not depend on the number of threads."""
        generators: Iterable[np.random.Generator] = self._rng.spawn(len(items))
        with ThreadPoolExecutor(min(os.process_cpu_count() or 1, _MAX_THREAD_COUNT)) as executor:
            return list(executor.map(function, items, generators))

    def _mix_channels(self, pixels: AnyArray, rng: np.random.Generator) -> AnyArray:
        """For a gray model, random weights vary the brightness of the field and of colored patterns."""
        return pixels if self.window.colour else cv2.transform(pixels, rng.dirichlet(_GRAY_WEIGHT_CONCENTRATIONS)[None])

    def _extract_positive(self, label: _Label, rng: np.random.Generator) -> tuple[UInt8Array, UInt8Array, bool]:
        pixels = self._read_image(label.image.path)
        balls = _convert_boxes_to_circles(label.image.boxes, pixels.shape)
        image, circle = CameraImage(0, "", self._mix_channels(pixels, rng)), balls[label.box_index]
        circles = np.vstack((circle, _sample_surrounding_circles(circle, balls, pixels.shape, rng)))
        ball_patch, *candidates = self.extract_patches(image, circles)
        # Most of the field is uniform, so prefer the patches with lines and feet.
        surrounding = max(candidates[: rng.integers(1, 4)], key=np.std, default=np.full_like(ball_patch, 128))
        short_side, long_side = sorted(label.image.boxes[label.box_index, BOX_EXTENT].tolist())
        center, radius = circle[CIRCLE_CENTER], circle[CIRCLE_RADIUS]
        is_inside = bool((center > radius + 1).all() and (center + radius + 2 < pixels.shape[1::-1]).all())
        is_round = _MIN_COMPLETE_SIZE_PX <= long_side <= _MAX_COMPLETE_ASPECT_RATIO * short_side
        return ball_patch.copy(), surrounding.copy(), is_inside and is_round


def _sample_surrounding_circles(
    circle: Float64Array, balls: Float64Array, image_shape: tuple[int, ...], rng: np.random.Generator
) -> Float64Array:
    """Return circles of the size of `circle` near its image row, without those that are near any of `balls`."""
    (_, v, radius), (height, width) = circle.tolist(), image_shape[:2]
    columns = rng.uniform(0, width, _SURROUNDING_CANDIDATE_COUNT)
    rows = rng.normal(v, _SURROUNDING_ROW_SD_RADII * radius, _SURROUNDING_CANDIDATE_COUNT).clip(0, height)
    circles = np.column_stack((columns, rows, np.full_like(rows, radius)))
    offsets = np.abs(circles[:, None, CIRCLE_CENTER] - balls[:, CIRCLE_CENTER]).max(axis=2)
    return circles.compress((offsets > _MIN_SURROUNDING_OFFSET_RADII * radius).all(axis=1), axis=0)


def _sample_random_circles(image: CameraImage, rng: np.random.Generator) -> Float64Array:
    """Return uniformly positioned circles, with about the size distribution of the scale pyramid's windows."""
    height, width = image.grey.shape
    radius_ratios = np.exp(rng.exponential(_MEAN_LOG_RADIUS_RATIO, _RANDOM_CIRCLE_COUNT))
    radii = MIN_LEVEL_DIAMETER_PX / 2 * radius_ratios.clip(max=_MAX_RADIUS_RATIO)
    return np.column_stack((rng.uniform((0, 0), (width, height), (_RANDOM_CIRCLE_COUNT, 2)), radii))


def _convert_boxes_to_circles(boxes: Float64Array, image_shape: tuple[int, ...]) -> Float64Array:
    """Return the circle (u, v, radius) in each box. If the image border truncates a box, its circle extends beyond."""
    top_left, extents = boxes[:, BOX_CORNER], boxes[:, BOX_EXTENT]
    bottom_right = top_left + extents
    is_at_start, is_at_end = top_left <= 1, bottom_right >= np.subtract(image_shape[1::-1], 1)
    is_truncated = (is_at_start | is_at_end).any(axis=1, keepdims=True)
    radii = np.where(is_truncated, extents.max(axis=1, keepdims=True), np.sqrt(extents.prod(axis=1, keepdims=True))) / 2
    centers = np.select(
        [is_at_start, is_at_end], [bottom_right - radii, top_left + radii], (top_left + bottom_right) / 2
    )
    return np.hstack((centers - 0.5, radii))


def compute_match_mask(
    circles: Float64Array, balls: Float64Array, tolerance: MatchTolerance = _PROPOSAL_TOLERANCE
) -> AnyArray:
    """Return which of `circles` are similar to any of `balls`, both in position and in size."""
    offsets = np.abs(circles[:, None, CIRCLE_CENTER] - balls[:, CIRCLE_CENTER]).max(axis=2)
    radii, ball_radii = circles[:, None, CIRCLE_RADIUS], balls[:, CIRCLE_RADIUS]
    larger, smaller = np.maximum(radii, ball_radii), np.minimum(radii, ball_radii)
    is_similar = (offsets <= tolerance.offset_radii * larger) & (larger <= tolerance.radius_ratio * smaller)
    is_match: AnyArray = is_similar.any(axis=1)
    return is_match
