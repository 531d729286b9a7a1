from pathlib import Path

import numpy as np
import pytest

import napari_craquelure as cq
from napari_craquelure.io.files import writing
from napari_craquelure.io.outputs import claim


def write(folder, text, made_from="one", inputs=()):
    outputs = claim(folder, ["summary.csv", "report.html"], [made_from], inputs)
    with outputs.writing() as drafts:
        for draft in drafts:
            draft.write_text(text)
    return outputs.paths[0].name


def test_only_our_own_unedited_work_from_the_same_inputs_is_replaced(tmp_path):
    assert [write(tmp_path, "first"), write(tmp_path, "again")] == ["summary.csv"] * 2
    assert write(tmp_path, "other painting", "two") == "summary_2.csv"
    (tmp_path / "report.html").write_text("annotated")
    assert [write(tmp_path, "third"), write(tmp_path, "fourth")] == ["summary_3.csv"] * 2
    assert write(tmp_path, "fifth", inputs=[tmp_path / "summary_3.csv"]) == "summary_4.csv"
    kept = {path.read_text() for path in tmp_path.glob("*.html")}
    assert kept == {"annotated", "other painting", "fourth", "fifth"}


def test_a_file_that_appears_during_the_work_stays(tmp_path):
    with pytest.raises(cq.FileError, match="meanwhile"), claim(tmp_path, ["a.csv"], []).writing() as (draft,):
        draft.write_text("ours")
        (tmp_path / "a.csv").write_text("theirs")
    assert (tmp_path / "a.csv").read_text() == "theirs"


def test_a_folder_is_ours_until_something_is_put_in_it(tmp_path):
    def publish():
        outputs = claim(tmp_path, ["site"], [])
        with outputs.writing() as (draft,):
            draft.mkdir()
            (draft / "index.html").write_text("page")
        return outputs.paths[0].name

    assert [publish(), publish()] == ["site", "site"]
    (tmp_path / "site" / "notes.txt").touch()
    assert publish() == "site_2"
    with pytest.raises(cq.FileError, match="a folder has that name"), writing(tmp_path / "site"):
        pass


def test_a_store_survives_a_rename_that_fails_at_the_end(tmp_path, monkeypatch):
    cq.write_image(tmp_path / "a.zarr", np.full((9, 9), 5, np.uint8))
    move = Path.replace

    def refuse_the_last(self, target):
        if Path(target).name == "a.zarr":
            raise PermissionError(13, "Access is denied")
        return move(self, target)

    monkeypatch.setattr(Path, "replace", refuse_the_last)
    with pytest.raises(cq.FileError, match="Access is denied"):
        cq.write_image(tmp_path / "a.zarr", np.zeros((9, 9), np.uint8))
    assert (np.asarray(cq.read_image(tmp_path / "a.zarr")) == 5).all()


def test_a_name_that_is_too_long_and_a_short_write_get_plain_messages(tmp_path):
    with pytest.raises(cq.FileError, match="Can't write"):
        cq.write_image(tmp_path / f"{'a' * 300}.tif", np.zeros((9, 9), np.uint8))
    with pytest.raises(cq.FileError, match="No space left"), writing(tmp_path / "a.tif"):
        raise OSError("786432 requested and 0 written")
