"""The tables of an index file, and its versions. docs/collection.md describes them."""

import sqlite3
from typing import NamedTuple

_APPLICATION = int.from_bytes(b"Crql")
VERSION = 3

_FIRST_TABLES = f"""
    PRAGMA page_size = 16384;
    PRAGMA application_id = {_APPLICATION};
    CREATE TABLE folder (path BLOB NOT NULL);
    INSERT INTO folder VALUES (x'');
    CREATE TABLE files (number INTEGER PRIMARY KEY, path BLOB UNIQUE, bytes INTEGER, modified INTEGER, problem TEXT);
    CREATE TABLE keypoints (number INTEGER PRIMARY KEY REFERENCES files ON DELETE CASCADE, places BLOB, codes BLOB);
    CREATE TABLE previews (
        number INTEGER PRIMARY KEY REFERENCES files ON DELETE CASCADE, rows INTEGER, columns INTEGER, jpeg BLOB
    );
"""
# A segment is the inverted file of some images. If one of them goes, so does the segment, and the rest are loose again.
_LATER_TABLES = f"""
    CREATE TABLE IF NOT EXISTS segments (number INTEGER PRIMARY KEY);
    CREATE TABLE IF NOT EXISTS members (
        image INTEGER PRIMARY KEY, segment INTEGER REFERENCES segments ON DELETE CASCADE
    );
    CREATE TABLE IF NOT EXISTS postings (
        segment INTEGER REFERENCES segments ON DELETE CASCADE, word INTEGER, residuals BLOB, labels BLOB,
        UNIQUE (word, segment)
    );
    CREATE INDEX IF NOT EXISTS postings_of_segment ON postings (segment);
    CREATE TRIGGER IF NOT EXISTS dissolve AFTER DELETE ON files BEGIN
        DELETE FROM segments WHERE number = (SELECT segment FROM members WHERE image = old.number);
    END;
    CREATE TABLE IF NOT EXISTS extractor (weights TEXT NOT NULL, vocabulary TEXT NOT NULL);
    PRAGMA user_version = {VERSION};
"""
DRAFTS_TABLE = """
    CREATE TABLE IF NOT EXISTS drafts (
        number INTEGER PRIMARY KEY REFERENCES files ON DELETE CASCADE, weights TEXT, vocabulary TEXT,
        places BLOB, codes BLOB
    )
"""


class Extractor(NamedTuple):
    """What turned previews into codes, as the SHA-256 of two files. Codes of different extractors don't compare."""

    weights: str
    vocabulary: str


_BEFORE_VERSION_3 = Extractor(
    weights="7c14c32114f194495c57f64c40c7165131fbb65eb78066fafcfff9e35ef1dbd8",
    vocabulary="374c7954e54bd25e5f3f1e742b6546083aed09eea0b2f9ef1658cf068abfcfc9",
)


def create_tables(database: sqlite3.Connection, extractor: Extractor) -> None:
    database.executescript(_FIRST_TABLES)
    begin_upgrade(database, extractor)
    database.commit()


def begin_upgrade(database: sqlite3.Connection, extractor: Extractor) -> None:
    """Start a transaction that brings any version up to this one and records the extractor. The caller ends it."""
    database.executescript(f"BEGIN IMMEDIATE; {_LATER_TABLES} DELETE FROM extractor;")
    database.execute("INSERT INTO extractor VALUES (?, ?)", extractor)


def check_format(database: sqlite3.Connection) -> None:
    if database.execute("PRAGMA application_id").fetchone() != (_APPLICATION,):
        raise ValueError("it was not made by napari-craquelure")
    if not 1 <= version(database) <= VERSION:
        raise ValueError("it was made by a later version of napari-craquelure, which you need to install")


def version(database: sqlite3.Connection) -> int:
    return int(database.execute("PRAGMA user_version").fetchone()[0])


def has_segments(database: sqlite3.Connection) -> bool:
    return version(database) > 1


def recorded_extractor(database: sqlite3.Connection) -> Extractor:
    if version(database) < 3:
        return _BEFORE_VERSION_3
    return Extractor(*database.execute("SELECT weights, vocabulary FROM extractor").fetchone())
