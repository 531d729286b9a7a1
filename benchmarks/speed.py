"""Registration, export and start-up, each beside its baseline in the same run."""

import subprocess
import sys
import tempfile
import time
from collections import Counter
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
import tifffile
import typer

import napari_craquelure as cq
from benchmarks.measure import COMMAND, process, seconds
from benchmarks.pairs import generated
from napari_craquelure.evaluation.sift import register_with_sift

OPEN_WIDGET = """
import time, napari
viewer = napari.Viewer(show=False)
start = time.perf_counter()
viewer.window.add_plugin_dock_widget("napari-craquelure", "Register")
print(f"Opening the Register widget: {time.perf_counter() - start:.2f} s")
"""


def main(data: Path | None = None) -> None:
    """`data` is a CSV of pairs; those above 3 Mpx are timed, beside three generated ones."""
    pairs = {f"generated, {size} Mpx": arrays(generated(size, seed)) for seed, size in enumerate((4, 8, 24), start=11)}
    for pair in cq.read_pairs(data) if data else []:
        images = tuple(np.asarray(cq.read_image(path)) for path in (pair.reference, pair.moving))
        if min(np.prod(image.shape[:2]) for image in images) > 3e6 and "macro" not in pair.moving.name:
            pairs[f"{pair.moving.parent.name} {pair.reference.stem}-{pair.moving.stem}"] = images
    upright(pairs)
    other_poses(*pairs["generated, 8 Mpx"])
    with tempfile.TemporaryDirectory() as folder:
        export(*pairs["generated, 8 Mpx"], Path(folder))
        from_files(Path(folder))


def arrays(pair) -> tuple[np.ndarray, np.ndarray]:
    return np.asarray(pair.reference), np.asarray(pair.moving)


def stages(*images: np.ndarray) -> Counter[str]:
    marks: list[tuple[float, str]] = []
    cq.register(*images, progress=lambda _, activity: marks.append((time.perf_counter(), activity.split()[0])))
    spent: Counter[str] = Counter()
    for (start, activity), (end, _) in pairwise(marks):
        spent[activity] += end - start
    return spent


def upright(pairs: dict[str, tuple[np.ndarray, ...]]) -> None:
    ratios = []
    for name, images in pairs.items():
        ours = seconds(lambda images=images: cq.register(*images))
        full = seconds(lambda images=images: register_with_sift(*images), 1)
        reduced = seconds(lambda images=images: register_with_sift(*images, 1000), 2)
        ratios.append((ours / full, ours / reduced))
        by_stage = ", ".join(f"{stage.lower()} {spent:.2f}" for stage, spent in stages(*images).items())
        print(f"{name:38} {ours:.2f} s = {ours / full:.2f} of SIFT = {ours / reduced:.2f} of reduced SIFT ({by_stage})")
    print(f"Median {np.median(ratios, axis=0).round(2)}, worst {np.max(ratios, axis=0).round(2)}")


def other_poses(reference: np.ndarray, moving: np.ndarray) -> None:
    base, (height, width) = seconds(lambda: cq.register(reference, moving)), moving.shape
    turn = cv2.getRotationMatrix2D((width / 2, height / 2), 40, 0.8)
    cases = {
        "mirrored and turned by 90": np.ascontiguousarray(moving.T),
        "turned by 40": cv2.warpAffine(moving, turn, (width, width)),
        "a plate, 1/4 of the side": moving[500 : 500 + height // 4, 700 : 700 + width // 4],
        "a macro, 1/12 of the side": cv2.resize(
            moving[900 : 900 + height // 12, 900 : 900 + width // 12], None, fx=8, fy=8
        ),
        "a refusal": np.asarray(generated(8, seed=99).moving),
    }
    for name, other in cases.items():
        spent = seconds(lambda other=other: cq.register(reference, other), 1)
        print(f"{name:38} {spent:.2f} s = {spent / base:.1f} times the upright case")


def export(reference: np.ndarray, moving: np.ndarray, folder: Path) -> None:
    result = cq.register(reference, moving)
    assert result.transform.spline is not None
    matrix = result.transform.matrix[np.ix_([1, 0, 2], [1, 0, 2])]
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    for name, pixels in (("8-bit grey", moving), ("16-bit colour", np.dstack([moving * np.uint16(257)] * 3))):
        ours = seconds(lambda pixels=pixels: cq.write_image(folder / "ours.tif", cq.warp(pixels, result)))
        plain = seconds(
            lambda pixels=pixels: tifffile.imwrite(
                folder / "plain.tif", cv2.warpPerspective(pixels, matrix, reference.shape[1::-1], flags=flags)
            )
        )
        print(f"Warp and export, {name:21} {ours:.2f} s = {ours / plain:.1f} times warpPerspective and imwrite")


def from_files(folder: Path) -> None:
    times = []
    for size in (80, 8):
        paths = generated(size, seed=12).write(folder)
        times.append(seconds(lambda paths=paths: cq.register(*paths)))
    print(f"Pyramids of 80 and 8 Mpx: {times[0]:.2f} s and {times[1]:.2f} s = {times[0] / times[1]:.1f} times")
    torch, _ = min(process(sys.executable, "-c", "import torch") for _ in range(3))
    cold, peak = min(process(COMMAND, "register", *paths, "-o", folder / "out.tif") for _ in range(3))
    print(f"The command, 8 Mpx: {cold:.2f} s = importing torch and {cold - torch:.2f} s; peak {peak:.2f} GB")
    print(f"--help: {min(process(COMMAND, '--help') for _ in range(3))[0]:.2f} s", flush=True)
    subprocess.run([sys.executable, "-c", OPEN_WIDGET], check=True)


if __name__ == "__main__":
    typer.run(main)
