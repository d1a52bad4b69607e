"""The verifier as a PyTorch module. vision.ball.model states its input and output."""

import torch
from torch import Tensor, nn

from pitchsense.tools.training.ball.compositing import COLOR, GRAY
from pitchsense.vision.ball.model import PATCH_PX

LOGIT_OUTPUT, CORRECTION_OUTPUTS = 0, slice(1, 4)

# The output channels, kernel side, stride and padding of each convolution: 1.4 million multiply-adds for a patch.
# ONNX Runtime is fastest with multiples of 16 channels.
_LAYERS = (16, 4, 2, 1), (32, 3, 2, 1), (32, 3, 1, 1), (64, 3, 2, 1), (64, 3, 1, 0), (96, 2, 1, 0)
_GRAY_VARIANCE_FLOOR = 16.0  # Keeps the standardization from amplifying the noise of a uniform patch.
_COLOR_SCALE = 32.0


class VerifierNetwork(nn.Module):
    def __init__(self, channel_count: int) -> None:
        super().__init__()
        self.standardization = nn.LayerNorm([PATCH_PX, PATCH_PX], _GRAY_VARIANCE_FLOOR, bias=False)
        self.layers = nn.Sequential()
        for output_count, side, stride, padding in _LAYERS:
            # ONNX Runtime folds the normalization only into a convolution that has a bias.
            convolution = nn.Conv2d(channel_count, output_count, side, stride, padding)
            self.layers.extend((convolution, nn.BatchNorm2d(output_count), nn.ReLU(inplace=True)))
            channel_count = output_count
        self.head = nn.Linear(channel_count, CORRECTION_OUTPUTS.stop)

    def copy_weights(self, source: VerifierNetwork) -> None:
        """Compute the same function as `source`. A color channel that it lacks gets zero weights."""
        state, first_kernel_key = source.state_dict(), "layers.0.weight"
        kernel = torch.zeros_like(self.state_dict()[first_kernel_key])
        kernel[:, : state[first_kernel_key].shape[1]] = state[first_kernel_key]
        self.load_state_dict(state | {first_kernel_key: kernel})

    def forward(self, patches: Tensor) -> Tensor:
        values = self.standardization(patches[:, GRAY].float())
        if patches.shape[1] > 1:
            values = torch.cat((values, (patches[:, COLOR].float() - 128) / _COLOR_SCALE), dim=1)
        outputs: Tensor = self.head(self.layers(values).flatten(1))
        return outputs
