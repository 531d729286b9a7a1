"""Time and memory of the dossier and of figures, for ten tiled 50 Mpx images with 200 findings."""

import sys
import tempfile
from pathlib import Path

import typer

from benchmarks.examination import make
from benchmarks.measure import process

_START = "import sys, napari_craquelure as cq; examination = cq.Examination.open(sys.argv[1]); path = sys.argv[2]\n"
_JOBS = {
    "opening alone": ("", ""),
    "figure of ten panes, 300 dpi": (".tif", "cq.export_figure(path, examination)"),
    "figure of one pane, 1000 dpi": (
        ".tif",
        "cq.export_figure(path, examination, examination.names[1:2], options=cq.FigureOptions(dpi=1000))",
    ),
    "dossier": (".pdf", "cq.export_report(path, examination)"),
}


def main(folder: Path | None = None) -> None:
    """The examination is made in `folder` unless it is there."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = folder or Path(scratch, "examination")
        if not folder.exists():
            make(folder)
        for title, (suffix, code) in _JOBS.items():
            path = Path(scratch, f"export{suffix}")
            seconds, gigabytes = process(sys.executable, "-c", _START + code, folder, path)
            megabytes = path.stat().st_size / 1e6 if suffix else 0
            print(f"{title:32} {seconds:6.1f} s {gigabytes:5.2f} GB, a file of {megabytes:.0f} MB", flush=True)


if __name__ == "__main__":
    typer.run(main)
