"""The eight flips and quarter turns of a square, and convolutions that respect them.

Channels come in fields of eight, one for each symmetry (Cohen and Welling, 2016). Flipping or turning the image
then only reorders each field, so one pass of the network describes an image in all eight poses.
"""

import math
from itertools import product
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

SYMMETRIES = tuple(product((False, True), range(4)))  # (mirrored, quarter turns)
FIELD = len(SYMMETRIES)


def apply_symmetry(symmetry: int, array: np.ndarray) -> np.ndarray:
    """Mirror, then turn, the last two axes."""
    mirrored, turns = SYMMETRIES[symmetry]
    return np.rot90(array[..., ::-1] if mirrored else array, turns, axes=(-2, -1))


def symmetry_matrix(symmetry: int) -> np.ndarray:
    """(2, 2): what a symmetry does to a (row, column) offset."""
    return apply_symmetry(symmetry, np.indices((3, 3)) - 1)[:, [2, 1], [1, 2]].T


def _reorderings() -> np.ndarray:
    probe = np.arange(4).reshape(2, 2)
    posed = [apply_symmetry(symmetry, probe).tolist() for symmetry in range(FIELD)]
    composed = [
        [posed.index(apply_symmetry(outer, np.array(inner)).tolist()) for inner in posed] for outer in range(FIELD)
    ]
    return np.argsort(composed, axis=1)


_REORDERINGS = _reorderings()


def channel_order(symmetry: int, channels: int) -> np.ndarray:
    """The order in which to take an image's channels to get those of the image after `symmetry`."""
    return (np.arange(0, channels, FIELD)[:, None] + _REORDERINGS[symmetry]).ravel()


class SymmetricConv(nn.Module):
    """A convolution whose filters are learnt once and used in all eight poses. One input channel means an image."""

    slots: Tensor
    frozen: Tensor | None

    def __init__(self, inputs: int, outputs: int, size: int, stride: int = 1, dilation: int = 1, gain: float = 1.0):
        super().__init__()
        self.stride = stride
        self.dilation = dilation
        self.padding = dilation * (size - stride) // 2
        fan_in = inputs * size * size
        self.filters = nn.Parameter(torch.randn(outputs // FIELD, fan_in) * gain * math.sqrt(2 / fan_in))
        # With no bias on an image, its negative gives exactly the opposite response.
        self.bias = nn.Parameter(torch.zeros(outputs // FIELD)) if inputs > 1 else None
        upright = np.arange(self.filters.numel()).reshape(-1, inputs, size, size)
        posed = [
            apply_symmetry(symmetry, upright[:, channel_order(symmetry, inputs)] if inputs > 1 else upright)
            for symmetry in range(FIELD)
        ]
        slots = np.stack(posed, axis=1).reshape(outputs, inputs, size, size)
        self.register_buffer("slots", torch.from_numpy(slots), persistent=False)
        self.register_buffer("frozen", None, persistent=False)

    @property
    def weight(self) -> Tensor:
        """(outputs, inputs, size, size), as an ordinary convolution takes it."""
        weight = self.filters.flatten().index_select(0, self.slots.flatten()).view(self.slots.shape)
        return weight.to(memory_format=torch.channels_last)

    def train(self, mode: bool = True) -> Self:
        """Outside training the filters are posed only once: for a small image that takes longer than using them."""
        self.frozen = None if mode else self.weight.detach()
        return super().train(mode)

    def forward(self, maps: Tensor) -> Tensor:
        return nn.functional.conv2d(maps, *self._posed(), self.stride, self.padding, self.dilation)

    def at_points(self, features: Tensor) -> Tensor:
        """A 1 x 1 convolution, for features (..., inputs) that were sampled from its maps."""
        weight, bias = self._posed()
        return nn.functional.linear(features, weight.flatten(1), bias)

    def _posed(self) -> tuple[Tensor, Tensor | None]:
        weight = self.weight if self.frozen is None else self.frozen
        return weight, None if self.bias is None else self.bias.repeat_interleave(FIELD)
