"""Each feature through the API, the window and the shell, on a small input and one ten times larger.

xvfb-run python -m benchmarks.routes
"""

import os
import random
import time
from collections.abc import Callable
from contextlib import chdir
from tempfile import TemporaryDirectory
from typing import Annotated

import napari
import typer

from benchmarks.measure import COMMAND, process
from benchmarks.routes.features import Feature, features
from benchmarks.routes.inputs import make_inputs
from benchmarks.routes.window import clear


def main(
    seed: Annotated[int | None, typer.Option(help="By default a new one.")] = None,
    only: Annotated[str, typer.Option(help="Time the features whose names contain this.")] = "",
    sizes: Annotated[list[int], typer.Option("--size", help="How many times the small input.")] = (1, 10),
) -> None:
    """Prints wall seconds, with CPU seconds in brackets."""
    seed = random.randrange(10_000) if seed is None else seed
    print(f"Seed {seed}\n| Work | Size | Python | Window | Shell | The shell's peak, GB |", flush=True)
    viewer = napari.Viewer()
    viewer.window.resize(1366, 740)
    for size in sizes:
        with TemporaryDirectory() as folder, chdir(folder):
            make_inputs(size, seed)
            for feature in features():
                if only.lower() in feature.name.lower():
                    print("|", " | ".join([feature.name, str(size), *measure(feature, viewer)]), "|", flush=True)
    viewer.close()


def measure(feature: Feature, viewer: napari.Viewer) -> list[str]:
    """The cells of its row. A route that it lacks has empty ones."""
    cells = [timed(feature.call), timed(feature.window(viewer)) if feature.window else ""]
    clear(viewer)
    if not feature.line:
        return [*cells, "", ""]
    peaks = []
    shell = timed(lambda: peaks.append(process(COMMAND, *feature.line.split())[1]))
    return [*cells, shell, f"{peaks[0]:.2f}"]


def timed(work: Callable[[], object]) -> str:
    wall_start = time.perf_counter()
    cpu_start = cpu_seconds()
    work()
    return f"{time.perf_counter() - wall_start:.1f} ({cpu_seconds() - cpu_start:.1f})"


def cpu_seconds() -> float:
    """Of this process and its finished children."""
    times = os.times()
    return times.user + times.system + times.children_user + times.children_system


if __name__ == "__main__":
    typer.run(main)
