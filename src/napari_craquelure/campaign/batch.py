"""Register many pairs, file to file. A run that was stopped goes on where it left off."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import dask

from napari_craquelure.campaign.job import Job, Outcome, Worker
from napari_craquelure.campaign.report import REPORTS, write_reports
from napari_craquelure.errors import CraquelureError
from napari_craquelure.geometry.choices import Resolution
from napari_craquelure.imaging.lazy import cluster_is_active
from napari_craquelure.io.files import PathLike, make_folder, refuse_to_overwrite
from napari_craquelure.io.folders import REGISTERED
from napari_craquelure.io.pair_lists import Pair, read_pairs
from napari_craquelure.io.suffixes import name_of
from napari_craquelure.progress import Progress, part, silent
from napari_craquelure.registration.options import Options


def register_batch(
    pairs: Sequence[Pair] | PathLike,
    folder: PathLike,
    options: Options | None = None,
    *,
    resolution: Resolution = "reference",
    progress: Progress = silent,
) -> list[Outcome]:
    """Write each registered image and its record into `folder`, with summary.csv and report.html.

    `pairs` is a list, or a table of them. A pair that fails is reported, and the rest go on.
    """
    inputs = []
    if isinstance(pairs, str | os.PathLike):
        inputs, pairs = [Path(pairs)], read_pairs(pairs)
    if not pairs:
        raise CraquelureError("There are no images to register.")
    pairs, folder = list(dict.fromkeys(pairs)), Path(folder).resolve()
    jobs = [
        Job(
            pair.reference.resolve(),
            pair.moving.resolve(),
            folder / f"{name}{REGISTERED}.tif",
            options or Options(),
            resolution,
        )
        for pair, name in zip(pairs, _distinct_names(pairs), strict=True)
    ]
    inputs += {path for job in jobs for path in (job.reference, job.moving)}
    for output in [*(job.output for job in jobs), *(folder / name for name in REPORTS)]:
        if output.exists():
            refuse_to_overwrite(output, inputs)
    make_folder(folder)
    run = _on_cluster if cluster_is_active() else _in_turn
    finished = {outcome.job: outcome for outcome in run(jobs, progress)}
    outcomes = [finished[job] for job in jobs]
    write_reports(folder, outcomes)
    return outcomes


def _distinct_names(pairs: Sequence[Pair]) -> list[str]:
    """The moving image's name, with as much more as it takes to tell it from the others on any file system."""
    names = [name_of(pair.moving) for pair in pairs]
    for longer in (
        lambda pair, index: f"{pair.moving.resolve().parent.name}_{name_of(pair.moving)}",
        lambda pair, index: f"{pair.moving.resolve().parent.name}_{name_of(pair.moving)}_{index + 1}",
        lambda pair, index: str(index + 1),
    ):
        counts = Counter(name.casefold() for name in names)
        names = [
            longer(pairs[index], index) if counts[name.casefold()] > 1 else name for index, name in enumerate(names)
        ]
    return names


def _in_turn(jobs: list[Job], progress: Progress) -> Iterator[Outcome]:
    worker = Worker()
    for index, job in enumerate(sorted(jobs, key=lambda job: job.reference)):
        share = part(progress, index / len(jobs), (index + 1) / len(jobs))
        yield worker.run(job, partial(_named, share, job.moving.name))


def _named(progress: Progress, name: str, done: float, activity: str) -> None:
    progress(done, f"{name}: {activity}")


def _on_cluster(jobs: list[Job], progress: Progress) -> Iterator[Outcome]:
    from distributed import KilledWorker, as_completed, get_client

    client = get_client()
    futures = dict(zip(client.map(_run_on_worker, jobs, pure=False), jobs, strict=True))
    try:
        for index, future in enumerate(as_completed(futures), start=1):
            try:
                yield future.result()
            except KilledWorker:
                yield Outcome(
                    futures[future], failure="It stopped every worker that tried it, perhaps for lack of memory."
                )
            progress(index / len(jobs), futures[future].moving.name)
    finally:
        client.cancel(list(futures))


def _run_on_worker(job: Job) -> Outcome:
    # A worker that was restarted inherits the cluster as its scheduler, and would send its own tiles there.
    with dask.config.set(scheduler="threads"):
        return _CLUSTER_WORKER.run(job, silent)


_CLUSTER_WORKER = Worker()
