"""The one setting for where networks run. Reading or changing it does not load PyTorch."""

import os
from typing import Literal, cast, get_args

from napari_craquelure.errors import CraquelureError

Device = Literal["auto", "cpu", "cuda", "mps"]
_VARIABLE = "NAPARI_CRAQUELURE_DEVICE"
_chosen: Device = "auto"


def use_device(device: Device) -> None:
    """Run every network of this program on "cpu", "cuda" or "mps" from now on, or choose again with "auto".

    >>> cq.use_device("cpu")
    """
    global _chosen
    _chosen = _checked(device)


def wanted_device(device: Device = "auto") -> Device:
    """A job's own choice comes first, then `use_device`, then the environment variable."""
    choices = device, _chosen, os.environ.get(_VARIABLE, "").lower() or "auto"
    return _checked(next((choice for choice in choices if choice != "auto"), "auto"))


def _checked(device: str) -> Device:
    if device not in get_args(Device):
        raise CraquelureError(f"There is no device called {device}. Choose one of {', '.join(get_args(Device))}.")
    return cast(Device, device)
