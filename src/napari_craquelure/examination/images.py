"""The images of an examination: their files, their registrations, and the scale that they share."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from napari_craquelure.errors import CraquelureError, FileError, RegistrationError
from napari_craquelure.examination import originals
from napari_craquelure.examination.document import Document
from napari_craquelure.examination.guided import GuidedRegistrar
from napari_craquelure.examination.kinds import Kind, guess_kind
from napari_craquelure.examination.manifest import FindingEntry, Guides, ImageEntry, Manifest, Original, Scale
from napari_craquelure.examination.naming import free_name
from napari_craquelure.examination.scale import scale_from_files, scale_from_line
from napari_craquelure.examination.store import Store
from napari_craquelure.geometry.choices import Resolution
from napari_craquelure.geometry.transform import project
from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.pyramid import level_sizes, with_overviews
from napari_craquelure.imaging.scale import BY_THE_USER
from napari_craquelure.io.files import PathLike, printable
from napari_craquelure.io.images import ImageLike, as_image, read_image
from napari_craquelure.progress import Progress, silent
from napari_craquelure.registration.options import Options
from napari_craquelure.registration.result import Registration
from napari_craquelure.registration.warping import output_grid, warp
from napari_craquelure.render.choices import Interpolation
from napari_craquelure.render.resample import resample


class ImageSet(Document):
    def __init__(self, store: Store, manifest: Manifest):
        super().__init__(store, manifest)
        self._paths: dict[str, Path] = {}  # by checksum, once it has been checked
        self._images: dict[str, Image] = {}

    @property
    def reference_name(self) -> str:
        return self.manifest.reference

    @property
    def names(self) -> list[str]:
        """Of all images, the reference first."""
        return list(self.manifest.images)

    @property
    def reference(self) -> Image:
        """The image that all others are aligned to, with the examination's scale."""
        return self._scaled(self.original(self.reference_name), 1)

    @property
    def scale(self) -> Scale | None:
        """Has the reference's `pixel_size_mm`, and its `source` in words. It is a person's, or else the files'."""
        manifest = self.manifest
        if manifest.scale:
            return manifest.scale
        others = [
            (name, entry.spacing, result.scale)
            for name, entry in manifest.images.items()
            if entry.spacing and (result := self.store.registrations.get(entry.registration or ""))
            if result.quality.verdict == "good"
        ]
        return scale_from_files(manifest.images[manifest.reference].spacing, others)

    @property
    def pixel_size_mm(self) -> float | None:
        return self.scale.pixel_size_mm if self.scale else None

    def entry(self, name: str) -> ImageEntry:
        """What is kept about an image, such as its `kind` and its `guides`."""
        if name not in self.manifest.images:
            raise CraquelureError(f"There is no image called {name}. There are: {', '.join(self.names)}.")
        return self.manifest.images[name]

    def path(self, name: str) -> Path:
        """Of an image's file. Raises `FileError` if it is missing, or not the one that was used."""
        original = self.entry(name).original
        if original.checksum not in self._paths:
            self._paths[original.checksum] = originals.find(original, self.folder)
        return self._paths[original.checksum]

    def original(self, name: str) -> Image:
        """An image as it is in its file."""
        checksum = self.entry(name).original.checksum
        if checksum not in self._images:
            self._images[checksum] = with_overviews(read_image(self.path(name)))
        return replace(self._images[checksum], name=name)

    def registration(self, name: str) -> Registration:
        """Of an image to the reference. Raises `RegistrationError` if it has none."""
        entry = self.entry(name)
        if entry.registration is None:
            raise RegistrationError(entry.refusal or f"{name} has not been registered.")
        result = self.store.registrations[entry.registration]
        scale = {"pixel_size_mm": self.pixel_size_mm, "scale_source": self.scale.source if self.scale else ""}
        reference = replace(result.reference, files=self._files(self.reference_name), **scale)
        coarser_mm = self.pixel_size_mm and self.pixel_size_mm * result.coarser_pixel
        return replace(
            result,
            reference=reference,
            moving=replace(result.moving, name=name, files=self._files(name), pixel_size_mm=None),
            quality=replace(result.quality, pixel_size_mm=coarser_mm),
        )

    def registered(self, name: str, resolution: Resolution = "reference") -> Image:
        """An image as it lies on the reference, lazily. With "moving" it keeps its own resolution, as in `warp`."""
        if name == self.reference_name:
            return self.reference
        result = self.registration(name)
        image = self.original(name)
        size, to_reference = output_grid(result, resolution)
        if not self.entry(name).is_warped:
            image = warp(image, result, resolution=resolution, interpolation=self.entry(name).interpolation)
        elif image.size != size:
            own = output_grid(result, "reference" if image.size == result.reference.size else "moving")[1]
            image = resample(image, partial(project, np.linalg.inv(own) @ to_reference), level_sizes(size))
        return self._scaled(replace(image, name=name), float(to_reference[0, 0]))

    def add(
        self,
        image: ImageLike,
        kind: Kind | None = None,
        *,
        name: str | None = None,
        options: Options | None = None,
        progress: Progress = silent,
    ) -> str:
        """Register an image, keep it, and give its name. If it is refused, nothing changes.

        `image` is a file, which stays where it is. An `Image` or an array is written into the folder instead.
        `kind` and `name` come from the file's name unless they are given.

        >>> examination.add("infrared.tif")
        'infrared'
        """
        name = self.include(image, kind, name)
        try:
            if refusals := self.register([name], options, progress):
                raise RegistrationError(refusals[name])
        except BaseException:
            self.put("images", name, None)
            raise
        return name

    def include(self, image: ImageLike, kind: Kind | None = None, name: str | None = None) -> str:
        """Like `add`, but without registering it."""
        opened, path, entry = take_image(image, self.folder, kind, name)
        for other, known in self.manifest.images.items():
            if known.original.checksum == entry.original.checksum:
                raise CraquelureError(f"{path.name} is in the examination already, as {other}.")
        self._remember(entry.original, path, opened)
        with self.one_step():
            name = free_name(name or opened.name, self.manifest.images)
            self.put("images", name, entry)
        return name

    def register(
        self,
        names: Sequence[str],
        options: Options | None = None,
        progress: Progress = silent,
        by_landmarks: bool = False,
    ) -> dict[str, str]:
        """Register images, perhaps again, by their guides. Gives the reason for each one that is refused."""
        registrar = GuidedRegistrar(self.original(self.reference_name), self.entry(self.reference_name).guides, options)
        for name in names:
            self.check_movable(name)
        jobs = {name: (self.original(name), self.entry(name).guides) for name in names}
        refusals = registrar.register_all(jobs, self.set_registration, progress, by_landmarks)
        for name, refusal in refusals.items():
            self._change(name, refusal=refusal)
        return refusals

    def check_movable(self, name: str) -> None:
        """Raises `RegistrationError` if this image can't be registered again."""
        if name == self.reference_name:
            raise RegistrationError(f"{name} is the reference, which stays as it is.")
        if self.entry(name).is_warped:
            raise RegistrationError(f"Only a registered copy of {name} is at hand. Point to its original first.")

    def set_registration(self, name: str, result: Registration) -> None:
        """Use a registration made elsewhere. What was found in this image moves with it."""
        entry, reference = self.entry(name), self.entry(self.reference_name)
        if (result.reference.size, result.moving.size) != (reference.size, entry.size):
            raise RegistrationError(f"That registration is for images of other sizes than {name} and the reference.")
        # With no paths, which would go stale and would travel with a packed copy.
        portable = replace(
            result,
            reference=replace(result.reference, files=(), stamps=(), checksum=reference.original.checksum),
            moving=replace(result.moving, files=(), stamps=(), checksum=entry.original.checksum),
        )
        with self.one_step():
            if entry.registration:
                earlier = self.store.registrations[entry.registration]
                self._move_findings(
                    name, lambda points: result.moving_to_reference(earlier.reference_to_moving(points))
                )
            self._change(name, registration=self.store.attach_registration(name, portable), refusal="")

    def set_guides(self, name: str, guides: Guides) -> None:
        """They are used when the image is next registered."""
        self._change(name, guides=guides)

    def set_kind(self, name: str, kind: Kind) -> None:
        self._change(name, kind=kind)

    def set_interpolation(self, name: str, interpolation: Interpolation) -> None:
        self._change(name, interpolation=interpolation)

    def remove(self, name: str) -> None:
        """Leave an image out. Its file stays, and so does what was found in it."""
        if self.entry(name) is self.entry(self.reference_name):
            raise CraquelureError("The reference can't be removed, since everything is measured on it.")
        self.put("images", name, None)

    def locate(self, name: str, path: PathLike) -> list[str]:
        """Point to a file that has moved. Gives its name, and those of other missing images that were beside it.

        Raises `FileError` unless its content is that of the one that was used.
        """
        entry = self.entry(name)
        image, path, found = take_image(path, self.folder)
        checksums = {entry.original.checksum}
        if entry.registration:
            checksums.add(self.store.registrations[entry.registration].moving.checksum or entry.original.checksum)
        if found.original.checksum not in checksums and (entry.original.checksum or found.size != entry.size):
            raise FileError(f"{path.name} is not the file that was used for {name}: its content differs.")
        self._remember(found.original, path, image)
        is_warped = entry.is_warped and found.original.checksum == entry.original.checksum
        self._change(name, original=found.original, is_warped=is_warped)
        return [name, *(other for other in self.names if self._find_in(path.parent, other))]

    def set_scale(self, start: ArrayLike, end: ArrayLike, mm: float) -> None:
        """Say how far apart two points of the reference are. Each is (row, column).

        >>> examination.set_scale((100, 100), (2500, 100), mm=480)
        """
        scale = scale_from_line(start, end, mm)
        self.set_pixel_size(scale.pixel_size_mm, scale.source, scale.line)

    def set_pixel_size(self, mm: float, source: str = BY_THE_USER, line: ArrayLike = ()) -> None:
        """Say how large a pixel of the reference is, and how that is known."""
        with self.one_step():
            self.manifest = self.manifest.but(scale={"pixel_size_mm": mm, "source": source, "line": line})

    @property
    def sources(self) -> tuple[Path, ...]:
        """The files of all images, which no export may replace."""
        return tuple(file for name in self.names for file in self._files(name))

    def _files(self, name: str) -> tuple[Path, ...]:
        original = self.entry(name).original
        return tuple(originals.files_of(original, self._paths.get(original.checksum, self.folder / original.path)))

    def _scaled(self, image: Image, step: float) -> Image:
        """`step` is the size of its pixels, in the reference's."""
        image = replace(image, sources=self.sources)
        scale = self.scale
        return image.with_scale(scale.pixel_size_mm * step, scale.source) if scale else image.with_spacing(None)

    def _remember(self, original: Original, path: Path, image: Image) -> None:
        self._paths[original.checksum] = path
        self._images[original.checksum] = with_overviews(image)

    def _change(self, name: str, **changes: object) -> None:
        with self.one_step():
            self.put("images", name, self.entry(name).but(**changes))

    def _find_in(self, folder: Path, name: str) -> bool:
        """Whether an image was missing, and is there."""
        original = self.entry(name).original
        with suppress(FileError):
            self.path(name)
            return False
        with suppress(FileError):
            path = originals.find(original.but(path=Path(original.path).name, full_path=""), folder)
            self._change(name, original=originals.placed(original, path, self.folder))
            return True
        return False

    def _move_findings(self, name: str, move: Callable[[np.ndarray], np.ndarray]) -> None:
        findings = {number: _moved(finding, name, move) for number, finding in self.manifest.findings.items()}
        self.manifest = self.manifest.but(findings=findings)


def take_image(
    image: ImageLike, folder: Path, kind: Kind | None = None, name: str | None = None
) -> tuple[Image, Path, ImageEntry]:
    """Read an image, with its file and its entry. One that is not given as a file gets one in the folder."""
    if isinstance(image, str | os.PathLike):
        path = Path(image).resolve()
        if printable(str(path)) != str(path):
            raise FileError(f"The path {printable(str(path))} has letters that can't be stored. Rename the file.")
    else:
        image = as_image(image)
        path = originals.write_into(folder, image, name or image.name or "image")
    opened = read_image(path)
    if isinstance(image, Image):
        opened = replace(opened, name=image.name or opened.name)
    kind = kind or guess_kind(name or opened.name, opened.rgb)
    original = originals.describe(path, opened, folder)
    return opened, path, ImageEntry(original=original, size=opened.size, kind=kind, spacing=opened.spacing)


def _moved(finding: FindingEntry, name: str, move: Callable[[np.ndarray], np.ndarray]) -> FindingEntry:
    if name not in (finding.image, finding.end_image):
        return finding
    if finding.end_image is None:
        return finding.but(rings=[move(np.array(ring)) for ring in finding.rings])
    line = np.array(finding.rings[0])
    seen_here = slice(-1) if finding.image == name else slice(-1, None)
    line[seen_here] = move(line[seen_here])
    return finding.but(rings=[line])
