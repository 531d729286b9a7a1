"""An accelerator is played by a copy of the network on the CPU, which can be made to misbehave."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy

import numpy as np
import pytest
import torch
from typer.testing import CliRunner

import napari_craquelure as cq
from napari_craquelure.cli.main import app
from napari_craquelure.features import devices, weights
from napari_craquelure.features.keypoints import Detector
from napari_craquelure.features.network import sample_at
from napari_craquelure.imaging.tiles import Box

PATCH = np.random.default_rng(0).random((200, 200), np.float32)


@pytest.fixture
def accelerator(monkeypatch):
    """A list of faults: hooks that each copy on the accelerator gets."""
    faults = []

    def moved(network, device):
        copy = deepcopy(network)
        copy.device = device.type
        for fault in faults:
            copy.register_forward_hook(fault)
        return copy

    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(devices, "_moved", moved)
    monkeypatch.setattr(devices, "_faults", {})
    weights._loaded.cache_clear()
    yield faults
    weights._loaded.cache_clear()
    cq.use_device("auto")


def device_of(network):
    return getattr(network, "device", "cpu")


def unsupported(*_):
    raise NotImplementedError("MPS lacks this")


@pytest.mark.parametrize(
    "fault",
    [unsupported, lambda _, __, maps: [one * 1.1 for one in maps], lambda _, __, maps: [one * np.nan for one in maps]],
)
def test_an_accelerator_that_fails_or_differs_is_named_and_not_used(accelerator, fault):
    accelerator.append(fault)
    with pytest.warns(RuntimeWarning, match=r"MPS.*the CPU is used"):
        assert device_of(weights.load_network()[0]) == "cpu"


def test_one_setting_reaches_every_network(accelerator, monkeypatch):
    assert device_of(weights.load_network()[0]) == "mps"
    monkeypatch.setenv("NAPARI_CRAQUELURE_DEVICE", "CPU")
    assert device_of(weights.load_network()[0]) == "cpu"
    assert CliRunner().invoke(app, ["--device", "cuda", "sample", "--help"]).exit_code == 0
    with pytest.raises(cq.RegistrationError, match="no CUDA device"):
        cq.crack_map(PATCH)


def test_a_worker_uses_its_own_device(accelerator):
    sent = pickle.dumps(Detector(weights.load_network(None, "cpu")[0]))
    assert device_of(pickle.loads(sent).network) == "mps"


def test_a_plain_error_about_memory_makes_the_patches_smaller(accelerator):
    def small_memory(_, inputs, maps):
        if inputs[0].shape[-1] > 400:
            raise RuntimeError("MPS backend out of memory")

    accelerator.append(small_memory)
    wide = np.pad(np.tile(PATCH[:32], 2), 16, constant_values=np.nan)
    detector = Detector(weights.load_network()[0], patch_size=512)
    assert len(detector.detect(lambda box: wide[box.relative_to(Box(-16, -16, 0, 0)).slices], Box(0, 0, 32, 400), 1))


def test_an_accelerator_is_only_used_under_the_lock():
    class Probe(torch.nn.Linear):
        def forward(self, inputs):
            with ThreadPoolExecutor(1) as other:
                return torch.tensor(other.submit(devices._ACCELERATOR.acquire, blocking=False).result())

    assert not devices.infer(Probe(1, 1, device="meta"), torch.zeros(1))[0]


def test_sampling_at_the_border_needs_no_border_padding():
    maps = torch.randn(1, 4, 6, 9, generator=torch.Generator().manual_seed(0))
    points = torch.tensor([[[0.0, 0.0], [23.0, 35.0], [-9.0, 14.2], [11.3, 99.0]]])
    grid = ((2 * points + 1) / torch.tensor([24, 36]) - 1).flip(-1)[:, None]
    padded = torch.nn.functional.grid_sample(maps, grid, padding_mode="border", align_corners=False)
    assert torch.allclose(sample_at(maps, points), padded[:, :, 0].mT, atol=1e-5)
