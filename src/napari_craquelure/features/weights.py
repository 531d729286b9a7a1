"""Weights files, and the device that the network runs on."""

from functools import lru_cache
from pathlib import Path

import safetensors.torch
import torch

from napari_craquelure.errors import RegistrationError
from napari_craquelure.features.network import CraquelureNet
from napari_craquelure.io.files import checksum, reading, writing

SHIPPED_WEIGHTS = Path(__file__).with_name("craquelurenet.safetensors")
_FORMAT = {"format": "napari-craquelure weights 1"}


def read_weights(path: Path) -> CraquelureNet:
    with reading(path, "CraquelureNet weights"), safetensors.safe_open(path, "pt") as file:
        if file.metadata() != _FORMAT:
            raise ValueError("it was not made by this version's training command")
        network = CraquelureNet()
        network.load_state_dict({name: file.get_tensor(name) for name in network.state_dict()})
    return network.eval().requires_grad_(False)


def write_weights(path: Path, network: CraquelureNet) -> None:
    with writing(path) as draft:
        draft.write_bytes(safetensors.torch.save(network.state_dict(), _FORMAT))


def choose_device(name: str) -> torch.device:
    """The device called "cuda", "mps" or "cpu", or for "auto" the first of those that this computer has."""
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if name == "auto":
        name = next(device for device, is_present in present.items() if is_present)
    if not present[name]:
        raise RegistrationError(f"This computer has no {name.upper()} device that PyTorch can use. Choose auto or cpu.")
    return torch.device(name)


def load_network(path: Path | None, device: str) -> tuple[CraquelureNet, str]:
    """The network, from the shipped weights unless others are given, and the file's checksum."""
    with reading(path or SHIPPED_WEIGHTS, "CraquelureNet weights") as path:
        digest = checksum([path])
    return _loaded(path, digest, device), digest


@lru_cache(maxsize=2)
def _loaded(path: Path, digest: str, device: str) -> CraquelureNet:
    """The checksum is part of the key, so that a file that was trained further is read again."""
    return read_weights(path).to(choose_device(device))
