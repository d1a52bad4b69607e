"""Model-labelled boxes, which are proposed to the user for review."""

from collections.abc import Callable, Sequence
from functools import cache, partial

import numpy as np

from pitchsense.common.array_types import Float64Array, UInt8Array
from pitchsense.common.errors import InputError
from pitchsense.common.resources import is_bundled_name
from pitchsense.io.datasets.labelled_image import is_same_name
from pitchsense.tools.labelling.document import Box
from pitchsense.tools.labelling.store import ProposeBoxes
from pitchsense.types.game import GameParams
from pitchsense.types.percepts import BOX_HEIGHT, BOX_SCORE, BOX_WIDTH
from pitchsense.types.sensors import CameraImage
from pitchsense.vision.common.boxes import clip_boxes, convert_circles_to_boxes
from pitchsense.vision.objects.class_map import ClassMap
from pitchsense.vision.objects.sources import ModelLoader, is_yolo_file

_MIN_PROBABILITY = 0.5
_MIN_SIDE_PX = 1
_DEFAULT_CLASS_MAP = ClassMap()
_BOX_ROLES = ("ball", "robot", "person")


def make_proposer(model_name: str | None, categories: Sequence[str]) -> ProposeBoxes:
    """Raises InputError at once if `model_name` is unusable. The default models are loaded when first needed."""
    models = assign_models(model_name, categories)
    load_detector = cache(partial(_load_detector, ModelLoader()))
    if model_name is not None:
        for role, name in models.values():
            load_detector(role, name)
    return lambda category, pixels: load_detector(*models[category])(pixels) if category in models else []


def assign_models(model_name: str | None, categories: Sequence[str]) -> dict[str, tuple[str, str]]:
    """Return the role and the name of the model for each category that has one.

    A model is assigned to the category named after its role, or else to the first that is named after no role. A YOLO
    file has no roles: the category's name takes the role's position in the result.
    """
    roles = {category: role for category in categories for role in _BOX_ROLES if is_same_name(category, role)}
    models = {category: (role, "default") for category, role in roles.items()}
    if model_name is None:
        return models
    if is_yolo_file(model_name):
        return models | _assign_yolo_classes(model_name, categories)
    if is_bundled_name(model_name.lower()):
        models, role = {category: (role, model_name) for category, role in roles.items()}, "ball"
        if categories[0] in models:
            return models
    else:
        from pitchsense.vision.common.model_file import read_model_role

        role = read_model_role(model_name)
        if role == "scene":
            role = "robot"
            if people := {category: (each, model_name) for category, each in roles.items() if each == "person"}:
                return (
                    models | people | {category: (each, model_name) for category, each in roles.items() if each == role}
                )
    candidates = [each for each in roles if roles[each] == role] + [each for each in categories if each not in roles]
    if role not in _BOX_ROLES or not candidates:
        raise InputError(model_name, f"is a model for {role}, not for {' or '.join(categories)}")
    return models | {candidates[0]: (role, model_name)}


def _assign_yolo_classes(model_name: str, categories: Sequence[str]) -> dict[str, tuple[str, str]]:
    """A category gets the file's class of the same name, or else the classes that map to the category's role."""
    class_names = ModelLoader().load_yolo_model(model_name).class_names
    models = {
        category: (category, model_name)
        for category in categories
        if any(_is_class_of(name, category) for name in class_names)
    }
    if not models:
        raise InputError(
            model_name, f"has no class for {' or '.join(categories)}; its classes are {', '.join(class_names)}"
        )
    return models


def _is_class_of(class_name: str, category: str) -> bool:
    return is_same_name(class_name, category) or is_same_name(
        _DEFAULT_CLASS_MAP.get_category(class_name) or "", category
    )


def _load_detector(loader: ModelLoader, role: str, model_name: str) -> Callable[[UInt8Array], list[Box]]:
    """For a YOLO file, `role` is the name of the category."""
    if is_yolo_file(model_name):
        yolo = loader.load_yolo_model(model_name)

        def propose_boxes(pixels: UInt8Array) -> list[Box]:
            result = yolo.detect_boxes(CameraImage(0, "", pixels))
            boxes = result.boxes[np.array([_is_class_of(name, role) for name in result.class_names], bool)]
            return _make_box_proposals(np.column_stack((clip_boxes(boxes, pixels.shape), boxes[:, BOX_SCORE])))

        return propose_boxes
    if role == "person":
        from pitchsense.vision.scene.detector import detect_scene
        from pitchsense.vision.scene.model import load_scene_model

        scene_model = loader.load_model(load_scene_model, model_name)
        return lambda pixels: _make_box_proposals(detect_scene(scene_model, CameraImage(0, "", pixels)).people)
    if role == "robot":
        from pitchsense.vision.robots.detector import RobotDetector, RobotDetectorParams

        detector = RobotDetector(RobotDetectorParams(model=model_name), GameParams(), loader)
        return lambda pixels: _make_box_proposals(detector.detect_boxes(CameraImage(0, "", pixels), None))
    from pitchsense.vision.ball.detector import detect_balls
    from pitchsense.vision.ball.model import load_ball_model

    model = loader.load_model(load_ball_model, model_name)
    return lambda pixels: make_circle_proposals(detect_balls(model, CameraImage(0, "", pixels)), pixels.shape)


def make_circle_proposals(circles: Float64Array, image_shape: tuple[int, ...]) -> list[Box]:
    """`circles` has rows of u, v, radius (px) and probability."""
    return _make_box_proposals(convert_circles_to_boxes(circles, image_shape))


def _make_box_proposals(boxes: Float64Array) -> list[Box]:
    """`boxes` has rows of left, top, width, height (px) and probability."""
    return [
        Box(bbox=tuple(box[:BOX_SCORE].round(2).tolist()), origin="model-labelled", score=round(box.item(BOX_SCORE), 3))
        for box in boxes
        if min(box[BOX_WIDTH], box[BOX_HEIGHT]) >= _MIN_SIDE_PX and box[BOX_SCORE] >= _MIN_PROBABILITY
    ]
