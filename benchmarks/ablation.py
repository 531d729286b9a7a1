"""What the network contributes: how many poses are found with its weights, with others, and with untrained ones."""

import tempfile
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np
import torch
import typer

import napari_craquelure as cq
from benchmarks.poses import Posed, large_pairs, miss, poses
from napari_craquelure.features.network import CraquelureNet, Widths
from napari_craquelure.features.weights import SHIPPED_WEIGHTS, write_weights

_FOUND_PX = 3


def main(data: list[Path] | None = None, weights: list[Path] | None = None, seed: int = 0) -> None:
    """`data` are lists of pairs. The truth for each pose is the upright pair's registration."""
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    with tempfile.TemporaryDirectory() as folder:
        untrained = Path(folder, "untrained.safetensors")
        write_weights(untrained, CraquelureNet(Widths()))
        found = {path: Counter() for path in (SHIPPED_WEIGHTS, *(weights or []), untrained)}
        total = 0
        for _, reference, moving in large_pairs(data or []):
            upright = cq.register(reference, moving)
            total += 1
            for pose, posed in {"upright": Posed(moving, np.eye(3)), **poses(moving, rng)}.items():
                for path, counts in found.items():
                    counts[pose] += _is_found(reference, posed, upright, path)
    for path, counts in found.items():
        print(f"{path.stem:16}", ", ".join(f"{pose} {count}/{total}" for pose, count in counts.items()))


def _is_found(reference: np.ndarray, posed: Posed, upright: cq.Registration, weights: Path) -> bool:
    with suppress(cq.RegistrationError):
        result = cq.register(reference, posed.pixels, cq.Options(weights=weights))
        return miss(result, upright, posed) < _FOUND_PX * upright.coarser_pixel
    return False


if __name__ == "__main__":
    typer.run(main)
