"""Take a batch's jobs through their stages, here or on a cluster, a few groups at a time."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, pairwise

import dask

from napari_craquelure.campaign.job import Job, Outcome
from napari_craquelure.campaign.worker import Stage, Task, Worker
from napari_craquelure.imaging.lazy import cluster_is_active
from napari_craquelure.io.files import printable
from napari_craquelure.progress import Progress, named, part, silent

_LARGEST_GROUP = 8  # images that are reconciled together, and so are open at once and lost to an interruption
_Runner = Callable[[Stage, list[list[Task]], Progress], Iterator[list[Task]]]
"""Runs a stage on each list of tasks."""


def run_jobs(jobs: list[Job], progress: Progress) -> Iterator[Outcome]:
    run: _Runner = partial(_in_turn, Worker())
    groups_at_once = 1
    if cluster_is_active():
        from distributed import get_client

        run = _on_cluster
        groups_at_once = max(1, sum(get_client().nthreads().values()))
    groups = _groups(jobs)
    done = 0
    for first in range(0, len(groups), groups_at_once):
        wave = groups[first : first + groups_at_once]
        count = sum(map(len, wave))
        yield from _run_groups(wave, run, part(progress, done / len(jobs), (done + count) / len(jobs)))
        done += count


def _groups(jobs: list[Job]) -> list[list[Job]]:
    """Those of one reference, cut evenly if they are many."""
    by_reference = defaultdict(list)
    for job in jobs:
        by_reference[job.reference].append(job)
    groups = []
    for own in by_reference.values():
        count = math.ceil(len(own) / _LARGEST_GROUP)
        groups += [own[start:end] for start, end in pairwise(len(own) * cut // count for cut in range(count + 1))]
    return groups


def _run_groups(groups: list[list[Job]], run: _Runner, progress: Progress) -> Iterator[Outcome]:
    tasks = {(job.reference, job.moving): Task(job) for job in chain(*groups)}

    def advance(stage: Stage, lists: list[list[Task]], start: float, end: float) -> None:
        unfinished = [own for own in lists if any(task.outcome is None for task in own)]
        for task in chain.from_iterable(run(stage, unfinished, part(progress, start, end))):
            tasks[task.job.reference, task.job.moving] = task

    advance(Worker.register, [[task] for task in tasks.values()], 0, 0.4)
    together = [[tasks[job.reference, job.moving] for job in group] for group in groups]
    advance(Worker.reconcile, [own for own in together if sum(bool(task.checksums) for task in own) > 1], 0.4, 0.7)
    advance(Worker.write, [[task] for task in tasks.values()], 0.7, 1)
    return (task.outcome for task in tasks.values() if task.outcome)


def _in_turn(worker: Worker, stage: Stage, lists: list[list[Task]], progress: Progress) -> Iterator[list[Task]]:
    for index, tasks in enumerate(lists):
        share = part(progress, index / len(lists), (index + 1) / len(lists))
        yield stage(worker, tasks, named(share, _name(tasks)))


def _name(tasks: list[Task]) -> str:
    job = tasks[0].job
    return printable(job.reference.name if len(tasks) > 1 else job.moving.name)


def _on_cluster(stage: Stage, lists: list[list[Task]], progress: Progress) -> Iterator[list[Task]]:
    from distributed import KilledWorker, as_completed, get_client

    client = get_client()
    futures = {client.submit(partial(_run_on_worker, stage, tasks), pure=False): tasks for tasks in lists}
    try:
        for index, future in enumerate(as_completed(futures), start=1):
            try:
                yield future.result()
            except KilledWorker:
                failure = "It stopped every worker that tried it, perhaps for lack of memory."
                yield [task if task.outcome else task.failed(failure) for task in futures[future]]
            progress(index / len(lists), _name(futures[future]))
    finally:
        client.cancel(list(futures))


def _run_on_worker(stage: Stage, tasks: list[Task]) -> list[Task]:
    # A worker that was restarted inherits the cluster as its scheduler, and would send its own tiles there.
    with dask.config.set(scheduler="threads"):
        return stage(_CLUSTER_WORKER, list(map(_on_own_device, tasks)), silent)


def _on_own_device(task: Task) -> Task:
    """The client's choice says nothing of this computer."""
    return replace(task, job=replace(task.job, options=replace(task.job.options, device="auto")))


_CLUSTER_WORKER = Worker()
