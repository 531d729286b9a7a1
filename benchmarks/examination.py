"""How soon an examination of ten tiled 50 Mpx images shows its first picture, in how much memory, and how it saves."""

import os
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import typer

import napari_craquelure as cq
from benchmarks.measure import process

_IMAGES, _MEGAPIXELS = 10, 50


def main(folder: Path | None = None, measure_only: bool = False) -> None:
    """The examination is made in `folder` unless it is there. The second opening remembers the checksums."""
    if folder and measure_only:
        measure(folder)
        return
    with tempfile.TemporaryDirectory() as scratch:
        folder = folder or Path(scratch, "examination")
        if not folder.exists():
            make(folder)
        os.environ["XDG_CACHE_HOME"] = str(Path(scratch, "cache"))
        for title in ("First opening on this computer", "Later openings"):
            print(title, file=sys.stderr)
            process(sys.executable, "-m", "benchmarks.examination", "--folder", folder, "--measure-only")


def make(folder: Path) -> None:
    """Colour and grey images by turns. One registration serves for all, since they share a grid."""
    from benchmarks.pairs import generated
    from napari_craquelure.imaging.derive import derive

    folder.mkdir()
    reference, moving = generated(_MEGAPIXELS).write(folder)
    examination = cq.Examination.create(folder, reference)
    result = examination.registration(examination.add(moving))
    for number in range(_IMAGES - 2):
        source = cq.read_image(moving if number % 2 else reference)
        cq.write_image(path := folder / f"{number}.tif", derive(source, [source.levels[0] + (number + 1)]))
        examination.set_registration(examination.include(path), result)
    for number in range(200):
        examination.add_finding([(30 * number, 100), (30 * number, 300), (30 * number + 20, 200)], "loss")
    examination.set_pixel_size(0.05)
    examination.save()


def measure(folder: Path) -> None:
    """From the moment that the user asks for the dock, in a napari that has just started."""
    import napari
    from qtpy.QtWidgets import QApplication

    viewer = napari.Viewer()
    viewer.window.resize(1366, 740)
    QApplication.processEvents()

    def report(name: str, start: float, is_done: Callable[[], object] = lambda: True) -> None:
        while not is_done():
            QApplication.processEvents()
            time.sleep(0.005)
        QApplication.processEvents()
        if not viewer.screenshot(flash=False)[..., :3].any():
            raise RuntimeError("The canvas is black.")
        gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
        print(f"  {name:32} {time.perf_counter() - start:5.2f} s {gigabytes:5.2f} GB", file=sys.stderr)

    start = time.perf_counter()
    dock = viewer.window.add_plugin_dock_widget("napari-craquelure", "Examination")[1]
    dock.drop([folder])
    report("first picture", start, lambda: len(viewer.layers))
    report("all layers", start, lambda: not dock.session.keeper.loading)
    start = time.perf_counter()
    workspace = dock.session.compare()
    report("Compare", start, lambda: not workspace.is_busy)
    workspace.close()
    dock.session.examination.add_finding((5, 5), "sample")
    start = time.perf_counter()
    dock.save()
    print(f"  {'save':32} {time.perf_counter() - start:5.2f} s", file=sys.stderr)
    dock.session.examination.undo()
    dock.save()
    viewer.close()


if __name__ == "__main__":
    typer.run(main)
