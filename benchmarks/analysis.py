"""How soon each analysis shows a screenful, and what it takes from file to file.

python -m benchmarks.analysis [--megapixels 500] [--only weave changes] [--folder KEEP_INPUTS_HERE]
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np

import napari_craquelure as cq
from benchmarks.measure import COMMAND, process
from benchmarks.supports import canvas, cradle, film
from napari_craquelure.imaging.lazy import TILE, lazy_pixels
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.synthetic.brushwork import colour_fields, paint

SCREEN = 1080, 1920
THREADS = 12, 15  # px apart
OPERATIONS: dict[str, tuple[Callable[..., cq.Image], tuple[str, ...], tuple[str, ...]]] = {
    "weave": (cq.analysis.suppress_weave, ("xray",), ()),
    "cradle": (cq.analysis.suppress_cradle, ("xray",), ()),
    "contrast": (cq.analysis.local_contrast, ("xray",), ()),
    "unexplained": (cq.analysis.unexplained, ("xray", "before"), ("--aligned",)),
    "changes": (lambda *pair: cq.analysis.changes(*pair).picture, ("before", "after"), ("--aligned",)),
    "composite": (cq.analysis.composite, ("xray", "before", "after"), ()),
}


def write_inputs(folder: Path, size: tuple[int, int]) -> None:
    """One painted square, repeated; a weave and a cradle run across all of it, and every tile has one loss."""
    rng = np.random.default_rng(0)
    square = np.float32(paint(colour_fields((TILE, TILE), 90, rng), 12, 0.05, rng)[0])
    before = np.uint8(255 * square.clip(0, 1))
    after = cv2.circle(np.uint8(220 * square.clip(0, 1) ** 0.8), (200, 300), 9, (215, 215, 215), -1)
    absorbance = 0.15 + 0.4 * square.mean(axis=2)

    def repeated(tile: np.ndarray, box: Box, bands: slice) -> np.ndarray:
        return tile[: box.shape[0], : box.shape[1]]

    def xray(box: Box, bands: slice) -> np.ndarray:
        rows, columns = np.ogrid[box.slices]
        composition = 0.06 * (np.sin(40 * rows / size[0]) + np.sin(31 * columns / size[1]))
        return film(
            composition + repeated(absorbance, box, bands) + 0.08 * canvas(box, THREADS) + 0.3 * cradle(box, size)
        )

    for name, pixels in {
        "before": lazy_pixels(partial(repeated, before), (*size, 3), np.uint8),
        "after": lazy_pixels(partial(repeated, after), (*size, 3), np.uint8),
        "xray": lazy_pixels(xray, size, np.uint16),
    }.items():
        if not (folder / f"{name}.tif").exists():
            cq.write_image(folder / f"{name}.tif", pixels)


def screenful_seconds(image: cq.Image, level: int) -> float:
    """Of a part that has not been drawn before, on dask's threads as in napari."""
    pixels = image.levels[level]
    top, left = (max(0, (side - seen) // 2) for side, seen in zip(pixels.shape, SCREEN, strict=False))
    start = time.perf_counter()
    np.asarray(pixels[top : top + SCREEN[0], left : left + SCREEN[1]])
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megapixels", type=float, default=500)
    parser.add_argument("--only", nargs="*", default=list(OPERATIONS))
    parser.add_argument("--folder", type=Path)
    parser.add_argument("--parts", nargs="*", default=["screen", "file"])
    arguments = parser.parse_args()
    side = round(np.sqrt(arguments.megapixels * 1e6))
    with tempfile.TemporaryDirectory(dir=arguments.folder) as scratch:
        folder = arguments.folder or Path(scratch)
        write_inputs(folder, (side, side))
        screenful_seconds(cq.read_image(folder / "xray.tif"), 0)  # dask's first job imports its schedulers
        for name in arguments.only:
            operation, stems, flags = OPERATIONS[name]
            paths = [folder / f"{stem}.tif" for stem in stems]
            if "screen" in arguments.parts:
                start = time.perf_counter()
                result = operation(*paths)
                ready = time.perf_counter() - start
                assert result.processing, f"{name} found nothing to do"
                screens = " ".join(f"{screenful_seconds(result, level):.2f}" for level in range(len(result.levels)))
                print(f"{name:12} ready in {ready:.1f} s; a screenful of each level in {screens} s", flush=True)
            if "file" in arguments.parts:
                seconds, gigabytes = process(COMMAND, "analysis", name, *paths, *flags, "-o", Path(scratch, "out.tif"))
                print(f"{name:12} from file to file in {seconds:.0f} s and {gigabytes:.2f} GB", flush=True)


if __name__ == "__main__":
    main()
