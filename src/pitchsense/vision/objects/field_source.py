"""The robots, the people or the landmarks in an image, from the source that a model parameter selects."""

from pitchsense.common.array_types import Float64Array
from pitchsense.common.model_names import EXTERNAL_MODEL
from pitchsense.types.sensors import CameraImage
from pitchsense.vision.common.model_file import read_model_role
from pitchsense.vision.common.network import ExecutionProviders
from pitchsense.vision.objects.class_map import Role
from pitchsense.vision.objects.landmarks import LandmarkDetections, convert_boxes_to_landmarks
from pitchsense.vision.objects.sources import ModelLoader, is_pitchsense_model, is_yolo_file
from pitchsense.vision.scene.detector import SceneDetections
from pitchsense.vision.scene.model import SCENE_CATEGORY, load_scene_model
from pitchsense.vision.scene.tracker import SceneTracker


class FieldSource:
    """The caller loads a legacy model itself, because that needs more inputs than the image."""

    def __init__(self, role: Role, model_name: str, loader: ModelLoader, tracker: SceneTracker | None = None) -> None:
        self._tracker = tracker or SceneTracker()
        self.box_source = loader.create_box_source(role, model_name)
        self.is_legacy = role != "person" and is_pitchsense_model(model_name) and not is_scene_model(model_name, loader)
        has_scene_model = is_pitchsense_model(model_name) and not self.is_legacy
        self.scene_model = loader.load_model(load_scene_model, model_name) if has_scene_model else None

    def detect_scene(self, image: CameraImage) -> SceneDetections:
        assert self.scene_model is not None
        return self._tracker.detect_scene(self.scene_model, image)

    def detect_people(self, image: CameraImage) -> Float64Array:
        """Return every candidate as a box within the image, by descending score."""
        if (class_boxes := self.box_source.detect_boxes(image)) is not None:
            return class_boxes.boxes
        return self.detect_scene(image).people

    def uses_scene_model(self, image: CameraImage) -> bool:
        """Return whether the results for `image` are the scene network's, and not those of the user's node."""
        return self.scene_model is not None and self.box_source.detect_boxes(image) is None

    def detect_landmarks(self, image: CameraImage) -> LandmarkDetections | None:
        """Return every candidate, or None if the legacy model is to run."""
        if (class_boxes := self.box_source.detect_boxes(image)) is not None:
            return convert_boxes_to_landmarks(class_boxes, len(image.image))
        if not self.scene_model:
            return None
        scene = self.detect_scene(image)
        return LandmarkDetections(scene.landmark_pixels, scene.landmark_names)


def select_person_model(model_names: tuple[str, ...], loader: ModelLoader) -> str:
    """Return the first of `model_names` that detects people, or else EXTERNAL_MODEL."""
    for name in model_names:
        if is_yolo_file(name) and loader.class_map.has_class_for("person", loader.load_yolo_model(name).class_names):
            return name
        if is_scene_model(name, loader):
            return name
    return EXTERNAL_MODEL


def is_scene_model(model_name: str, loader: ModelLoader) -> bool:
    return is_pitchsense_model(model_name) and loader.load_model(_read_field_role, model_name) == SCENE_CATEGORY


def _read_field_role(model_name: str, providers: ExecutionProviders) -> str:
    """It has the signature of a loader to be memoized: a clock jump rebuilds the stages during play."""
    return read_model_role(model_name, SCENE_CATEGORY)
