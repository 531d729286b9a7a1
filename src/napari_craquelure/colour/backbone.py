"""Deep features at five levels, from a ResNet-18 that was trained on ImageNet (Wightman et al., 2021)."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional

from napari_craquelure.features.devices import infer, place
from napari_craquelure.io.files import PathLike, reading
from napari_craquelure.io.hub import HubModel
from napari_craquelure.progress import Progress

MODEL = HubModel("colour model", "timm/resnet18.a1_in1k", "491b427b45c94c7fb0e78b5474cc919aff584bbf", 47)
_WIDTHS = 3, 64, 64, 128, 256, 512  # channels of the picture, and of each level
LEVELS = len(_WIDTHS) - 1
_MEAN, _SPREAD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)


@dataclass(frozen=True, eq=False)
class Backbone:
    stages: list[nn.Module]  # one for each level, on the device that the user chose

    @classmethod
    def load(cls, folder: PathLike | None, progress: Progress) -> Backbone:
        """From a folder that holds the model's file, or else from Hugging Face, the first time only."""
        stem = _Stem()
        layers = {f"layer{level}": _layer(level) for level in range(1, LEVELS)}
        whole = nn.ModuleDict({**dict(stem.named_children()), **layers}).eval()
        with reading(MODEL.fetch(folder, progress), f"the model {MODEL.repository}") as path:
            weights = safetensors.torch.load_file(path)
            wanted = whole.state_dict()
            if any(name not in weights or weights[name].shape != wanted[name].shape for name in wanted):
                raise ValueError("it is another model")
            whole.load_state_dict({name: weights[name] for name in wanted})
        pooled, *deeper = layers.values()
        stages = [stem, nn.Sequential(nn.MaxPool2d(3, 2, 1), pooled), *deeper]
        generator = torch.Generator().manual_seed(0)
        examples = (torch.rand(1, width, 16, 16, generator=generator) for width in _WIDTHS)
        return cls([place(stage, example) for stage, example in zip(stages, examples, strict=False)])

    def features(self, srgb: np.ndarray) -> Iterator[Tensor]:
        """(C, H, W) at the picture's own size, and then at each half of it. Only those asked for are computed."""
        maps = torch.from_numpy((srgb - _MEAN) / _SPREAD).permute(2, 0, 1)[None]
        for stage in self.stages:
            (maps,) = infer(stage, maps)
            yield maps[0]


class _Stem(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv1 = _convolution(_WIDTHS[0], _WIDTHS[1], 7, 2)
        self.bn1 = nn.BatchNorm2d(_WIDTHS[1])

    def forward(self, picture: Tensor) -> Tensor:
        return self.bn1(self.conv1(functional.interpolate(picture, scale_factor=2, mode="bilinear"))).relu()


class _Block(nn.Module):
    def __init__(self, inputs: int, outputs: int):
        super().__init__()
        stride = outputs // inputs
        self.conv1 = _convolution(inputs, outputs, 3, stride)
        self.bn1 = nn.BatchNorm2d(outputs)
        self.conv2 = _convolution(outputs, outputs, 3, 1)
        self.bn2 = nn.BatchNorm2d(outputs)
        shortcut = (_convolution(inputs, outputs, 1, stride), nn.BatchNorm2d(outputs)) if stride > 1 else ()
        self.downsample = nn.Sequential(*shortcut)

    def forward(self, maps: Tensor) -> Tensor:
        return (self.downsample(maps) + self.bn2(self.conv2(self.bn1(self.conv1(maps)).relu()))).relu()


def _layer(level: int) -> nn.Module:
    inputs, outputs = _WIDTHS[level : level + 2]
    return nn.Sequential(_Block(inputs, outputs), _Block(outputs, outputs))


def _convolution(inputs: int, outputs: int, side: int, stride: int) -> nn.Conv2d:
    # Padding with zeros would make every edge of a picture match every other.
    return nn.Conv2d(inputs, outputs, side, stride, side // 2, bias=False, padding_mode="replicate")
