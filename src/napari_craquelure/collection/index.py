"""A folder of images that can be searched by image."""

import hashlib
import os
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import platformdirs

from napari_craquelure.collection.finder import Finder
from napari_craquelure.collection.likeness import Likeness
from napari_craquelure.collection.shortlist import Shortlist
from napari_craquelure.collection.signature import ASKING, STORED, describe
from napari_craquelure.collection.store import Entry, Stamp, Store
from napari_craquelure.errors import CraquelureError
from napari_craquelure.geometry.matches import Matches
from napari_craquelure.imaging.image import Shape
from napari_craquelure.imaging.preview import rescaled
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.io.catalogue import Catalogue, read_catalogue
from napari_craquelure.io.download import download_image, is_url
from napari_craquelure.io.files import PathLike, make_folder, reading
from napari_craquelure.io.folders import images_under
from napari_craquelure.io.images import ImageLike, as_image, read_image
from napari_craquelure.progress import Progress, silent
from napari_craquelure.render.resample import cropped

_SAVED_TOGETHER = 8
_POSED_HITS = 5
_READERS = min(4, os.cpu_count() or 1)  # each may hold a whole decoded image


@dataclass(frozen=True, eq=False)
class Hit:
    path: Path
    score: float
    outline: np.ndarray = field(repr=False)  # (4, 2): the corners of the query in this image, perhaps outside it
    matches: Matches = field(repr=False)  # rough ones, with the query as the reference
    record: dict[str, str] = field(repr=False)  # its row of the catalogue
    size: Shape = field(repr=False)
    preview: np.ndarray = field(repr=False)


class Collection:
    def __init__(self, index_path: PathLike, catalogue: PathLike | None = None):
        """Open an index as it is. The images themselves need not be at hand."""
        self.store = Store(_index_file(index_path))
        self.catalogue: Catalogue | None = None if catalogue is None else read_catalogue(catalogue)
        self.folder, files = self.store.folder, self.store.files()
        self.paths = {number: self.folder / stamp.path for number, (stamp, problem) in files.items() if not problem}
        self.unreadable = {self.folder / stamp.path: problem for stamp, problem in files.values() if problem}

    @classmethod
    def build(
        cls,
        folder: PathLike,
        index_path: PathLike | None = None,
        catalogue: PathLike | None = None,
        *,
        progress: Progress = silent,
    ) -> "Collection":
        """Index a folder and its subfolders, or bring its index up to date. By default, that is in the cache."""
        progress(0, "Listing the images")
        folder = Path(folder).resolve()
        stamps = [_stamp(folder, path) for path in images_under(folder)]
        # First, because a mistake in it should not take an hour to show.
        table = None if catalogue is None else read_catalogue(catalogue)
        store = Store(_index_file(index_path or _cached_index(folder)))
        store.create_if_missing()
        store.keep_only(folder, stamps)
        new = sorted(set(stamps) - {stamp for stamp, _ in store.files().values()})
        with ThreadPoolExecutor(_READERS) as pool:
            for start in range(0, len(new), _SAVED_TOGETHER):
                progress(start / len(new), f"Indexing image {start + 1} of {len(new)}")
                batch = new[start : start + _SAVED_TOGETHER]
                store.add(list(zip(batch, pool.map(partial(_entry, folder), batch), strict=True)))
        collection = cls(store.path)
        collection.catalogue = table
        return collection

    def __len__(self) -> int:
        return len(self.paths)

    @cached_property
    def finder(self) -> Finder:
        with reading(self.store.path, "an index"):
            return Finder(Shortlist(self.store.keypoints()), lambda number: self.store.entry(number).signature())

    def search(
        self,
        image: ImageLike,
        region: tuple[int, int, int, int] | None = None,
        *,
        count: int = 10,
        progress: Progress = silent,
    ) -> list[Hit]:
        """The images that show what this one does, best first; none if nothing matches.

        `image` may also be a URL. `region` is the part to look for, as (top, left, bottom, right).
        """
        image = download_image(str(image), progress) if is_url(image) else as_image(image)
        box = Box.of(image.size) if region is None else Box(*map(round, region)).within(Box.of(image.size))
        if min(box.shape) < 16:
            raise CraquelureError("The query is too small: it needs 16 pixels of the image on each side.")
        progress(0.1, "Searching")
        query = describe(cropped(image, box), ASKING)
        with reading(self.store.path, "an index"):
            found = self.finder.upright(query, count)
            if not any(likeness.is_plain for likeness in found.values()):
                progress(0.6, "Trying other poses")
                found = self.finder.posed(query, min(count, _POSED_HITS)) | found
        best = sorted(found, key=lambda number: -found[number].score)[:count]
        return [self._hit(number, found[number], box) for number in best]

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        by_name = defaultdict(list)
        for path in self.paths.values():
            by_name[path.stem].append(path)
        return by_name

    def _hit(self, number: int, likeness: Likeness, box: Box) -> Hit:
        path, size = self.paths[number], self.store.entry(number).size
        query, other = likeness.query.grey.box, likeness.other.grey.box
        here = rescaled(likeness.matches.reference, query.shape, box.shape) + box.origin
        there = rescaled(likeness.matches.moving, other.shape, size)
        return Hit(
            path=path,
            score=likeness.score,
            outline=rescaled(likeness.transform.reference_to_moving(query.corners), other.shape, size),
            matches=Matches.between(here, there, 2 * likeness.step * box.shape[0] / query.shape[0]),
            record=self.catalogue.record(path, self._by_name[path.stem]) if self.catalogue else {},
            size=size,
            preview=likeness.other.preview,
        )


def _index_file(path: PathLike) -> Path:
    return Path(path, "craquelure.index") if Path(path).is_dir() else Path(path)


def _cached_index(folder: Path) -> Path:
    name = hashlib.sha256(os.fsencode(folder)).hexdigest()[:16]
    return make_folder(platformdirs.user_cache_path("napari-craquelure", appauthor=False)) / f"{name}.index"


def _stamp(folder: Path, path: Path) -> Stamp:
    status = path.stat() if path.exists() else path.lstat()  # a broken link is listed as unreadable
    return Stamp(path.relative_to(folder).as_posix(), status.st_size, status.st_mtime_ns)


def _entry(folder: Path, stamp: Stamp) -> Entry | str:
    try:
        with reading(folder / stamp.path, "an image") as path:
            image = read_image(path)
            signature = describe(image, STORED)
    except CraquelureError as error:
        return str(error).encode(errors="replace").decode()
    return Entry.of(image.size, signature)
