"""Run networks on an accelerator only once it has given the CPU's answer, and from one thread at a time."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from copy import deepcopy
from functools import cache
from threading import RLock

import torch
from torch import Tensor, nn

from napari_craquelure.errors import RegistrationError
from napari_craquelure.features.device_setting import Device, wanted_device

CPU = torch.device("cpu")
_LARGEST_DIFFERENCE = 0.02  # of the outputs' norm: half precision differs by a tenth of this
_ACCELERATOR = RLock()  # Apple's driver kills a process that uses it from two threads
_faults: dict[tuple[str, torch.device], str] = {}  # what each trial found; empty if nothing


def choose_device(name: Device = "auto") -> torch.device:
    """The device that the setting names, or for "auto" the first of CUDA, MPS and the CPU that this computer has."""
    wanted = wanted_device(name)
    if wanted == "cpu":  # even asking after a broken driver can hang
        return torch.device("cpu")
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if wanted == "auto":
        return torch.device(next(device for device, is_present in present.items() if is_present))
    if not present[wanted]:
        raise RegistrationError(
            f"This computer has no {wanted.upper()} device that PyTorch can use. Choose auto or cpu."
        )
    return torch.device(wanted)


def place[Network: nn.Module](network: Network, example: Tensor, name: Device = "auto") -> Network:
    """A network that was made on the CPU, on the chosen device. If that fails on a small input, it stays on the CPU."""
    device = choose_device(name)
    if device.type == "cpu":
        return network
    with _ACCELERATOR:
        trial = repr(network), device  # the same layers need the same operations
        if trial not in _faults:
            _faults[trial] = _fault(network, example, device)
            if _faults[trial]:
                message = f"The graphics card ({device.type.upper()}) {_faults[trial]}, so the CPU is used instead."
                warnings.warn(message, RuntimeWarning, stacklevel=2)
        return network if _faults[trial] else _moved(network, device)


@contextmanager
def using(device: torch.device, half_precision: bool = False) -> Iterator[None]:
    """Have a device to this thread alone. Half precision is used only where the hardware makes it quicker."""
    is_quicker = device.type == "cuda" or (device == CPU and has_bfloat16())
    with nullcontext() if device == CPU else _ACCELERATOR, torch.inference_mode():
        try:
            with torch.autocast(device.type) if half_precision and is_quicker else nullcontext():
                yield
        except RuntimeError as error:
            if "out of memory" in str(error):  # Apple's devices have no error class for it
                raise torch.OutOfMemoryError(str(error)) from error
            raise


@cache
def has_bfloat16() -> bool:
    """Whether this CPU multiplies in bfloat16. Others emulate it, slowly."""
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def device_of(network: nn.Module) -> torch.device:
    return next(network.parameters()).device


def infer(network: nn.Module, inputs: Tensor) -> tuple[Tensor, ...]:
    """Run a network wherever it is. The input and the outputs are on the CPU, so no other code meets a device."""
    device = device_of(network)
    with using(device, half_precision=device != CPU):
        outputs = network(inputs.to(device))
        return tuple(maps.float().cpu() for maps in ((outputs,) if isinstance(outputs, Tensor) else outputs))


def _fault(network: nn.Module, example: Tensor, device: torch.device) -> str:
    expected = infer(network, example)
    try:
        found = infer(_moved(network, device), example)
    except Exception as error:  # drivers fail in every way
        return f"failed a trial with {type(error).__name__}"
    pairs = zip(found, expected, strict=True)
    agrees = all((one - right).norm() <= _LARGEST_DIFFERENCE * right.norm() for one, right in pairs)
    return "" if agrees else "gave wrong numbers in a trial"


def _moved[Network: nn.Module](network: Network, device: torch.device) -> Network:
    return deepcopy(network).to(device)
