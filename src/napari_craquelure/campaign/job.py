"""One pair of a batch, and what became of it."""

from dataclasses import dataclass
from pathlib import Path

from napari_craquelure.campaign.pictures import stored_pictures
from napari_craquelure.geometry.choices import Resolution
from napari_craquelure.imaging.scale import describe
from napari_craquelure.registration.options import Options
from napari_craquelure.registration.quality import Quality
from napari_craquelure.registration.record import load_registration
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
    note: str = ""  # what else a reader must know, such as that an earlier run made it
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
