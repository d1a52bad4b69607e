"""Drawing of detections on images, for debug images, overlay files and report thumbnails."""

from typing import Any

import cv2
import numpy as np

from pitchsense.common.array_types import AnyArray
from pitchsense.types.percepts import BallPercepts, FieldPercepts

_LINE_BGR, _ROBOT_BGR, _BALL_BGR = (255, 220, 0), (60, 60, 255), (0, 200, 255)
_BOUNDARY_BGR, _LANDMARK_BGR = (0, 140, 255), (255, 0, 255)
_PERSON_BGR = (255, 130, 80)
_BOX_COLORS_BGR = {"ball": _BALL_BGR, "robot": _ROBOT_BGR, "person": _PERSON_BGR}
_THUMBNAIL_PX, _THUMBNAIL_JPEG_QUALITY = 400, 75


def draw_detections(image: AnyArray, detections: list[dict[str, Any]]) -> AnyArray:
    """Return a BGR copy of `image` with `detections`, in the JSON format of the `detect` and `track` commands."""
    canvas = _copy_as_bgr(image)
    for detection in detections:
        if "endpoints" in detection:
            cv2.polylines(canvas, [np.array(detection["endpoints"], np.int32)], False, _LINE_BGR, 2, cv2.LINE_AA)
            continue
        if "point" in detection:
            u, v = map(round, detection["point"])
            _draw_landmark(canvas, u, v, detection["category"])
            continue
        left, top, width, height = map(round, detection["bbox"])
        color = _BOX_COLORS_BGR[detection["category"]]
        cv2.rectangle(canvas, (left, top, width, height), color, 2)
        cv2.putText(
            canvas, f"{detection['score']:.2f}", (left, max(top - 4, 12)), cv2.FONT_HERSHEY_SIMPLEX, 0.45, color
        )
    return canvas


def encode_thumbnail(image: AnyArray) -> bytes:
    """Return `image` as a JPEG whose longer side has at most _THUMBNAIL_PX."""
    scale = min(_THUMBNAIL_PX / max(image.shape), 1)
    size = [max(round(scale * side), 1) for side in image.shape[1::-1]]
    thumbnail = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
    _, jpeg = cv2.imencode(".jpg", thumbnail, (cv2.IMWRITE_JPEG_QUALITY, _THUMBNAIL_JPEG_QUALITY))
    return jpeg.tobytes()


def draw_percepts(image: AnyArray, field: FieldPercepts | None, balls: BallPercepts | None) -> AnyArray:
    """Return a BGR copy of `image` with the percepts drawn on it."""
    canvas = _copy_as_bgr(image)
    if field:
        _draw_field_percepts(canvas, field)
    for u, v, radius, _ in _round_to_pixels(balls.in_image) if balls else ():
        cv2.circle(canvas, (u, v), radius + 3, _BALL_BGR, 2, cv2.LINE_AA)
    return canvas


def _copy_as_bgr(image: AnyArray) -> AnyArray:
    return image.copy() if image.ndim == 3 else cv2.cvtColor(image, cv2.COLOR_GRAY2BGR)


def _round_to_pixels(rows: AnyArray) -> Any:
    return rows.round().astype(np.int32).tolist()


def _draw_field_percepts(canvas: AnyArray, field: FieldPercepts) -> None:
    cv2.polylines(canvas, [field.boundary_pixels.round().astype(np.int32)], False, _BOUNDARY_BGR, 1, cv2.LINE_AA)
    for start_u, start_v, end_u, end_v, _ in _round_to_pixels(field.segment_pixels):
        cv2.line(canvas, (start_u, start_v), (end_u, end_v), _LINE_BGR, 1, cv2.LINE_AA)
    for u, v in _round_to_pixels(field.line_pixels):
        cv2.circle(canvas, (u, v), 2, _LINE_BGR, cv2.FILLED, cv2.LINE_AA)
    for boxes, color in ((field.robot_boxes, _ROBOT_BGR), (field.person_boxes, _PERSON_BGR)):
        for *box, _ in _round_to_pixels(boxes):
            cv2.rectangle(canvas, box, color, 2)
    for (u, v, _), name in zip(_round_to_pixels(field.landmark_pixels), field.landmark_pixel_names, strict=True):
        _draw_landmark(canvas, u, v, name)


def _draw_landmark(canvas: AnyArray, u: int, v: int, name: str) -> None:
    cv2.circle(canvas, (u, v), 5, _LANDMARK_BGR, 1, cv2.LINE_AA)
    cv2.putText(canvas, name, (u + 5, v + 18), cv2.FONT_HERSHEY_SIMPLEX, 0.55, _LANDMARK_BGR)
