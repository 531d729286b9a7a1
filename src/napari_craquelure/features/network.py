"""CraquelureNet: a fully convolutional ResNet of stride 4 with a detection and a description head.

After Sindel, Maier and Christlein, "CraquelureNet: matching the crack structure in historical paintings for
multi-modal image registration" (2021). The layer sizes, the symmetry, the extra heads and the weights are ours.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from napari_craquelure.features.symmetry import FIELD, SymmetricConv

STRIDE = 4
ALIGNMENT = 8  # inputs are a whole number of the context branch's cells
REACH = 64  # no pixel further than this from a point affects its score or descriptor
DESCRIPTOR_SIZE = 96


class Widths(NamedTuple):
    """Channels at strides 2, 4 and 8. Each is a multiple of the eight symmetries."""

    stem: int = 24
    detail: int = 64
    context: int = 128


class Prediction(NamedTuple):
    """The network's maps for a batch of (B, 1, H, W) images."""

    corners: Tensor  # (B, 1, H/4, W/4) logits: a crack branches or bends here, or the paint has a corner
    matchability: Tensor  # (B, 1, H/4, W/4) logits: this descriptor will find its partner
    detail: Tensor  # (B, C, H/4, W/4) the features that the description head reads,
    context: Tensor  # (B, C, H/8, W/8) and those of a wider neighbourhood


class Residual(nn.Module):
    def __init__(self, channels: int):
        super().__init__()
        self.first = SymmetricConv(channels, channels, 3)
        self.second = SymmetricConv(channels, channels, 3, gain=0.2)

    def forward(self, maps: Tensor) -> Tensor:
        return (maps + self.second(self.first(maps).relu_())).relu_()


class CrackTracer(nn.Module):
    """From (B, 1, H, W) images to logits that each pixel lies on a crack.

    It shares no layers with the rest, whose features are too coarse for this, and only runs when asked.
    """

    def __init__(self, width: int = 24):
        super().__init__()
        self.stem = nn.Conv2d(1, width, 6, stride=2, padding=2)
        self.blocks = nn.ModuleList(nn.Conv2d(width, width, 3, padding=step, dilation=step) for step in (1, 2, 4, 1))
        self.pixels = nn.Conv2d(width, 4, 1)

    def forward(self, images: Tensor) -> Tensor:
        maps = self.stem(images).relu().contiguous(memory_format=torch.channels_last)
        for block in self.blocks:
            maps = maps + block(maps).relu()
        return functional.pixel_shuffle(self.pixels(maps), 2) - 2


class CraquelureNet(nn.Module):
    def __init__(self, widths: Widths):
        super().__init__()
        stem, detail, context = widths
        self.stem = SymmetricConv(1, stem, 6, stride=2)
        self.reduce = SymmetricConv(stem, detail, 4, stride=2, gain=0.7)
        self.detail = Residual(detail)
        self.context = nn.Sequential(
            SymmetricConv(detail, context, 2, stride=2),
            nn.ReLU(inplace=True),
            Residual(context),
            Residual(context),
            SymmetricConv(context, detail, 1, gain=0.5),
        )
        self.merge = SymmetricConv(detail, detail, 3)
        self.detection = SymmetricConv(detail, 2 * FIELD, 1, gain=0.5)
        self.description = SymmetricConv(detail, DESCRIPTOR_SIZE, 1)
        self.coarse_description = SymmetricConv(context, DESCRIPTOR_SIZE, 1)
        self.cracks = CrackTracer()

    def forward(self, images: Tensor) -> Prediction:
        # The absolute value makes a dark crack and a light one the same crack.
        detail = self.detail(self.reduce(self.stem(images).abs()).relu_())
        context = self.context[:-1](detail)
        merged = self.merge(detail + _double(self.context[-1](context))).relu_()
        corners, matchability = self.detection(merged).unflatten(1, (2, FIELD)).mean(2).split(1, dim=1)
        return Prediction(corners - 2, matchability, merged, context)

    def describe(self, prediction: Prediction, points: Tensor) -> Tensor:
        """Unit descriptors (B, N, 96) at (B, N, 2) points. The head is linear, so it need only see those points."""
        detail = sample_at(prediction.detail.float(), points)
        context = sample_at(prediction.context.float(), points, 2 * STRIDE)
        descriptors = self.description.at_points(detail) + self.coarse_description.at_points(context)
        return functional.normalize(descriptors, dim=-1)


def _double(maps: Tensor) -> Tensor:
    return functional.interpolate(maps, scale_factor=2, mode="bilinear")


def sample_at(maps: Tensor, points: Tensor, stride: int = STRIDE) -> Tensor:
    """Bilinear samples (B, N, C) of maps (B, C, h, w) at image points (B, N, 2) given as (row, column)."""
    size = stride * torch.tensor(maps.shape[2:], device=points.device)
    last_centre = 1 - stride / size  # clamping stands in for border padding, which Apple's devices lack
    grid = ((2 * points + 1) / size - 1).clamp(-last_centre, last_centre).flip(-1)
    return functional.grid_sample(maps, grid[:, None], align_corners=False)[:, :, 0].mT
