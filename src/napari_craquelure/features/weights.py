"""Weights files."""

from functools import lru_cache
from pathlib import Path

import safetensors.torch
import torch

from napari_craquelure.features.device_setting import Device, wanted_device
from napari_craquelure.features.devices import choose_device as choose_device
from napari_craquelure.features.devices import place
from napari_craquelure.features.network import CraquelureNet, Widths
from napari_craquelure.features.symmetry import FIELD
from napari_craquelure.io.files import checksum, reading, writing

SHIPPED_WEIGHTS = Path(__file__).with_name("craquelurenet.safetensors")
_FORMAT = {"format": "napari-craquelure weights 1"}
_FIRST_AT_EACH_STRIDE = "stem", "reduce", "context.0"


def read_weights(path: Path) -> CraquelureNet:
    with reading(path, "CraquelureNet weights"), safetensors.safe_open(path, "pt") as file:
        if file.metadata() != _FORMAT:
            raise ValueError("it was not made by this version's training command")
        return build_network({name: file.get_tensor(name) for name in file.keys()})  # noqa: SIM118 (it is no dict)


def build_network(weights: dict[str, torch.Tensor]) -> CraquelureNet:
    """On the CPU, as wide as these weights are."""
    network = CraquelureNet(Widths(*(FIELD * len(weights[f"{layer}.filters"]) for layer in _FIRST_AT_EACH_STRIDE)))
    network.load_state_dict({name: weights[name] for name in network.state_dict()})
    return network.eval().requires_grad_(False)


def write_weights(path: Path, network: CraquelureNet) -> None:
    with writing(path) as draft:
        draft.write_bytes(safetensors.torch.save(network.state_dict(), _FORMAT))


def load_network(path: Path | None = None, device: Device = "auto") -> tuple[CraquelureNet, str]:
    """The network, from the shipped weights unless others are given, and the file's checksum."""
    with reading(path or SHIPPED_WEIGHTS, "CraquelureNet weights") as path:
        digest = checksum([path])
    return _loaded(path, digest, wanted_device(device)), digest


def placed_network(network: CraquelureNet, device: Device = "auto") -> CraquelureNet:
    """On the accelerator, if that gives for a patch of noise what the CPU gives."""
    return place(network, torch.randn(1, 1, 64, 64, generator=torch.Generator().manual_seed(0)), device)


@lru_cache(maxsize=2)
def _loaded(path: Path, digest: str, device: Device) -> CraquelureNet:
    """The checksum is part of the key, so that a file that was trained further is read again."""
    return placed_network(read_weights(path), device)
