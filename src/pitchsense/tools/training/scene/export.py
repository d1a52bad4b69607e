"""Converts a trained scene network to a model, with a float graph and an 8-bit one."""

import logging
import tempfile
from contextlib import ExitStack
from pathlib import Path

import onnx
from torch import Tensor

from pitchsense.common.array_types import AnyArray
from pitchsense.tools.training.scene.network import SceneNetwork
from pitchsense.tools.training.torch_support import export_onnx
from pitchsense.vision.common.network import Network
from pitchsense.vision.scene.model import SceneModel, SceneModelMetadata

_MAX_CALIBRATION_COUNT = 48


def export_scene_model(network: SceneNetwork, inputs: Tensor, metadata: SceneModelMetadata) -> SceneModel:
    """`inputs` are typical ones, which determine the range of each quantized activation."""
    inputs = inputs[:_MAX_CALIBRATION_COUNT].cpu().clone()
    inputs[0, 0, 0] = 255  # The input's quantization step is then exactly one level.
    float_onnx = export_onnx(network.cpu().fold_normalization(), inputs[:1], {1: "height", 2: "width"})
    quantized_onnx = _quantize_graph(float_onnx, inputs.numpy())
    return SceneModel(metadata, float_onnx, quantized_onnx, Network(quantized_onnx))


def _quantize_graph(float_onnx: bytes, inputs: AnyArray) -> bytes:
    from onnxruntime import quantization  # After vision.common.network, which disables the library's telemetry.

    model = onnx.load_from_string(float_onnx)
    feeds = ({model.graph.input[0].name: image[None]} for image in inputs)

    class FeedReader(quantization.CalibrationDataReader):  # type: ignore[misc]
        def get_next(self) -> dict[str, AnyArray] | None:
            return next(feeds, None)

    *_, head = (node.name for node in model.graph.node if node.op_type == "Conv")
    with tempfile.TemporaryDirectory() as directory, ExitStack() as exit_stack:
        logging.disable(logging.WARNING)  # The quantizer logs general advice to the root logger.
        exit_stack.callback(logging.disable, logging.NOTSET)
        quantization.quantize_static(
            model,
            path := Path(directory, "quantized.onnx"),
            FeedReader(),
            per_channel=True,
            reduce_range=True,  # With 7-bit weights, the sums do not saturate on processors without VNNI.
            activation_type=quantization.QuantType.QUInt8,
            nodes_to_exclude=[head],  # Its outputs have ranges too different for one scale.
        )
        return _remove_input_conversion(onnx.load(path))


def _remove_input_conversion(model: onnx.ModelProto) -> bytes:
    """The graph scales its uint8 input to 0..1 and quantizes that to uint8 again. Use the input itself instead."""
    graph, consumers = model.graph, {node.input[0]: node for node in model.graph.node if node.input}
    cast = consumers[graph.input[0].name]
    division = consumers[cast.output[0]]
    transposition = consumers[division.output[0]]
    quantization = consumers[transposition.output[0]]
    transposition.input[0], consumers[quantization.output[0]].input[0] = cast.input[0], transposition.output[0]
    for node in (cast, division, quantization):
        graph.node.remove(node)
    graph.ClearField("value_info")  # It states the former types.
    return bytes(model.SerializeToString())
