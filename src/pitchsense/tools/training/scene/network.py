"""The scene network's architecture: a residual backbone down to 1/32, and a top-down path back to 1/8.

It has only dense convolutions, with channel counts in multiples of 16: in 8 bits, ONNX Runtime runs those at several
times the rate of depthwise ones. A 320x256 input takes 155 million multiply-adds.
"""

from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

from pitchsense.vision.scene.layout import OUTPUT_COUNT, OUTPUT_DISTANCE, OUTPUT_LANDMARK, OUTPUT_OFFSET

_INITIAL_LOG_ODDS = -5.0  # Almost every cell is a negative.
_LEVEL_COUNT = 255


class _Convolution(nn.Module):
    def __init__(self, input_count: int, output_count: int, side: int = 3, stride: int = 1) -> None:
        super().__init__()
        self.convolution = nn.Conv2d(input_count, output_count, side, stride, side // 2 if side % 2 else 0, bias=False)
        self.normalization: nn.Module = nn.BatchNorm2d(output_count, momentum=0.05)

    def forward(self, values: Tensor) -> Tensor:
        outputs: Tensor = self.normalization(self.convolution(values))
        return outputs

    def fold_normalization(self) -> None:
        if isinstance(self.normalization, nn.BatchNorm2d):
            self.convolution, self.normalization = (
                fuse_conv_bn_eval(self.convolution, self.normalization),
                nn.Identity(),
            )


class _Residual(_Convolution):
    def __init__(self, channel_count: int) -> None:
        super().__init__(channel_count, channel_count)

    def forward(self, values: Tensor) -> Tensor:
        return (values + super().forward(values)).relu()


def _build_stage(input_count: int, output_count: int, residual_count: int) -> nn.Sequential:
    residuals = (_Residual(output_count) for _ in range(residual_count))
    return nn.Sequential(_Convolution(input_count, output_count, stride=2), nn.ReLU(), *residuals)


class _TopDown(nn.Module):
    def __init__(self, coarse_count: int, fine_count: int) -> None:
        super().__init__()
        self.projection, self.refinement = _Convolution(coarse_count, fine_count, 1), _Residual(fine_count)

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        upsampled = functional.interpolate(self.projection(coarse), scale_factor=2)
        outputs: Tensor = self.refinement((fine + upsampled).relu())
        return outputs


class SceneNetwork(nn.Module):
    """From levels 0..255 in (N, height, width, 3) to the outputs of vision/scene/layout.py."""

    def __init__(self, channel_counts: tuple[int, int, int, int] = (32, 48, 64, 96)) -> None:
        super().__init__()
        count_4, count_8, count_16, count_32 = channel_counts  # By stride.
        self.stem = _Convolution(3, count_4, 4, 4)
        self.stage_8, self.stage_16 = _build_stage(count_4, count_8, 1), _build_stage(count_8, count_16, 2)
        self.stage_32 = _build_stage(count_16, count_32, 3)
        self.top_down_16, self.top_down_8 = _TopDown(count_32, count_16), _TopDown(count_16, count_8)
        self.hidden, self.head = _Convolution(count_8, count_16, 1), nn.Conv2d(count_16, OUTPUT_COUNT, 1)
        bias = torch.zeros(OUTPUT_COUNT)
        bias[:OUTPUT_DISTANCE] = bias[OUTPUT_LANDMARK:OUTPUT_OFFSET] = _INITIAL_LOG_ODDS
        self.head.bias = nn.Parameter(bias)

    def forward(self, images: Tensor) -> Tensor:
        features_8 = self.stage_8(self.stem((images.float() / _LEVEL_COUNT).permute(0, 3, 1, 2)).relu())
        features_16 = self.stage_16(features_8)
        features_16 = self.top_down_16(self.stage_32(features_16), features_16)
        hidden = self.hidden(self.top_down_8(features_16, features_8)).relu()
        with torch.autocast(images.device.type, enabled=False):  # 16 bits are too coarse for positions.
            outputs: Tensor = self.head(hidden.float()).permute(0, 2, 3, 1)
        return outputs

    def fold_normalization(self) -> Self:
        """Merge each batch normalization into its convolution, as model files store it."""
        for module in list(self.eval().modules()):
            if isinstance(module, _Convolution):
                module.fold_normalization()
        return self
