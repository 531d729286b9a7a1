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
from napari_craquelure.collection.migration import migrate, shipped_extractor
from napari_craquelure.collection.postings import InvertedFile
from napari_craquelure.collection.ranking import Candidate, rank_candidates
from napari_craquelure.collection.signature import QUERY, STORED, describe
from napari_craquelure.collection.store import SAVED_TOGETHER, THREADS, Entry, FileStamp, Store
from napari_craquelure.errors import CraquelureError
from napari_craquelure.geometry.matches import Matches
from napari_craquelure.imaging.derive import cropped
from napari_craquelure.imaging.image import Shape
from napari_craquelure.imaging.preview import rescaled
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.io.catalogue import Catalogue, read_catalogue
from napari_craquelure.io.download import download_image, is_url
from napari_craquelure.io.files import PathLike, make_folder, printable, reading
from napari_craquelure.io.folders import images_under
from napari_craquelure.io.images import ImageLike, as_image, read_image
from napari_craquelure.progress import Progress, part, silent

_SMALLEST_QUERY = 16  # px


@dataclass(frozen=True, eq=False)
class Hit:
    """An image that a search found.

    Attributes:
        path: Its file.
        score: Larger is more alike. It is above 50 if, and only if, the hit is sure.
        sure: Whether it shows the very surface that the query does. If not, it is only a look-alike.
        overlays: Whether the query can be laid over it, as is not so for an object that has turned.
        outline: (4, 2) corners in this image: of the query if it overlays, and else of the part that matched.
        matches: Rough ones, with the query as the reference.
        record: Its row of the catalogue.
        size: Its rows and columns.
        preview: A small copy, from the index.
    """

    path: Path
    score: float
    sure: bool
    overlays: bool
    outline: np.ndarray = field(repr=False)
    matches: Matches = field(repr=False)
    record: dict[str, str] = field(repr=False)
    size: Shape = field(repr=False)
    preview: np.ndarray = field(repr=False)


class Collection:
    """Open an index as it is. The images themselves need not be at hand.

    Args:
        index_path: The file that `build` made.
        catalogue: A table with a row for each file.

    >>> Collection("paintings.index").search("xray.tif")
    """

    _postings: InvertedFile | None  # until the first search

    def __init__(self, index_path: PathLike, catalogue: PathLike | None = None):
        self.store = Store(_index_file(index_path))
        self.catalogue: Catalogue | None = None if catalogue is None else read_catalogue(catalogue)
        self._read_contents()

    @classmethod
    def build(
        cls,
        folder: PathLike,
        index_path: PathLike | None = None,
        catalogue: PathLike | None = None,
        *,
        progress: Progress = silent,
    ) -> Collection:
        """Index a folder and its subfolders, or bring its index up to date.

        Args:
            folder: The images.
            index_path: Where to keep the index. By default, that is in the cache. Another folder's is refused.
            catalogue: A table with a row for each file.
            progress: Is told how far the work is.

        >>> collection = Collection.build("paintings", catalogue="paintings/catalogue.csv")
        """
        progress(0, "Listing the images")
        folder = Path(folder).resolve()
        stamps = [_stamp(folder, path) for path in images_under(folder)]
        # First, because a mistake in it should not take an hour to show.
        table = None if catalogue is None else read_catalogue(catalogue)
        store = Store(_index_file(index_path or _cached_index(folder)))
        store.create_if_missing(shipped_extractor())
        store.keep_only(folder, stamps)
        migrate(store, progress)
        new = sorted(set(stamps) - {stamp for stamp, _ in store.files().values()})
        with ThreadPoolExecutor(THREADS) as pool:
            for start in range(0, len(new), SAVED_TOGETHER):
                progress(0.98 * start / len(new), f"Indexing image {start + 1} of {len(new)}")
                batch = new[start : start + SAVED_TOGETHER]
                store.add(list(zip(batch, pool.map(partial(_entry, folder), batch), strict=True)))
        store.add_segments(part(progress, 0.98, 1))
        collection = cls(store.path)
        collection.catalogue = table
        return collection

    def __len__(self) -> int:
        return len(self.paths)

    def upgrade(self, *, progress: Progress = silent) -> None:
        """Convert an index that another version made, so that it opens quickly. It needs none of the images.

        Args:
            progress: Is told how far the work is.

        >>> Collection("paintings.index").upgrade()
        """
        migrate(self.store, progress)
        self.store.add_segments(progress)

    def finder(self, progress: Progress = silent) -> Finder:
        """For the index as it is now, which another program may have changed."""
        migrate(self.store, progress)
        if self._revision != self.store.revision:
            self._read_contents()
        if self._postings is None:
            self._postings = self.store.postings(progress)
        return Finder(self._postings, lambda number: self.store.entry(number).signature())

    def search(
        self,
        image: ImageLike,
        region: tuple[int, int, int, int] | None = None,
        *,
        count: int = 10,
        progress: Progress = silent,
    ) -> list[Hit]:
        """The images that show what this one does, and then those that only look like it. There may be none.

        Args:
            image: An image, a file or a URL.
            region: The part to look for, as (top, left, bottom, right).
            count: The most hits to give.
            progress: Is told how far the work is.

        >>> [hit.path for hit in collection.search("xray.tif") if hit.sure]
        """
        image = download_image(str(image), progress) if is_url(image) else as_image(image)
        box = Box.of(image.size) if region is None else Box(*map(round, region)).within(Box.of(image.size))
        if min(box.shape) < _SMALLEST_QUERY:
            raise CraquelureError(f"The query is too small: it needs {_SMALLEST_QUERY} pixels of the image each way.")
        finder = self.finder(part(progress, 0, 0.1))
        progress(0.1, "Searching")
        query = describe(cropped(image, box), QUERY)
        with reading(self.store.path, "an index"):
            return [self._hit(one, box) for one in rank_candidates(finder, query, count, part(progress, 0.2, 1))]

    def _read_contents(self) -> None:
        self._revision = self.store.revision
        self._postings = None
        self.__dict__.pop("_by_name", None)
        self.folder = self.store.folder
        files = self.store.files()
        self.paths = {number: self.folder / stamp.path for number, (stamp, problem) in files.items() if not problem}
        self.unreadable = {self.folder / stamp.path: problem for stamp, problem in files.values() if problem}

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        by_name = defaultdict(list)
        for path in self.paths.values():
            by_name[path.stem].append(path)
        return by_name

    def _hit(self, candidate: Candidate, box: Box) -> Hit:
        path = self.paths[candidate.image]
        size = self.store.entry(candidate.image).size
        query = candidate.query.grey.box.shape
        other = candidate.other.grey.box.shape
        here = rescaled(candidate.matches.reference, query, box.shape) + box.origin
        there = rescaled(candidate.matches.moving, other, size)
        return Hit(
            path=path,
            score=candidate.score,
            sure=candidate.is_sure,
            overlays=candidate.overlay is not None,
            outline=rescaled(candidate.outline, other, size),
            matches=Matches.between(here, there, candidate.matches.uncertainty[0] * box.shape[0] / query[0]),
            record=self.catalogue.record(path, self._by_name[path.stem]) if self.catalogue else {},
            size=size,
            preview=candidate.other.preview,
        )


def _index_file(path: PathLike) -> Path:
    return Path(path, "craquelure.index") if Path(path).is_dir() else Path(path)


def _cached_index(folder: Path) -> Path:
    name = hashlib.sha256(os.fsencode(folder)).hexdigest()[:16]
    return make_folder(platformdirs.user_cache_path("napari-craquelure", appauthor=False)) / f"{name}.index"


def _stamp(folder: Path, path: Path) -> FileStamp:
    status = path.stat() if path.exists() else path.lstat()  # a broken link is listed as unreadable
    return FileStamp(path.relative_to(folder).as_posix(), status.st_size, status.st_mtime_ns)


def _entry(folder: Path, stamp: FileStamp) -> Entry | str:
    try:
        with reading(folder / stamp.path, "an image") as path:
            image = read_image(path)
            signature = describe(image, STORED)
    except CraquelureError as error:
        return printable(str(error))
    return Entry.of(image.size, signature)
