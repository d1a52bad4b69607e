"""Conversion of model format version 1, which stored each layer's weights, to version 2, which stores ONNX graphs.

A version 1 network is a chain of unpadded convolutions, each but the last followed by a ReLU. The array KEY.INDEX has
a row for each kernel row, kernel column and input channel, then one for the bias, and a column for each output.
A converted network takes float32 (N, height, width, channels), and returns a row of outputs for each kernel position.
The ball verifier instead takes uint8 (N, channels, side, side), and standardizes it in the graph.
"""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from pitchsense.common.array_types import AnyArray

type _Layers = tuple[tuple[int, int, int], ...]  # The kernel side, stride and output channel count of each layer.

_LANDMARK_BACKBONE = ((4, 4, 24), (3, 2, 48), (2, 1, 96))
_LAYERS_BY_ROLE: dict[str, dict[str, _Layers]] = {
    "ball": {"verifier": ((4, 2, 16), (3, 2, 24), (3, 1, 32), (3, 2, 48), (2, 1, 64), (1, 1, 4))},
    "robot": {
        "search": ((6, 4, 16), (3, 1, 16), (3, 1, 32), (2, 1, 32), (1, 1, 5)),
        "verifier": ((4, 2, 16), (3, 2, 32), (3, 1, 32), (3, 2, 64), (3, 1, 96), (1, 1, 5)),
    },
    "landmark": {"junctions": (*_LANDMARK_BACKBONE, (1, 1, 11)), "posts": (*_LANDMARK_BACKBONE, (1, 1, 3))},
}
_BALL_PATCH_PX = 32
_GRAY_VARIANCE_FLOOR, _COLOR_OFFSET, _COLOR_SCALE = 16.0, 128.0, 32.0
_OPSET_VERSION, _IR_VERSION = 17, 8  # Old enough for the ONNX Runtime builds of Jetson computers.
_INPUT_NAME = "input"


class _GraphBuilder:
    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []

    def add_node(self, operator: str, *inputs: str | AnyArray, **attributes: float | list[int]) -> str:
        """Return the name of the new node's output. An array among `inputs` becomes a constant."""
        input_names = [each if isinstance(each, str) else self._add_constant(each) for each in inputs]
        output_name = f"{operator}_{len(self._nodes)}"
        node = helper.make_node(operator, input_names, [output_name])
        node.attribute.extend(helper.make_attribute(name, value) for name, value in attributes.items())
        self._nodes.append(node)
        return output_name

    def _add_constant(self, array: AnyArray) -> str:
        self._constants.append(numpy_helper.from_array(array, f"constant_{len(self._constants)}"))
        return self._constants[-1].name

    def serialize_graph(self, input_type: int, input_shape: list[str | int], output_name: str) -> bytes:
        inputs = [helper.make_tensor_value_info(_INPUT_NAME, input_type, input_shape)]
        outputs = [helper.make_tensor_value_info(output_name, TensorProto.FLOAT, [None, None])]
        graph = helper.make_graph(self._nodes, "version_1_network", inputs, outputs, self._constants)
        opset = helper.make_opsetid("", _OPSET_VERSION)
        return bytes(helper.make_model(graph, opset_imports=[opset], ir_version=_IR_VERSION).SerializeToString())


def migrate_model_arrays(arrays: dict[str, AnyArray], role: str) -> dict[str, AnyArray]:
    """Return `arrays` and an ONNX graph for each network of `role` in them. Raises ValueError or KeyError."""
    return arrays | {
        key: np.frombuffer(_convert_network(_read_layers(arrays, key, layers), role == "ball"), np.uint8)
        for key, layers in _LAYERS_BY_ROLE.get(role, {}).items()
        if f"{key}.0" in arrays
    }


def _read_layers(arrays: dict[str, AnyArray], key: str, layers: _Layers) -> list[tuple[AnyArray, AnyArray, int]]:
    """Return each layer's kernel, as (outputs, inputs, side, side), its bias and its stride."""
    converted = []
    for index, (side, stride, output_count) in enumerate(layers):
        weights = arrays[f"{key}.{index}"].astype(np.float32).reshape(-1, output_count)
        if not np.isfinite(weights).all():
            raise ValueError(f"the weights {key}.{index} contain NaN or inf")
        kernel = weights[:-1].reshape(side, side, -1, output_count).transpose(3, 2, 0, 1)
        converted.append((kernel, weights[-1], stride))
    return converted


def _convert_network(layers: list[tuple[AnyArray, AnyArray, int]], is_ball_verifier: bool) -> bytes:
    graph = _GraphBuilder()
    (first_kernel, _, _), (_, last_bias, _) = layers[0], layers[-1]
    _, channel_count, _, _ = first_kernel.shape
    if is_ball_verifier:
        input_type, input_shape = TensorProto.UINT8, ["count", channel_count, _BALL_PATCH_PX, _BALL_PATCH_PX]
        values = _standardize_ball_patches(graph, channel_count)
    else:
        input_type, input_shape = TensorProto.FLOAT, ["count", "height", "width", channel_count]
        values = graph.add_node("Transpose", _INPUT_NAME, perm=[0, 3, 1, 2])
    for index, (kernel, bias, stride) in enumerate(layers):
        values = graph.add_node("Relu", values) if index else values
        values = graph.add_node("Conv", values, kernel, bias, strides=[stride, stride])
    values = graph.add_node("Transpose", values, perm=[0, 2, 3, 1])
    rows = graph.add_node("Reshape", values, np.array([-1, len(last_bias)]))
    return graph.serialize_graph(input_type, input_shape, rows)


def _standardize_ball_patches(graph: _GraphBuilder, channel_count: int) -> str:
    """Remove the mean and the contrast of the gray channel. A second, color channel gets a fixed offset and scale."""
    gray = graph.add_node("Cast", _INPUT_NAME, to=TensorProto.FLOAT)
    if channel_count > 1:
        gray, color = (graph.add_node("Gather", gray, np.array([channel]), axis=1) for channel in range(2))
    gain, bias = np.ones(1, np.float32), np.zeros(1, np.float32)
    standardized = graph.add_node("InstanceNormalization", gray, gain, bias, epsilon=_GRAY_VARIANCE_FLOOR)
    if channel_count == 1:
        return standardized
    color = graph.add_node("Sub", color, np.array(_COLOR_OFFSET, np.float32))
    color = graph.add_node("Div", color, np.array(_COLOR_SCALE, np.float32))
    return graph.add_node("Concat", standardized, color, axis=1)
