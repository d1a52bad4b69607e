"""Priors fitted to the labels before training: the ball's color, and its size at each image row."""

from collections.abc import Sequence

import cv2
import numpy as np

from pitchsense.io.datasets.labelled_image import LabelledImage
from pitchsense.io.images import read_reduced_image
from pitchsense.types.percepts import BOX_HEIGHT, BOX_TOP
from pitchsense.vision.common.boxes import BOX_EXTENT

_CHROMA_FROM_BGR = np.array([[1.0, -1, 0], [1, 1, -2]])  # Both rows are orthogonal to gray.
# The remaining constants were chosen by hand.
_BACKGROUND_GRID_SIZE = 12, 12  # The pixels that are sampled from each image.
_PROJECTION_L1_NORM = 1.5
_SIZE_QUANTILES = 0.01, 0.99
_SIZE_MARGIN_FACTOR = 1.25
_SIZE_PRIOR_ROW_COUNT = 17


def fit_color_projection(images: Sequence[LabelledImage]) -> tuple[float, float, float]:
    """Return the B, G and R weights that best separate the centers of the labels from the whole images.

    It is Fisher's linear discriminant in the chroma plane, w = (C_ball + C_background + I)^-1 (m_ball - m_background),
    so it does not respond to gray. The identity keeps the matrix invertible.
    """
    ball_colors, background_colors = [], []
    for image in images:
        pixels = read_reduced_image(image.path)
        grid = cv2.resize(pixels, _BACKGROUND_GRID_SIZE, interpolation=cv2.INTER_NEAREST_EXACT)
        background_colors.append(grid.reshape(-1, 3))
        for left, top, width, height in image.boxes.tolist():
            size = max(round(width / 2), 1), max(round(height / 2), 1)
            ball_colors.append(cv2.getRectSubPix(pixels, size, (left + width / 2, top + height / 2)).mean(axis=(0, 1)))
    ball_chroma = np.array(ball_colors) @ _CHROMA_FROM_BGR.T
    background_chroma = np.concatenate(background_colors) @ _CHROMA_FROM_BGR.T
    covariance = np.cov(ball_chroma.T, bias=True) + np.cov(background_chroma.T) + np.eye(2)
    weights = np.linalg.solve(covariance, ball_chroma.mean(axis=0) - background_chroma.mean(axis=0)) @ _CHROMA_FROM_BGR
    blue, green, red = (_PROJECTION_L1_NORM * weights / (np.abs(weights).sum() + 1e-12)).round(3).tolist()
    return blue, green, red


def fit_size_prior(images: Sequence[LabelledImage]) -> tuple[tuple[float, float], ...]:
    """Return the minimum and maximum ball size at evenly spaced rows, as fractions of the image height.

    It is for a fixed camera. Size is regressed linearly on the row, and the bounds are that line times the extreme
    quantiles of the ratio of labelled to predicted size, widened by a margin.
    """
    boxes = np.concatenate([image.boxes / len(read_reduced_image(image.path, color=False)) for image in images])
    rows, sizes = boxes[:, BOX_TOP] + boxes[:, BOX_HEIGHT] / 2, boxes[:, BOX_EXTENT].max(axis=1)
    (intercept, slope), *_ = np.linalg.lstsq(np.column_stack((np.ones_like(rows), rows - rows.mean())), sizes)
    min_ratio, max_ratio = np.quantile(sizes / (intercept + slope * (rows - rows.mean())).clip(1e-3), _SIZE_QUANTILES)
    predicted_sizes = (intercept + slope * (np.linspace(0, 1, _SIZE_PRIOR_ROW_COUNT) - rows.mean())).clip(0)
    return tuple(
        (round(size * min_ratio / _SIZE_MARGIN_FACTOR, 4), round(size * max_ratio * _SIZE_MARGIN_FACTOR, 4))
        for size in predicted_sizes.tolist()
    )
