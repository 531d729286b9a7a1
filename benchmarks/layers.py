"""Time and memory of a layered file as the images grow, against ImageMagick, which only stacks finished TIFFs.

python -m benchmarks.layers
"""

import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import tifffile

import napari_craquelure as cq
from benchmarks.measure import process
from napari_craquelure.geometry.transform import Transform, affine
from napari_craquelure.registration.result import Input

EXPORT = "import sys, napari_craquelure as cq; cq.export_layers(sys.argv[1], cq.Examination.open(sys.argv[2]))"
SIZES = (3000, 4000), (6000, 8000)
TURN = affine(np.array([[0.999, -0.04], [0.04, 0.999]]), np.array([50.0, -50.0]))


def prepare(folder: Path, size: tuple[int, int], example: cq.Registration) -> None:
    """A 16-bit photograph and X-ray of noise, a hundred findings, and the registered X-ray as a file."""
    random = np.random.default_rng(0)
    for name, shape in {"visible": (*size, 3), "xray": size}.items():
        tifffile.imwrite(folder / f"{name}.tif", random.integers(2**16, size=shape, dtype=np.uint16))
    examination = cq.Examination.create(folder / "panel", folder / "visible.tif")
    frame = Input("", size, None, ())
    result = replace(example, reference=frame, moving=frame, transform=Transform(TURN))
    examination.set_registration(examination.include(folder / "xray.tif"), result)
    for corner in random.uniform(0, size, (100, 2)):
        examination.add_finding(corner + random.uniform(0, 100, (5, 2)), "loss")
    examination.save()
    tifffile.imwrite(folder / "registered.tif", np.asarray(examination.registered("xray")))


def main() -> None:
    samples = cq.sample_images()
    example = cq.register(samples["visible"], samples["infrared"])
    for size in SIZES:
        with TemporaryDirectory() as name:
            folder = Path(name)
            prepare(folder, size, example)
            seconds, gigabytes = process(sys.executable, "-c", EXPORT, folder / "ours.psb", folder / "panel")
            print(f"{size[0] * size[1] / 1e6:.0f} Mpx: {seconds:.1f} s and {gigabytes:.2f} GB")
            if size == SIZES[0]:  # as Debian sets it up, ImageMagick refuses the larger one
                files = (folder / name for name in ("visible.tif", "visible.tif", "registered.tif", "theirs.psb"))
                theirs, gigabytes = process("convert", *files)
                print(f"  ImageMagick: {theirs:.1f} s and {gigabytes:.2f} GB; time ratio {seconds / theirs:.2f}")


if __name__ == "__main__":
    main()
