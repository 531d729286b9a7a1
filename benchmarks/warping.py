"""The `apply` command beside `vips affine`: both bicubic, from a tiled TIFF into an uncompressed pyramid.

Ours also follows a spline, keeps each value in its neighbours' range, writes a no-data mask, and waits for the disk.
"""

import shutil
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import tifffile

import napari_craquelure as cq
from benchmarks.measure import COMMAND, process, seconds
from benchmarks.pairs import generated
from benchmarks.startup import compile_package
from napari_craquelure.geometry.spline import Spline
from napari_craquelure.geometry.transform import Transform, scaling

MEGAPIXELS = 8, 80
TILE = 512
SMALLEST = 0.004  # Mpx: a job that is nothing but start-up


def main() -> None:
    if not shutil.which("vips"):
        sys.exit("This benchmark needs the `vips` command of libvips.")
    compile_package()
    pair = generated(MEGAPIXELS[0], seed=12)
    colour = np.asarray(pair.reference)
    grey = np.asarray(pair.moving)
    result = cq.register(colour, grey)
    assert result.transform.spline is not None
    kinds = {"8-bit grey": grey, "8-bit colour": colour, "16-bit colour": colour * np.uint16(257)}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        ours, vips = commands(grey, result, SMALLEST, folder)
        our_start = run(ours, repeats=5)
        vips_start = run(vips, repeats=5)
        print(f"Start-up: apply {our_start:.2f} s, vips {vips_start:.2f} s")
        print(f"{'':22} {'apply':>7} {'vips':>7} {'ratio':>6} {'without start-up':>17} {'peak':>8}")
        for megapixels in MEGAPIXELS:
            for kind, pixels in kinds.items():
                ours, vips = commands(pixels, result, megapixels, folder)
                _, peak = process(*ours)
                our_time = run(ours)
                vips_time = run(vips)
                working = (our_time - our_start) / (vips_time - vips_start)
                print(
                    f"{megapixels:3} Mpx, {kind:13} {our_time:5.2f} s {vips_time:5.2f} s "
                    f"{our_time / vips_time:6.2f} {working:17.2f} {peak:5.2f} GB",
                    flush=True,
                )


def run(command: list[str], repeats: int = 2) -> float:
    return seconds(lambda: subprocess.run(command, check=True), repeats)


def commands(
    pixels: np.ndarray, result: cq.Registration, megapixels: float, folder: Path
) -> tuple[list[str], list[str]]:
    """Write the image and its registration at another size, and give the two commands that warp it."""
    zoom = float(np.sqrt(megapixels / MEGAPIXELS[0]))
    pixels = cv2.resize(pixels, None, fx=zoom, fy=zoom)
    rows, columns = pixels.shape[:2]
    source = str(folder / "source.tif")
    record = str(folder / "registration.json")
    tifffile.imwrite(source, pixels, tile=(TILE, TILE))
    result = zoomed(result, zoom, (rows, columns))
    cq.save_registration(record, result)
    to_output = np.linalg.inv(result.transform.matrix / result.transform.matrix[2, 2])
    linear = " ".join(map(str, to_output[1::-1, 1::-1].ravel()))
    pyramid = f"{folder / 'vips.tif'}[tile,pyramid,compression=none,tile-width={TILE},tile-height={TILE}]"
    placement = ["--odx", str(to_output[1, 2]), "--ody", str(to_output[0, 2]), "--oarea", f"0 0 {columns} {rows}"]
    return (
        [COMMAND, "apply", record, source, "-o", str(folder / "ours.tif")],
        ["vips", "affine", source, pyramid, linear, "--interpolate", "bicubic", *placement],
    )


def zoomed(result: cq.Registration, zoom: float, size: tuple[int, int]) -> cq.Registration:
    """The registration of both images at another resolution."""
    spline = result.transform.spline
    assert spline is not None
    transform = Transform(
        scaling(zoom) @ result.transform.matrix @ scaling(1 / zoom),
        Spline((spline.origin + 0.5) * zoom - 0.5, spline.spacing * zoom, spline.coefficients * zoom),
    )
    return replace(
        result,
        reference=replace(result.reference, size=size),
        moving=replace(result.moving, size=size),
        transform=transform,
    )


if __name__ == "__main__":
    main()
