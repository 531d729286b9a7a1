"""An index file: a SQLite database, so that a kill loses only the latest work. docs/collection.md describes it."""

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

from napari_craquelure.collection.postings import IMAGES_AT_ONCE, Keypoints, Postings, Source, in_memory, invert
from napari_craquelure.collection.signature import Signature
from napari_craquelure.collection.vocabulary import CODE_BYTES, WORDS, decode, encode, words_of
from napari_craquelure.errors import FileError
from napari_craquelure.imaging.image import Shape
from napari_craquelure.io.files import reading, writing
from napari_craquelure.progress import Progress, silent

_APPLICATION = int.from_bytes(b"Crql")
_PLAIN, _SEGMENTED = 1, 2  # the versions. An index only becomes the second when it is large enough to need it.
_LOOSE_IMAGES = 500  # at most are left out of the segments, and inverted whenever the index is opened
_SETTINGS = "PRAGMA foreign_keys = ON; PRAGMA recursive_triggers = ON; PRAGMA trusted_schema = OFF"
_SCHEMA = f"""
    PRAGMA page_size = 16384;
    PRAGMA application_id = {_APPLICATION};
    PRAGMA user_version = {_PLAIN};
    CREATE TABLE folder (path BLOB NOT NULL);
    INSERT INTO folder VALUES (x'');
    CREATE TABLE files (number INTEGER PRIMARY KEY, path BLOB UNIQUE, bytes INTEGER, modified INTEGER, problem TEXT);
    CREATE TABLE keypoints (number INTEGER PRIMARY KEY REFERENCES files ON DELETE CASCADE, places BLOB, codes BLOB);
    CREATE TABLE previews (
        number INTEGER PRIMARY KEY REFERENCES files ON DELETE CASCADE, rows INTEGER, columns INTEGER, jpeg BLOB
    );
"""
# A segment is the inverted file of some images. If one of them goes, so does the segment, and the rest are loose again.
_SEGMENTS_SCHEMA = f"""
    BEGIN IMMEDIATE;
    CREATE TABLE segments (number INTEGER PRIMARY KEY);
    CREATE TABLE members (image INTEGER PRIMARY KEY, segment INTEGER REFERENCES segments ON DELETE CASCADE);
    CREATE TABLE postings (
        segment INTEGER REFERENCES segments ON DELETE CASCADE, word INTEGER, residuals BLOB, labels BLOB,
        UNIQUE (word, segment)
    );
    CREATE INDEX postings_of_segment ON postings (segment);
    CREATE TRIGGER dissolve AFTER DELETE ON files BEGIN
        DELETE FROM segments WHERE number = (SELECT segment FROM members WHERE image = old.number);
    END;
    PRAGMA user_version = {_SEGMENTED};
    COMMIT;
"""


class Stamp(NamedTuple):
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
    def of(cls, size: Shape, signature: Signature) -> "Entry":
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

    def create_if_missing(self) -> None:
        if not self.path.exists():
            with writing(self.path) as draft, closing(sqlite3.connect(draft)) as database:
                database.executescript(_SCHEMA)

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

    def files(self) -> dict[int, tuple[Stamp, str | None]]:
        """By number, with the reason why a file could not be read."""
        with self._open() as database:
            rows = database.execute("SELECT number, path, bytes, modified, problem FROM files").fetchall()
            return {number: (Stamp(os.fsdecode(path), *stamp), problem) for number, path, *stamp, problem in rows}

    def keep_only(self, folder: Path, stamps: Iterable[Stamp]) -> None:
        """Files that could not be read go too, so that they are tried again. The folder may have been moved."""
        wanted = set(stamps)
        files = self.files()
        if folder != self.folder and not _mostly_among([stamp for stamp, _ in files.values()], wanted):
            raise FileError(f"{self.path.name} is the index of another folder, {self.folder}. Choose another name.")
        stale = [(number,) for number, (stamp, problem) in files.items() if problem or stamp not in wanted]
        with self._open(changing=True) as database:
            database.execute("UPDATE folder SET path = ?1 WHERE path != ?1", [os.fsencode(folder)])
            database.executemany("DELETE FROM files WHERE number = ?", stale)

    def add(self, outcomes: Iterable[tuple[Stamp, Entry | str]]) -> None:
        with self._open(changing=True) as database:
            for stamp, entry in outcomes:
                row = os.fsencode(stamp.path), *stamp[1:], entry if isinstance(entry, str) else None
                number = database.execute("REPLACE INTO files VALUES (NULL, ?, ?, ?, ?)", row).lastrowid
                if isinstance(entry, Entry):
                    blobs = entry.places.astype("<i2").tobytes(), entry.codes.tobytes()
                    database.execute("INSERT INTO keypoints VALUES (?, ?, ?)", [number, *blobs])
                    database.execute("INSERT INTO previews VALUES (?, ?, ?, ?)", [number, *entry.size, entry.jpeg])

    def add_segments(self, progress: Progress) -> None:
        """Invert the loose images once and for all, if there are many."""
        with self._open(changing=True) as database:
            total = len(_loose_images(database))
            if total > _LOOSE_IMAGES and _version(database) == _PLAIN:
                database.executescript(_SEGMENTS_SCHEMA)
        for done in range(0, total - _LOOSE_IMAGES, IMAGES_AT_ONCE):
            progress(done / total, "Sorting the index")
            with self._open(changing=True) as database:
                segment = database.execute("INSERT INTO segments VALUES (NULL)").lastrowid
                images = _loose_images(database)[:IMAGES_AT_ONCE]
                rows = ((segment, word, *own) for word, own in invert(_keypoints(database, images)).items())
                database.executemany("INSERT INTO postings VALUES (?, ?, ?, ?)", rows)
                database.executemany("INSERT INTO members VALUES (?, ?)", ((image, segment) for image in images))

    def postings(self, progress: Progress) -> Source:
        """Those of the segments stay on disk. It holds until the index is changed."""
        with self._open() as database:
            is_segmented = _version(database) == _SEGMENTED
            loose = in_memory(_keypoints(database, _loose_images(database), progress))

        def source(words: list[int]) -> Iterator[Iterable[Postings]]:
            query = "SELECT residuals, labels FROM postings WHERE word = ?"
            with self._open() as database:
                for word, others in zip(words, loose(words), strict=True):
                    yield chain(map(Postings._make, database.execute(query, [word])), others)

        return source if is_segmented else loose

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
                if database.execute("PRAGMA application_id").fetchone() != (_APPLICATION,):
                    raise ValueError("it was not made by napari-craquelure")
                if _version(database) not in (_PLAIN, _SEGMENTED):
                    raise ValueError("it was made by a later version of napari-craquelure, which you need to install")
                database.executescript(_SETTINGS)
                try:
                    with database:
                        yield database
                except sqlite3.OperationalError as error:
                    if changing:
                        raise FileError(f"Can't write {self.path.name}: {error}.") from error
                    raise


def _mostly_among(indexed: list[Stamp], present: set[Stamp]) -> bool:
    """By name and size, since copying changes the times."""
    known = {stamp[:2] for stamp in present}
    return not indexed or 2 * sum(stamp[:2] in known for stamp in indexed) > len(indexed)


def _version(database: sqlite3.Connection) -> int:
    return int(database.execute("PRAGMA user_version").fetchone()[0])


def _loose_images(database: sqlite3.Connection) -> list[int]:
    query = "SELECT number FROM files WHERE problem IS NULL"
    if _version(database) == _SEGMENTED:
        query += " AND number NOT IN (SELECT image FROM members)"
    return [number for (number,) in database.execute(query)]


def _keypoints(database: sqlite3.Connection, images: list[int], progress: Progress = silent) -> Iterator[Keypoints]:
    for done, number in enumerate(images):
        progress(done / len(images), "Opening the index")
        blobs = database.execute("SELECT places, codes FROM keypoints WHERE number = ?", [number]).fetchone()
        yield number, *_arrays(*blobs)


def _arrays(places: bytes, codes: bytes) -> tuple[np.ndarray, np.ndarray]:
    arrays = np.frombuffer(places, "<i2").reshape(-1, 3), np.frombuffer(codes, np.uint8).reshape(-1, CODE_BYTES)
    if len(arrays[0]) != len(arrays[1]) or (words_of(arrays[1]) >= WORDS).any():  # faiss trusts its input
        raise ValueError("it is damaged; delete it and index the folder again")
    return arrays
