"""How long one step of the slider, the curtain or a pan takes to reach the screen."""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import napari
import numpy as np
import typer
from qtpy.QtWidgets import QApplication

import napari_craquelure as cq
from benchmarks.pairs import generated


def main(reference: Path | None = None, moving: Path | None = None) -> None:
    """On the given pair or a generated one of 49 Mpx, and on a generated one of 490 Mpx."""
    with tempfile.TemporaryDirectory() as folder:
        measure(*((reference, moving) if reference and moving else generated(49).write(Path(folder))))
        measure(*generated(490).write(Path(folder)))


def measure(*paths: Path) -> None:
    viewer = napari.Viewer()
    layers = viewer.open(list(paths), plugin="napari-craquelure")
    cq.show(viewer, *layers, cq.register(*paths))
    workspace = cq.compare(viewer)
    workspace.resize(1366, 720)
    stage, slider = workspace.stage, workspace.toolbar.slider

    def pan(_: int) -> None:
        stage.active.centre += np.array([0, 40]) / stage.active.zoom

    def report(name: str, step: Callable[[int], None]) -> None:
        times = []
        for index in range(43):
            start = time.perf_counter()
            step(index)
            for _ in range(3):  # a redraw, and any that it asks for in turn
                QApplication.processEvents()
            times.append(1000 * (time.perf_counter() - start))
        print(f"  {name:28} median {np.median(times[3:]):3.0f} ms, slowest {max(times[3:]):3.0f} ms", flush=True)

    print(f"{np.prod(layers[0].level_shapes[0]) / 1e6:.0f} Mpx")
    for view in ("Four views", "Curtain"):
        workspace.show_view(view)
        stage.fit()
        report(f"{view}, slider", lambda index: slider.setValue(10 + 2 * index))
        for zoom in (0.3, 1):
            stage.active.centre, stage.active.zoom = layers[0].level_shapes[0] * [0.5, 0.15], zoom
            report(f"{view}, pan at {100 * zoom:.0f} %", pan)
    workspace.close()
    viewer.close()


if __name__ == "__main__":
    typer.run(main)
