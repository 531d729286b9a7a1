"""Deep features at five levels, from a ResNet-18 that was trained on ImageNet (Wightman et al., 2021)."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from torch import Tensor
from torch.nn import functional
from tqdm import tqdm

from napari_craquelure.errors import Cancelled, FileError
from napari_craquelure.io.files import PathLike, reading
from napari_craquelure.progress import Progress

REPOSITORY, _FILE = "timm/resnet18.a1_in1k", "model.safetensors"
LEVELS = 5
_NORM = "running_mean", "running_var", "weight", "bias"
_MEAN, _SPREAD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)


@dataclass(frozen=True, eq=False)
class Backbone:
    weights: dict[str, Tensor]

    @classmethod
    def load(cls, folder: PathLike | None, progress: Progress) -> "Backbone":
        """From a folder that holds the model's file, or else from Hugging Face, the first time only."""
        with reading(
            _downloaded(progress) if folder is None else Path(folder, _FILE), f"the model {REPOSITORY}"
        ) as path:
            backbone = cls(safetensors.torch.load_file(path))
            try:
                list(backbone.features(np.zeros((32, 32, 3), np.float32)))
            except (KeyError, RuntimeError) as error:
                raise ValueError("it is another model") from error
        return backbone

    @torch.inference_mode()
    def features(self, srgb: np.ndarray) -> Iterator[Tensor]:
        """(C, H, W) at the picture's own size, and then at each half of it. Only those asked for are computed."""
        maps = torch.from_numpy((srgb - _MEAN) / _SPREAD).permute(2, 0, 1)[None]
        maps = self._layer(functional.interpolate(maps, scale_factor=2, mode="bilinear"), "conv1", "bn1", 2).relu()
        yield maps[0]
        maps = functional.max_pool2d(maps, 3, 2, 1)
        for stage in range(1, LEVELS):
            for block, stride in ((f"layer{stage}.0", min(stage, 2)), (f"layer{stage}.1", 1)):
                change = self._layer(maps, f"{block}.conv1", f"{block}.bn1", stride).relu()
                if stride > 1:
                    maps = self._layer(maps, f"{block}.downsample.0", f"{block}.downsample.1", stride)
                maps = (maps + self._layer(change, f"{block}.conv2", f"{block}.bn2", 1)).relu()
            yield maps[0]

    def _layer(self, maps: Tensor, convolution: str, norm: str, stride: int) -> Tensor:
        filters = self.weights[f"{convolution}.weight"]
        padded = functional.pad(maps, (filters.shape[-1] // 2,) * 4, mode="replicate")  # zeros would match edge to edge
        statistics: dict[str, Any] = {name: self.weights[f"{norm}.{name}"] for name in _NORM}
        return functional.batch_norm(functional.conv2d(padded, filters, stride=stride), **statistics)


def _downloaded(progress: Progress) -> str:
    class Bar(tqdm):
        def __init__(self, *_: Any, total: float | None = None, initial: float = 0, **__: Any):
            super().__init__(total=total, initial=initial, disable=True)

        def update(self, n: float | None = 1) -> None:
            self.n += n or 0
            progress(self.n / (self.total or np.inf), "Downloading the colour model, once (47 MB)")

    if isinstance(cached := try_to_load_from_cache(REPOSITORY, _FILE), str):
        return cached
    try:
        return str(hf_hub_download(REPOSITORY, _FILE, token=False, tqdm_class=Bar))
    except Cancelled:
        raise
    except Exception as error:  # the kinds differ between the client's versions
        raise FileError(
            f"The colour model is missing, and can't be downloaded. Go online once, or fetch {_FILE} from "
            f"huggingface.co/{REPOSITORY} on another computer and choose its folder. The global method needs no model."
        ) from error
