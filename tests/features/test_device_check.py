"""The command that checks a graphics card, on a simulated one."""

import numpy as np
import pytest

import napari_craquelure as cq
from benchmarks import devices as command
from napari_craquelure.features import devices, weights
from napari_craquelure.io.hub import HubModel
from tests import scenes
from tests.features.simulated_card import simulated_card

PHOTOGRAPH = np.random.default_rng(0).integers(0, 256, (128, 128, 3), np.uint8)


@pytest.fixture
def check(monkeypatch, capsys):
    """Run some checks, and give the exit status and what was printed."""
    monkeypatch.setattr(command, "photograph", lambda: PHOTOGRAPH)
    monkeypatch.setattr(command, "large_pair", lambda: scenes.pair()[:2])
    monkeypatch.setattr(command, "DESCRIPTORS", 400)
    monkeypatch.setattr(command, "REPEATS", 1)
    monkeypatch.setattr(devices, "_faults", {})
    weights._loaded.cache_clear()
    yield lambda *names: (command.main(["--only", *names]), capsys.readouterr().out)
    weights._loaded.cache_clear()


def test_a_sound_card_passes_and_no_code_mixes_up_its_tensors_with_the_cpus(check):
    with simulated_card():
        status, printed = check("network", "cracks", "shortlist", "matching", "registration")
    assert (status, printed.splitlines()[-1]) == (0, "5 passed, 0 failed, 0 not checked."), printed


def wrong_on_large_inputs(name, result):
    """The trial that the product itself makes is too small to see this."""
    return result * 1.2 if name == "conv2d" and result.shape[-1] > 40 else result


def wrong_products(name, result):
    return -result if name == "matmul" else result


def no_convolutions(name, result):
    if name == "conv2d":
        raise NotImplementedError
    return result


@pytest.mark.parametrize(
    ("fault", "name", "problem"),
    [
        (wrong_on_large_inputs, "network", "differs from the CPU"),
        (wrong_on_large_inputs, "cracks", "differs from the CPU"),
        (wrong_products, "matching", "differs from the CPU"),
        (wrong_products, "shortlist", "differs from the CPU"),
        (no_convolutions, "network", "ran on cpu"),
    ],
)
def test_a_faulty_card_fails(check, fault, name, problem):
    with simulated_card(fault):
        status, printed = check(name)
    assert status == 1
    assert problem in printed


def test_a_model_that_is_missing_is_not_said_to_pass(check, monkeypatch):
    def offline(*_):
        raise cq.FileError("The model is missing.")

    monkeypatch.setattr(HubModel, "fetch", offline)
    with simulated_card():
        assert "0 passed, 0 failed, 2 not checked" in check("colour", "subjects")[1]


def test_with_no_card_nothing_passes(check, monkeypatch):
    monkeypatch.setenv("NAPARI_CRAQUELURE_DEVICE", "cpu")
    status, printed = check("network")
    assert status == 1
    assert "nothing was checked" in printed
