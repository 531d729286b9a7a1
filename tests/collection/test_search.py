import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path
from threading import Thread

import numpy as np
import pytest

import napari_craquelure as cq
from benchmarks.subjects import picture, turned
from napari_craquelure.collection import Collection
from tests import scenes


@pytest.fixture(scope="module")
def collection(paintings, tmp_path_factory):
    return Collection.build(paintings, tmp_path_factory.mktemp("index") / "index", paintings / "catalogue.csv")


def names(hits):
    return [hit.path.name for hit in hits]


def test_an_xray_finds_its_painting_with_the_record_and_a_start_for_registration(collection):
    (hit,) = collection.search(scenes.pair()[1])
    assert hit.sure and hit.overlays and hit.score > 50
    assert hit.record == {"File": "PANEL.png", "Object ID": "7", "Title": "Tafel Ä <b>"}
    assert cq.register(scenes.pair()[1], hit.path, landmarks=hit.matches).quality.verdict == "good"


def test_a_detail_or_a_region_is_found_where_it_lies(collection):
    corners = [[80, 200], [80, 330], [190, 330], [190, 200]]
    for query in ([picture(2)[80:190, 200:330]], [picture(2), (80, 200, 190, 330)]):
        (hit,) = collection.search(*query)
        assert hit.path.name == "2.png"
        assert np.abs(hit.outline + 0.5 - corners).max() < 2


def test_a_mirrored_turned_and_inverted_query_is_found(collection):
    assert names(collection.search(255 - np.rot90(turned(picture(1), 8)[::-1]))) == ["1.png"]


@pytest.mark.parametrize("query", [picture(9), np.zeros((90, 90)), np.random.default_rng(0).random((20, 3000))])
def test_a_stranger_finds_nothing(collection, query):
    assert collection.search(query) == []


def test_a_query_by_url(collection, paintings):
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=paintings)) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        assert names(collection.search(f"{address}/3.png")) == ["3.png"]
        for missing, cause in (("none.png", "404"), ("catalogue.csv", "not a TIFF")):
            with pytest.raises(cq.FileError, match=cause):
                collection.search(f"{address}/{missing}")
        server.shutdown()


def test_the_index_follows_the_folder_and_redoes_only_what_changed(collection, paintings, tmp_path):
    folder, index = shutil.copytree(paintings, tmp_path / "moved"), shutil.copy(collection.store.path, tmp_path)
    (folder / "0.png").unlink()
    (folder / "sub").mkdir()
    cq.write_image(folder / "sub" / "new.png", picture(9))
    (folder / "broken.jpg").write_text("no picture")
    said = []
    updated = Collection.build(folder, index, progress=lambda _, activity: said.append(activity))
    assert said[-1] == "Indexing image 1 of 2"
    assert list(updated.unreadable) == [folder / "broken.jpg"]
    assert [hit.path for hit in updated.search(picture(9))] == [folder / "sub" / "new.png"]
    assert updated.search(picture(0)) == []


def test_an_index_is_refused_for_another_folder_and_stays_whole(collection, tmp_path):
    index = Path(shutil.copy(collection.store.path, tmp_path / "theirs"))
    cq.write_image(tmp_path / "0.png", picture(9))
    before = index.read_bytes()
    with pytest.raises(cq.FileError, match="index of another folder"):
        Collection.build(tmp_path, index)
    assert index.read_bytes() == before


def test_a_large_index_is_searched_from_disk_and_follows_its_folder(collection, paintings, tmp_path, monkeypatch):
    monkeypatch.setattr("napari_craquelure.collection.store._LOOSE_IMAGES", 1)
    monkeypatch.setattr("napari_craquelure.collection.store.IMAGES_AT_ONCE", 2)
    folder = shutil.copytree(paintings, tmp_path / "copy")
    index = shutil.copy(collection.store.path, tmp_path)
    large = Collection.build(folder, index)
    with closing(sqlite3.connect(index)) as database:
        assert database.execute("SELECT count(DISTINCT segment), count(*) FROM members").fetchone() == (2, 4)
    assert names(large.search(picture(2))) == ["2.png"]

    cq.write_image(folder / "3.png", picture(9))
    Collection.build(folder, index)
    assert [names(large.search(picture(seed))) for seed in (2, 3, 9)] == [["2.png"], [], ["3.png"]]

    with closing(sqlite3.connect(index)) as database, database:
        database.execute("UPDATE postings SET residuals = x'00'")
    with pytest.raises(cq.FileError, match="damaged"):
        large.search(picture(2))


def test_a_kill_in_the_middle_of_a_write_loses_nothing_that_was_saved(collection, tmp_path):
    index = shutil.copy(collection.store.path, tmp_path)
    script = (
        "import os, sqlite3, sys; db = sqlite3.connect(sys.argv[1]); db.execute('PRAGMA cache_size = 1');"
        "db.execute('UPDATE keypoints SET codes = zeroblob(100000)'); os._exit(9)"
    )
    subprocess.run([sys.executable, "-c", script, index], check=False)
    assert Path(f"{index}-journal").exists()
    assert names(Collection(index).search(picture(1))) == ["1.png"]


def test_a_missing_folder_or_a_foreign_file_is_refused_and_nothing_is_lost(collection, paintings, tmp_path):
    with pytest.raises(cq.FileError, match="no images"):
        Collection.build(tmp_path, collection.store.path)
    assert len(Collection(collection.store.path)) == 5
    with sqlite3.connect(tmp_path / "theirs.db") as theirs:
        theirs.execute("CREATE TABLE files (name)")
    for foreign in (tmp_path / "theirs.db", paintings / "catalogue.csv"):
        before = foreign.read_bytes()
        with pytest.raises(cq.FileError, match="as an index"):
            Collection.build(paintings, foreign)
        assert foreign.read_bytes() == before


def test_the_audit_tells_duplicates_and_close_ups_from_a_shared_motif(tmp_path):
    borrowed = picture(5)
    borrowed[40:200, 40:240] = picture(0)[40:200, 40:240]
    images = {"a": picture(0), "a again": picture(0)[::-1], "a detail": picture(0)[120:290, 230:390], "motif": borrowed}
    images |= {"b": picture(1), "b, same id": picture(1)}
    for name, pixels in images.items():
        cq.write_image(tmp_path / f"{name}.jpg", pixels)
    (tmp_path / "ids.csv").write_text('file,id\na,1\na again,2\na detail,2\nmotif,3\nb,X 4\n"b, same id",x  4')
    collection = Collection.build(tmp_path, catalogue=tmp_path / "ids.csv")
    found = cq.collection.find_duplicates(collection)
    assert [(one.kind, {one.first.stem, one.second.stem}) for one in found] == [
        ("exact duplicate", {"a", "a again"}),
        ("close-up", {"a", "a detail"}),
    ]
    assert found[1].second.stem == "a detail"
    with pytest.raises(cq.FileError, match="one of the inputs"):
        cq.collection.write_duplicates(tmp_path / "ids.csv", found, collection)
