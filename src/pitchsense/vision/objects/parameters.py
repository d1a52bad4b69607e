"""The parameters that all vision stages share."""

from pitchsense.common.parameters import Params, declare_parameter
from pitchsense.vision.common.network import DEFAULT_PROVIDERS
from pitchsense.vision.objects.class_map import ClassEntry

MODEL_CHOICES = "a bundled set's name, a model file, a YOLO file (.onnx), or `external`"


class VisionParams(Params):
    execution_providers: tuple[str, ...] = declare_parameter(
        DEFAULT_PROVIDERS,
        "ONNX Runtime execution providers for all networks, by descending priority, such as [TensorRT, CUDA].",
    )
    class_map: tuple[ClassEntry, ...] | None = declare_parameter(
        None,
        "Categories of the classes of a YOLO file or of your own node, such as [K1=robot, 0=ball]: ball, robot, "
        "person, L, T, X, mark, post or ignore. The entries for a category replace its default names.",
    )
