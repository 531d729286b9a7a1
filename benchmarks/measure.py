"""Time, memory, and tables of labels."""

import argparse
import csv
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import napari_craquelure as cq

COMMAND = str(Path(sys.executable).with_name("napari-craquelure"))


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The best of a few runs. A refusal counts as a run."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        with suppress(cq.RegistrationError):
            work()
        times.append(time.perf_counter() - start)
    return min(times)


def process(*arguments: object) -> tuple[float, float]:
    """The seconds and the peak gigabytes of a command, on Linux."""
    # Through a fresh interpreter, because a child's peak starts from the size of its parent.
    launcher = "import resource, subprocess, sys\nsubprocess.check_call(sys.argv[1:])\n"
    launcher += "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    start = time.perf_counter()
    printed = subprocess.check_output([sys.executable, "-c", launcher, *map(str, arguments)])
    return time.perf_counter() - start, int(printed.split()[-1]) * 1024 / 1e9


def read_table(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text("utf-8").splitlines(), delimiter="\t"))


def data_folder(description: str | None) -> Path | None:
    """The one that the command line gives."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path)
    return parser.parse_args().data
