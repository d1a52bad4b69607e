"""What the PyTorch trainers share: the choice of device, and conversion between modules and ONNX graphs."""

import logging
import warnings
from typing import Any

import onnx
import torch
from onnx import numpy_helper

_OPSET_VERSION, _IR_VERSION = 18, 8  # The oldest that the exporter writes. ONNX Runtime reads them from 1.14.


def select_device() -> torch.device:
    """Return the GPU if CUDA has one, and otherwise the CPU."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def export_onnx(
    module: torch.nn.Module, example_input: torch.Tensor, dynamic_axes: dict[int, str] | None = None
) -> bytes:
    """Return `module` in evaluation mode as an ONNX graph, in which each parameter and buffer keeps its name.

    `module` and `example_input` must be on the CPU. `dynamic_axes` names the input axes that may have any size; each
    must be at least 2 in `example_input`. ONNX Runtime folds constants and batch normalization when it loads a graph.
    """
    for logger_name in ("torch.onnx", "onnxscript", "onnx_ir"):
        logging.getLogger(logger_name).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            module.eval(),
            (example_input,),
            input_names=["input"],
            dynamic_shapes=(dynamic_axes or None,),
            opset_version=_OPSET_VERSION,
            optimize=False,  # The optimizer merges and renames parameters.
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    graph = model.graph
    elements: list[Any] = [model, graph, *graph.node, *graph.input, *graph.output, *graph.initializer]
    for element in elements:
        element.ClearField("metadata_props")  # They hold stack traces, with the paths of the exporting machine.
    graph.ClearField("value_info")
    model.ir_version = _IR_VERSION
    return bytes(model.SerializeToString())


def load_onnx_weights(module: torch.nn.Module, onnx_bytes: bytes) -> None:
    """Copy the weights of a graph from `export_onnx` into `module`. Raises ValueError for another architecture."""
    initializers = onnx.load_model_from_string(onnx_bytes).graph.initializer
    weights = {each.name: torch.from_numpy(numpy_helper.to_array(each).copy()) for each in initializers}
    state = module.state_dict()
    for name, tensor in state.items():
        if not tensor.is_floating_point():  # Such as a batch counter, which inference does not read.
            continue
        if name not in weights or weights[name].shape != tensor.shape:
            raise ValueError(f"the network has no weights {name} of the shape {tuple(tensor.shape)}")
        state[name] = weights[name]
    module.load_state_dict(state)


def replace_onnx_weights(onnx_bytes: bytes, module: torch.nn.Module) -> bytes:
    """Return a graph that `load_onnx_weights` accepted for `module`, with the module's current weights.

    It saves fine-tuning the several seconds that `export_onnx` takes.
    """
    model, state = onnx.load_model_from_string(onnx_bytes), module.state_dict()
    for initializer in model.graph.initializer:
        if initializer.name in state:
            initializer.CopyFrom(numpy_helper.from_array(state[initializer.name].cpu().numpy(), initializer.name))
    return bytes(model.SerializeToString())
