import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import napari_craquelure as cq
from benchmarks.subjects import picture
from napari_craquelure.collection import Collection, migration
from napari_craquelure.collection.store import Store

KEPT = "folder", "files", "previews"


def rows(index, *tables):
    with closing(sqlite3.connect(index)) as database:
        return [database.execute(f"SELECT * FROM {table}").fetchall() for table in tables]


def scramble_codes(index):
    """As another network would leave them: valid, but unlike any query's."""
    rng = np.random.default_rng(0)
    with closing(sqlite3.connect(index)) as database, database:
        for number, _, codes in rows(index, "keypoints")[0]:
            other = rng.integers(8, size=len(codes), dtype=np.uint8).tobytes()
            database.execute("UPDATE keypoints SET codes = ? WHERE number = ?", [other, number])


def found(index, seed):
    return [hit.path.name for hit in Collection(index).search(picture(seed)[50:250, 100:380]) if hit.sure]


@pytest.fixture
def ship_another(monkeypatch):
    def ship(part="weights", name="another"):
        other = migration.shipped_extractor()._replace(**{part: name})
        monkeypatch.setattr(migration, "shipped_extractor", lambda: other)
        return other

    return ship


@pytest.fixture
def released(tmp_path):
    return Path(shutil.copy(Path(__file__).with_name("version_1.index"), tmp_path))


@pytest.fixture
def segmented(tmp_path, monkeypatch):
    monkeypatch.setattr("napari_craquelure.collection.store._LOOSE_IMAGES", 0)
    monkeypatch.setattr(migration, "SAVED_TOGETHER", 1)
    for seed in range(2):
        cq.write_image(tmp_path / f"{seed}.png", picture(seed))
    (tmp_path / "broken.png").write_text("no picture")
    return Collection.build(tmp_path, tmp_path / "index").store.path


def stop_at_the_second(_, activity):
    if activity.endswith("image 2 of 2"):
        raise cq.Cancelled


def test_a_version_1_index_still_finds_its_picture(released):
    assert found(released, 0) == ["0.png"]


@pytest.mark.parametrize("part", ["weights", "vocabulary"])
def test_a_version_1_index_is_described_again_once_without_its_images(released, ship_another, part):
    scramble_codes(released)
    before = rows(released, *KEPT)
    other = ship_another(part)
    assert found(released, 0) == ["0.png"]
    assert rows(released, *KEPT) == before
    assert Store(released).extractor == other
    assert rows(released, "pragma_user_version") == [[(3,)]]  # which earlier releases refuse
    migrated = released.read_bytes()
    Collection(released).finder()
    assert released.read_bytes() == migrated


def test_a_stopped_migration_changes_nothing_and_goes_on_from_there(segmented, ship_another):
    scramble_codes(segmented)
    tables = *KEPT, "keypoints", "postings", "extractor"
    before = rows(segmented, *tables)
    ship_another()
    with pytest.raises(cq.Cancelled):
        Collection(segmented).upgrade(progress=stop_at_the_second)
    assert rows(segmented, *tables) == before

    said = []
    Collection.build(segmented.parent, segmented, progress=lambda _, activity: said.append(activity))
    assert [one for one in said if "Updating" in one] == ["Updating the index for this version: image 1 of 1"]
    assert rows(segmented, "postings") != [before[-2]]
    assert len(rows(segmented, "members")[0]) == 2
    assert found(segmented, 1) == ["1.png"]


def test_the_drafts_of_one_version_are_not_taken_by_another(segmented, ship_another):
    for name in ("one", "another"):
        ship_another(name=name)
        with pytest.raises(cq.Cancelled):
            Collection(segmented).upgrade(progress=stop_at_the_second)


def test_a_read_only_index_opens_if_it_is_current_and_else_says_what_to_do(segmented, ship_another, monkeypatch):
    connect = sqlite3.connect  # permissions would not bind an administrator
    monkeypatch.setattr(sqlite3, "connect", lambda path: connect(f"{Path(path).as_uri()}?mode=ro", uri=True))
    assert found(segmented, 0) == ["0.png"]
    ship_another()
    with pytest.raises(cq.FileError, match=r"another version .* Copy it"):
        found(segmented, 0)
