"""One pair of a batch."""

from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

from napari_craquelure.campaign.pictures import draw_pictures, store_pictures, stored_pictures
from napari_craquelure.errors import Cancelled, CraquelureError, FileError
from napari_craquelure.geometry.choices import Resolution
from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.pyramid import with_overviews
from napari_craquelure.imaging.scale import describe
from napari_craquelure.io.files import checksum_as_read, is_unchanged
from napari_craquelure.io.folders import REGISTERED
from napari_craquelure.io.images import read_image, write_image
from napari_craquelure.io.outputs import claim
from napari_craquelure.progress import Progress, part
from napari_craquelure.registration.automatic import Registrar
from napari_craquelure.registration.options import Options
from napari_craquelure.registration.quality import Quality
from napari_craquelure.registration.record import load_registration, save_registration
from napari_craquelure.registration.warping import warp
from napari_craquelure.render.choices import Interpolation


@dataclass(frozen=True)
class Job:
    reference: Path
    moving: Path
    output: Path  # it gets a number if other work has this name
    options: Options
    resolution: Resolution = "reference"
    interpolation: Interpolation = "cubic"
    protected: tuple[Path, ...] = ()  # the batch's inputs that lie in the output folder

    @property
    def record(self) -> Path:
        return self.output.with_suffix(".json")


@dataclass(frozen=True)
class Outcome:
    job: Job
    quality: Quality | None = None
    failure: str = ""
    resumed: bool = False  # an earlier run had done it
    pictures: tuple[bytes, ...] = ()  # two overlays and the error bound, as JPEG
    scale: str = ""  # the size of a reference pixel, and where that came from
    note: str = ""  # for a result that is not this run's
    report: Path | None = None  # the batch's page

    @property
    def verdict(self) -> str:
        return self.quality.verdict if self.quality else "failed"

    @property
    def remarks(self) -> str:
        return " ".join([self.note, *self.quality.reasons]).strip() if self.quality else self.failure


def earlier_outcome(output: Path) -> Outcome:
    """Of a result that lies in a folder, from the record beside it."""
    result = load_registration(output.with_suffix(".json"))
    reference, moving = ((*image.files, Path(image.name))[0] for image in (result.reference, result.moving))
    job = Job(reference, moving, output, result.options)
    return Outcome(
        job, result.quality, resumed=True, pictures=stored_pictures(output), scale=describe(result.pixel_size)
    )


@dataclass(frozen=True)
class _Reference:
    path: Path
    options: Options
    registrar: Registrar
    checksum: str
    overviews: Image


class Worker:
    """Runs jobs, and keeps the latest reference ready."""

    _reference: _Reference | None = None

    def run(self, job: Job, progress: Progress) -> Outcome:
        try:
            progress(0, "Reading the images")
            return _run(job, self._prepared(job), progress)
        except Cancelled:
            raise
        except CraquelureError as error:
            return Outcome(job, failure=str(error))
        except Exception as error:  # nothing in one file may stop a night's work
            return Outcome(job, failure=f"Unexpected {type(error).__name__}: {error}")

    def _prepared(self, job: Job) -> _Reference:
        known = self._reference
        is_same = known and (known.path, known.options) == (job.reference, job.options)
        if not (known and is_same and is_unchanged(known.overviews.stamps)):
            image, digest = _read(job.reference)
            known = _Reference(job.reference, job.options, Registrar(image, job.options), digest, with_overviews(image))
        self._reference = known
        return known


def _run(job: Job, reference: _Reference, progress: Progress) -> Outcome:
    moving, digest = _read(job.moving)
    names = job.output.name, job.record.name
    outputs = claim(job.output.parent, names, [reference.checksum, digest], job.protected, ending=REGISTERED)
    job = replace(job, output=outputs.paths[0])
    settings = replace(job.options, device="auto"), job.resolution, job.interpolation
    recipe = repr((version("napari-craquelure"), reference.registrar.weights, *settings))
    if outputs.are_current(recipe):
        return replace(earlier_outcome(job.output), job=job)

    result = reference.registrar.register(moving, progress=part(progress, 0, 0.6))
    result = replace(
        result,
        reference=replace(result.reference, checksum=reference.checksum),
        moving=replace(result.moving, checksum=digest),
    )
    with outputs.writing(recipe) as (image, record):
        warped = warp(moving, result, resolution=job.resolution, interpolation=job.interpolation)
        write_image(image, warped, progress=part(progress, 0.6, 1))
        save_registration(record, result)
        pictures = draw_pictures(reference.overviews, moving, result)
    store_pictures(job.output, pictures)
    return Outcome(job, result.quality, pictures=pictures, scale=describe(result.pixel_size))


def _read(path: Path) -> tuple[Image, str]:
    """An image, and the checksum of what was read."""
    image = read_image(path)
    digest = checksum_as_read(image.sources, image.stamps)
    if digest is None:
        raise FileError(f"{path.name} changed while it was being read. Run the batch again.")
    return image, digest
