"""File to file at 50 and 500 Mpx, and a cube of 4 GB. It needs about 12 GB of disk."""

import tempfile
from pathlib import Path

import numpy as np
import tifffile

import napari_craquelure as cq
from benchmarks.measure import COMMAND, process
from benchmarks.pairs import generated
from napari_craquelure.imaging.lazy import load
from napari_craquelure.imaging.tiles import Box

BANDS = 2048


def large_pair(megapixels: int, folder: Path) -> None:
    """As plain tiled TIFFs, with no pyramid to help."""
    pair, paths = generated(megapixels, aspect=2.3), [folder / name for name in ("reference.tif", "moving.tif")]
    for path, image in zip(paths, (pair.reference, pair.moving), strict=True):
        tiles = (load(image.levels[0], box) for box in Box.of(image.size).tiles(512))
        tifffile.imwrite(path, tiles, shape=image.shape, dtype=image.dtype, tile=(512, 512))
    spent, peak = process(COMMAND, "register", *paths, "-o", folder / "out.tif", "--record", folder / "out.json")
    errors = pair.errors(cq.load_registration(folder / "out.json"))
    print(
        f"{megapixels} Mpx, {pair.reference.size[1]} px wide: {spent:.0f} s = {spent / megapixels:.3f} s/Mpx, "
        f"peak {peak:.2f} GB, error {errors.mean():.2f} px mean and {errors.max():.2f} px largest",
        flush=True,
    )


def cube(folder: Path) -> None:
    pair = generated(1)
    band = np.asarray(pair.moving)
    result = cq.register(pair.reference, band)
    cq.save_registration(folder / "cube.json", result)
    with (folder / "cube.raw").open("wb") as file:
        for row in band:
            (row[:, None] + np.arange(BANDS, dtype="<u2")).tofile(file)
    header = {
        "height": band.shape[0],
        "width": band.shape[1],
        "depth": BANDS,
        "data-type": "unsigned",
        "data-length": 2,
    }
    (folder / "cube.rpl").write_text("\n".join(f"{key}\t{value}" for key, value in header.items()))
    spent, peak = process(COMMAND, "apply", folder / "cube.json", folder / "cube.raw", "-o", folder / "cube.tif")
    wanted = cq.warp(band + np.uint16(BANDS - 1), result)
    assert np.abs(np.asarray(cq.read_image(folder / "cube.tif").levels[0][..., -1], int) - wanted).max() <= 1
    print(f"A cube of {(folder / 'cube.raw').stat().st_size / 1e9:.1f} GB: {spent:.0f} s, peak {peak:.2f} GB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        for size in (50, 500):
            large_pair(size, Path(name))
        cube(Path(name))
