"""One pair of a batch."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import imagecodecs
import numpy as np

from napari_craquelure.errors import Cancelled, CraquelureError, FileError
from napari_craquelure.geometry.choices import Resolution
from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.pyramid import with_overviews
from napari_craquelure.io.files import checksum, writing
from napari_craquelure.io.images import read_image, write_image
from napari_craquelure.progress import Progress, part
from napari_craquelure.registration.automatic import Registrar
from napari_craquelure.registration.options import Options
from napari_craquelure.registration.quality import Quality
from napari_craquelure.registration.record import load_registration, save_registration
from napari_craquelure.registration.result import Registration
from napari_craquelure.registration.warping import output_grid, warp
from napari_craquelure.render.overlays import checkerboard, red_cyan
from napari_craquelure.render.resample import with_levels


@dataclass(frozen=True)
class Job:
    reference: Path
    moving: Path
    output: Path
    options: Options
    resolution: Resolution

    @property
    def record(self) -> Path:
        return self.output.with_suffix(".json")


@dataclass(frozen=True)
class Outcome:
    job: Job
    quality: Quality | None = None
    failure: str = ""
    resumed: bool = False  # an earlier run had done it
    pictures: tuple[bytes, ...] = ()  # overlays, as JPEG

    @property
    def verdict(self) -> str:
        return self.quality.verdict if self.quality else "failed"

    @property
    def remarks(self) -> str:
        return " ".join(self.quality.reasons) if self.quality else self.failure


@dataclass(frozen=True)
class _Reference:
    key: tuple[object, ...]
    registrar: Registrar
    checksum: str
    overviews: Image


class Worker:
    """Runs jobs, and keeps the latest reference ready."""

    _reference: _Reference | None = None

    def run(self, job: Job, progress: Progress) -> Outcome:
        try:
            progress(0, "Reading the images")
            reference, moving = self._prepared(job), read_image(job.moving)
            if job.output.exists() and not job.record.exists():
                raise FileError(
                    f"{job.output.name} already exists, and no batch made it. Move it, or choose another folder."
                )
            earlier = _earlier_result(job, reference, moving)
            result = earlier or reference.registrar.register(moving, progress=part(progress, 0, 0.6))
            if not earlier:
                _write(job, reference, moving, result, part(progress, 0.6, 1))
            pictures = _pictures(reference.overviews, warp(moving, result))
            return Outcome(job, result.quality, resumed=earlier is not None, pictures=pictures)
        except Cancelled:
            raise
        except CraquelureError as error:
            return Outcome(job, failure=str(error))
        except Exception as error:  # nothing in one file may stop a night's work
            return Outcome(job, failure=f"Unexpected {type(error).__name__}: {error}")

    def _prepared(self, job: Job) -> _Reference:
        key = job.reference, job.reference.exists() and job.reference.stat().st_mtime_ns, job.options
        reference = self._reference
        if reference is None or reference.key != key:
            image = read_image(job.reference)
            reference = _Reference(key, Registrar(image, job.options), checksum(image.sources), with_overviews(image))
        self._reference = reference
        return reference


def _write(job: Job, reference: _Reference, moving: Image, result: Registration, progress: Progress) -> None:
    """Wherever a run is killed, an image has its own record beside it. An earlier one lasts until this is whole."""
    with writing(job.output) as draft:
        write_image(draft.with_suffix(".tif"), warp(moving, result, resolution=job.resolution), progress=progress)
        draft.with_suffix(".tif").rename(draft)
        job.output.unlink(missing_ok=True)
        save_registration(job.record, replace(result, reference=replace(result.reference, checksum=reference.checksum)))


def _earlier_result(job: Job, reference: _Reference, moving: Image) -> Registration | None:
    """What an earlier run made of the same files with the same settings."""
    with suppress(FileError):
        result = load_registration(job.record)
        made_from = result.reference.checksum, result.moving.checksum, result.options, result.weights
        if made_from == (reference.checksum, checksum(moving.sources), job.options, reference.registrar.weights):
            return result if read_image(job.output).size == output_grid(result, job.resolution)[0] else None
    return None


def _pictures(reference: Image, warped: Image) -> tuple[bytes, ...]:
    smallest = replace(
        warped, levels=(np.asarray(warped.levels[-1][..., :4] if warped.is_cube else warped.levels[-1]),), has_data=None
    )
    beside = with_levels(reference, [reference.size, smallest.size]).levels[-1]
    pair = replace(reference, levels=(beside,)), smallest
    return tuple(
        bytes(imagecodecs.jpeg8_encode(np.asarray(overlay(*pair)), 80)) for overlay in (checkerboard, red_cyan)
    )
