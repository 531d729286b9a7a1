"""A graphics card played by the CPU. Its tensors say that they are on "mps", and refuse what such tensors refuse."""

from contextlib import contextmanager
from unittest import mock

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map_only

MPS = torch.device("mps")
ASKING_NO_DATA = {"__get__", "__set__", "__getitem__", "__setitem__", "backward", "_has_compatible_shallow_copy_type"}


class OnCard(torch.Tensor):
    device = MPS
    is_cpu = False
    __torch_function__ = torch._C._disabled_torch_function_impl  # `Card` sees every call first


class Card(TorchFunctionMode):
    """`fault` may change the result of any operation on the card."""

    def __init__(self, fault):
        super().__init__()
        self.fault = fault

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        name = function.__name__
        tensors = [one for one in tree_leaves((args, kwargs)) if isinstance(one, torch.Tensor)]
        is_on_card = any(isinstance(one, OnCard) for one in tensors)
        if name == "to":
            return self._moved(*args, **kwargs)
        if name == "cpu":
            return args[0].as_subclass(torch.Tensor)
        if is_on_card and name in ("numpy", "__array__"):
            raise TypeError("can't convert an mps tensor to numpy")
        if (
            is_on_card
            and name not in ASKING_NO_DATA
            and any(one.ndim and not isinstance(one, OnCard) for one in tensors)
        ):
            raise RuntimeError(f"{name} got tensors on two devices")
        if kwargs.get("device") is not None:
            is_on_card = torch.device(kwargs["device"]) == MPS
            kwargs["device"] = "cpu" if is_on_card else kwargs["device"]
        result = function(*args, **kwargs)
        return tree_map_only(torch.Tensor, on_card, self.fault(name, result)) if is_on_card else result

    def _moved(self, tensor, *targets, **_):
        device = tensor.device
        dtype = tensor.dtype
        for target in targets:
            if isinstance(target, torch.Tensor):
                device = target.device
                dtype = target.dtype
            elif isinstance(target, torch.dtype):
                dtype = target
            elif isinstance(target, str | torch.device):
                device = torch.device(target)
        converted = tensor.type(dtype).as_subclass(torch.Tensor)
        return on_card(converted) if device == MPS else converted


def on_card(tensor):
    if tensor.dtype == torch.float64:
        raise TypeError("MPS has no float64")
    return tensor if isinstance(tensor, OnCard) else tensor.as_subclass(OnCard)


@contextmanager
def simulated_card(fault=lambda name, result: result):
    torch.__future__.set_overwrite_module_params_on_conversion(True)
    try:
        with (
            mock.patch("torch.cuda.is_available", lambda: False),
            mock.patch("torch.backends.mps.is_available", lambda: True),
            Card(fault),
        ):
            yield
    finally:
        torch.__future__.set_overwrite_module_params_on_conversion(False)
