"""Registration in every pose, as a share of the time of SIFT on 1000 px copies, in the same run."""

from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from time import perf_counter

import numpy as np
import typer

import napari_craquelure as cq
from benchmarks.measure import seconds
from benchmarks.pairs import generated
from benchmarks.poses import large_pairs, poses
from napari_craquelure.evaluation.sift import register_with_sift


def main(data: list[Path] | None = None, seed: int = 0) -> None:
    """`data` are lists of pairs, of which those above 1.5 Mpx are timed. Without any, pairs are generated."""
    rng = np.random.default_rng(seed)
    ordinary = generated(8, seed=12)
    stranger = np.asarray(generated(8, seed=99).moving)
    images = np.asarray(ordinary.reference), np.asarray(ordinary.moving)
    usual = seconds(lambda: cq.register(*images))
    print(f"An ordinary pair of 8 Mpx: {usual:.2f} s")
    shares = defaultdict(list)
    for name, reference, moving in large_pairs(data or []):
        sift = seconds(lambda pair=(reference, moving): register_with_sift(*pair, 1000), 1)
        posed = {pose: one.pixels for pose, one in poses(moving, rng).items()}
        row = []
        for pose, pixels in {"upright": moving, **posed, "a refusal": stranger}.items():
            spent, is_found = _timed(reference, pixels)
            is_expected = is_found != (pose == "a refusal")
            shares[pose] += [spent / sift] * is_expected
            row.append(f"{pose} {spent:.2f}{'' if is_expected else ' (!)'}")
        print(f"{name:40} SIFT {sift:.2f} s; {', '.join(row)}", flush=True)
    print("(!) marks a pair that was refused, or a stranger that was not. They are left out of the medians.")
    for pose, found in shares.items():
        print(f"{pose:10} median {np.median(found):.2f} of SIFT's time, worst {max(found):.2f}, of {len(found)}")


def _timed(reference: np.ndarray, moving: np.ndarray) -> tuple[float, bool]:
    start = perf_counter()
    result = None
    with suppress(cq.RegistrationError):
        result = cq.register(reference, moving)
    return perf_counter() - start, result is not None


if __name__ == "__main__":
    typer.run(main)
