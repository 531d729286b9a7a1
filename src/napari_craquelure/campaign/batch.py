"""Register many pairs, file to file. A run that was stopped goes on where it left off."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from napari_craquelure.campaign.job import Job, Outcome
from napari_craquelure.campaign.report import write_reports
from napari_craquelure.campaign.schedule import run_jobs
from napari_craquelure.errors import CraquelureError
from napari_craquelure.geometry.choices import Resolution
from napari_craquelure.io.files import PathLike, make_folder, printable
from napari_craquelure.io.folders import REGISTERED
from napari_craquelure.io.pair_lists import Pair, Pairs, read_pairs
from napari_craquelure.io.suffixes import name_of
from napari_craquelure.io.tables import file_key
from napari_craquelure.progress import Progress, silent
from napari_craquelure.registration.options import Options
from napari_craquelure.render.choices import Interpolation

_LONGEST_NAME_BYTES = 200  # file systems take 255, and we add endings


def register_batch(
    pairs: Sequence[Pair] | PathLike,
    folder: PathLike,
    options: Options | None = None,
    *,
    resolution: Resolution = "reference",
    interpolation: Interpolation = "cubic",
    progress: Progress = silent,
) -> list[Outcome]:
    """Write each registered image and its record into a folder, with summary.csv and report.html.

    Images of one reference are checked against each other, as `reconcile` does. A pair that fails is reported, and
    the rest go on. Other work in the folder stays, and ours then gets a number.

    Args:
        pairs: A list of them, or the path of a table.
        folder: For the results.
        options: The settings of each registration.
        resolution: Whose pixel size the outputs have.
        interpolation: As in `warp`.
        progress: Called with the share done and the activity.

    >>> for outcome in cq.register_batch(cq.pairs_with("visible.tif", ["images/"]), "registered"):
    ...     print(outcome.job.output.name, outcome.verdict)
    """
    inputs = []
    if isinstance(pairs, str | os.PathLike):
        inputs.append(Path(pairs).resolve())
        pairs = read_pairs(pairs)
    skipped = pairs.skipped if isinstance(pairs, Pairs) else {}
    if not pairs:
        raise CraquelureError(" ".join(["There are no images to register.", *list(skipped.values())[:1]]))
    as_given = {Pair(pair.reference.resolve(), pair.moving.resolve()): pair.moving.absolute() for pair in pairs}
    pairs = list(as_given)
    inputs += {path for pair in pairs for path in (pair.reference, pair.moving)}
    folder = make_folder(folder).resolve()
    protected = tuple(path for path in inputs if path.parent == folder)
    jobs = [
        Job(pair.reference, pair.moving, folder / name, options or Options(), resolution, interpolation, protected)
        for pair, name in zip(pairs, _output_names(list(as_given.values())), strict=True)
    ]
    finished = {(outcome.job.reference, outcome.job.moving): outcome for outcome in run_jobs(jobs, progress)}
    outcomes = [finished[job.reference, job.moving] for job in jobs]
    report = write_reports(folder, outcomes, skipped, protected)
    return [replace(outcome, report=report) for outcome in outcomes]


def _output_names(movings: Sequence[Path]) -> list[str]:
    """The moving image's name, with as much more as it takes to tell it from the others on any file system."""
    names = [_storable(name_of(path)) for path in movings]
    for longer in (
        lambda path, index: f"{path.parent.resolve().name}_{name_of(path)}",
        lambda path, index: f"{path.parent.resolve().name}_{name_of(path)}_{index + 1}",
        lambda path, index: str(index + 1),
    ):
        counts = Counter(map(file_key, names))
        names = [
            _storable(longer(movings[index], index)) if counts[file_key(name)] > 1 else name
            for index, name in enumerate(names)
        ]
    return [f"{name}{REGISTERED}.tif" for name in names]


def _storable(name: str) -> str:
    return printable(name).replace("?", "_").encode()[:_LONGEST_NAME_BYTES].decode(errors="ignore")
