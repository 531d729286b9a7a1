"""Cold starts: the `register` command on an 8 Mpx pair beside importing PyTorch, and the help.

With --widget, which needs a display, also the Register widget.
"""

import compileall
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import PIL.Image

import napari_craquelure as cq
from benchmarks.measure import COMMAND, process, seconds
from benchmarks.pairs import generated

MOST_EXTRA_SECONDS = 1.5
REPEATS = 3
OPEN_WIDGET = """
import time, napari
viewer = napari.Viewer(show=False)
start = time.perf_counter()
viewer.window.add_plugin_dock_widget("napari-craquelure", "Register")
print(f"Opening the Register widget: {time.perf_counter() - start:.2f} s")
"""


def main(*, widget: bool) -> None:
    compile_package()
    torch = cold(sys.executable, "-c", "import torch")
    print(f"Importing torch: {torch:.2f} s")
    pair = generated(8, seed=12)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        photograph = folder / "reference.jpg"
        radiograph = folder / "moving.png"
        PIL.Image.fromarray(np.asarray(pair.reference)).save(photograph, quality=95)
        PIL.Image.fromarray(np.asarray(pair.moving)).save(radiograph, compress_level=1)
        for formats, paths in {"TIFF": pair.write(folder), "JPEG and PNG": (photograph, radiograph)}.items():
            command = COMMAND, "register", *paths, "-o", folder / "registered.tif"
            _, peak = process(*command)
            extra = cold(*command) - torch
            print(
                f"register, from {formats}: {torch + extra:.2f} s = importing torch {extra:+.2f} s "
                f"(target: {MOST_EXTRA_SECONDS:+} s); peak {peak:.2f} GB"
            )
    print(f"--help: {cold(COMMAND, '--help'):.2f} s", flush=True)
    if widget:
        subprocess.run([sys.executable, "-c", OPEN_WIDGET], check=True)


def compile_package() -> None:
    """As an installer does, so that no run pays for it."""
    compileall.compile_dir(Path(cq.__file__).parent, quiet=1)


def cold(*command: object) -> float:
    """The wall time of a new process, whose files are in the system's cache."""
    return seconds(lambda: subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL), REPEATS)


if __name__ == "__main__":
    main(widget="--widget" in sys.argv)
