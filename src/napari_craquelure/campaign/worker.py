"""The three stages of a batch: register each pair, reconcile those of one reference, and write each result.

Only registrations pass between the stages, never pixels, so each may run on another computer.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

from napari_craquelure.campaign.job import Job, Outcome, earlier_outcome
from napari_craquelure.campaign.pictures import draw_pictures, store_pictures
from napari_craquelure.errors import Cancelled, CraquelureError, FileError, RegistrationError
from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.pyramid import with_overviews
from napari_craquelure.imaging.scale import describe
from napari_craquelure.io.files import checksum_as_read, is_unchanged
from napari_craquelure.io.folders import REGISTERED
from napari_craquelure.io.images import read_image, write_image
from napari_craquelure.io.outputs import Outputs, claim
from napari_craquelure.progress import Progress, part
from napari_craquelure.registration.automatic import Registrar
from napari_craquelure.registration.loops.reconcile import reconcile
from napari_craquelure.registration.options import Options
from napari_craquelure.registration.record import save_registration
from napari_craquelure.registration.result import Registration
from napari_craquelure.registration.warping import warp


@dataclass(frozen=True)
class Task:
    """A job on its way through the stages."""

    job: Job
    checksums: tuple[str, ...] = ()  # of the reference and the moving image, as they were read
    result: Registration | None = None
    refusal: str = ""  # another image may yet place it
    note: str = ""
    outcome: Outcome | None = None  # once there is no more to do

    def failed(self, failure: str) -> Task:
        return replace(self, outcome=Outcome(self.job, failure=failure))


Stage = Callable[["Worker", list[Task], Progress], list[Task]]


@dataclass(frozen=True)
class _OpenFile:
    path: Path
    image: Image
    checksum: str


@dataclass(frozen=True)
class _Reference:
    file: _OpenFile
    options: Options
    registrar: Registrar
    overviews: Image


class Worker:
    """Runs stages, and keeps the latest reference and the latest moving image ready."""

    _latest_reference: _Reference | None = None
    _latest_moving: _OpenFile | None = None

    def register(self, tasks: list[Task], progress: Progress) -> list[Task]:
        return [_run_step(self._register, task, progress) for task in tasks]

    def reconcile(self, tasks: list[Task], progress: Progress) -> list[Task]:
        """Finished results stay as they are. They are only registered again, as witnesses for the others."""
        try:
            results = self._reconcile(tasks, progress)
        except Cancelled:
            raise
        except Exception as error:  # nothing in one file may stop a night's work
            return [replace(task, note=f"Not checked against the other images. {_cause(error)}") for task in tasks]
        return [replace(task, result=results.get(task.job.moving, task.result)) for task in tasks]

    def write(self, tasks: list[Task], progress: Progress) -> list[Task]:
        return [_run_step(self._write, task, progress) for task in tasks]

    def _register(self, task: Task, progress: Progress) -> Task:
        progress(0, "Reading the images")
        reference = self._reference(task)
        moving = self._moving(task)
        task = replace(task, checksums=(reference.file.checksum, moving.checksum))
        outputs = _outputs(task)
        if outputs.are_current(_recipe(task.job, reference)):
            job = replace(task.job, output=outputs.paths[0])
            return replace(task, outcome=replace(earlier_outcome(job.output), job=job))
        try:
            return replace(task, result=reference.registrar.register(moving.image, progress=progress))
        except RegistrationError as error:
            return replace(task, refusal=str(error))

    def _reconcile(self, tasks: list[Task], progress: Progress) -> dict[Path, Registration]:
        readable = [task for task in tasks if task.outcome is None or task.outcome.quality]
        reference = self._reference(readable[0])
        images = {}
        results = {}
        for task in readable:
            with suppress(FileError, RegistrationError):  # a file that has changed fails when it is written
                image = images[task.job.moving] = self._moving(task).image
                if not task.refusal:
                    registrar = reference.registrar
                    results[task.job.moving] = task.result or registrar.register(image, progress=part(progress, 0, 0))
        return reconcile(reference.file.image, images, results, progress=progress)

    def _write(self, task: Task, progress: Progress) -> Task:
        if task.result is None:
            return task.failed(task.refusal)
        reference = self._reference(task)
        moving = self._moving(task)
        result = replace(
            task.result,
            reference=replace(task.result.reference, checksum=reference.file.checksum),
            moving=replace(task.result.moving, checksum=moving.checksum),
        )
        outputs = _outputs(task)
        job = replace(task.job, output=outputs.paths[0])
        with outputs.writing(_recipe(job, reference)) as (image, record):
            warped = warp(moving.image, result, resolution=job.resolution, interpolation=job.interpolation)
            write_image(image, warped, progress=progress)
            save_registration(record, result)
            pictures = draw_pictures(reference.overviews, warp(moving.image, result), result)
        store_pictures(job.output, pictures)
        scale = describe(result.pixel_size)
        return Task(job, outcome=Outcome(job, result.quality, pictures=pictures, scale=scale, note=task.note))

    def _reference(self, task: Task) -> _Reference:
        job = task.job
        known = self._latest_reference
        file = _read(job.reference, task.checksums[:1], known.file if known else None)
        if known is None or known.file is not file or known.options != job.options:
            known = _Reference(file, job.options, Registrar(file.image, job.options), with_overviews(file.image))
        self._latest_reference = known
        return known

    def _moving(self, task: Task) -> _OpenFile:
        self._latest_moving = moving = _read(task.job.moving, task.checksums[1:], self._latest_moving)
        return moving


def _run_step(step: Callable[[Task, Progress], Task], task: Task, progress: Progress) -> Task:
    try:
        return step(task, progress)
    except Cancelled:
        raise
    except Exception as error:  # nothing in one file may stop a night's work
        return task.failed(_cause(error))


def _cause(error: Exception) -> str:
    return str(error) if isinstance(error, CraquelureError) else f"Unexpected {type(error).__name__}: {error}"


def _read(path: Path, expected: tuple[str, ...], latest: _OpenFile | None) -> _OpenFile:
    """The file as an earlier stage saw it, if `expected` holds its checksum, or else as it is now."""
    if latest and latest.path == path:
        is_wanted = latest.checksum in expected if expected else is_unchanged(latest.image.stamps)
        if is_wanted:
            return latest
    image = read_image(path)
    checksum = checksum_as_read(image.sources, image.stamps)
    if checksum is None or (expected and checksum not in expected):
        raise FileError(f"{path.name} changed while it was being worked on. Run the batch again.")
    return _OpenFile(path, image, checksum)


def _outputs(task: Task) -> Outputs:
    job = task.job
    return claim(job.output.parent, [job.output.name, job.record.name], task.checksums, job.protected, REGISTERED)


def _recipe(job: Job, reference: _Reference) -> str:
    settings = replace(job.options, device="auto"), job.resolution, job.interpolation
    return repr((version("napari-craquelure"), reference.registrar.weights, *settings))
