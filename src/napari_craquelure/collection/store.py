"""An index file: a SQLite database, so that a kill loses only the latest images. docs/formats.md describes it."""

import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import imagecodecs
import numpy as np

from napari_craquelure.collection.signature import Signature
from napari_craquelure.collection.vocabulary import CODE_BYTES, decode, encode
from napari_craquelure.errors import FileError
from napari_craquelure.imaging.image import Shape
from napari_craquelure.io.files import reading, writing

_APPLICATION, _VERSION = int.from_bytes(b"Crql"), 1
_SCHEMA = f"""
    PRAGMA application_id = {_APPLICATION};
    PRAGMA user_version = {_VERSION};
    CREATE TABLE folder (path BLOB NOT NULL);
    INSERT INTO folder VALUES (x'');
    CREATE TABLE files (number INTEGER PRIMARY KEY, path BLOB UNIQUE, bytes INTEGER, modified INTEGER, problem TEXT);
    CREATE TABLE keypoints (number INTEGER PRIMARY KEY REFERENCES files ON DELETE CASCADE, places BLOB, codes BLOB);
    CREATE TABLE previews (
        number INTEGER PRIMARY KEY REFERENCES files ON DELETE CASCADE, rows INTEGER, columns INTEGER, jpeg BLOB
    );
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
    def folder(self) -> Path:
        with self._open() as database:
            return Path(os.fsdecode(database.execute("SELECT path FROM folder").fetchone()[0]))

    def files(self) -> dict[int, tuple[Stamp, str | None]]:
        """By number, with the reason why a file could not be read."""
        with self._open() as database:
            rows = database.execute("SELECT number, path, bytes, modified, problem FROM files").fetchall()
            return {number: (Stamp(os.fsdecode(path), *stamp), problem) for number, path, *stamp, problem in rows}

    def keep_only(self, folder: Path, stamps: Iterable[Stamp]) -> None:
        """Files that could not be read go too, so that they are tried again."""
        wanted = set(stamps)
        stale = [(number,) for number, (stamp, problem) in self.files().items() if problem or stamp not in wanted]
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

    def keypoints(self) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        with self._open() as database:
            for number, places, codes in database.execute("SELECT number, places, codes FROM keypoints"):
                yield number, *_arrays(places, codes)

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
                kind, version = database.execute("SELECT * FROM pragma_application_id, pragma_user_version").fetchone()
                if kind != _APPLICATION:
                    raise ValueError("it was not made by napari-craquelure")
                if version != _VERSION:
                    raise ValueError("it was made by a later version of napari-craquelure, which you need to install")
                database.executescript("PRAGMA foreign_keys = ON; PRAGMA trusted_schema = OFF")
                try:
                    with database:
                        yield database
                except sqlite3.OperationalError as error:
                    if changing:
                        raise FileError(f"Can't write {self.path.name}: {error}.") from error
                    raise


def _arrays(places: bytes, codes: bytes) -> tuple[np.ndarray, np.ndarray]:
    arrays = np.frombuffer(places, "<i2").reshape(-1, 3), np.frombuffer(codes, np.uint8).reshape(-1, CODE_BYTES)
    # faiss trusts its input. A code starts with its word's number, of 11 bits.
    if len(arrays[0]) != len(arrays[1]) or (arrays[1][:, 1] > 7).any():
        raise ValueError("it is damaged; delete it and index the folder again")
    return arrays
