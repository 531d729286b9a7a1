"""The images of an examination: their files, and the scale that they share."""

import os
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from numpy.typing import ArrayLike

from napari_craquelure.errors import CraquelureError, FileError
from napari_craquelure.examination import originals
from napari_craquelure.examination.document import Document
from napari_craquelure.examination.kinds import Kind, guess_kind
from napari_craquelure.examination.manifest import ImageEntry, Manifest, Original, Scale
from napari_craquelure.examination.naming import free_name
from napari_craquelure.examination.scale import image_with_scale, scale_from_files, scale_from_line
from napari_craquelure.examination.store import Store
from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.pyramid import with_overviews
from napari_craquelure.imaging.scale import BY_THE_USER
from napari_craquelure.io.files import PathLike, printable
from napari_craquelure.io.images import ImageLike, as_image, read_image
from napari_craquelure.io.suffixes import is_url, split_page
from napari_craquelure.registration.result import Registration


class ImageSet(Document):
    """The part of an `Examination` that finds and reads its images, and knows their scale."""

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
            (name, entry.spacing, _zoom(result))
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

    def set_kind(self, name: str, kind: Kind) -> None:
        self._change(name, kind=kind)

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
        return image_with_scale(replace(image, sources=self.sources), self.scale, step)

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


@lru_cache(maxsize=256)
def _zoom(result: Registration) -> float:
    """Every size in mm asks for it."""
    return result.scale


def take_image(
    image: ImageLike, folder: Path, kind: Kind | None = None, name: str | None = None
) -> tuple[Image, Path, ImageEntry]:
    """Read an image, with its file and its entry. One that is not given as a file gets one in the folder."""
    if isinstance(image, str | os.PathLike) and (is_url(image) or split_page(Path(image))[1] is not None):
        image = read_image(image)  # it has no file of its own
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
