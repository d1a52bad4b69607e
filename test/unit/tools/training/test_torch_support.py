import numpy as np
import pytest
import torch
from torch import nn

from pitchsense.tools.training.torch_support import export_onnx, load_onnx_weights, replace_onnx_weights
from pitchsense.vision.common.network import Network


def make_module(channel_count=4):
    return nn.Sequential(nn.Conv2d(1, channel_count, 3), nn.BatchNorm2d(channel_count), nn.ReLU(), nn.Flatten())


def test_exported_graph_computes_the_module_and_restores_its_weights(capfd):
    module, values = make_module(), torch.randn(5, 1, 6, 6)
    module(values)  # Updates the batch statistics.
    onnx_bytes = export_onnx(module, values[:2], {0: "count"})
    restored = make_module().eval()
    load_onnx_weights(restored, onnx_bytes)

    expected = module(values).detach().numpy()
    np.testing.assert_allclose(Network(onnx_bytes).run(values.numpy()), expected, atol=1e-5)
    np.testing.assert_array_equal(restored(values).detach().numpy(), expected)
    other_module = make_module().eval()
    other_outputs = Network(replace_onnx_weights(onnx_bytes, other_module)).run(values.numpy())
    np.testing.assert_allclose(other_outputs, other_module(values).detach().numpy(), atol=1e-5)
    assert b".py" not in onnx_bytes
    assert capfd.readouterr() == ("", "")
    with pytest.raises(ValueError, match=r"no weights 0\.weight"):
        load_onnx_weights(make_module(8), onnx_bytes)
