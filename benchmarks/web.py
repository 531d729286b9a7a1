"""The web export of two images, against `vips dzsave` of the same two files, which does not have to align them."""

import subprocess
import sys
import tempfile
import time
from itertools import count
from pathlib import Path

import typer

import napari_craquelure as cq
from benchmarks.measure import process, seconds
from napari_craquelure.export.web.tiles import QUALITY

_REPEATS = 5
_SAME_TILES = "--layout", "iiif3", "--tile-size", "512", "--overlap", "0", "--suffix", f".jpg[Q={QUALITY}]"


def main(reference: Path, moving: Path, examination: Path | None = None) -> None:
    """The examination is made first, unless that folder holds it. Each time is the best of five."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = examination or Path(scratch, "examination")
        if not folder.exists():
            made = cq.Examination.create(folder, reference)
            made.add(moving)
            made.save()
        places = (Path(scratch, str(number)) for number in count())

        def tile_with_vips(*options: str) -> None:
            for image in (reference, moving):
                subprocess.run(["vips", "dzsave", image, next(places), *options], check=True)

        def export_when_open() -> float:
            opened = cq.Examination.open(folder)
            for name in opened.names:
                opened.original(name)
            start = time.perf_counter()
            cq.export_web(next(places), opened)
            return time.perf_counter() - start

        def command() -> list[str]:
            script = "from napari_craquelure.cli.main import main; main()"
            return [sys.executable, "-c", script, "export", "web", str(folder), "-o", str(next(places))]

        times = {
            "vips dzsave": seconds(tile_with_vips, _REPEATS),
            "vips dzsave, with our tiles": seconds(lambda: tile_with_vips(*_SAME_TILES), _REPEATS),
            "export_web, files read already": min(export_when_open() for _ in range(_REPEATS)),
            "open and export_web": seconds(lambda: cq.export_web(next(places), cq.Examination.open(folder)), _REPEATS),
            "the command": seconds(lambda: subprocess.run(command(), check=True, capture_output=True), _REPEATS),
        }
        for name, taken in times.items():
            print(f"{name:32} {taken:5.2f} s {taken / times['vips dzsave']:5.2f} times")
        print(f"The command's peak memory: {process(*command())[1]:.2f} GB")


if __name__ == "__main__":
    typer.run(main)
