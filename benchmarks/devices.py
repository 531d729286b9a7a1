"""Check every path that runs on a graphics card against the CPU in full precision, and time both.

    python -m benchmarks.devices [--device cuda|mps|cpu] [--only NAME ...]

It needs no data. It exits with 1 if a result differs, or if any of the work was done elsewhere than on the device.
With `--device cpu`, the CPU stands in for a card, in half precision: that only tests the checks and their limits.
"""

import argparse
import io
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import torch
from torch.nn.functional import normalize
from torch.optim.optimizer import register_optimizer_step_pre_hook
from torch.overrides import TorchFunctionMode

import napari_craquelure as cq
from benchmarks.pairs import generated
from napari_craquelure.colour.backbone import Backbone
from napari_craquelure.features import devices
from napari_craquelure.features.keypoints import Detector, Keypoints
from napari_craquelure.features.matching import mutual_neighbours, neighbours_in_every_symmetry
from napari_craquelure.features.network import DESCRIPTOR_SIZE
from napari_craquelure.features.weights import load_network, read_weights
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.prints.encoder import load_encoder
from napari_craquelure.prints.subjects import embed
from napari_craquelure.progress import silent

TARGET_SECONDS = 0.25  # for an 8 Mpx pair, on an H100
REPEATS = 2
SIDE = 512  # px
TONAL_RANGE = 255
DESCRIPTORS = 4000
HEAVY_OPERATIONS = {"conv2d", "linear", "matmul"}

Work = Callable[[], Any]


@dataclass(frozen=True)
class Check:
    prepare: Callable[[], Work]  # loads what is needed on the device that is in use
    difference: Callable[[Any, Any], float]  # between what the work gives there and on the CPU
    limit: float
    unit: str
    precision: torch.dtype = torch.float16  # on a CUDA card
    reference: Callable[[], Work] | None = None  # what the CPU prepares, if not the same


@dataclass
class Outcome:
    problems: list[str] = field(default_factory=list)
    summary: str = ""
    seconds: float = np.nan
    is_checked: bool = True


class Witness(TorchFunctionMode):
    """Notes on which device and in which type each convolution and matrix product is done."""

    def __init__(self) -> None:
        super().__init__()
        self.devices: set[str] = set()
        self.types: set[torch.dtype] = set()

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = function(*args, **(kwargs or {}))
        if getattr(function, "__name__", "").strip("_") in HEAVY_OPERATIONS:
            self.devices.add(result.device.type)
            self.types.add(result.dtype)
        return result


@cache
def photograph() -> np.ndarray:
    return np.asarray(generated(0.5, seed=3).reference)[:SIDE, :SIDE]


def grey_windows() -> np.ndarray:
    return photograph().mean(axis=2, dtype=np.float32)[None]


def network() -> Work:
    detector = Detector(load_network()[0])
    return lambda: [maps.cpu() for maps in detector.predict(grey_windows(), TONAL_RANGE)]


def crack_tracer() -> Work:
    detector = Detector(load_network()[0])
    return lambda: [detector.cracks(grey_windows(), TONAL_RANGE)]


def patches(batch_size: int) -> Work:
    """Keypoints of four patches that have one shape."""
    margin = SIDE // 2
    padded = np.pad(grey_windows()[0], margin, constant_values=np.nan)
    corner = Box(-margin, -margin, 0, 0)
    detector = Detector(load_network()[0], patch_size=SIDE // 2, limit=500, batch_size=batch_size)
    return lambda: detector.detect(
        lambda box: padded[box.relative_to(corner).slices], Box(0, 0, SIDE, SIDE), TONAL_RANGE
    )


def descriptor_sets() -> tuple[torch.Tensor, torch.Tensor]:
    """The second is the first with noise, in another order."""
    generator = torch.Generator().manual_seed(0)
    first, noise = torch.randn(2, DESCRIPTORS, DESCRIPTOR_SIZE, generator=generator)
    return normalize(first), normalize(first + noise)[torch.randperm(DESCRIPTORS, generator=generator)]


def shortlist() -> Work:
    queries, stored = descriptor_sets()
    return partial(neighbours_in_every_symmetry, queries[: DESCRIPTORS // 8], stored, 2, devices.choose_device())


def matching() -> Work:
    first, second = (Keypoints(np.zeros((len(one), 2)), np.ones(len(one)), one) for one in descriptor_sets())
    return partial(mutual_neighbours, first, second, 0, devices.choose_device())


def colour_backbone() -> Work:
    backbone = Backbone.load(None, silent)
    return lambda: list(backbone.features(photograph()[: SIDE // 4, : SIDE // 4] / np.float32(255)))


def subject_encoder() -> Work:
    encoder = load_encoder(None, silent)
    return lambda: [embed(encoder, photograph())]


def training() -> Work:
    """The gradients of a first step from random weights. The time is mostly that of generating the pairs."""
    from models.train import train

    def step() -> list[torch.Tensor]:
        gradients = []

        def keep_gradients(optimiser: torch.optim.Optimizer, *_: Any) -> None:
            for group in optimiser.param_groups:
                gradients.extend(one.grad.flatten().cpu() for one in group["params"] if one.grad is not None)

        with (
            tempfile.TemporaryDirectory() as folder,
            register_optimizer_step_pre_hook(keep_gradients),
            redirect_stdout(io.StringIO()),
        ):
            train(Path(folder, "trained.safetensors"), tracer=True, steps=1, batch=2, sheets=1)
            weights = read_weights(Path(folder, "trained.safetensors")).parameters()
            return [torch.cat(gradients), torch.cat([one.flatten() for one in weights])]

    return step


@cache
def large_pair() -> tuple[np.ndarray, np.ndarray]:
    pair = generated(8, seed=12)
    return np.asarray(pair.reference), np.asarray(pair.moving)


def registration() -> Work:
    return partial(cq.register, *large_pair())


def relative_error(found: list[Any], expected: list[Any]) -> float:
    """Of the array that is furthest off. NaN if any value is."""
    pairs = ((np.asarray(one), np.asarray(right)) for one, right in zip(found, expected, strict=True))
    return float(np.max([np.linalg.norm(one - right) / np.linalg.norm(right) for one, right in pairs]))


def keypoints_lost(found: Keypoints, expected: Keypoints) -> float:
    """The share with no keypoint within a pixel that has nearly the same descriptor."""
    is_near = np.abs(expected.points[:, None] - found.points).max(axis=2) <= 1
    is_alike = expected.descriptors.numpy() @ found.descriptors.numpy().T > 0.95
    return float(1 - (is_near & is_alike).any(axis=1).mean())


def neighbours_missed(found: tuple[np.ndarray, np.ndarray], expected: tuple[np.ndarray, np.ndarray]) -> float:
    """The share that differ in their index or their cosine. Near ties may go either way."""
    return float(1 - np.mean((found[0] == expected[0]) & np.isclose(found[1], expected[1], atol=0.01)))


def matches_changed(found: np.ndarray, expected: np.ndarray) -> float:
    return len(set(map(tuple, found)) ^ set(map(tuple, expected))) / len(expected)


def largest_distance(found: cq.Registration, expected: cq.Registration) -> float:
    """Infinite if the verdicts differ."""
    points = expected.overlap.lattice(max(expected.overlap.shape) / 16)[1:-1, 1:-1].reshape(-1, 2)
    distances = found.transform.distances_from(expected.transform, points)
    return float(distances.max()) if found.quality.verdict == expected.quality.verdict else np.inf


CHECKS = {
    "network": Check(network, relative_error, 0.02, "of the norm"),
    "cracks": Check(crack_tracer, relative_error, 0.02, "of the norm"),
    "batches": Check(partial(patches, 4), keypoints_lost, 0.05, "of the keypoints", reference=partial(patches, 1)),
    "shortlist": Check(shortlist, neighbours_missed, 0.05, "of the neighbours"),
    "matching": Check(matching, matches_changed, 0.002, "of the matches", torch.float32),
    "colour": Check(colour_backbone, relative_error, 0.02, "of the norm"),
    "subjects": Check(subject_encoder, relative_error, 0.02, "of the norm"),
    "training": Check(training, relative_error, 0.15, "of the norm", torch.bfloat16),
    "registration": Check(registration, largest_distance, 0.25, "px"),
}


@contextmanager
def on_device(name: Any) -> Iterator[None]:
    cq.use_device(name)
    try:
        yield
    finally:
        cq.use_device("auto")


@contextmanager
def full_precision() -> Iterator[None]:
    """As on a CPU that has no bfloat16."""
    with mock.patch.object(torch.cpu, "get_capabilities", dict):
        devices.has_bfloat16.cache_clear()
        try:
            yield
        finally:
            devices.has_bfloat16.cache_clear()


def timed(work: Work) -> tuple[Any, float]:
    """The best of a few runs. Every work ends with its result on the CPU, so it has waited for the card."""
    times = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return result, min(times)


def run(check: Check, device: str) -> Outcome:
    with on_device("cpu"), full_precision():
        try:
            expected, cpu_seconds = timed((check.reference or check.prepare)())
        except cq.FileError as error:
            return Outcome(summary=f"NOT CHECKED. {error}", is_checked=False)
    stands_in = device == "cpu" and check.precision == torch.float16  # training chooses its own
    with (
        on_device(device),
        torch.autocast("cpu", torch.float16) if stands_in else nullcontext(),
        warnings.catch_warnings(record=True) as warned,
    ):
        warnings.simplefilter("always")
        try:
            work = check.prepare()
            work()  # to warm up, and for the trial of each network, which also runs on the CPU
            with Witness() as witness:
                work()
            found, seconds = timed(work)
        except Exception as error:  # drivers fail in every way, and the other checks are still wanted
            return Outcome([f"{type(error).__name__}: {error}"])
    difference = check.difference(found, expected)
    problems = list({str(one.message) for one in warned if "CPU" in str(one.message)})
    if not difference <= check.limit:
        problems.append("It differs from the CPU's answer.")
    if witness.devices != {device}:
        problems.append(f"It ran on {' and '.join(sorted(witness.devices)) or 'nothing'}, not on {device} alone.")
    if device == "cuda" and check.precision not in witness.types:
        problems.append(f"It did not use {check.precision}.")
    types = " and ".join(sorted(str(dtype).removeprefix("torch.") for dtype in witness.types))
    timings = f"{seconds:.3f} s, and {cpu_seconds:.3f} s on the CPU"
    return Outcome(problems, f"{difference:.2g} {check.unit} (limit {check.limit}), in {types}; {timings}", seconds)


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", choices=["cuda", "mps", "cpu"])
    parser.add_argument("--only", nargs="+", choices=list(CHECKS), default=list(CHECKS))
    options = parser.parse_args(arguments)
    try:
        device = devices.choose_device(options.device or "auto").type
    except cq.CraquelureError as error:
        print(error)
        return 1
    if device == "cpu" and not options.device:
        print("No graphics card is in use, so nothing was checked. With --device cpu, the CPU stands in for one.")
        return 1
    names = {"cpu": "the CPU, standing in for a card", "mps": "Apple's GPU"}
    print(f"PyTorch {torch.__version__} on {names.get(device) or torch.cuda.get_device_name()}")
    outcomes = {}
    for name in options.only:
        outcome = run(CHECKS[name], device)
        outcomes[name] = outcome
        print(f"{name:13} {outcome.summary}", *outcome.problems, sep=f"\n{'':13} FAILED. ", flush=True)
    if "registration" in outcomes and device != "cpu":
        ratio = outcomes["registration"].seconds / TARGET_SECONDS
        print(f"An 8 Mpx pair takes {ratio:.1f} times the target for an H100, which is {TARGET_SECONDS} s.")
    failed = [name for name, outcome in outcomes.items() if outcome.problems]
    unchecked = [name for name, outcome in outcomes.items() if not outcome.is_checked]
    print(f"{len(outcomes) - len(failed) - len(unchecked)} passed, {len(failed)} failed, {len(unchecked)} not checked.")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
