"""Inference of an object detector that Ultralytics or YOLOv5 has exported to ONNX.

The input is RGB or gray, from 0 to 1, as (1, channels, height, width). The image is letterboxed: scaled to fit,
centered, and padded with gray. With C classes, the output is in the input's pixels, in one of three layouts:

    YOLOv8, YOLO11    (1, 4 + C, N)    center x, center y, width, height, then each class's probability
    YOLOv5            (1, N, 5 + C)    the same, with the objectness before the probabilities
    end to end        (1, N, 6)        left, top, right, bottom, score, class index; it needs no suppression
"""

import ast
import hashlib
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import pydantic

from pitchsense.common.array_types import AnyArray
from pitchsense.common.errors import translate_errors
from pitchsense.types.percepts import ClassBoxes
from pitchsense.types.sensors import CameraImage
from pitchsense.vision.common.boxes import BOX_CORNER, BOX_EXTENT, find_distinct_boxes
from pitchsense.vision.common.network import DEFAULT_PROVIDERS, ExecutionProviders, Network, Signature

type _Candidates = tuple[AnyArray, AnyArray, AnyArray]  # Left, top, width and height; scores; class indices.

_MAX_FILE_BYTES = 1 << 30
_MAX_METADATA_LENGTH = 100_000
_INPUT_DTYPES: dict[str, type[np.generic]] = {"tensor(float)": np.float32, "tensor(float16)": np.float16}
# Ultralytics' defaults.
_DEFAULT_SIDE_PX, _PADDING_LEVEL, _MIN_SCORE, _MAX_BOX_COUNT = 640, 114, 0.001, 300
_MAX_CANDIDATE_COUNT = 3000  # Bounds the time of the suppression, which is quadratic.
_IOU_THRESHOLD = 0.5
_COORDINATE_COUNT = 4
_END_TO_END_SCORE, _END_TO_END_CLASS, _END_TO_END_COLUMN_COUNT = range(_COORDINATE_COUNT, _COORDINATE_COUNT + 3)
_OBJECTNESS = _COORDINATE_COUNT


class YoloModel:
    def __init__(self, path: Path, providers: ExecutionProviders = DEFAULT_PROVIDERS) -> None:
        """Raises InputError."""
        with translate_errors(path):
            if not path.is_file() or path.stat().st_size > _MAX_FILE_BYTES:
                raise ValueError(f"no such file, or it is larger than {_MAX_FILE_BYTES} bytes")
            self._network = network = Network(path.read_bytes(), providers)
            if (task := network.metadata.get("task", "detect")) != "detect":
                raise ValueError(f"is a model for the task {task}, expected detect")
            self.class_names = _read_class_names(network.metadata)
            self._dtype, self._channel_count, self._size_px = _read_input_format(network)
            signature = Signature(self._dtype, (1, self._channel_count, *self._size_px), (1, None, None))
            [output], *_ = network.warm_up(signature)
            self._decode = _select_decoder(output, len(self.class_names), network.metadata.get("end2end") == "True")
        self._digest = hashlib.sha256(network.onnx_bytes).digest()

    def detect_boxes(self, image: CameraImage) -> ClassBoxes:
        """Return the boxes of all classes. All models from the same file share one inference for each image."""
        return image.get_or_compute(self._digest, lambda: self._run_inference(image))

    def _run_inference(self, image: CameraImage) -> ClassBoxes:
        values, offset_px, scales = self._letterbox_image(image)
        [output] = self._network.run(values)
        rectangles, scores, class_indices = self._decode(output.astype(np.float32, copy=False))
        is_valid = (scores >= _MIN_SCORE) & (class_indices >= 0) & (class_indices < len(self.class_names))
        indices = np.flatnonzero(is_valid)
        indices = indices[np.argsort(-scores[indices], kind="stable")[:_MAX_CANDIDATE_COUNT]]
        indices = indices[np.isfinite(rectangles[indices]).all(axis=1)]
        boxes = np.column_stack((rectangles[indices], scores[indices].clip(0, 1))).astype(float)
        class_indices = class_indices[indices].astype(np.int32)
        keep_indices = list(range(len(boxes)))
        if self._decode is not _decode_end_to_end:
            keep_indices = find_distinct_boxes(boxes, _IOU_THRESHOLD, class_indices)
        keep_indices = keep_indices[:_MAX_BOX_COUNT]
        boxes[:, BOX_CORNER] = (boxes[:, BOX_CORNER] - offset_px) / scales
        boxes[:, BOX_EXTENT] /= scales
        return ClassBoxes(boxes[keep_indices], tuple(self.class_names[index] for index in class_indices[keep_indices]))

    def _letterbox_image(self, image: CameraImage) -> tuple[AnyArray, tuple[int, int], tuple[float, float]]:
        """Return the network's input, and the offset and the scale in u and v from the image to that input."""
        pixels = image.grey if self._channel_count == 1 else image.bgr
        (height, width), (input_height, input_width) = pixels.shape[:2], self._size_px
        scale = min(input_height / height, input_width / width)
        new_width, new_height = max(round(scale * width), 1), max(round(scale * height), 1)
        left, top = (input_width - new_width) // 2, (input_height - new_height) // 2
        padding = top, input_height - new_height - top, left, input_width - new_width - left
        resized = cv2.resize(pixels, (new_width, new_height))
        padded = cv2.copyMakeBorder(resized, *padding, cv2.BORDER_CONSTANT, value=(_PADDING_LEVEL,) * 3)
        values = cv2.dnn.blobFromImage(padded, 1 / 255, swapRB=self._channel_count > 1)
        return values.astype(self._dtype, copy=False), (left, top), (new_width / width, new_height / height)


def _parse_metadata[T](metadata: dict[str, str], key: str, adapter: pydantic.TypeAdapter[T]) -> T:
    """The exporters store Python literals."""
    try:
        return adapter.validate_python(ast.literal_eval(metadata[key][:_MAX_METADATA_LENGTH]))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError) as error:
        raise ValueError(f"the metadata {key} is invalid: {metadata[key][:80]!r}") from error


def _read_class_names(metadata: dict[str, str]) -> tuple[str, ...]:
    if "names" not in metadata:
        raise ValueError("has no metadata `names`; export it with Ultralytics or YOLOv5, which store the class names")
    names = _parse_metadata(metadata, "names", pydantic.TypeAdapter(dict[int, str | int] | list[str | int]))
    if isinstance(names, dict):
        if sorted(names) != list(range(len(names))):
            raise ValueError(f"the keys of the metadata names must count from 0, got {sorted(names)}")
        names = [names[index] for index in range(len(names))]
    return tuple(map(str, names))


def _read_input_format(network: Network) -> tuple[type[np.generic], int, tuple[int, int]]:
    """Return the dtype, the channel count, and the height and width. A dynamic size is that of the training."""
    match network.input_shape:
        case [_, 1 | 3 | None as channel_count, height, width] if network.input_type in _INPUT_DTYPES:
            default_height = default_width = _DEFAULT_SIDE_PX
            if not (height and width) and "imgsz" in network.metadata:
                adapter = pydantic.TypeAdapter(tuple[pydantic.PositiveInt, pydantic.PositiveInt])
                default_height, default_width = _parse_metadata(network.metadata, "imgsz", adapter)
            size_px = height or default_height, width or default_width
            return _INPUT_DTYPES[network.input_type], channel_count or 3, size_px
    raise ValueError(
        f"the network's input is {network.input_type} {network.input_shape}, "
        "expected float32 or float16 (1, 3 or 1, height, width)"
    )


def _select_decoder(output: AnyArray, class_count: int, is_end_to_end: bool) -> Callable[[AnyArray], _Candidates]:
    row_count, column_count = output.shape
    if class_count and not is_end_to_end:
        if row_count == _COORDINATE_COUNT + class_count:
            return _decode_yolov8
        # With one class, both other layouts have six columns. The last is then a probability, or the class index 0.
        if column_count == _OBJECTNESS + 1 + class_count and (class_count > 1 or output[:, _END_TO_END_CLASS].any()):
            return _decode_yolov5
    if column_count == _END_TO_END_COLUMN_COUNT:
        return _decode_end_to_end
    raise ValueError(
        f"the network's output has the shape {(1, *output.shape)}; for {class_count} classes, expected "
        f"(1, {_COORDINATE_COUNT + class_count}, N), (1, N, {_OBJECTNESS + 1 + class_count}) or (1, N, 6)"
    )


def _decode_yolov8(output: AnyArray) -> _Candidates:
    return _decode_centered_boxes(output[:_COORDINATE_COUNT].T, output[_COORDINATE_COUNT:].T)


def _decode_yolov5(output: AnyArray) -> _Candidates:
    return _decode_centered_boxes(output, output[:, _OBJECTNESS + 1 :] * output[:, _OBJECTNESS, None])


def _decode_centered_boxes(rows: AnyArray, class_scores: AnyArray) -> _Candidates:
    centers, extents = rows[:, BOX_CORNER], rows[:, BOX_EXTENT]
    return np.hstack((centers - extents / 2, extents)), class_scores.max(axis=1), class_scores.argmax(axis=1)


def _decode_end_to_end(output: AnyArray) -> _Candidates:
    top_left, bottom_right = output[:, BOX_CORNER], output[:, BOX_EXTENT]
    return np.hstack((top_left, bottom_right - top_left)), output[:, _END_TO_END_SCORE], output[:, _END_TO_END_CLASS]
