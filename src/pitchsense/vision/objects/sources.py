"""The choice of the detector for each role, from the value of its model parameter.

    external        Only the boxes that the user's node sends with each image.
    FILE.onnx       A YOLO model.
    anything else   A bundled model set, or a pitchsense model file.

Whatever the model, the user's node replaces it for a role from its first box of that role on, in each image for which
the node has sent a message. A node that detects only balls therefore leaves the other roles to their models.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numpy as np

from pitchsense.common.errors import translate_errors
from pitchsense.common.model_names import EXTERNAL_MODEL
from pitchsense.types.percepts import BOX_SCORE, ClassBoxes
from pitchsense.types.sensors import CameraImage
from pitchsense.vision.common.boxes import BOX_EXTENT, clip_boxes, find_distinct_boxes
from pitchsense.vision.common.network import ExecutionProviders, resolve_providers
from pitchsense.vision.objects.class_map import CATEGORIES_BY_ROLE, ClassMap, Role
from pitchsense.vision.objects.parameters import VisionParams
from pitchsense.vision.objects.yolo import YoloModel

_NO_BOXES = ClassBoxes()
_DUPLICATE_IOU = 0.7


def is_yolo_file(model_name: str) -> bool:
    return model_name.casefold().endswith(".onnx")


def is_pitchsense_model(model_name: str) -> bool:
    return model_name != EXTERNAL_MODEL and not is_yolo_file(model_name)


class BoxSource:
    """The boxes of one role from the user's node or YOLO model."""

    def __init__(self, role: Role, class_map: ClassMap, yolo: YoloModel | None, is_external_only: bool) -> None:
        self._role, self._class_map, self._yolo = role, class_map, yolo
        self._is_external_only, self._has_received_role = is_external_only, False

    def detect_boxes(self, image: CameraImage) -> ClassBoxes | None:
        """Return boxes within the image, named by category, by descending score. None: run the pitchsense model."""
        if image.external_boxes is not None:
            boxes = self._select_boxes(image.external_boxes, image)
            self._has_received_role |= bool(boxes.class_names)
            if self._has_received_role:
                return boxes
        if self._yolo:
            return self._select_boxes(self._yolo.detect_boxes(image), image)
        return _NO_BOXES if self._is_external_only else None

    def _select_boxes(self, source: ClassBoxes, image: CameraImage) -> ClassBoxes:
        categories = {name: self._class_map.get_category(name) or "" for name in set(source.class_names)}
        scores = source.boxes[:, BOX_SCORE]
        boxes = np.column_stack((clip_boxes(source.boxes, image.image.shape), scores))
        is_visible = (boxes[:, BOX_EXTENT] >= 1).all(axis=1)
        indices = [
            index
            for index in np.argsort(-scores, kind="stable").tolist()
            if is_visible[index] and categories[source.class_names[index]] in CATEGORIES_BY_ROLE[self._role]
        ]
        if self._role != "landmark" and len({source.class_names[index] for index in indices}) > 1:
            # The detector has only suppressed duplicates within each of its classes, such as teammate and opponent.
            indices = [indices[rank] for rank in find_distinct_boxes(boxes[indices], _DUPLICATE_IOU)]
        return ClassBoxes(boxes[indices], tuple(categories[source.class_names[index]] for index in indices))


class ModelLoader:
    """Loads each model once for all the stages of one robot. Its methods raise InputError."""

    def __init__(self, params: VisionParams | None = None) -> None:
        params = params or VisionParams()
        resolve_providers(params.execution_providers)
        self.class_map, self._providers = ClassMap(params.class_map or ()), params.execution_providers
        self._models: dict[tuple[object, str], Any] = {}

    def load_model[M](self, load: Callable[[str, ExecutionProviders], M], model_name: str) -> M:
        """Return the memoized result of `load`."""
        if (load, model_name) not in self._models:
            self._models[load, model_name] = load(model_name, self._providers)
        return cast("M", self._models[load, model_name])

    def load_yolo_model(self, model_name: str) -> YoloModel:
        return self.load_model(_load_yolo_model, model_name)

    def create_box_source(self, role: Role, model_name: str) -> BoxSource:
        yolo = self.load_yolo_model(model_name) if is_yolo_file(model_name) else None
        if yolo:
            with translate_errors(model_name):
                self.class_map.validate_classes(role, yolo.class_names)
        return BoxSource(role, self.class_map, yolo, model_name == EXTERNAL_MODEL)


def _load_yolo_model(model_name: str, providers: ExecutionProviders) -> YoloModel:
    return YoloModel(Path(model_name), providers)
