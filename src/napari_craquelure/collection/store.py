"""An index file: a SQLite database, so that a kill loses only the latest work."""

import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import imagecodecs
import numpy as np

from napari_craquelure.collection import schema
from napari_craquelure.collection.postings import (
    IMAGES_AT_ONCE,
    EncodedImage,
    InvertedFile,
    Postings,
    in_memory,
    invert,
)
from napari_craquelure.collection.schema import Extractor
from napari_craquelure.collection.signature import Signature
from napari_craquelure.collection.vocabulary import CODE_BYTES, WORDS, decode, encode, words_of
from napari_craquelure.errors import FileError
from napari_craquelure.imaging.image import Shape
from napari_craquelure.io.files import reading, writing
from napari_craquelure.progress import Progress, silent

SAVED_TOGETHER = 8  # images
THREADS = min(4, os.cpu_count() or 1)  # that describe images. Each may hold a whole decoded one.
_LOOSE_IMAGES = 500  # at most are left out of the segments, and inverted whenever the index is opened
_SETTINGS = "PRAGMA foreign_keys = ON; PRAGMA recursive_triggers = ON; PRAGMA trusted_schema = OFF"


class FileStamp(NamedTuple):
    """A file whose stamp is the same is taken to be unchanged."""

    path: str  # from the folder, with forward slashes
    bytes: int
    modified: int  # ns


class Entry(NamedTuple):
    """A signature as it is stored, with the size of the whole image."""

    size: Shape
    jpeg: bytes
    places: np.ndarray
    codes: np.ndarray

    @classmethod
    def of(cls, size: Shape, signature: Signature) -> Entry:
        jpeg = bytes(imagecodecs.jpeg8_encode(signature.preview, 80))
        return cls(size, jpeg, signature.places, encode(signature.descriptors))

    @property
    def preview(self) -> np.ndarray:
        return np.asarray(imagecodecs.jpeg8_decode(self.jpeg))

    def signature(self) -> Signature:
        return Signature(self.preview, self.places, decode(self.codes))


@dataclass(frozen=True)
class Store:
    path: Path

    def create_if_missing(self, extractor: Extractor) -> None:
        if not self.path.exists():
            with writing(self.path) as draft, closing(sqlite3.connect(draft)) as database:
                schema.create_tables(database, extractor)

    @property
    def revision(self) -> tuple[int, int]:
        """Changes whenever the index does."""
        with reading(self.path, "an index"):
            status = self.path.stat()
            return status.st_size, status.st_mtime_ns

    @property
    def folder(self) -> Path:
        with self._open() as database:
            return Path(os.fsdecode(database.execute("SELECT path FROM folder").fetchone()[0]))

    @property
    def extractor(self) -> Extractor:
        with self._open() as database:
            return schema.recorded_extractor(database)

    def files(self) -> dict[int, tuple[FileStamp, str | None]]:
        """By number, with the reason why a file could not be read."""
        with self._open() as database:
            rows = database.execute("SELECT number, path, bytes, modified, problem FROM files").fetchall()
            return {number: (FileStamp(os.fsdecode(path), *stamp), problem) for number, path, *stamp, problem in rows}

    def keep_only(self, folder: Path, stamps: Iterable[FileStamp]) -> None:
        """Files that could not be read go too, so that they are tried again. The folder may have been moved."""
        wanted = set(stamps)
        files = self.files()
        if folder != self.folder and not _mostly_among([stamp for stamp, _ in files.values()], wanted):
            raise FileError(f"{self.path.name} is the index of another folder, {self.folder}. Choose another name.")
        stale = [(number,) for number, (stamp, problem) in files.items() if problem or stamp not in wanted]
        with self._open(changing=True) as database:
            database.execute("UPDATE folder SET path = ?1 WHERE path != ?1", [os.fsencode(folder)])
            database.executemany("DELETE FROM files WHERE number = ?", stale)

    def add(self, outcomes: Iterable[tuple[FileStamp, Entry | str]]) -> None:
        with self._open(changing=True) as database:
            for stamp, entry in outcomes:
                row = os.fsencode(stamp.path), *stamp[1:], entry if isinstance(entry, str) else None
                number = database.execute("REPLACE INTO files VALUES (NULL, ?, ?, ?, ?)", row).lastrowid
                if isinstance(entry, Entry):
                    database.execute("INSERT INTO keypoints VALUES (?, ?, ?)", [number, *_blobs(entry)])
                    database.execute("INSERT INTO previews VALUES (?, ?, ?, ?)", [number, *entry.size, entry.jpeg])

    def prepare_drafts(self, extractor: Extractor) -> None:
        """Drafts are keypoints that are not yet in use. Any of another extractor are dropped."""
        with self._open(changing=True) as database:
            database.execute(schema.DRAFTS_TABLE)
            database.execute("DELETE FROM drafts WHERE (weights, vocabulary) != (?, ?)", extractor)

    def without_draft(self, extractor: Extractor) -> list[int]:
        with self._open() as database:
            return _without_draft(database, extractor)

    def add_drafts(self, extractor: Extractor, entries: Iterable[tuple[int, Entry]]) -> None:
        rows = [(number, *extractor, *_blobs(entry)) for number, entry in entries]
        with self._open(changing=True) as database:
            database.executemany("REPLACE INTO drafts VALUES (?, ?, ?, ?, ?)", rows)

    def adopt_drafts(self, extractor: Extractor) -> bool:
        """Replace all keypoints with the drafts, in one transaction. False if an image has no draft yet."""
        with self._open(changing=True) as database:
            schema.begin_upgrade(database, extractor)
            if _without_draft(database, extractor):
                database.rollback()
                return False
            database.execute("DELETE FROM segments")
            database.execute("REPLACE INTO keypoints SELECT number, places, codes FROM drafts")
            database.execute("DELETE FROM drafts")
            return True

    def add_segments(self, progress: Progress) -> None:
        """Invert the loose images once and for all, if there are many."""
        with self._open(changing=True) as database:
            total = len(_loose_images(database))
            if total > _LOOSE_IMAGES and not schema.has_segments(database):
                schema.begin_upgrade(database, schema.recorded_extractor(database))
        for done in range(0, total - _LOOSE_IMAGES, IMAGES_AT_ONCE):
            progress(done / total, "Sorting the index")
            with self._open(changing=True) as database:
                segment = database.execute("INSERT INTO segments VALUES (NULL)").lastrowid
                images = _loose_images(database)[:IMAGES_AT_ONCE]
                rows = ((segment, word, *own) for word, own in invert(_keypoints(database, images)).items())
                database.executemany("INSERT INTO postings VALUES (?, ?, ?, ?)", rows)
                database.executemany("INSERT INTO members VALUES (?, ?)", ((image, segment) for image in images))

    def postings(self, progress: Progress) -> InvertedFile:
        """Those of the segments stay on disk. It holds until the index is changed."""
        with self._open() as database:
            is_segmented = schema.has_segments(database)
            loose = in_memory(_keypoints(database, _loose_images(database), progress))

        def inverted_file(words: list[int]) -> Iterator[Iterable[Postings]]:
            query = "SELECT residuals, labels FROM postings WHERE word = ?"
            with self._open() as database:
                for word, others in zip(words, loose(words), strict=True):
                    yield chain(map(Postings._make, database.execute(query, [word])), others)

        return inverted_file if is_segmented else loose

    def entry(self, number: int) -> Entry:
        query = "SELECT rows, columns, jpeg, places, codes FROM previews JOIN keypoints USING (number) WHERE number = ?"
        with self._open() as database:
            rows, columns, jpeg, places, codes = database.execute(query, [number]).fetchone()
            return Entry((rows, columns), jpeg, *_arrays(places, codes))

    @contextmanager
    def _open(self, changing: bool = False) -> Iterator[sqlite3.Connection]:
        """One transaction. Each has its own connection, because jobs run on threads of their own."""
        with reading(self.path, "an index"):
            self.path.stat()
            with closing(sqlite3.connect(self.path)) as database:
                schema.check_format(database)
                database.executescript(_SETTINGS)
                try:
                    with database:
                        yield database
                except sqlite3.OperationalError as error:
                    if changing:
                        raise FileError(f"Can't write {self.path.name}: {error}.") from error
                    raise


def _mostly_among(indexed: list[FileStamp], present: set[FileStamp]) -> bool:
    """By name and size, since copying changes the times."""
    known = {stamp[:2] for stamp in present}
    return not indexed or 2 * sum(stamp[:2] in known for stamp in indexed) > len(indexed)


def _without_draft(database: sqlite3.Connection, extractor: Extractor) -> list[int]:
    query = "SELECT number FROM previews EXCEPT SELECT number FROM drafts WHERE (weights, vocabulary) = (?, ?)"
    return [number for (number,) in database.execute(query, extractor)]


def _loose_images(database: sqlite3.Connection) -> list[int]:
    query = "SELECT number FROM files WHERE problem IS NULL"
    if schema.has_segments(database):
        query += " AND number NOT IN (SELECT image FROM members)"
    return [number for (number,) in database.execute(query)]


def _keypoints(database: sqlite3.Connection, images: list[int], progress: Progress = silent) -> Iterator[EncodedImage]:
    for done, number in enumerate(images):
        progress(done / len(images), "Opening the index")
        blobs = database.execute("SELECT places, codes FROM keypoints WHERE number = ?", [number]).fetchone()
        yield number, *_arrays(*blobs)


def _blobs(entry: Entry) -> tuple[bytes, bytes]:
    return entry.places.astype("<i2").tobytes(), entry.codes.tobytes()


def _arrays(places: bytes, codes: bytes) -> tuple[np.ndarray, np.ndarray]:
    arrays = np.frombuffer(places, "<i2").reshape(-1, 3), np.frombuffer(codes, np.uint8).reshape(-1, CODE_BYTES)
    if len(arrays[0]) != len(arrays[1]) or (words_of(arrays[1]) >= WORDS).any():  # faiss trusts its input
        raise ValueError("it is damaged; delete it and index the folder again")
    return arrays
