import pickle

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from pitchsense.common.errors import InputError
from pitchsense.vision.common.network import Network, Signature

WEIGHTS = np.arange(6, dtype=np.float32).reshape(3, 2)


def build_graph(weights=WEIGHTS, is_constant_node=False):
    """Return a graph from (N, 3) to the outputs x @ weights and -x."""
    tensor = numpy_helper.from_array(weights, "w")
    nodes = [helper.make_node("Constant", [], ["w"], value=tensor)] if is_constant_node else []
    nodes += [helper.make_node("MatMul", ["x", "w"], ["y"]), helper.make_node("Neg", ["x"], ["z"])]
    x, y, z = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, ["count", size])
        for name, size in zip("xyz", (3, 2, 3), strict=True)
    )
    graph = helper.make_graph(nodes, "test", [x], [y, z], [] if is_constant_node else [tensor])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


@pytest.mark.parametrize("provider", ["CPU", "cpu", "CPUExecutionProvider"])
def test_network_returns_outputs_in_order_also_after_pickling(provider):
    network = pickle.loads(pickle.dumps(Network(build_graph().SerializeToString(), [provider])))
    values = np.ones((4, 3), np.float32)
    assert network.input_shape == (None, 3)
    np.testing.assert_equal(network.run(values), values @ WEIGHTS)
    np.testing.assert_equal(network.run_all(values), [values @ WEIGHTS, -values])


@pytest.mark.parametrize(
    ("weights", "signature", "message"),
    [
        (WEIGHTS, Signature(np.float32, (1, 4), (1, 2)), r"input is tensor\(float\) \(None, 3\), expected float32"),
        (WEIGHTS, Signature(np.float32, (1, 3, 3), (1, 2)), "input is"),
        (WEIGHTS, Signature(np.uint8, (1, 3), (1, 2)), "fails on an input of uint8"),
        (WEIGHTS, Signature(np.float32, (1, None), (1, 4)), r"shape \(1, 2\), expected \(1, 4\)"),
        (WEIGHTS * np.nan, Signature(np.float32, (1, 3), (1, 2)), "NaN"),
    ],
)
def test_network_with_other_signature_is_rejected(weights, signature, message):
    with pytest.raises(ValueError, match=message):
        Network(build_graph(weights).SerializeToString()).warm_up(signature)


def test_unavailable_provider_is_rejected_with_list_of_available_ones():
    with pytest.raises(InputError, match=r"execution provider Missing: is not available; .*CPU"):
        Network(build_graph().SerializeToString(), ["Missing", "CPU"])


@pytest.mark.parametrize("is_constant_node", [False, True])
@pytest.mark.parametrize("is_absolute", [False, True])
def test_external_data_is_not_loaded(tmp_path, monkeypatch, is_constant_node, is_absolute):
    monkeypatch.chdir(tmp_path)
    WEIGHTS.tofile("weights.bin")
    model = build_graph(is_constant_node=is_constant_node)
    tensor = model.graph.node[0].attribute[0].t if is_constant_node else model.graph.initializer[0]
    onnx.external_data_helper.set_external_data(tensor, str(tmp_path / "weights.bin") if is_absolute else "weights.bin")
    tensor.ClearField("raw_data")
    with pytest.raises(ValueError, match="self-contained"):
        Network(model.SerializeToString())
